/* Installs the crash handler, lets one thread report at a time, and passes each signal on. */
#include "base/options.h"
#include "crash/cause.h"
#include "crash/guard.h"
#include "crash/report.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/guarded_stack.h"
#include "os/system.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    DEFAULT_TIMEOUT_MILLISECONDS = 10000,
    DYING_SECONDS = 10,
    /* The pauses of a waiting thread grow, or a crowd of them would starve the reporter. */
    FIRST_PAUSE_NS = NANOSECONDS_PER_MILLISECOND,
    LAST_PAUSE_NS = 500 * NANOSECONDS_PER_MILLISECOND
};

/* Made once and never freed: a handler may be using it at any time. */
static struct crash_report *report;

static struct sigaction previous[CRASH_SIGNALS];
static bool hooked[CRASH_SIGNALS];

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

/* Waits while another thread reports, and returns the lock's last value. It polls, which a thread
 * that dies or forks cannot disturb. */
static uint64_t await_reporter(void)
{
    uint64_t self = own_identity();
    /* Death is certain but for the first process of a PID namespace, so that wait has an end. */
    for (uint64_t pause = FIRST_PAUSE_NS, dying_ns = 0;;
         pause = min_u64(2 * pause, LAST_PAUSE_NS)) {
        uint64_t holder = atomic_load(&reporter);
        if (holder >> 32 != self >> 32 || holder == self ||
            dying_ns / NANOSECONDS_PER_SECOND >= DYING_SECONDS)
            return holder;
        sleep_briefly(pause);
        dying_ns += atomic_load(&reporter_is_dying) ? pause : 0;
    }
}

static void report_lock(void)
{
    uint64_t holder;
    do
        holder = await_reporter();
    while (!atomic_compare_exchange_strong(&reporter, &holder, own_identity()));
    atomic_store(&reporter_is_dying, false);
}

/* Without us a crash would be over at once. A report takes time, in which another thread could call
 * exit and turn the crash into a success. */
__attribute__((destructor)) static void hold_exit(void)
{
    if (atomic_load(&reporter) != 0)
        await_reporter();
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
    if (report->is_emulated ||
        system_call(SYS_rt_tgsigqueueinfo, process, thread, number, info) != 0)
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

static REALIGNS_STACK void handle_crash(int number, siginfo_t *info, void *context);

static bool handler_is_ours(int number)
{
    struct kernel_action action = {0};
    system_call(SYS_rt_sigaction, number, NULL, &action, sizeof(uint64_t));
    return action.handler == handle_crash;
}

/* Returns the set of signals that come straight to our handler. */
static uint64_t catchable_signals(void)
{
    uint64_t set = 0;
    for (size_t i = 0; i < CRASH_SIGNALS; i++) {
        if (handler_is_ours(crash_signals[i].number))
            set |= UINT64_C(1) << (crash_signals[i].number - 1);
    }
    return set;
}

static REALIGNS_STACK void handle_crash(int number, siginfo_t *info, void *context)
{
    /* A later handler may have called us under its own mask. */
    system_block_signals();
    crash_guard_catch();
    int saved_errno = errno;
    report_lock();
    crash_report_write(report, info, context, catchable_signals());
    errno = saved_errno;

    size_t index = 0;
    while (crash_signals[index].number != number && index < CRASH_SIGNALS - 1)
        index++;
    if (previous[index].sa_handler == SIG_DFL)
        die_on_return(number, info);
    else
        chain(&previous[index], number, info, context);
}

static int reserve_memory(void)
{
    if (!report)
        report = pages_map(sizeof *report);
    if (report && !report->helper_stack)
        report->helper_stack = guarded_stack_map();
    if (report && !report->ballast)
        report->ballast = pages_map(REPORT_BALLAST_SIZE);
    return report && report->helper_stack ? unspool_crash_attach_thread() : UNSPOOL_ERROR_NO_MEMORY;
}

/* Only root is likely to call chroot. The files take address space, which must not count against a
 * limit. */
static bool should_keep_files(unsigned flags)
{
    uint64_t limit[2] = {0, 0};
    return !(flags & UNSPOOL_CRASH_RAW) && system_auxiliary(AT_EUID) == 0 &&
           system_call(SYS_prlimit64, 0, RLIMIT_AS, NULL, limit) == 0 && limit[0] == UINT64_MAX;
}

/* The program may have changed its folder by the time that it crashes. */
static int make_absolute(const char *path, char absolute[PATH_MAX])
{
    struct text text = text_over(absolute, PATH_MAX);
    int error = path[0] != '\0' ? text_add_folder_of(&text, path) : 0;
    if (error)
        return error;
    text_add(&text, path);
    return text_is_truncated(&text) ? UNSPOOL_ERROR_INVALID_ARGUMENT : 0;
}

void unspool_crash_set_descriptor(int descriptor)
{
    if (report)
        crash_output_set(&report->output, descriptor, report->options.flags & UNSPOOL_CRASH_RAW);
}

static void apply_options(const unspool_crash_options *options, const char path[PATH_MAX])
{
    report->options = *options;
    if (options->timeout_ms == 0)
        report->options.timeout_ms = DEFAULT_TIMEOUT_MILLISECONDS;
    memcpy(report->path, path, sizeof report->path);
    crash_rescue_prepare(&report->rescue);
    unspool_crash_set_descriptor(options->descriptor ? options->descriptor : STDERR_FILENO);
}

static int hook_signals(void)
{
    struct sigaction action = {.sa_sigaction = handle_crash,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    report->is_emulated = helper_process_is_emulated();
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
    if ((options.flags & ~(unsigned)(UNSPOOL_CRASH_RAW | UNSPOOL_CRASH_ALL_THREADS |
                                     UNSPOOL_CRASH_FULL_NAMES | UNSPOOL_CRASH_PLUMBING)) ||
        options.descriptor < 0)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    char path[PATH_MAX] = "";
    error = make_absolute(options.path ? options.path : "", path);
    if (error != 0)
        return error;

    report_lock();
    error = reserve_memory();
    if (error == 0) {
        apply_options(&options, path);
        error = hook_signals();
    }
    atomic_store(&reporter, 0);
    if (error == 0 && should_keep_files(options.flags))
        unspool_crash_keep_files();
    return error;
}

void unspool_crash_uninstall(void)
{
    report_lock();
    for (size_t i = 0; i < CRASH_SIGNALS; i++) {
        if (hooked[i] && handler_is_ours(crash_signals[i].number))
            hooked[i] = sigaction(crash_signals[i].number, &previous[i], NULL) != 0;
    }
    atomic_store(&reporter, 0);
}
