/* Copies the registers and stacks of a live process's threads, so that they can be walked after it
 * runs again.
 *
 * What counts as a thread's stack is not known until it has been walked: a signal handler or a
 * fiber leads to other memory. So all threads are first stopped for a plain copy from the stack
 * pointer up, and let go. A trial walk then shows whether a copy is enough. The rare thread whose
 * copy is not is stopped again, and this time the copy follows its walk. A walk never reads a
 * stack that the thread has had a chance to change. A thread whose wait a stop would
 * disturb is copied in its sleep, and again if it wakes meanwhile. */
#include "remote/threads.h"

#include "os/proc/procfs.h"
#include "os/proc/waits.h"
#include "remote/process/process.h"
#include "remote/process/ptrace_stop.h"

#include <stdlib.h>

enum {
    STOP_ATTEMPTS = 3,
    CROWD_SIZE = 16,
    RED_ZONE_SIZE = 128, /* The most that any port keeps below the stack pointer. */
    FIRST_COPY_SIZE = 256 << 10,
    POPULATE_FOR_WRITING = 23, /* MADV_POPULATE_WRITE, which old headers and kernels lack. */
    BATCH_SIZE = 1 << 20
};

struct capturing {
    struct unspool_threads *threads;
    struct process *process;
    size_t expected; /* Threads not yet visited. */
    uint8_t *spare;  /* Memory that is ready for stacks. */
    size_t spare_size;
    size_t last_copy_size;
    bool is_sorted;
    bool walks_at_once;
    bool keeps_areas; /* Those of an earlier epoch stand for this one's. */
};

struct thread *threads_find_captured(const struct process *process, const void *argument)
{
    for (const unspool_threads *threads = process->captures; threads; threads = threads->next) {
        uintptr_t offset = (uintptr_t)argument - (uintptr_t)threads->list.items;
        if (offset < threads->list.count * sizeof(struct thread))
            return thread_at(&threads->list, offset / sizeof(struct thread));
    }
    return NULL;
}

static int copy_page(struct process *process, struct thread *thread, uint64_t start)
{
    if (!thread->is_ptrace_stopped || thread->page_count >= THREAD_PAGES_LIMIT) {
        thread->needs_more = true;
        return UNSPOOL_ERROR_END_OF_SNAPSHOT;
    }
    const uint64_t end = start + SMALLEST_PAGE_SIZE;
    void *copy = ranges_put(&thread->pages, start, end, SMALLEST_PAGE_SIZE);
    if (!copy)
        return UNSPOOL_ERROR_NO_MEMORY;
    thread->page_count++;
    if (process_memory_fetch(&process->memory, start, copy, SMALLEST_PAGE_SIZE) > 0)
        return 0;
    ranges_cut(&thread->pages, start, end);
    return UNSPOOL_ERROR_UNREADABLE;
}

static int find_copy(struct process *process, struct thread *thread, uint64_t address,
                     struct window *copy)
{
    *copy = thread->stack;
    if (thread_stack_holds(thread, address))
        return 0;
    uint64_t start = align_down(address, SMALLEST_PAGE_SIZE);
    int error = ranges_find(&thread->pages, start) ? 0 : copy_page(process, thread, start);
    *copy =
        (struct window){start, SMALLEST_PAGE_SIZE, range_value(ranges_find(&thread->pages, start))};
    return error;
}

int thread_read_captured(struct process *process, struct thread *thread, uint64_t address,
                         void *buffer, size_t size)
{
    for (uint8_t *out = buffer; size > 0;) {
        struct window copy;
        int error = find_copy(process, thread, address, &copy);
        if (error || !copy.bytes)
            return error ? error : UNSPOOL_ERROR_UNREADABLE;
        size_t offset = (size_t)(address - copy.base);
        size_t count = min_size(size, copy.length - offset);
        memcpy(out, copy.bytes + offset, count);
        out += count;
        address += count;
        size -= count;
    }
    return 0;
}

/* Makes the spare memory hold at least `size` bytes. Faulting pages in one by one would take longer
 * than the copying, so they are asked for in batches, on the guess that the remaining threads are
 * like the last one. */
