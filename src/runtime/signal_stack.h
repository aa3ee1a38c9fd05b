/* Stacks for code that runs after a crash. Async-signal-safe. */
#ifndef UNSPOOL_RUNTIME_SIGNAL_STACK_H
#define UNSPOOL_RUNTIME_SIGNAL_STACK_H

/* Our handler needs little of this. The rest is for the program's own handlers, which now run here
 * too, and it costs no memory until they do. */
enum {
    SIGNAL_STACK_SIZE = 256 * 1024
};

/* Maps SIGNAL_STACK_SIZE bytes above a guard. Returns their lowest address, or NULL. */
char *signal_stack_map(void);

#endif
