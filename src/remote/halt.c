/* The ptrace state machine: seize, interrupt, visit, detach. Three rules keep the target safe.
 *
 * - No signal is sent. PTRACE_SEIZE and PTRACE_INTERRUPT leave job control as it was, so a running
 *   process runs on and a stopped one stays stopped, however the tracer ends.
 * - No stop is waited for. A wait would clear the signal that a thread is about to take, and that
 *   signal would be lost if we died before handing it back. Polling also leaves the caller's own
 *   waits alone, even if the target is its child.
 * - The tracer is a thread of its own. PTRACE_DETACH needs a stopped tracee, so a thread in
 *   uninterruptible sleep would otherwise stop when it woke, and stay so. The tracer's exit frees
 *   it, and is also the whole of the clean-up after an error. */
#include "remote/halt.h"

#include "base/number.h"
#include "base/system.h"
#include "base/vector.h"
#include "remote/procfs.h"
#include "unspool/base.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

enum {
    MILLISECOND = 1000000,
    SECOND = 1000 * MILLISECOND,
    /* Each listing finds only threads born since the last, to parents that are now halted. */
    MAX_LISTINGS = 16,
    SEIZE_ATTEMPTS = 3,
    /* For this long a slow thread is given the CPU; after that we sleep between looks. */
    EAGER_NS = 2 * MILLISECOND,
    /* Asking /proc whether a slow thread has died is too dear to do sooner than this. */
    SUSPICION_NS = 10 * MILLISECOND,
    /* A thread that has slept through this much of its stop request is taken as it lies. */
    SLEEPER_NS = 100 * MILLISECOND,
    REAP_INTERVAL_NS = 20 * MILLISECOND,
    TRACER_STACK_SIZE = 512 << 10
};

enum tracee_state {
    TRACEE_SEIZED,
    TRACEE_INTERRUPTED,
    TRACEE_STOPPED,
    TRACEE_RELEASED,
    TRACEE_LEFT, /* Visited but never stopped: the tracer's exit releases it. */
    TRACEE_GONE
};

struct tracee {
    int id;
    enum tracee_state state;
    int signal; /* To hand back. */
    uint64_t interrupted_at;
    uint64_t stopped_ns;
};

