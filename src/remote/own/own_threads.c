/* Lists this process's threads, and has a helper process stop them. */
#include "remote/own/own_threads.h"

#include "base/container/sort.h"
#include "os/clock.h"
#include "os/guarded_stack.h"
#include "os/helper_process.h"
#include "os/proc/waits.h"
#include "remote/process/ptrace_stop.h"
#include "remote/process/tracee.h"

#include <sys/prctl.h>

enum {
    /* A visitor that hangs must not keep the threads stopped for ever. */
    VISIT_LIMIT_MS = 10000,
    LOCK_PAUSE_NS = NANOSECONDS_PER_MILLISECOND
};

struct survey {
    const struct own_threads_job *job;
    int process;
    int caller;
    struct map positions; /* By ID: the thread's index in the list, plus 1. */
    bool is_listed;
    struct vector woken; /* Of int: the IDs of those that must be taken again. */
    int attempt;
    struct ptrace_stop stop;
};

/* A thread can have only one tracer, so surveys take turns. This is the ID of the process while one
 * is under way, so that a child of fork does not wait for its parent's. */
static atomic_int surveying;

static bool lock_surveys(int process, uint64_t deadline)
{
    while (atomic_exchange(&surveying, process) == process) {
        if (monotonic_time() >= deadline)
            return false;
        sleep_briefly(LOCK_PAUSE_NS);
    }
    return true;
}

/* Returns NULL if there is no memory. */
static struct thread *find_or_add_thread(struct survey *survey, int id)
{
    struct unspool_threads *threads = survey->job->threads;
    uintptr_t position = (uintptr_t)map_get(&survey->positions, (uint64_t)id);
    if (position)
        return thread_at(&threads->list, position - 1);
    struct thread *thread = vector_add(&threads->list, sizeof *thread, &threads->arena);
    if (!thread)
        return NULL;
    *thread = (struct thread){.description = {.tid = id, .error = OWN_THREAD_UNSEEN}};
    procfs_read_name(id, thread->description.name, sizeof thread->description.name);
    if (map_put(&survey->positions, (uint64_t)id, pointer_to(threads->list.count), &threads->arena))
        return thread;
    threads->list.count--;
    return NULL;
}

