/* Runs the C++ runtime's demangler under a limit on CPU time.
 *
 * Each back-reference in a mangled name can double it, so a few hundred bytes keep __cxa_demangle
 * busy for hours, and it has no way to stop. A timer's handler jumps out of it. That is safe in the
 * runtime's own code, which holds no lock, and not in what it calls, such as realloc. */
#include "cli/demangle.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "cli/cli.h"
#include "unspool/cursor.h"

enum {
    /* A real name takes under a millisecond. Counting several signals, rather than waiting for one,
     * keeps a stall of a virtual machine from passing for work. */
    TICK_MICROSECONDS = 10000,
    DEMANGLER_TICKS_MAX = 5,
    /* Each loses that time, and the memory that the demangler had taken. */
    SLOW_NAMES_MAX = 3,
};

typedef char *cxa_demangler(const char *mangled, char *buffer, size_t *size, int *status);

static struct {
    bool is_tried;
    cxa_demangler *demangle;
    unspool_module runtime;
    unsigned slow_names;
    volatile sig_atomic_t ticks;
    sigjmp_buf way_out;
} demangler;

static void count_tick(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    unspool_cursor cursor;
    uint64_t pc;
    if (++demangler.ticks >= DEMANGLER_TICKS_MAX &&
        unspool_cursor_init_context(&cursor, context, 0) == 0 &&
        unspool_cursor_get_register(&cursor, UNSPOOL_REGISTER_PC, &pc) == 0 &&
        pc >= demangler.runtime.start && pc < demangler.runtime.end)
        siglongjmp(demangler.way_out, 1);
}

static cxa_demangler *demangler_find(void)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++abi.so.1"};
    for (size_t i = 0; i < sizeof runtimes / sizeof runtimes[0]; i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_LOCAL);
        void *function = runtime ? dlsym(runtime, "__cxa_demangle") : NULL;
        if (function)
            return (cxa_demangler *)function;
    }
    return NULL;
}

static void demangler_load(void)
{
    demangler.is_tried = true;
    cxa_demangler *found = demangler_find();
    /* With SA_NODEFER, the jump has no mask to restore. */
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER};
    action.sa_sigaction = count_tick;
    sigset_t timer_signal;
    sigemptyset(&timer_signal);
    sigaddset(&timer_signal, SIGVTALRM);
    if (found &&
        unspool_space_module(unspool_space_local(), (uintptr_t)found, &demangler.runtime) == 0 &&
        sigaction(SIGVTALRM, &action, NULL) == 0 &&
        sigprocmask(SIG_UNBLOCK, &timer_signal, NULL) == 0)
        demangler.demangle = found;
}

static void timer_set(suseconds_t microseconds)
{
    struct timeval period = {.tv_usec = microseconds};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL);
}

static void note_slow_name(void)
{
    if (++demangler.slow_names == 1)
        cli_error("warning: a name is past a limit on the time to demangle it, and stays mangled");
    if (demangler.slow_names == SLOW_NAMES_MAX) {
        cli_error("warning: after %d such names, no more are demangled", SLOW_NAMES_MAX);
        demangler.demangle = NULL;
    }
}

/* Returns a string from malloc, or NULL. */
static char *demangle_in_time(const char *mangled)
{
    if (sigsetjmp(demangler.way_out, false)) {
        timer_set(0);
        note_slow_name();
        return NULL;
    }
    demangler.ticks = 0;
    timer_set(TICK_MICROSECONDS);
    char *name = demangler.demangle(mangled, NULL, NULL, NULL);
    timer_set(0);
    return name;
}

size_t cli_demangle(void *unused, const char *mangled, char *buffer, size_t size)
{
    (void)unused;
    /* __cxa_demangle reads type names too, and would turn a function "f" into "float". */
    if (strncmp(mangled, "_Z", 2) != 0)
        return 0;
    if (!demangler.is_tried)
        demangler_load();

    char *name = demangler.demangle ? demangle_in_time(mangled) : NULL;
    int length = name ? snprintf(buffer, size, "%s", name) : 0;
    free(name);
    return length > 0 ? (size_t)length : 0;
}