struct halt {
    const struct halt_job *job;
    struct arena arena;
    struct vector tracees;
    size_t sorted; /* How many are in order of ID. The rest come from the listing under way. */
    int tracer;
    int error;
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static struct tracee *tracee_at(const struct halt *halt, size_t index)
{
    return (struct tracee *)halt->tracees.items + index;
}

static int add_tracee(struct halt *halt, struct tracee tracee)
{
    struct tracee *added = vector_add(&halt->tracees, sizeof tracee, &halt->arena);
    if (!added)
        return UNSPOOL_ERROR_NO_MEMORY;
    *added = tracee;
    return 0;
}

static int compare_tracees(const void *a, const void *b)
{
    return ((const struct tracee *)a)->id - ((const struct tracee *)b)->id;
}

/* The kernel has one errno for a zombie, another tracer and a lack of rights. */
static int explain_refusal(int id)
{
    struct task_status status;
    int error = procfs_read_status(id, &status);
    if (error)
        return error;
    if (status.has_exited)
        return UNSPOOL_ERROR_NO_PROCESS;
    return status.tracer ? UNSPOOL_ERROR_BUSY : UNSPOOL_ERROR_PERMISSION;
}

/* The cause of a refusal may have gone before we can look. Another tracer lets go, or in exec a
 * thread takes the main thread's ID, which a dying thread has just held. */
static int seize(int process, int id)
{
    for (int attempt = 1;; attempt++) {
        long result = system_call(SYS_ptrace, PTRACE_SEIZE, id);
        if (result != -EPERM)
            return result == 0 ? 0 : system_error(result);
        int error = explain_refusal(id);
        if (attempt == SEIZE_ATTEMPTS || (error != UNSPOOL_ERROR_PERMISSION && id != process))
            return error;
    }
}

static int seize_thread(void *data, int id)
{
    struct halt *halt = data;
    struct tracee tracee = {.id = id, .state = TRACEE_SEIZED};
    if (halt->sorted &&
        bsearch(&tracee, halt->tracees.items, halt->sorted, sizeof tracee, compare_tracees))
        return 0;
    int error = seize(halt->job->process, id);
    if (!error)
        return add_tracee(halt, tracee);
    /* Once we hold another thread, the tracer that is in the way may be ourselves, after exec. */
    bool is_ours =
        error == UNSPOOL_ERROR_BUSY && system_call(SYS_ptrace, PTRACE_INTERRUPT, id) == 0;
    if (is_ours)
        return add_tracee(halt, tracee);
    return error == UNSPOOL_ERROR_NO_PROCESS ? 0 : error;
}

static int seize_new_threads(struct halt *halt)
{
    const struct halt_job *job = halt->job;
    if (!job->only)
        return procfs_list_threads(job->process, seize_thread, halt);
    int error = 0;
    for (size_t i = 0; i < job->only_count && !error; i++)
        error = seize_thread(halt, job->only[i]);
    return error;
}

/* Seizing stops nothing, so a refusal is met before any thread has been disturbed. */
static int interrupt_all(struct halt *halt)
{
    for (int listing = 0; listing < MAX_LISTINGS; listing++) {
        int error = seize_new_threads(halt);
        if (error)
            return error;
        if (halt->tracees.count == 0)
            continue;
        if (halt->tracees.count == halt->sorted)
            break;
        for (size_t i = halt->sorted; i < halt->tracees.count; i++) {
            struct tracee *tracee = tracee_at(halt, i);
            tracee->interrupted_at = now_ns();
            bool lives = system_call(SYS_ptrace, PTRACE_INTERRUPT, tracee->id) == 0;
            tracee->state = lives ? TRACEE_INTERRUPTED : TRACEE_GONE;
        }
        halt->sorted = halt->tracees.count;
        qsort(halt->tracees.items, halt->sorted, sizeof(struct tracee), compare_tracees);
        /* A seized thread that dies still counts, so it cannot hide the birth of another. */
        if (halt->job->only || procfs_count_threads(halt->job->process) == halt->sorted)
            break;
    }
    return halt->tracees.count ? 0 : UNSPOOL_ERROR_NO_PROCESS;
}

/* A ptrace request succeeds exactly when the tracee is stopped. */
static bool notice_stop(struct tracee *tracee)
{
    siginfo_t info = {0};
    if (system_call(SYS_ptrace, PTRACE_GETSIGINFO, tracee->id, 0, &info) != 0)
        return false;
    bool is_delivery = info.si_code != (PTRACE_EVENT_STOP << 8 | info.si_signo);
    tracee->signal = is_delivery ? info.si_signo : 0;
    tracee->state = TRACEE_STOPPED;
    return true;
}

/* Visits the thread if it has come to rest, or if there is no point in waiting longer. */
static int look_at(const struct halt_job *job, struct tracee *tracee, uint64_t waited_ns)
{
    struct halted thread = {.id = tracee->id, .outcome = HALT_STOPPED};
    if (notice_stop(tracee))
        return job->visit(job->data, &thread);
    bool is_late = waited_ns / MILLISECOND >= job->timeout_ms;
    if (waited_ns < SUSPICION_NS && !is_late)
        return 0;
    struct task_status status = {0};
    if (procfs_read_status(tracee->id, &status) == UNSPOOL_ERROR_NO_PROCESS || status.has_exited) {
        tracee->state = TRACEE_GONE;
        return 0;
    }
    /* The kernel also gives the place of a thread that is waking on a stalled CPU. That one will
     * stop, with all its registers. */
    bool is_asleep = status.is_uninterruptible && (is_late || waited_ns >= SLEEPER_NS) &&
                     procfs_read_sleeper(tracee->id, &thread.sp, &thread.pc) == 0;
    if (!is_asleep && !is_late)
        return 0;
    if (!notice_stop(tracee)) {
        thread.outcome = is_asleep ? HALT_ASLEEP : HALT_MISSED;
        tracee->state = TRACEE_LEFT;
    }
    return job->visit(job->data, &thread);
}

/* Returns how many threads are still awaited. */
static size_t release_stopped(struct halt *halt)
{
    size_t awaited = 0;
    for (size_t i = 0; i < halt->tracees.count; i++) {
        struct tracee *tracee = tracee_at(halt, i);
        awaited += tracee->state == TRACEE_INTERRUPTED;
        if (tracee->state != TRACEE_STOPPED)
            continue;
        system_call(SYS_ptrace, PTRACE_DETACH, tracee->id, 0, tracee->signal);
        tracee->stopped_ns = now_ns() - tracee->interrupted_at;
        tracee->state = TRACEE_RELEASED;
    }
    return awaited;
}

/* An interrupted thread runs no more of its own code, so the picture is of one moment even though
 * the quick threads do not wait for the slow. */
static int visit_all(struct halt *halt)
{
    const uint64_t start = now_ns();
    for (uint64_t waited = 0;; waited = now_ns() - start) {
        for (size_t i = 0; i < halt->tracees.count; i++) {
            struct tracee *tracee = tracee_at(halt, i);
            int error =
                tracee->state == TRACEE_INTERRUPTED ? look_at(halt->job, tracee, waited) : 0;
            if (error)
                return error;
        }
        if (release_stopped(halt) == 0)
            return 0;
        if (waited < EAGER_NS)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = (long)min_u64(waited / 8, EAGER_NS)}, NULL);
    }
}

static void *run_tracer(void *data)
{
    struct halt *halt = data;
    halt->tracer = system_thread_id();
    halt->error = interrupt_all(halt);
    if (!halt->error)
        halt->error = halt->job->prepare(halt->job->data, halt->tracees.count);
    if (!halt->error)
        halt->error = visit_all(halt);
    return NULL;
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
        deadline.tv_sec += deadline.tv_nsec / SECOND;
        deadline.tv_nsec %= SECOND;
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

/* A join returns a moment before the kernel releases the dead thread's tracees. */
static void await_release(const struct halt *halt)
{
    bool holds_any = halt->error != 0;
    for (size_t i = 0; i < halt->tracees.count; i++)
        holds_any |= tracee_at(halt, i)->state != TRACEE_RELEASED;
    while (holds_any && is_still_exiting(halt->tracer))
        sched_yield();
}

static bool start_tracer(pthread_t *tracer, struct halt *halt)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, TRACER_STACK_SIZE);
    /* The caller's signal handlers must not run on a thread that it does not know. */
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int error = pthread_create(tracer, &attributes, run_tracer, halt);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

int halt_threads(const struct halt_job *job)
{
    struct halt halt = {.job = job};
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_t tracer;
    if (start_tracer(&tracer, &halt)) {
        join_tracer(tracer, job->process);
        await_release(&halt);
    } else {
        halt.error = UNSPOOL_ERROR_NO_MEMORY;
    }
    for (size_t i = 0; i < halt.tracees.count && !halt.error; i++) {
        const struct tracee *tracee = tracee_at(&halt, i);
        if (tracee->state != TRACEE_GONE)
            job->account(job->data, tracee->id, tracee->stopped_ns);
    }
    arena_release(&halt.arena);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return halt.error;
}
