/* Installs the crash handler, and hides it from the program.
 *
 * Runtimes look before they install: Rust adds its handler only over SIG_DFL. And a handler that
 * gives up restores what it found, to die of the signal. So the program is shown the action that
 * our handler replaced, and setting that action again brings our handler back. */
#include <signal.h>
#include <stdlib.h>

#include "cli/preload/preload.h"

typedef int action_setter(int, const struct sigaction *, struct sigaction *);
typedef void handler_function(int);
typedef handler_function *handler_setter(int, handler_function *);

static _Atomic(void *) next_sigaction;
static _Atomic(void *) next_signal;
static _Atomic(void *) next_sysv_signal;

static bool installing;
static struct sigaction ours;
static struct {
    bool hooked;
    struct sigaction replaced;
} signals[SIGSYS + 1];

static bool is_hooked(int number)
{
    return number > 0 && number <= SIGSYS && signals[number].hooked;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
INTERPOSED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    action_setter *real = (action_setter *)next_definition(&next_sigaction, "sigaction");
    if (installing && action && number > 0 && number <= SIGSYS) {
        ours = *action;
        signals[number].hooked = real(number, NULL, &signals[number].replaced) == 0;
    }
    if (!is_hooked(number))
        return real(number, action, old);
    bool restores = action && action->sa_handler == signals[number].replaced.sa_handler;
    int result = real(number, restores ? &ours : action, old);
    if (result == 0 && old && old->sa_handler == ours.sa_handler)
        *old = signals[number].replaced;
    return result;
}

static handler_function *set_handler(void *real, int number, handler_function *handler)
{
    struct sigaction old;
    if (is_hooked(number) && handler == signals[number].replaced.sa_handler)
        return sigaction(number, &signals[number].replaced, &old) == 0 ? old.sa_handler : SIG_ERR;
    handler_function *was = ((handler_setter *)real)(number, handler);
    return is_hooked(number) && was == ours.sa_handler ? signals[number].replaced.sa_handler : was;
}

INTERPOSED handler_function *signal(int number, handler_function *handler)
{
    return set_handler(next_definition(&next_signal, "signal"), number, handler);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* What glibc turns `signal` into for a program compiled as strict ISO C. */
INTERPOSED handler_setter strict_signal __asm__("__sysv_signal");

handler_function *strict_signal(int number, handler_function *handler)
{
    return set_handler(next_definition(&next_sysv_signal, "__sysv_signal"), number, handler);
}

__attribute__((constructor)) static void install(void)
{
    /* Handlers call these, and dlsym is not safe there. */
    next_definition(&next_signal, "signal");
    next_definition(&next_sysv_signal, "__sysv_signal");

    unspool_crash_options options = {
        .size = sizeof options,
        .flags = (secure_getenv(RUN_RAW_VARIABLE) ? UNSPOOL_CRASH_RAW : 0U) |
                 (secure_getenv(RUN_ALL_THREADS_VARIABLE) ? UNSPOOL_CRASH_ALL_THREADS : 0U),
        .path = secure_getenv(RUN_OUTPUT_VARIABLE),
        .hook = throws_report,
    };
    installing = true;
    unspool_crash_install(&options);
    installing = false;
}
