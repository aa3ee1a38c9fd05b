/* Runs a ptrace stop of another process on a thread that lives no longer than the stop. */
#include "remote/process/ptrace_stop.h"

#include "host.h"
#include "os/clock.h"
#include "os/proc/waits.h"
#include "os/system.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

enum {
    REAP_INTERVAL_NS = 20 * NANOSECONDS_PER_MILLISECOND,
    TRACER_STACK_SIZE = 512 << 10
};

struct tracer {
    struct ptrace_stop stop;
    int id;
};

static void *run_tracer(void *data)
{
    struct tracer *tracer = data;
    tracer->id = system_thread_id();
    ptrace_stop_run(&tracer->stop);
    return NULL;
}

/* Looking at each thread's wait is a third of the tracer's work, so its caller takes half of that.
 * The tracer waits for nothing: it looks by itself at any thread that is not yet cleared. */
static int clear_thread(void *data, int id)
{
    atomic_int *cleared = data;
    struct task_wait wait;
    if (id % 2 && !wait_find_fragile(id, false, &wait))
        cleared[id % PTRACE_STOP_CLEARED_SLOTS] = id;
    return 0;
}

/* The main thread is left alone: its exit status is its parent's business, and may be ours. */
static int reap_thread(void *data, int id)
{
    const int flags = WEXITED | WNOHANG | __WALL;
    siginfo_t info = {0};
    if (id != *(const int *)data && waitid(P_PID, (id_t)id, &info, flags | WNOWAIT) == 0 &&
        info.si_pid == id && info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED)
        waitid(P_PID, (id_t)id, &info, flags);
    return 0;
}

/* A thread in exec waits until its dead siblings are reaped, and holds a lock that PTRACE_SEIZE
 * needs. The tracer may be stuck on that lock, so the reaping is done from here. */
static void join_tracer(pthread_t tracer, int process)
{
    for (;;) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_nsec += REAP_INTERVAL_NS;
        deadline.tv_sec += deadline.tv_nsec / NANOSECONDS_PER_SECOND;
        deadline.tv_nsec %= NANOSECONDS_PER_SECOND;
        if (pthread_timedjoin_np(tracer, NULL, &deadline) != ETIMEDOUT)
            return;
        procfs_list_threads(process, reap_thread, &process);
    }
}

/* The null signal needs no descriptor to tell that a thread is gone; /proc tells if a debugger
 * keeps it a zombie. If neither answers, there is nothing to wait for. */
static bool is_still_exiting(int tracer)
{
    long result = system_call(SYS_tgkill, system_process_id(), tracer, 0);
    if (result == -ESRCH)
        return false;
    struct task_status status;
    int error = procfs_read_status(tracer, &status);
    return error ? result == 0 && error != UNSPOOL_ERROR_NO_PROCESS : !status.has_exited;
}

bool quiet_thread_start(pthread_t *thread, void *(*run)(void *), void *data)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, TRACER_STACK_SIZE);
    /* The caller's signal handlers must not run on a thread that it does not know. */
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int error = pthread_create(thread, &attributes, run, data);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

void quiet_thread_join(pthread_t thread)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(thread, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

int ptrace_stop_threads(const struct ptrace_stop_job *job)
{
    atomic_int cleared[PTRACE_STOP_CLEARED_SLOTS] = {0};
    struct tracer tracer = {.stop = {.job = job, .cleared = cleared}};
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    /* Each stop sends us a SIGCHLD, which would wake this thread even if it is ignored. */
    sigset_t stops, saved;
    sigemptyset(&stops);
    sigaddset(&stops, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &stops, &saved);
    pthread_t thread;
    if (quiet_thread_start(&thread, run_tracer, &tracer)) {
        if (!job->only && job->spares_fragile_waits && job->space->arch == &HOST_ARCH)
            procfs_list_threads(job->process, clear_thread, cleared);
        join_tracer(thread, job->process);
        /* A join returns a moment before the kernel releases the dead thread's tracees. */
        while (!tracer.stop.has_released_all && is_still_exiting(tracer.id))
            sched_yield();
    } else {
        tracer.stop.error = UNSPOOL_ERROR_NO_MEMORY;
    }
    int error = ptrace_stop_finish(&tracer.stop);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return error;
}
