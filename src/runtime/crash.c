/* Installs the crash handler, lets one thread report at a time, and passes each signal on. */
#include "base/options.h"
#include "base/system.h"
#include "base/valgrind.h"
#include "runtime/crash_cause.h"
#include "runtime/crash_report.h"
#include "runtime/signal_stack.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_TIMEOUT_MILLISECONDS = 10000,
    DYING_TICKS = 10 * TICKS_PER_SECOND
};

/* Made once and never freed: a handler may be using them at any time. */
static struct crash_report *report;
static struct roll_call *roll_call;

static struct sigaction previous[CRASH_SIGNALS];
static bool hooked[CRASH_SIGNALS];

/* qemu-user and valgrind take a queued fault for one of their own, and abort. */
static bool emulated;

/* The lock on `report`: its holder's process ID above its thread ID, so that the child of a fork
 * can tell that the holder is not one of its own. A thread that is about to die keeps it. */
static _Atomic uint64_t reporter;
static atomic_bool reporter_is_dying;

/* The kernel's struct sigaction, on every port, as far as we need it. Going to the kernel sees past
 * any sigaction that is interposed, as it is under `unspool run`. */
struct kernel_action {
    void (*handler)(int, siginfo_t *, void *);
    uint64_t rest[3];
};

static uint64_t own_identity(void)
{
    return (uint64_t)system_process_id() << 32 | (uint32_t)system_thread_id();
}

/* Waits while another thread reports, and returns the lock's last value. A thread with a signal's
 * `context` answers the roll call meanwhile. */
static uint64_t await_reporter(void *context)
{
    uint64_t self = own_identity();
    /* Death is certain but for the first process of a PID namespace, so that wait has an end. */
    for (unsigned dying_ticks = 0;;) {
        uint64_t holder = atomic_load(&reporter);
        if (holder >> 32 != self >> 32 || holder == self || dying_ticks >= DYING_TICKS)
            return holder;
        /* A crowd that woke on every tick would starve the reporter. */
        unsigned ticks = 1 + (roll_call ? (unsigned)roll_call->count / WAKERS_PER_TICK : 0);
        if (context && roll_call)
            roll_call_attend(roll_call, context, ticks);
        else
            ticks_sleep(ticks);
        dying_ticks += atomic_load(&reporter_is_dying) ? ticks : 0;
    }
}

static void report_lock(void *context)
{
    uint64_t holder;
    do
        holder = await_reporter(context);
    while (!atomic_compare_exchange_strong(&reporter, &holder, own_identity()));
    atomic_store(&reporter_is_dying, false);
}

/* Without us a crash would be over at once. A report takes time, in which another thread could call
 * exit and turn the crash into a success. */
__attribute__((destructor)) static void hold_exit(void)
{
    if (atomic_load(&reporter) != 0)
        await_reporter(NULL);
}

/* Queues the same signal again. It arrives when the handler returns, so the core has the registers
 * and the siginfo of the crash. The instruction itself might not fault twice: writing the report
 * may have mapped memory at that very address. */
static void die_on_return(int number, siginfo_t *info)
{
    const struct kernel_action fatal = {0};
    int process = system_process_id();
    int thread = system_thread_id();
    atomic_store(&reporter_is_dying, true);
    system_call(SYS_rt_sigaction, number, &fatal, NULL, sizeof(uint64_t));
    if (emulated || system_call(SYS_rt_tgsigqueueinfo, process, thread, number, info) != 0)
        system_call(SYS_tgkill, process, thread, number);
}

/* Calls an earlier handler as the kernel would have. */
static void chain(struct sigaction *action, int number, siginfo_t *info, ucontext_t *context)
{
    struct sigaction called = *action;
    uint64_t interrupted_mask;
    uint64_t mask;
    memcpy(&interrupted_mask, &context->uc_sigmask, sizeof interrupted_mask);
    memcpy(&mask, &called.sa_mask, sizeof mask);
    if (!(called.sa_flags & SA_NODEFER))
        mask |= UINT64_C(1) << (number - 1);
    if ((unsigned)called.sa_flags & SA_RESETHAND)
        action->sa_handler = SIG_DFL;
    atomic_store(&reporter, 0);

    system_restore_signals(mask | interrupted_mask);
    if (called.sa_flags & SA_SIGINFO)
        called.sa_sigaction(number, info, context);
    else
        called.sa_handler(number);
}

/* qemu-user starts some handlers with a misaligned stack. */
#if __has_attribute(force_align_arg_pointer)
#define REALIGNS_STACK __attribute__((force_align_arg_pointer))
#else
#define REALIGNS_STACK
#endif

static REALIGNS_STACK void handle_crash(int number, siginfo_t *info, void *context);

static bool handler_is_ours(int number)
{
    struct kernel_action action = {0};
    system_call(SYS_rt_sigaction, number, NULL, &action, sizeof(uint64_t));
    return action.handler == handle_crash;
}

