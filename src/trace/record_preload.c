/* libunspool-record: what `unspool record` preloads. It joins the command's log and gives each
 * thread a timer, whose signal logs a sample. It uses the public API alone, and the same copy of it
 * as the program, so that code which the program registers is walked and named. */
#include "trace/clock.h"
#include "unspool/probe.h"
#include "unspool/trace.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define INTERPOSED __attribute__((visibility("default")))

/* Not SIGPROF, which ends a process by default: programs reset their handlers, and some, such as
 * sort, catch it only to clean up and die. SIGURG is ignored by default and rarely used. */
#define SAMPLE_SIGNAL SIGURG

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

enum {
    /* Nothing tells us of _exit, exec or SIGKILL. Flushing keeps what they can take under one part
     * in FLUSH_SHARE of a process's time, and under FLUSH_INTERVAL_MAX samples. */
    FLUSH_SHARE = 32,
    FLUSH_INTERVAL_MAX = 32,
    /* After a sample, a thread is left alone for so many times as long as that took. */
    REST_RATIO = 3,
    REST_FIRST_NANOSECONDS = 1000,
    THREAD_NAME_SIZE = 16
};

typedef void signal_handler(int, siginfo_t *, void *);
typedef int mask_changer(int, const sigset_t *, sigset_t *);

static struct {
    int (*sigaction)(int, const struct sigaction *, struct sigaction *);
    sighandler_t (*signal)(int, sighandler_t);
    mask_changer *sigprocmask;
    mask_changer *pthread_sigmask;
    int (*sigwaitinfo)(const sigset_t *, siginfo_t *);
    int (*pthread_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    int (*thrd_create)(thrd_t *, thrd_start_t, void *);
} real;

static struct {
    bool is_set_up;
    pid_t process; /* 0 unless we are sampling. A child of vfork sees its parent's. */
    unspool_clock clock;
    uint64_t period;
    _Atomic bool log_has_ended;
    _Atomic unsigned long periods;
    _Atomic unsigned long periods_at_flush;
    _Atomic unsigned long samples_since_flush;
    /* What the program believes that SAMPLE_SIGNAL does. */
    struct sigaction program_action;
    _Atomic(signal_handler *) program_handler;
} sampler;

static _Thread_local struct {
    int timer; /* The kernel's number for it, plus one. */
    uint32_t samples;
    unsigned long periods; /* Those that no sample stands for yet. */
    uint64_t rest;
    uint64_t rest_end;
} thread __attribute__((tls_model("initial-exec")));

static void timer_start(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = SAMPLE_SIGNAL,
                             .sigev_value.sival_ptr = &sampler};
    event.sigev_notify_thread_id = (pid_t)syscall(SYS_gettid);
    clockid_t clock =
        sampler.clock == UNSPOOL_CLOCK_CPU ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
    int timer;
    memset(&thread, 0, sizeof thread);
    if (syscall(SYS_timer_create, clock, &event, &timer) != 0)
        return;
    thread.timer = timer + 1;
    /* Starting half a period in rounds a thread's time to the nearest sample, not down. */
    const long times[] = {(long)(sampler.period / NANOSECONDS_PER_SECOND),
                          (long)(sampler.period % NANOSECONDS_PER_SECOND), 0,
                          (long)(sampler.period / 2)};
    syscall(SYS_timer_settime, timer, 0, times, NULL);

    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, SAMPLE_SIGNAL);
    real.pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
}

static void timer_stop(void *unused)
{
    (void)unused;
    int timer = thread.timer - 1;
    thread.timer = 0;
    if (timer >= 0)
        syscall(SYS_timer_delete, timer);
}

/* A thread is named after it starts, so look again each time its samples have doubled. */
static void log_thread_name(void)
{
    char name[THREAD_NAME_SIZE];
    thread.samples++;
    if ((thread.samples & (thread.samples - 1)) == 0 && prctl(PR_GET_NAME, name) == 0)
        unspool_trace_thread_label((uint32_t)syscall(SYS_gettid), name);
}

