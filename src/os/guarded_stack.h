/* Stacks for signal handlers and helper processes. Async-signal-safe. */
#ifndef UNSPOOL_OS_GUARDED_STACK_H
#define UNSPOOL_OS_GUARDED_STACK_H

/* Our own code needs little of this. The rest is for the program's handlers and callbacks, which
 * run here too, and it costs no memory until they do. */
enum {
    GUARDED_STACK_SIZE = 256 * 1024
};

/* Maps GUARDED_STACK_SIZE bytes above a guard. Returns their lowest address, or NULL. */
char *guarded_stack_map(void);
void guarded_stack_unmap(char *stack);

#endif
