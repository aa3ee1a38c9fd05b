/* Walks every thread of a process, and prints those that have the same stack together. */
#include "print/threads.h"

#include "base/container/map.h"
#include "base/hash.h"
#include "remote/own/own_threads.h"
#include "script/transcript.h"

/* Room for a thread's ID and all its labels, escaped. */
enum {
    THREAD_LABEL_SIZE = 1024
};

struct stack_collector {
    struct arena *arena;
    size_t max_frames;
    struct vector frames; /* Of struct stored_frame: the walk under way. */
    struct map stacks_by_hash;
    struct shared_stack *last;
};

static int collect_frame(void *data, const unspool_frame *frame)
{
    struct stack_collector *collector = data;
    if (collector->frames.count == collector->max_frames)
        return UNSPOOL_ERROR_TRUNCATED;
    struct stored_frame *stored = vector_add(&collector->frames, sizeof *stored, collector->arena);
    if (!stored)
        return UNSPOOL_ERROR_NO_MEMORY;
    *stored = frame_store(frame);
    return 0;
}

/* Finds or makes the stack that equals the last walk. Returns NULL if there is no memory. */
static struct shared_stack *share_stack(struct stack_collector *collector, int stop)
{
    const struct vector *frames = &collector->frames;
    size_t size = frames->count * sizeof(struct stored_frame);
    uint64_t hash = hash_bytes((uint64_t)stop, frames->items, size);
    struct shared_stack *first = map_get(&collector->stacks_by_hash, hash);
    struct shared_stack *stack = first;
    for (; stack; stack = stack->same_hash) {
        if (stack->stop == stop && stack->frame_count == frames->count &&
            (size == 0 || memcmp(stack->frames, frames->items, size) == 0))
            return stack;
    }
    stack = arena_allocate(collector->arena, sizeof *stack + size);
    if (!stack || !map_put(&collector->stacks_by_hash, hash, stack, collector->arena))
        return NULL;
    *stack = (struct shared_stack){.frame_count = frames->count, .stop = stop, .same_hash = first};
    if (size > 0)
        stack->frames = memcpy(stack + 1, frames->items, size);
    if (collector->last)
        collector->last->next = stack;
    return collector->last = stack;
}

static int walk_thread(struct stack_collector *collector, const unspool_threads *threads,
                       size_t index, struct listed_thread *thread)
{
    unspool_cursor cursor;
    thread->description = unspool_threads_get(threads, index);
    collector->frames.count = 0;
    int stop = unspool_cursor_init_thread(&cursor, threads, index);
    if (stop == 0) {
        stop = unspool_walk(&cursor, thread->description->tid, collect_frame, collector);
        script_describe_taken_thread(&cursor, thread->description->tid, &thread->script);
    } else {
        unspool_script_describe_thread(threads->space, thread->description->tid, &thread->script);
    }

    struct shared_stack *stack = thread->stack = share_stack(collector, stop);
    if (!stack)
        return UNSPOOL_ERROR_NO_MEMORY;
    *(stack->last_thread ? &stack->last_thread->next : &stack->first_thread) = thread;
    stack->last_thread = thread;
    return 0;
}

static int walk_threads(struct thread_listing *listing, const unspool_threads *threads,
                        size_t max_frames)
{
    struct stack_collector collector = {.arena = &listing->arena, .max_frames = max_frames};
    listing->thread_count = unspool_threads_count(threads);
    listing->threads =
        arena_allocate_array(&listing->arena, listing->thread_count + 1, sizeof *listing->threads);
    int error = listing->threads ? 0 : UNSPOOL_ERROR_NO_MEMORY;
    for (size_t i = 0; !error && i < listing->thread_count; i++)
        error = walk_thread(&collector, threads, i, &listing->threads[i]);
    return error;
}

struct text thread_listing_begin(struct thread_listing *listing, size_t size)
{
    if (vector_reserve(&listing->long_line, size, 1, &listing->arena))
        return text_over(listing->long_line.items, size);
    listing->printer.error = UNSPOOL_ERROR_NO_MEMORY;
    return printer_begin(&listing->printer);
}

/* Of a thread that was only spared a stop there is nothing to say. */
static bool is_labelled_partial(const unspool_thread *description)
{
    const struct thread *thread = CONTAINER_OF(description, struct thread, description);
    return description->partial && !thread->is_waiting;
}

