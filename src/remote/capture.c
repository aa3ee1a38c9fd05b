/* Copies the registers and stacks of a live process's threads, so that they can be walked after it
 * runs again.
 *
 * What counts as a thread's stack is not known until it has been walked: a signal handler or a
 * fiber leads to other memory. So all threads are first halted for a plain copy from the stack
 * pointer up, and let go. A trial walk then shows whether a copy is enough. The rare thread whose
 * copy is not is halted again, and this time the copy follows its walk. A walk never reads a
 * stack that the thread has had a chance to change. */
#include "remote/threads.h"

#include "remote/halt.h"
#include "remote/process.h"
#include "remote/procfs.h"

#include <stdlib.h>

enum {
    DEFAULT_TIMEOUT_MS = 2000,
    HALT_ATTEMPTS = 3,
    RED_ZONE_SIZE = 128, /* The most that any port keeps below the stack pointer. */
    FIRST_COPY_SIZE = 256 << 10,
    POPULATE_FOR_WRITING = 23, /* MADV_POPULATE_WRITE, which old headers and kernels lack. */
    BATCH_SIZE = 1 << 20,
    THREAD_PAGES_LIMIT = (64 << 20) / SMALLEST_PAGE_SIZE
};

struct capturing {
    struct unspool_threads *threads;
    struct process *process;
    size_t expected; /* Threads not yet visited. */
    uint8_t *spare;  /* Memory that is ready for stacks. */
    size_t spare_size;
    bool is_sorted;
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
    if (!thread->is_halted || thread->page_count >= THREAD_PAGES_LIMIT) {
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

/* Faulting pages in one by one would take longer than the copying, so they are asked for in
 * batches, on the guess that the remaining threads are like this one. */
static uint8_t *allocate_stack(struct capturing *capturing, size_t size)
{
    if (size > capturing->spare_size) {
        size_t batch = size * min_size(capturing->expected + 1, BATCH_SIZE / size);
        capturing->spare = arena_allocate(&capturing->threads->arena, batch);
        capturing->spare_size = capturing->spare ? batch : 0;
        if (!capturing->spare)
            return NULL;
        uintptr_t start = (uintptr_t)align_down((uintptr_t)capturing->spare, SMALLEST_PAGE_SIZE);
        system_call(SYS_madvise, start, batch, POPULATE_FOR_WRITING);
    }
    capturing->spare += size;
    capturing->spare_size -= size;
    return capturing->spare - size;
}

static int copy_stack(struct capturing *capturing, struct thread *thread)
{
    struct process *process = capturing->process;
    uint64_t sp = thread->state.registers.words[SLOT_SP];
    const struct area *area = areas_find(&process->remote.areas, sp);
    if (!area || !(area->flags & AREA_WRITABLE))
        return 0;
    uint64_t start = sp - min_u64(RED_ZONE_SIZE, sp - area->start);
    size_t size = (size_t)min_u64(FIRST_COPY_SIZE, area->end - start);
    uint8_t *copy = allocate_stack(capturing, size);
    if (!copy)
        return UNSPOOL_ERROR_NO_MEMORY;
    size = process_memory_fetch(&process->memory, start, copy, size);
    thread->stack = (struct window){start, size, copy};
    return 0;
}

/* Replaces what is known of the thread, unless it returns an error. */
static int take_state(struct process *process, const struct halted *halted, struct thread *thread)
{
    if (halted->outcome == HALT_MISSED)
        return UNSPOOL_ERROR_BUSY;
    struct thread_state state = {0};
    if (halted->outcome == HALT_ASLEEP) {
        registers_set_value(&state.registers, SLOT_PC, halted->pc);
        registers_set_value(&state.registers, SLOT_SP, halted->sp);
    } else {
        int error = process_read_registers(process, halted->id, &state);
        if (error)
            return error;
    }
    thread->state = state;
    thread->description.partial = halted->outcome == HALT_ASLEEP;
    thread->stack.length = 0;
    ranges_clear(&thread->pages);
    thread->page_count = 0;
    return 0;
}

static void walk_thread(struct unspool_threads *threads, struct thread *thread)
{
    unspool_cursor cursor;
    thread->needs_more = false;
    size_t index = (size_t)(thread - thread_at(&threads->list, 0));
    if (unspool_cursor_init_thread(&cursor, threads, index) == 0)
        while (unspool_step(&cursor) > 0)
            continue;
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

static int visit_first(void *data, const struct halted *halted)
{
    struct capturing *capturing = data;
    struct thread *thread = thread_at(&capturing->threads->list, capturing->threads->list.count);
    *thread = (struct thread){.description.tid = halted->id};
    capturing->expected--;
    int error = take_state(capturing->process, halted, thread);
    if (error && error != UNSPOOL_ERROR_BUSY)
        return error == UNSPOOL_ERROR_NO_PROCESS ? 0 : error;
    thread->description.error = error;
    capturing->threads->list.count++;
    return error ? 0 : copy_stack(capturing, thread);
}

static int visit_again(void *data, const struct halted *halted)
{
    struct capturing *capturing = data;
    struct thread *thread = find_thread(capturing->threads, halted->id);
    capturing->expected--;
    if (take_state(capturing->process, halted, thread) != 0)
        return 0;
    int error = copy_stack(capturing, thread);
    thread->is_halted = true;
    walk_thread(capturing->threads, thread);
    thread->is_halted = false;
    return error;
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

/* If this halt fails, the earlier copies stand, and their walks say where they run out. */
static void halt_again(struct unspool_threads *threads, struct halt_job job, bool takes_all)
{
    int *wanted = arena_allocate_array(&threads->arena, threads->list.count, sizeof *wanted);
    job.only = wanted;
    job.only_count = 0;
    job.prepare = prepare_visits;
    job.visit = visit_again;
    for (size_t i = 0; wanted && i < threads->list.count; i++) {
        const struct thread *thread = thread_at(&threads->list, i);
        if (takes_all ? !thread->description.error : thread->needs_more)
            wanted[job.only_count++] = thread->description.tid;
    }
    if (job.only_count > 0)
        halt_threads(&job);
}

static void complete_copies(struct capturing *capturing, const struct halt_job *job)
{
    struct unspool_threads *threads = capturing->threads;
    struct areas *areas = &capturing->process->remote.areas;
    for (size_t i = 0; i < threads->list.count; i++) {
        struct thread *thread = thread_at(&threads->list, i);
        procfs_read_name(thread->description.tid, thread->description.name,
                         sizeof thread->description.name);
        walk_thread(threads, thread);
    }
    const uint64_t modules = areas_hash_headers(areas);
    halt_again(threads, *job, false);
    /* One list of modules serves every thread. If the halt has brought in a new one, the other
     * threads' copies may return into a library that it no longer has. */
    if (areas_hash_headers(areas) != modules)
        halt_again(threads, *job, true);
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
static int halt_living_threads(const struct halt_job *job, const struct unspool_threads *threads)
{
    for (int attempt = 0; attempt < HALT_ATTEMPTS; attempt++) {
        int error = halt_threads(job);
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
    struct capturing capturing = {.threads = threads, .process = process};
    const struct halt_job job = {
        .process = process->memory.process,
        .only = options->only_thread ? &options->only_thread : NULL,
        .only_count = options->only_thread != 0,
        .timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS,
        .data = &capturing,
        .prepare = prepare_first_visits,
        .visit = visit_first,
        .account = add_stopped_time,
    };
    if (options->only_thread && !is_thread_of(options->only_thread, job.process))
        return UNSPOOL_ERROR_NO_PROCESS;
    int error = halt_living_threads(&job, threads);
    if (error)
        return error;
    process->has_run_on = true;
    complete_copies(&capturing, &job);
    process->has_run_on = true;
    put_main_thread_first(threads, job.process);
    return 0;
}