/* The counts order nothing: a race between threads only moves a flush by a sample. */
static void flush_if_due(unsigned long periods)
{
    unsigned long total = atomic_fetch_add(&sampler.periods, periods) + periods;
    unsigned long samples = atomic_fetch_add(&sampler.samples_since_flush, 1) + 1;
    if (samples < FLUSH_INTERVAL_MAX &&
        total - atomic_load(&sampler.periods_at_flush) <= total / FLUSH_SHARE)
        return;
    atomic_store(&sampler.periods_at_flush, total);
    atomic_store(&sampler.samples_since_flush, 0);
    if (unspool_trace_flush() == UNSPOOL_ERROR_IO)
        atomic_store(&sampler.log_has_ended, true);
}

/* Were every sample to outlast the period, the next signal would always be waiting, and the program
 * would never run again. A rest only doubles, so that one sample which was held up costs none. */
static void rest_after_sample(uint64_t start)
{
    uint64_t end = monotonic_time();
    uint64_t earned = REST_RATIO * (end - start);
    uint64_t longest = 2 * thread.rest + REST_FIRST_NANOSECONDS;
    thread.rest = earned < longest ? earned : longest;
    thread.rest_end = end + thread.rest;
}

static bool is_from_timer(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_ptr == &sampler;
}

static void take_sample(int number, siginfo_t *info, void *context)
{
    if (!is_from_timer(info)) {
        signal_handler *handler = atomic_load(&sampler.program_handler);
        if (handler)
            handler(number, info, context);
        return;
    }
    /* The kernel looks at CPU timers once a tick, and counts the periods that it missed. */
    thread.periods += 1 + (unsigned long)info->si_overrun;
    uint64_t start = monotonic_time();
    if (start < thread.rest_end)
        return;
    int saved = errno;
    unspool_trace_sample(context, sampler.clock, sampler.period, thread.periods);
    log_thread_name();
    flush_if_due(thread.periods);
    thread.periods = 0;
    rest_after_sample(start);
    if (atomic_load(&sampler.log_has_ended))
        timer_stop(NULL);
    errno = saved;
}

/* Installs our handler, set up to stand in for the program's. */
static int install_handler(const struct sigaction *theirs)
{
    bool is_caught = theirs->sa_handler != SIG_DFL && theirs->sa_handler != SIG_IGN;
    struct sigaction ours = {.sa_flags = SA_SIGINFO | SA_RESTART};
    ours.sa_sigaction = take_sample;
    if (is_caught) {
        ours.sa_flags |= theirs->sa_flags & SA_ONSTACK;
        ours.sa_mask = theirs->sa_mask;
    }
    sampler.program_action = *theirs;
    atomic_store(&sampler.program_handler, is_caught ? theirs->sa_sigaction : NULL);
    return real.sigaction(SAMPLE_SIGNAL, &ours, NULL);
}

static void restart_in_child(void)
{
    int saved = errno;
    sampler.process = getpid();
    atomic_store(&sampler.periods, 0);
    atomic_store(&sampler.periods_at_flush, 0);
    atomic_store(&sampler.samples_since_flush, 0);
    timer_start();
    errno = saved;
}

/* The setting is "CLOCK:PERIOD:PATH", with two numbers. */
static bool join_log(void)
{
    char *setting = getenv("UNSPOOL_RECORD");
    if (!setting)
        return false;
    sampler.clock = strtol(setting, &setting, 10) ? UNSPOOL_CLOCK_WALL : UNSPOOL_CLOCK_CPU;
    if (*setting != ':')
        return false;
    sampler.period = strtoull(setting + 1, &setting, 10);
    if (*setting != ':' || sampler.period == 0 || sampler.period > NANOSECONDS_PER_SECOND)
        return false;
    unspool_trace_options options = {.size = sizeof options,
                                     .path = setting + 1,
                                     .classes = UNSPOOL_TRACE_ALL & ~UNSPOOL_TRACE_MODULE,
                                     .flags = UNSPOOL_TRACE_JOIN};
    /* The facts go out at once, so that every process shows in the log however it ends. */
    return unspool_trace_start(&options) == 0 && unspool_trace_flush() == 0;
}