static bool reserve_spare(struct capturing *capturing, size_t size)
{
    if (size <= capturing->spare_size)
        return true;
    size_t likely = capturing->last_copy_size ? min_size(size, capturing->last_copy_size) : size;
    size_t batch = likely * min_size(capturing->expected + 1, BATCH_SIZE / likely);
    capturing->spare_size = batch + (size - likely);
    capturing->spare = arena_allocate(&capturing->threads->arena, capturing->spare_size);
    if (!capturing->spare) {
        capturing->spare_size = 0;
        return false;
    }
    uintptr_t start = (uintptr_t)align_down((uintptr_t)capturing->spare, SMALLEST_PAGE_SIZE);
    system_call(SYS_madvise, start, batch, POPULATE_FOR_WRITING);
    return true;
}

/* One mapping may hold many stacks: from glibc 2.42 on, their guards do not split it. But a
 * thread's control block lies above its frames, and the kernel knows an address in that block. */
static uint64_t find_stack_end(int id, uint64_t sp, const struct area *area)
{
    uintptr_t head = 0;
    size_t size;
    system_call(SYS_get_robust_list, id, &head, &size);
    return head > sp && head < area->end ? head : area->end;
}

static int copy_stack(struct capturing *capturing, struct thread *thread)
{
    struct process *process = capturing->process;
    uint64_t sp = thread->state.registers.words[SLOT_SP];
    const struct area *area = areas_find(&process->remote.areas, sp);
    if (capturing->keeps_areas && (!area || !(area->flags & AREA_WRITABLE))) {
        /* The stack is new, or has grown. */
        capturing->keeps_areas = false;
        process->areas_epoch = 0;
        process_update_areas(process);
        area = areas_find(&process->remote.areas, sp);
    }
    if (!area || !(area->flags & AREA_WRITABLE))
        return 0;
    uint64_t start = sp - min_u64(RED_ZONE_SIZE, sp - area->start);
    uint64_t end = find_stack_end(thread->description.tid, sp, area);
    size_t size = (size_t)min_u64(FIRST_COPY_SIZE, end - start);
    if (!reserve_spare(capturing, size))
        return UNSPOOL_ERROR_NO_MEMORY;
    /* The copy ends early at a guard region. */
    size = process_memory_fetch(&process->memory, start, capturing->spare, size);
    thread->stack = (struct window){start, size, capturing->spare};
    capturing->spare += size;
    capturing->spare_size -= size;
    capturing->last_copy_size = size;
    return 0;
}

static void discard_copies(struct thread *thread)
{
    thread->stack.length = 0;
    ranges_clear(&thread->pages);
    thread->page_count = 0;
}

/* Replaces what is known of the thread, unless it returns an error. */
static int take_state(struct process *process, const struct stopped_thread *stopped,
                      struct thread *thread)
{
    if (stopped->outcome == PTRACE_STOP_MISSED)
        return UNSPOOL_ERROR_BUSY;
    struct remote_thread state = {0};
    if (stopped->outcome != PTRACE_STOP_DONE) {
        thread_state_from_wait(&state, process->remote.space.arch, &stopped->wait);
    } else {
        int error = process_read_registers(process, stopped->id, stopped->general, &state);
        if (error)
            return error;
    }
    thread->state = state;
    thread->description.partial = stopped->outcome != PTRACE_STOP_DONE;
    thread->is_waiting = stopped->outcome == PTRACE_STOP_WAITING;
    discard_copies(thread);
    return 0;
}

static void walk_thread(struct unspool_threads *threads, struct thread *thread)
{
    thread->needs_more = false;
    if (!thread->description.error)
        threads_rehearse_walk(threads, thread);
}

static int copy_thread(struct capturing *capturing, const struct stopped_thread *stopped,
                       struct thread *thread, bool follows_walk)
{
    int error = copy_stack(capturing, thread);
    thread->is_ptrace_stopped = true;
    if (follows_walk)
        walk_thread(capturing->threads, thread);
    thread->is_ptrace_stopped = false;
    thread->has_woken = thread->is_waiting && wait_mark(stopped->id) != stopped->wait_mark;
    if (thread->has_woken)
        discard_copies(thread);
    return error;
}