/* Returns a signal that comes straight to our handler, or else the null signal. */
static int roll_signal(void)
{
    for (size_t i = 0; i < CRASH_SIGNALS; i++) {
        if (handler_is_ours(crash_signals[i].number))
            return crash_signals[i].number;
    }
    return 0;
}

static REALIGNS_STACK void handle_crash(int number, siginfo_t *info, void *context)
{
    /* A later handler may have called us under its own mask. */
    uint64_t mask = system_block_signals();
    if (roll_call_sent(info)) {
        await_reporter(context);
        system_restore_signals(mask);
        return;
    }

    int saved_errno = errno;
    report_lock(context);
    crash_report_write(report, info, context, report->others ? roll_signal() : 0);
    errno = saved_errno;

    size_t index = 0;
    while (crash_signals[index].number != number && index < CRASH_SIGNALS - 1)
        index++;
    if (previous[index].sa_handler == SIG_DFL)
        die_on_return(number, info);
    else
        chain(&previous[index], number, info, context);
}

static int reserve_memory(unsigned flags)
{
    if (!report)
        report = pages_map(sizeof *report);
    if (report && !report->isolation.stack)
        report->isolation.stack = signal_stack_map();
    if (report && !report->ballast)
        report->ballast = pages_map(REPORT_BALLAST_SIZE);
    if ((flags & UNSPOOL_CRASH_ALL_THREADS) && !roll_call)
        roll_call = pages_map(sizeof *roll_call);
    if (!report || !report->isolation.stack || ((flags & UNSPOOL_CRASH_ALL_THREADS) && !roll_call))
        return UNSPOOL_ERROR_NO_MEMORY;
    return unspool_crash_attach_thread();
}

/* The program may have changed its folder by the time that it crashes. */
static int make_absolute(const char *path, char absolute[PATH_MAX])
{
    char folder[PATH_MAX];
    struct text text = text_over(absolute, PATH_MAX);
    if (path[0] != '\0' && path[0] != '/') {
        long result = system_call(SYS_getcwd, folder, sizeof folder);
        if (result < 0)
            return system_error(result);
        text_add(&text, folder);
        text_add(&text, "/");
    }
    text_add(&text, path);
    return text_is_truncated(&text) ? UNSPOOL_ERROR_INVALID_ARGUMENT : 0;
}

static void apply_options(const unspool_crash_options *options, const char path[PATH_MAX])
{
    report->options = *options;
    if (options->descriptor == 0)
        report->options.descriptor = STDERR_FILENO;
    if (options->timeout_ms == 0)
        report->options.timeout_ms = DEFAULT_TIMEOUT_MILLISECONDS;
    memcpy(report->path, path, sizeof report->path);
    report->others = options->flags & UNSPOOL_CRASH_ALL_THREADS ? roll_call : NULL;
    report->isolation.kept_descriptor = report->options.descriptor;
}

static bool is_emulated(void)
{
    if (valgrind_tool() == VALGRIND_MEMCHECK || valgrind_tool() == VALGRIND_OTHER)
        return true;
    /* Any real kernel has this call. */
    void *head;
    size_t size;
    return system_call(SYS_get_robust_list, 0, &head, &size) == -ENOSYS;
}

static int hook_signals(void)
{
    struct sigaction action = {.sa_sigaction = handle_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    emulated = is_emulated();
    for (size_t i = 0; i < CRASH_SIGNALS; i++) {
        int number = crash_signals[i].number;
        /* To hook a signal twice could chain us, through a later handler, to ourselves. */
        if (hooked[i])
            continue;
        if (sigaction(number, NULL, &previous[i]) != 0 ||
            (previous[i].sa_handler != SIG_IGN && sigaction(number, &action, NULL) != 0))
            return system_error(-errno);
        hooked[i] = previous[i].sa_handler != SIG_IGN;
    }
    return 0;
}

int unspool_crash_install(const unspool_crash_options *user_options)
{
    unspool_crash_options options;
    int error = options_copy(&options, sizeof options, user_options);
    if (error != 0)
        return error;
    if ((options.flags & ~(unsigned)(UNSPOOL_CRASH_RAW | UNSPOOL_CRASH_ALL_THREADS)) ||
        options.descriptor < 0)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    char path[PATH_MAX] = "";
    error = make_absolute(options.path ? options.path : "", path);
    if (error != 0)
        return error;

    report_lock(NULL);
    error = reserve_memory(options.flags);
    if (error == 0) {
        apply_options(&options, path);
        error = hook_signals();
    }
    atomic_store(&reporter, 0);
    return error;
}

void unspool_crash_uninstall(void)
{
    report_lock(NULL);
    for (size_t i = 0; i < CRASH_SIGNALS; i++) {
        if (hooked[i] && handler_is_ours(crash_signals[i].number))
            hooked[i] = sigaction(crash_signals[i].number, &previous[i], NULL) != 0;
    }
    atomic_store(&reporter, 0);
}
