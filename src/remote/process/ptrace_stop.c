/* The ptrace state machine: seize, interrupt, visit, detach. Four rules keep the target safe.
 *
 * - No signal is sent. PTRACE_SEIZE and PTRACE_INTERRUPT leave job control as it was, so a running
 *   process runs on and a stopped one stays stopped, however the tracer ends.
 * - No stop is waited for. A wait would clear the signal that a thread is about to take, and that
 *   signal would be lost if we died before handing it back. Polling also leaves the caller's own
 *   waits alone, even if the target is its child.
 * - A wait that the stop has made fail with EINTR is restarted. One that a restart would not
 *   mend can be spared the stop.
 * - The tracer is a thread of its own. PTRACE_DETACH needs a stopped tracee, so a thread in
 *   uninterruptible sleep would otherwise stop when it woke, and stay so. The tracer's exit frees
 *   it, and is also the whole of the clean-up after an error. */
#include "remote/process/ptrace_stop.h"

#include "base/number.h"
#include "host.h"
#include "os/clock.h"
#include "os/proc/waits.h"
#include "os/system.h"
#include "remote/process/tracee.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>

enum {
    MILLISECOND = NANOSECONDS_PER_MILLISECOND,
    /* Each listing finds only threads born since the last, to parents that are now stopped. */
    MAX_LISTINGS = 16,
    SEIZE_ATTEMPTS = 3,
    /* For this long a slow thread is given the CPU; after that we sleep between looks. */
    EAGER_NS = 2 * MILLISECOND,
    /* Asking /proc whether a slow thread has died is too dear to do sooner than this. */
    SUSPICION_NS = 10 * MILLISECOND,
    /* A thread that has slept through this much of its stop request is taken as it lies. */
    SLEEPER_NS = 100 * MILLISECOND
};

enum tracee_state {
    TRACEE_WAITING, /* Never seized: even an ignored signal would then end its wait. */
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
    bool is_in_group_stop;
    struct task_wait wait;
    uint64_t wait_mark;
    uint64_t interrupted_at;
    uint64_t stopped_ns;
};

static struct tracee *tracee_at(const struct ptrace_stop *stop, size_t index)
{
    return (struct tracee *)stop->tracees.items + index;
}

static int add_tracee(struct ptrace_stop *stop, const struct tracee *tracee)
{
    struct tracee *added = vector_add(&stop->tracees, sizeof *added, &stop->arena);
    if (!added)
        return UNSPOOL_ERROR_NO_MEMORY;
    *added = *tracee;
    return map_put(&stop->seized, (uint64_t)tracee->id, stop, &stop->arena)
               ? 0
               : UNSPOOL_ERROR_NO_MEMORY;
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
    struct ptrace_stop *stop = data;
    if (id == stop->job->spared || map_get(&stop->seized, (uint64_t)id))
        return 0;
    struct tracee tracee = {.id = id};
    const bool is_foreign = stop->job->space->arch->machine != HOST_ARCH.machine;
    const bool is_cleared = stop->cleared && stop->cleared[id % PTRACE_STOP_CLEARED_SLOTS] == id;
    if (stop->job->spares_fragile_waits && !is_cleared)
        tracee.wait_mark = wait_find_fragile(id, is_foreign, &tracee.wait);
    tracee.state = tracee.wait_mark ? TRACEE_WAITING : TRACEE_SEIZED;
    int error = tracee.wait_mark ? 0 : seize(stop->job->process, id);
    if (!error)
        return add_tracee(stop, &tracee);
    /* Once we hold another thread, the tracer that is in the way may be ourselves, after exec. */
    bool is_ours =
        error == UNSPOOL_ERROR_BUSY && system_call(SYS_ptrace, PTRACE_INTERRUPT, id) == 0;
    if (is_ours)
        return add_tracee(stop, &tracee);
    return error == UNSPOOL_ERROR_NO_PROCESS ? 0 : error;
}

static int seize_new_threads(struct ptrace_stop *stop)
{
    const struct ptrace_stop_job *job = stop->job;
    if (!job->only)
        return procfs_list_threads(job->process, seize_thread, stop);
    int error = 0;
    for (size_t i = 0; i < job->only_count && !error; i++)
        error = seize_thread(stop, job->only[i]);
    return error;
}

/* Seizing stops nothing, so a refusal is met before any thread has been disturbed. */
static int interrupt_all(struct ptrace_stop *stop)
{
    for (int listing = 0; listing < MAX_LISTINGS; listing++) {
        int error = seize_new_threads(stop);
        if (error)
            return error;
        if (stop->tracees.count == 0)
            continue;
        if (stop->tracees.count == stop->interrupted)
            break;
        for (size_t i = stop->interrupted; i < stop->tracees.count; i++) {
            struct tracee *tracee = tracee_at(stop, i);
            if (tracee->state == TRACEE_WAITING)
                continue;
            tracee_note_wait(tracee->id, stop->job->space->arch, &tracee->wait);
            tracee->interrupted_at = monotonic_time();
            bool lives = system_call(SYS_ptrace, PTRACE_INTERRUPT, tracee->id) == 0;
            tracee->state = lives ? TRACEE_INTERRUPTED : TRACEE_GONE;
        }
        stop->interrupted = stop->tracees.count;
        /* A seized thread that dies still counts, so it cannot hide the birth of another. */
        size_t known = stop->interrupted + (stop->job->spared != 0);
        if (stop->job->only || procfs_count_threads(stop->job->process) == known)
            break;
    }
    return stop->tracees.count ? 0 : UNSPOOL_ERROR_NO_PROCESS;
}

