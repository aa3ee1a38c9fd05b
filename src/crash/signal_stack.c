/* Gives threads alternate signal stacks, and passes those of dead threads on. */
#include "os/guarded_stack.h"
#include "os/sync/thread_slots.h"
#include "os/system.h"
#include "unspool/crash.h"

#include <signal.h>

static struct thread_slots stacks = {.capacity = UNSPOOL_CRASH_STACKS_MAX,
                                     .slot_size = sizeof(char *)};

int unspool_crash_attach_thread(void)
{
    stack_t stack = {0};
    long result = system_call(SYS_sigaltstack, NULL, &stack);
    if (result < 0 || !(stack.ss_flags & SS_DISABLE))
        return result < 0 ? system_error(result) : 0;
    if (!thread_slots_reserve(&stacks))
        return UNSPOOL_ERROR_NO_MEMORY;
    char **slot = (char **)thread_slots_claim(&stacks);
    if (!slot)
        return UNSPOOL_ERROR_LIMIT;
    if (!*slot)
        *slot = guarded_stack_map();
    if (!*slot)
        return UNSPOOL_ERROR_NO_MEMORY;
    stack = (stack_t){.ss_sp = *slot, .ss_size = GUARDED_STACK_SIZE};
    result = system_call(SYS_sigaltstack, &stack, NULL);
    return result < 0 ? system_error(result) : 0;
}