static int compare_threads(const void *a, const void *b)
{
    return ((const struct thread *)a)->description.tid -
           ((const struct thread *)b)->description.tid;
}

static struct thread *find_thread(const struct unspool_threads *threads, int id)
{
    const struct thread key = {.description.tid = id};
    return threads->list.count == 0 ? NULL
                                    : bsearch(&key, threads->list.items, threads->list.count,
                                              sizeof key, compare_threads);
}

static int prepare_visits(void *data, size_t thread_count)
{
    struct capturing *capturing = data;
    capturing->expected = thread_count;
    process_begin_epoch(capturing->process);
    if (capturing->keeps_areas)
        capturing->process->areas_epoch = capturing->process->epoch;
    return process_update_areas(capturing->process);
}

static int prepare_first_visits(void *data, size_t thread_count)
{
    struct capturing *capturing = data;
    struct unspool_threads *threads = capturing->threads;
    capturing->is_sorted = false;
    return vector_reserve(&threads->list, thread_count, sizeof(struct thread), &threads->arena)
               ? prepare_visits(data, thread_count)
               : UNSPOOL_ERROR_NO_MEMORY;
}

static int visit_first(void *data, const struct stopped_thread *stopped)
{
    struct capturing *capturing = data;
    struct thread *thread = thread_at(&capturing->threads->list, capturing->threads->list.count);
    *thread = (struct thread){.description.tid = stopped->id};
    capturing->expected--;
    int error = take_state(capturing->process, stopped, thread);
    if (error && error != UNSPOOL_ERROR_BUSY)
        return error == UNSPOOL_ERROR_NO_PROCESS ? 0 : error;
    thread->description.error = error;
    capturing->threads->list.count++;
    if (error)
        return 0;
    return copy_thread(capturing, stopped, thread, capturing->walks_at_once);
}

static int visit_again(void *data, const struct stopped_thread *stopped)
{
    struct capturing *capturing = data;
    struct thread *thread = find_thread(capturing->threads, stopped->id);
    capturing->expected--;
    if (take_state(capturing->process, stopped, thread) != 0)
        return 0;
    return copy_thread(capturing, stopped, thread, true);
}

static void add_stopped_time(void *data, int id, uint64_t stopped_ns)
{
    struct capturing *capturing = data;
    struct unspool_threads *threads = capturing->threads;
    if (!capturing->is_sorted && threads->list.count > 0)
        qsort(threads->list.items, threads->list.count, sizeof(struct thread), compare_threads);
    capturing->is_sorted = true;
    struct thread *thread = find_thread(threads, id);
    if (thread)
        thread->description.stopped_ns += stopped_ns;
}

enum retake {
    RETAKE_SHORT_COPIES,
    RETAKE_WOKEN,
    RETAKE_WOKEN_BY_FORCE,
    RETAKE_ALL
};

/* If this stop fails, the earlier copies stand, and their walks say where they run out. */
static void ptrace_stop_again(struct unspool_threads *threads, struct ptrace_stop_job job,
                              enum retake which)
{
    int *wanted = arena_allocate_array(&threads->arena, threads->list.count, sizeof *wanted);
    job.only = wanted;
    job.only_count = 0;
    job.prepare = prepare_visits;
    job.visit = visit_again;
    job.spares_fragile_waits &= which != RETAKE_WOKEN_BY_FORCE;
    for (size_t i = 0; wanted && i < threads->list.count; i++) {
        const struct thread *thread = thread_at(&threads->list, i);
        if (which == RETAKE_ALL            ? !thread->description.error
            : which == RETAKE_SHORT_COPIES ? thread->needs_more
                                           : thread->has_woken)
            wanted[job.only_count++] = thread->description.tid;
    }
    if (job.only_count > 0)
        ptrace_stop_threads(&job);
}

static void *read_names(void *data)
{
    const struct vector *list = data;
    for (size_t i = 0; i < list->count; i++) {
        unspool_thread *thread = &thread_at(list, i)->description;
        procfs_read_name(thread->tid, thread->name, sizeof thread->name);
    }
    return NULL;
}