/* A ptrace request succeeds exactly when the tracee is stopped. */
static bool notice_stop(struct tracee *tracee)
{
    siginfo_t info = {0};
    if (system_call(SYS_ptrace, PTRACE_GETSIGINFO, tracee->id, 0, &info) != 0)
        return false;
    bool is_delivery = info.si_code != (PTRACE_EVENT_STOP << 8 | info.si_signo);
    tracee->signal = is_delivery ? info.si_signo : 0;
    tracee->is_in_group_stop = !is_delivery && info.si_signo != SIGTRAP;
    tracee->state = TRACEE_STOPPED;
    return true;
}

/* A call that job control has interrupted would have ended so without us too. */
static int visit_stopped(const struct ptrace_stop_job *job, struct tracee *tracee)
{
    struct register_set general;
    int error = tracee_read_set(tracee->id, NT_PRSTATUS, &general);
    if (error)
        return error == UNSPOOL_ERROR_NO_PROCESS ? 0 : error;
    const struct stopped_thread thread = {tracee->id, PTRACE_STOP_DONE, .general = &general};
    error = job->visit(job->data, &thread);
    if (!tracee->is_in_group_stop)
        tracee_mend_call(tracee->id, job->space->arch, &tracee->wait, &general);
    return error;
}

/* Visits the thread if it has come to rest, or if there is no point in waiting longer. */
static int look_at(const struct ptrace_stop_job *job, struct tracee *tracee, uint64_t waited_ns)
{
    if (notice_stop(tracee))
        return visit_stopped(job, tracee);
    struct stopped_thread thread = {.id = tracee->id};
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
                     procfs_read_wait(tracee->id, &thread.wait) == 0;
    if (!is_asleep && !is_late)
        return 0;
    if (notice_stop(tracee))
        return visit_stopped(job, tracee);
    thread.outcome = is_asleep ? PTRACE_STOP_ASLEEP : PTRACE_STOP_MISSED;
    tracee->state = TRACEE_LEFT;
    return job->visit(job->data, &thread);
}

/* Returns how many threads are still awaited. */
static size_t release_stopped(struct ptrace_stop *stop)
{
    size_t awaited = 0;
    for (size_t i = 0; i < stop->tracees.count; i++) {
        struct tracee *tracee = tracee_at(stop, i);
        awaited += tracee->state == TRACEE_INTERRUPTED;
        if (tracee->state != TRACEE_STOPPED)
            continue;
        system_call(SYS_ptrace, PTRACE_DETACH, tracee->id, 0, tracee->signal);
        tracee->stopped_ns = monotonic_time() - tracee->interrupted_at;
        tracee->state = TRACEE_RELEASED;
    }
    return awaited;
}

/* An interrupted thread runs no more of its own code, so the picture is of one moment even though
 * the quick threads do not wait for the slow. */
static int visit_all(struct ptrace_stop *stop)
{
    const uint64_t start = monotonic_time();
    for (uint64_t waited = 0;; waited = monotonic_time() - start) {
        for (size_t i = 0; i < stop->tracees.count; i++) {
            struct tracee *tracee = tracee_at(stop, i);
            int error =
                tracee->state == TRACEE_INTERRUPTED ? look_at(stop->job, tracee, waited) : 0;
            if (error)
                return error;
        }
        if (release_stopped(stop) == 0)
            return 0;
        if (waited < EAGER_NS)
            system_call(SYS_sched_yield);
        else
            sleep_briefly(min_u64(waited / 8, EAGER_NS));
    }
}

/* Nobody is held up for these. Each is shown as it was when the others were stopped, or has run. */
static int visit_waiting(struct ptrace_stop *stop)
{
    int error = 0;
    for (size_t i = 0; i < stop->tracees.count && !error; i++) {
        struct tracee *tracee = tracee_at(stop, i);
        if (tracee->state != TRACEE_WAITING)
            continue;
        const struct stopped_thread thread = {tracee->id, PTRACE_STOP_WAITING, tracee->wait,
                                              .wait_mark = tracee->wait_mark};
        tracee->state = TRACEE_RELEASED;
        error = stop->job->visit(stop->job->data, &thread);
    }
    return error;
}

void ptrace_stop_run(struct ptrace_stop *stop)
{
    stop->error = interrupt_all(stop);
    if (!stop->error)
        stop->error = stop->job->prepare(stop->job->data, stop->tracees.count);
    if (!stop->error)
        stop->error = visit_all(stop);
    if (!stop->error)
        stop->error = visit_waiting(stop);
    stop->has_released_all = !stop->error;
    for (size_t i = 0; i < stop->tracees.count; i++)
        stop->has_released_all &= tracee_at(stop, i)->state == TRACEE_RELEASED;
}

int ptrace_stop_finish(struct ptrace_stop *stop)
{
    for (size_t i = 0; i < stop->tracees.count && !stop->error; i++) {
        const struct tracee *tracee = tracee_at(stop, i);
        if (tracee->state != TRACEE_GONE)
            stop->job->account(stop->job->data, tracee->id, tracee->stopped_ns);
    }
    arena_release(&stop->arena);
    return stop->error;
}