/* Another library's constructor may call one of the functions below before ours has run. */
__attribute__((constructor)) static void set_up(void)
{
    if (sampler.is_set_up)
        return;
    sampler.is_set_up = true;
    int saved = errno;
    *(void **)&real.sigaction = dlsym(RTLD_NEXT, "sigaction");
    *(void **)&real.signal = dlsym(RTLD_NEXT, "signal");
    *(void **)&real.sigprocmask = dlsym(RTLD_NEXT, "sigprocmask");
    *(void **)&real.pthread_sigmask = dlsym(RTLD_NEXT, "pthread_sigmask");
    *(void **)&real.sigwaitinfo = dlsym(RTLD_NEXT, "sigwaitinfo");
    *(void **)&real.pthread_create = dlsym(RTLD_NEXT, "pthread_create");
    *(void **)&real.thrd_create = dlsym(RTLD_NEXT, "thrd_create");
    struct sigaction inherited;
    if (join_log() && real.sigaction(SAMPLE_SIGNAL, NULL, &inherited) == 0 &&
        install_handler(&inherited) == 0) {
        sampler.process = getpid();
        pthread_atfork(NULL, NULL, restart_in_child);
        timer_start();
    }
    errno = saved;
}

static bool is_ours_to_keep(int number)
{
    set_up();
    return number == SAMPLE_SIGNAL && sampler.process == getpid();
}

INTERPOSED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!is_ours_to_keep(number))
        return real.sigaction(number, action, old);
    struct sigaction previous = sampler.program_action;
    int result = action ? install_handler(action) : 0;
    if (old)
        *old = previous;
    return result;
}

INTERPOSED sighandler_t signal(int number, sighandler_t handler)
{
    if (!is_ours_to_keep(number))
        return real.signal(number, handler);
    struct sigaction action = {.sa_flags = SA_RESTART}, old;
    action.sa_handler = handler;
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

/* Worker threads often block every signal. Ours stays open, unless the program catches it too. */
static int change_mask(mask_changer *change, int how, const sigset_t *set, sigset_t *old)
{
    if (!set || how == SIG_UNBLOCK || !sampler.process || atomic_load(&sampler.program_handler))
        return change(how, set, old);
    sigset_t others = *set;
    sigdelset(&others, SAMPLE_SIGNAL);
    return change(how, &others, old);
}

INTERPOSED int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    set_up();
    return change_mask(real.sigprocmask, how, set, old);
}

INTERPOSED int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    set_up();
    return change_mask(real.pthread_sigmask, how, set, old);
}

static int wait_past_ours(const sigset_t *set, siginfo_t *info)
{
    int number;
    set_up();
    do
        number = real.sigwaitinfo(set, info);
    while (number == SAMPLE_SIGNAL && is_from_timer(info));
    return number;
}

INTERPOSED int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    siginfo_t own;
    return wait_past_ours(set, info ? info : &own);
}

INTERPOSED int sigwait(const sigset_t *set, int *number)
{
    siginfo_t info;
    while (wait_past_ours(set, &info) < 0)
        if (errno != EINTR)
            return errno;
    *number = info.si_signo;
    return 0;
}

/* One of the two routines is set. */
struct thread_start {
    void *(*posix_routine)(void *);
    thrd_start_t c11_routine;
    void *argument;
};

static void *sampled_thread(void *data)
{
    struct thread_start start = *(struct thread_start *)data;
    void *result;
    free(data);
    timer_start();
    pthread_cleanup_push(timer_stop, NULL);
    result = start.posix_routine ? start.posix_routine(start.argument)
                                 : (void *)(intptr_t)start.c11_routine(start.argument);
    pthread_cleanup_pop(true);
    return result;
}

static int sampled_c11_thread(void *data)
{
    return (int)(intptr_t)sampled_thread(data);
}

/* Returns NULL if the thread is to run unsampled. */
static struct thread_start *thread_start_copy(struct thread_start start)
{
    set_up();
    struct thread_start *copy = sampler.process ? malloc(sizeof *copy) : NULL;
    if (copy)
        *copy = start;
    return copy;
}

INTERPOSED int pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                              void *(*routine)(void *), void *argument)
{
    struct thread_start *start = thread_start_copy((struct thread_start){routine, NULL, argument});
    if (!start)
        return real.pthread_create(id, attributes, routine, argument);
    int error = real.pthread_create(id, attributes, sampled_thread, start);
    if (error)
        free(start);
    return error;
}

INTERPOSED int thrd_create(thrd_t *id, thrd_start_t routine, void *argument)
{
    struct thread_start *start = thread_start_copy((struct thread_start){NULL, routine, argument});
    if (!start)
        return real.thrd_create(id, routine, argument);
    int result = real.thrd_create(id, sampled_c11_thread, start);
    if (result != thrd_success)
        free(start);
    return result;
}