static int add_listed_thread(void *data, int id)
{
    struct survey *survey = data;
    int only = survey->job->options.only_thread;
    bool is_wanted = id != survey->caller && (!only || id == only);
    return !is_wanted || find_or_add_thread(survey, id) ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

static int list_threads(struct survey *survey)
{
    int error = procfs_list_threads(survey->process, add_listed_thread, survey);
    survey->is_listed = !error;
    return error;
}

static int prepare_visits(void *data, size_t thread_count)
{
    (void)data;
    (void)thread_count;
    return 0;
}

static int visit_stopped(void *data, const struct stopped_thread *stopped)
{
    struct survey *survey = data;
    const struct own_threads_job *job = survey->job;
    struct thread *thread = find_or_add_thread(survey, stopped->id);
    if (!thread)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = stopped->outcome == PTRACE_STOP_MISSED ? UNSPOOL_ERROR_BUSY : 0;
    thread->is_waiting = stopped->outcome == PTRACE_STOP_WAITING;
    thread->description.partial = thread->is_waiting || stopped->outcome == PTRACE_STOP_ASLEEP;
    if (thread->description.partial)
        thread_state_from_wait(&thread->state, &HOST_ARCH, &stopped->wait);
    else if (!error)
        error = tracee_decode_registers(stopped->id, &HOST_ARCH, stopped->general, &thread->state);
    helper_process_limit_time(VISIT_LIMIT_MS);
    thread->description.error = error ? error : job->visit(job->data, job->threads, thread);
    helper_process_limit_time(0);
    if (!thread->is_waiting || wait_mark(stopped->id) == stopped->wait_mark)
        return 0;
    thread->is_waiting = false;
    thread->description.error = OWN_THREAD_UNSEEN;
    int *id = vector_add(&survey->woken, sizeof *id, &job->threads->arena);
    if (id)
        *id = stopped->id;
    return 0;
}

static void add_stopped_time(void *data, int id, uint64_t stopped_ns)
{
    struct thread *thread = find_or_add_thread(data, id);
    if (thread)
        thread->description.stopped_ns = stopped_ns;
}

/* The helper lists the threads too, since it has descriptors to spare when the program has none. */
static void run_in_helper(void *data)
{
    struct survey *survey = data;
    survey->stop.error = list_threads(survey);
    if (!survey->stop.error && survey->positions.count > 0)
        ptrace_stop_run(&survey->stop);
}

static int trace_from_helper(struct survey *survey, const struct helper_process *helper)
{
    const unspool_threads_options *options = &survey->job->options;
    struct ptrace_stop_job job = {
        .process = survey->process,
        .space = survey->job->threads->space,
        .only = options->only_thread ? &options->only_thread : NULL,
        .only_count = options->only_thread != 0,
        .spared = survey->caller,
        .timeout_ms = options->timeout_ms,
        .spares_fragile_waits = !(options->flags & UNSPOOL_THREADS_MAY_INTERRUPT),
        .data = survey,
        .prepare = prepare_visits,
        .visit = visit_stopped,
        .account = add_stopped_time,
    };
    if (survey->woken.count > 0) {
        job.only = survey->woken.items;
        job.only_count = survey->woken.count;
        job.spares_fragile_waits = ++survey->attempt < THREAD_SPARINGS;
        survey->woken = (struct vector){0};
    }
    survey->stop = (struct ptrace_stop){.job = &job};
    if (helper_process_run(helper, run_in_helper, survey) != HELPER_FINISHED)
        survey->stop.error = UNSPOOL_ERROR_UNSUPPORTED;
    int error = ptrace_stop_finish(&survey->stop);
    survey->stop.job = NULL;
    return error;
}

static void trace_threads(struct survey *survey)
{
    const struct helper_process helper = {.stack = guarded_stack_map(), .kept_descriptor = -1};
    if (!helper.stack)
        return;
    /* Yama lets a child trace its parent only on request. A process that names itself admits its
     * descendants. But that replaces the program's own request, which cannot be read, so it takes
     * leave to disturb the program. Without Yama the request fails. */
    if (trace_from_helper(survey, &helper) == UNSPOOL_ERROR_PERMISSION &&
        (survey->job->options.flags & UNSPOOL_THREADS_MAY_INTERRUPT) &&
        system_call(SYS_prctl, PR_SET_PTRACER, survey->process) == 0) {
        trace_from_helper(survey, &helper);
        system_call(SYS_prctl, PR_SET_PTRACER, 0);
    }
    while (survey->woken.count > 0)
        trace_from_helper(survey, &helper);
    guarded_stack_unmap(helper.stack);
}

/* Drops the threads that have gone, and puts the rest by rising ID after the main one. */
static int sort_threads(struct unspool_threads *threads, int process)
{
    const struct vector old = threads->list;
    struct pair *order = arena_allocate_array(&threads->arena, 2 * old.count + 1, sizeof *order);
    struct vector sorted = {0};
    if (!order || !vector_reserve(&sorted, old.count, sizeof(struct thread), &threads->arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    for (size_t i = 0; i < old.count; i++) {
        const unspool_thread *thread = &thread_at(&old, i)->description;
        if (thread->error != UNSPOOL_ERROR_NO_PROCESS)
            order[sorted.count++] =
                (struct pair){thread->tid == process ? 0 : (uint64_t)thread->tid, i};
    }
    pairs_sort(order, sorted.count, order + old.count);
    for (size_t i = 0; i < sorted.count; i++)
        *thread_at(&sorted, i) = *thread_at(&old, (size_t)order[i].value);
    threads->list = sorted;
    return 0;
}

int own_threads_visit(const struct own_threads_job *job)
{
    struct survey survey = {job, system_process_id(), system_thread_id(), .is_listed = false};
    const uint64_t timeout = (uint64_t)job->options.timeout_ms * NANOSECONDS_PER_MILLISECOND;
    /* The IDs in the /proc of another PID namespace would be those of strangers. */
    if (!procfs_is_ours(survey.process))
        return UNSPOOL_ERROR_UNSUPPORTED;
    if (!lock_surveys(survey.process, monotonic_time() + timeout))
        return UNSPOOL_ERROR_BUSY;
    const uint64_t deadline = monotonic_time() + timeout;
    if (!(job->options.flags & UNSPOOL_THREADS_NO_HELPER) && !helper_process_is_emulated())
        trace_threads(&survey);
    int error = survey.is_listed ? 0 : list_threads(&survey);
    if (!error)
        own_threads_visit_untraced(job, deadline);
    atomic_store(&surveying, 0);
    return error ? error : sort_threads(job->threads, survey.process);
}
