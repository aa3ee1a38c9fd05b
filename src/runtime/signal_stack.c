/* Gives threads alternate signal stacks, and passes those of dead threads on. */
#include "runtime/signal_stack.h"

#include "base/system.h"
#include "base/tenancy.h"
#include "unspool/crash.h"

#include <signal.h>
#include <sys/mman.h>

enum {
    GUARD_SIZE = 64 * 1024 /* A multiple of every page size. */
};

static struct tenancy stacks = {.capacity = UNSPOOL_CRASH_STACKS_MAX, .slot_size = sizeof(char *)};

char *signal_stack_map(void)
{
    char *pages = pages_map(GUARD_SIZE + SIGNAL_STACK_SIZE);
    if (!pages)
        return NULL;
    system_call(SYS_mprotect, pages, GUARD_SIZE, PROT_NONE);
    return pages + GUARD_SIZE;
}

int unspool_crash_attach_thread(void)
{
    stack_t stack = {0};
    long result = system_call(SYS_sigaltstack, NULL, &stack);
    if (result < 0 || !(stack.ss_flags & SS_DISABLE))
        return result < 0 ? system_error(result) : 0;
    if (!tenancy_reserve(&stacks))
        return UNSPOOL_ERROR_NO_MEMORY;
    char **slot = (char **)tenancy_claim(&stacks);
    if (!slot)
        return UNSPOOL_ERROR_LIMIT;
    if (!*slot)
        *slot = signal_stack_map();
    if (!*slot)
        return UNSPOOL_ERROR_NO_MEMORY;
    stack = (stack_t){.ss_sp = *slot, .ss_size = SIGNAL_STACK_SIZE};
    result = system_call(SYS_sigaltstack, &stack, NULL);
    return result < 0 ? system_error(result) : 0;
}