static bool share_labels(const struct listed_thread *a, const struct listed_thread *b)
{
    const unspool_thread *x = a->description, *y = b->description;
    return strcmp(x->name, y->name) == 0 && x->signal == y->signal &&
           is_labelled_partial(x) == is_labelled_partial(y) &&
           strcmp(a->script.name, b->script.name) == 0 &&
           strcmp(a->script.status, b->script.status) == 0;
}

static void add_labels(struct text *line, const struct listed_thread *thread, bool is_local)
{
    const unspool_thread *description = thread->description;
    if (description->name[0]) {
        text_add(line, " (");
        text_add_escaped(line, description->name);
        text_add(line, ")");
    }
    text_add_script_thread(line, &thread->script);
    if (description->signal) {
        text_add(line, " [signal ");
        text_add_decimal(line, (uint64_t)description->signal, 0);
        text_add(line, "]");
    }
    if (is_labelled_partial(description))
        text_add(line, is_local ? PARTIAL_THREAD_LABEL : " [uninterruptible]");
}

/* "Threads 4313, 4314 (worker), 4315 (io):" */
static void print_heading(struct thread_listing *listing, const struct shared_stack *stack)
{
    size_t count = 0;
    for (const struct listed_thread *thread = stack->first_thread; thread; thread = thread->next)
        count++;
    struct text line = thread_listing_begin(listing, count * THREAD_LABEL_SIZE);
    text_add(&line, count == 1 ? "Thread " : "Threads ");
    for (const struct listed_thread *thread = stack->first_thread; thread; thread = thread->next) {
        text_add_decimal(&line, (uint64_t)thread->description->tid, 0);
        if (!thread->next || !share_labels(thread, thread->next))
            add_labels(&line, thread, listing->printer.space->is_local);
        text_add(&line, thread->next ? ", " : ":");
    }
    printer_end(&listing->printer, &line);
}

static void print_text(struct thread_listing *listing)
{
    struct printer *printer = &listing->printer;
    const struct shared_stack *first = listing->threads[0].stack;
    for (const struct shared_stack *stack = first; stack; stack = stack->next)
        printer_stack_modules(printer, stack->frames, stack->frame_count);
    for (const struct shared_stack *stack = first; stack; stack = stack->next) {
        if (stack != first)
            printer_say(printer, "");
        print_heading(listing, stack);
        printer_stack(printer, stack->frames, stack->frame_count);
        if (printer->space->is_local && stack->stop == OWN_THREAD_UNSEEN)
            printer_say(printer, "... no stack: " UNSEEN_THREAD_TEXT);
        else
            printer_stop(printer, stack->stop);
    }
    for (size_t i = 0; i < listing->thread_count; i++)
        printer_note(printer, listing->threads[i].script.note);
}

int unspool_format_threads(const unspool_threads *threads, unspool_symbolizer *symbolizer,
                           unsigned flags, size_t max_frames, unspool_line_handler *handler,
                           void *data)
{
    if (!threads || !handler || !print_flags_are_valid(flags & ~(unsigned)UNSPOOL_PRINT_JSON))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct thread_listing listing = {.thread_count = 0};
    int error = walk_threads(&listing, threads, max_frames ? max_frames : UNSPOOL_PRINT_FRAMES);
    if (!error) {
        printer_open(&listing.printer, threads->space, symbolizer, flags, handler, data);
        if (flags & UNSPOOL_PRINT_JSON)
            thread_listing_print_json(&listing);
        else
            print_text(&listing);
        error = printer_close(&listing.printer);
    }
    arena_release(&listing.arena);
    return error;
}

int unspool_print_threads(int descriptor, const unspool_threads *threads,
                          unspool_symbolizer *symbolizer, unsigned flags)
{
    return unspool_format_threads(threads, symbolizer, flags, 0, line_write, &descriptor);
}

NOINLINE int unspool_print_all_threads(int descriptor, unsigned flags)
{
    const unspool_threads_options options = {.timeout_ms = THREADS_DEFAULT_TIMEOUT_MS};
    unspool_cursor caller;
    unspool_cursor_init(&caller);
    unspool_step(&caller);
    unspool_threads *threads;
    int error = own_threads_open(&options, &caller, &threads);
    if (error)
        return error;
    error = unspool_print_threads(descriptor, threads, NULL, flags);
    arena_release(&threads->arena);
    return error;
}