/* A crowd's names take as long to read as its stacks do to walk, so another thread reads them. */
static void name_and_rehearse(struct capturing *capturing)
{
    struct unspool_threads *threads = capturing->threads;
    pthread_t namer;
    const bool has_namer =
        threads->list.count >= CROWD_SIZE && quiet_thread_start(&namer, read_names, &threads->list);
    for (size_t i = 0; i < threads->list.count; i++) {
        struct thread *thread = thread_at(&threads->list, i);
        walk_thread(threads, thread);
        capturing->process->switches_stacks |= thread->needs_more && !thread->has_woken;
    }
    if (has_namer)
        quiet_thread_join(namer);
    else
        read_names(&threads->list);
}

static void complete_copies(struct capturing *capturing, const struct ptrace_stop_job *job)
{
    struct unspool_threads *threads = capturing->threads;
    struct areas *areas = &capturing->process->remote.areas;
    name_and_rehearse(capturing);
    const uint64_t modules = areas_hash_headers(areas);
    ptrace_stop_again(threads, *job, RETAKE_SHORT_COPIES);
    /* One list of modules serves every thread. If the stop has brought in a new one, the other
     * threads' copies may return into a library that it no longer has. */
    if (areas_hash_headers(areas) != modules)
        ptrace_stop_again(threads, *job, RETAKE_ALL);
    for (int attempt = 1; attempt <= THREAD_SPARINGS; attempt++)
        ptrace_stop_again(threads, *job,
                          attempt < THREAD_SPARINGS ? RETAKE_WOKEN : RETAKE_WOKEN_BY_FORCE);
}

/* Thread IDs wrap around, so the main thread's need not be the lowest. */
static void put_main_thread_first(struct unspool_threads *threads, int process)
{
    struct thread *found = find_thread(threads, process);
    if (!found)
        return;
    const struct thread main_thread = *found;
    struct thread *first = threads->list.items;
    memmove(first + 1, first, (size_t)(found - first) * sizeof *first);
    *first = main_thread;
}

/* An exec can end every thread that we hold, and yet the process lives on. */
static int stop_living_threads(const struct ptrace_stop_job *job,
                               const struct unspool_threads *threads)
{
    for (int attempt = 0; attempt < STOP_ATTEMPTS; attempt++) {
        int error = ptrace_stop_threads(job);
        if (threads->list.count > 0 || (error && error != UNSPOOL_ERROR_NO_PROCESS))
            return error;
    }
    return UNSPOOL_ERROR_NO_PROCESS;
}

static bool is_thread_of(int id, int process)
{
    struct task_status status;
    return id > 0 && procfs_read_status(id, &status) == 0 && status.process == process;
}

int threads_capture(struct unspool_threads *threads, struct process *process,
                    const unspool_threads_options *options)
{
    /* A second stop finds the thread elsewhere, so a sampler would undercount the places that need
     * one. Once there has been such a place, a lone thread is walked in its first stop. */
    struct capturing capturing = {.threads = threads,
                                  .process = process,
                                  .walks_at_once =
                                      options->only_thread && process->switches_stacks};
    capturing.keeps_areas = options->flags & UNSPOOL_THREADS_SAME_CODE && process->areas_epoch;
    const struct ptrace_stop_job job = {
        .process = process->memory.process,
        .space = &process->remote.space,
        .only = options->only_thread ? &options->only_thread : NULL,
        .only_count = options->only_thread != 0,
        .timeout_ms = options->timeout_ms,
        .spares_fragile_waits = !(options->flags & UNSPOOL_THREADS_MAY_INTERRUPT),
        .data = &capturing,
        .prepare = prepare_first_visits,
        .visit = visit_first,
        .account = add_stopped_time,
    };
    if (options->only_thread && !is_thread_of(options->only_thread, job.process))
        return UNSPOOL_ERROR_NO_PROCESS;
    int error = stop_living_threads(&job, threads);
    if (error)
        return error;
    process->has_run_on = true;
    capturing.keeps_areas = false;
    complete_copies(&capturing, &job);
    process->has_run_on = true;
    put_main_thread_first(threads, job.process);
    return 0;
}
