/* Installs the crash handler, and hides it from the program.
 *
 * Runtimes look before they install: Rust adds its handler only over SIG_DFL. And a handler that
 * gives up restores what it found, to die of the signal. So the program is shown the action that
 * our handler replaced, and setting that action again brings our handler back. */
#include <errno.h>
#include <signal.h>

#include "preload/preload.h"

typedef int action_setter(int, const struct sigaction *, struct sigaction *);
typedef void handler_function(int);
typedef void action_function(int, siginfo_t *, void *);
typedef handler_function *handler_setter(int, handler_function *);

static _Atomic(void *) next_sigaction;
static _Atomic(void *) next_signal;

static bool installing;
static struct sigaction ours;
static struct {
    bool hooked;
    struct sigaction replaced;
    _Atomic(action_function *)
        one_shot; /* The program's handler, which call_one_shot stands for. */
} signals[SIGSYS + 1];

static bool is_hooked(int number)
{
    return number > 0 && number <= SIGSYS && signals[number].hooked;
}

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return ((action_setter *)next_definition(&next_sigaction, "sigaction"))(number, action, old);
}

/* With SA_RESETHAND it is the kernel that restores the default action, and we would not see it. A
 * handler of one parameter ignores the others, as it does when the kernel passes them. */
static void call_one_shot(int number, siginfo_t *info, void *context)
{
    real_sigaction(number, &ours, NULL);
    atomic_load (&signals[number].one_shot)(number, info, context);
}

/* Returns what to install in place of the program's action. */
static struct sigaction action_to_install(int number, struct sigaction action)
{
    handler_function *replaced = signals[number].replaced.sa_handler;
    if (action.sa_handler == replaced)
        return ours;
    if (((unsigned)action.sa_flags & SA_RESETHAND) && replaced == SIG_DFL &&
        action.sa_handler != SIG_IGN && action.sa_sigaction != call_one_shot) {
        atomic_store(&signals[number].one_shot, action.sa_sigaction);
        action.sa_sigaction = call_one_shot;
    }
    return action;
}

/* Turns an installed action into the one that the program believes in. */
static void action_disguise(int number, struct sigaction *action, action_function *one_shot)
{
    if (action->sa_handler == ours.sa_handler)
        *action = signals[number].replaced;
    else if (action->sa_sigaction == call_one_shot)
        action->sa_sigaction = one_shot;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
INTERPOSED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (installing && action && number > 0 && number <= SIGSYS) {
        ours = *action;
        signals[number].hooked = real_sigaction(number, NULL, &signals[number].replaced) == 0;
    }
    if (!is_hooked(number))
        return real_sigaction(number, action, old);
    action_function *one_shot = atomic_load(&signals[number].one_shot);
    struct sigaction installed;
    if (action)
        installed = action_to_install(number, *action);
    int result = real_sigaction(number, action ? &installed : NULL, old);
    if (result == 0 && old)
        action_disguise(number, old, one_shot);
    return result;
}

INTERPOSED handler_function *signal(int number, handler_function *handler)
{
    handler_setter *real = (handler_setter *)next_definition(&next_signal, "signal");
    if (!is_hooked(number))
        return real(number, handler);
    struct sigaction old = {0};
    if (handler == signals[number].replaced.sa_handler)
        return sigaction(number, &signals[number].replaced, &old) == 0 ? old.sa_handler : SIG_ERR;
    old.sa_handler = real(number, handler);
    action_disguise(number, &old, atomic_load(&signals[number].one_shot));
    return old.sa_handler;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* What glibc turns `signal` into for a program compiled as strict ISO C. */
INTERPOSED handler_setter strict_signal __asm__("__sysv_signal");

handler_function *strict_signal(int number, handler_function *handler)
{
    if (handler == SIG_ERR) {
        errno = EINVAL;
        return SIG_ERR;
    }
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)(SA_RESETHAND | SA_NODEFER)};
    struct sigaction old;
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

void signals_prepare(void)
{
    next_definition(&next_sigaction, "sigaction");
    next_definition(&next_signal, "signal");
}

void signals_install(const unspool_crash_options *options)
{
    installing = true;
    unspool_crash_install(options);
    installing = false;
}
