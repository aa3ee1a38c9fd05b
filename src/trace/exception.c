/* Keeps each thread's exception backtrace. */
#include "trace/exception.h"

#include "base/compiler.h"
#include "base/number.h"
#include "os/sync/thread_slots.h"
#include "os/thread_notes.h"
#include "print/stack.h"
#include "unspool/exception.h"

#include <stdlib.h>
#include <string.h>

struct unspool_exception_record {
    size_t count;
    int stop;
    struct stored_frame frames[];
};

int unspool_exception_enabled;

static struct thread_slots buffers = {.capacity = UNSPOOL_EXCEPTION_THREADS_MAX,
                                      .slot_size = sizeof(unspool_exception_record) +
                                                   UNSPOOL_EXCEPTION_FRAMES_MAX *
                                                       sizeof(struct stored_frame)};

/* Stands for the buffer of a thread that found none free, which must not search at every raise. */
static const unspool_exception_record refused = {.stop = UNSPOOL_ERROR_LIMIT};
#define REFUSED_OFFSET UINT32_MAX

static const unspool_exception_record *own_buffer(void)
{
    uint32_t offset = thread_notes.buffer_offset;
    if (offset == 0 || offset == REFUSED_OFFSET)
        return offset ? &refused : NULL;
    return pointer_to((uintptr_t)atomic_load(&buffers.owners) + offset);
}

int unspool_exception_enable(bool enable)
{
    if (enable && !thread_slots_reserve(&buffers))
        return UNSPOOL_ERROR_NO_MEMORY;
    __atomic_store_n(&unspool_exception_enabled, enable, __ATOMIC_SEQ_CST);
    return 0;
}

__attribute__((constructor)) static void enable_from_environment(void)
{
    const char *value = secure_getenv("UNSPOOL_BACKTRACE");
    if (value && value[0] && strcmp(value, "0") != 0)
        unspool_exception_enable(true);
}

/* Returns this thread's buffer for writing, or NULL. */
static unspool_exception_record *buffer_claim(void)
{
    if (!own_buffer() && atomic_load(&buffers.owners)) {
        unspool_exception_record *buffer = thread_slots_claim(&buffers);
        if (buffer) {
            buffer->count = 0;
            buffer->stop = 0;
        }
        thread_notes.buffer_offset =
            buffer ? (uint32_t)((uintptr_t)buffer - (uintptr_t)atomic_load(&buffers.owners))
                   : REFUSED_OFFSET;
    }
    return own_buffer() == &refused ? NULL : (unspool_exception_record *)own_buffer();
}

/* One raise, while it is being added to a record. */
struct raise_walk {
    unspool_exception_record *record;
    size_t capacity;
    uintptr_t handler;
    uint64_t callee_sp;
    bool has_native_frame;
};

enum {
    REACHED_HANDLER = 1
};

static int add_raise_frame(void *data, const unspool_frame *frame)
{
    struct raise_walk *walk = data;
    unspool_exception_record *record = walk->record;
    /* A frame spans from its own sp to its caller's. That of a signal trampoline does not, because
     * the interrupted frame may be on another stack. */
    if (walk->handler && !frame->interrupted &&
        range_holds(walk->callee_sp, frame->sp, walk->handler))
        return REACHED_HANDLER;
    if (record->count == walk->capacity)
        return UNSPOOL_ERROR_TRUNCATED;
    struct stored_frame stored = frame_store(frame);
    if (!walk->has_native_frame && frame->method != UNSPOOL_METHOD_SCRIPT) {
        stored.method = UNSPOOL_METHOD_START;
        walk->has_native_frame = true;
    }
    record->frames[record->count] = stored;
    record->count++;
    walk->callee_sp = frame->sp;
    return 0;
}

static void record_add_raise(unspool_exception_record *record, size_t capacity,
                             unspool_cursor *cursor, const void *handler)
{
    struct raise_walk walk = {record, capacity, (uintptr_t)handler, UINT64_MAX, false};
    int stop = unspool_walk(cursor, 0, add_raise_frame, &walk);
    if (stop == UNSPOOL_ERROR_TRUNCATED || (stop < 0 && record->stop == 0))
        record->stop = stop;
}

/* Inlined, so that the cursor starts in the public function and one step leaves it. */
static ALWAYS_INLINE void record_raise(const void *handler, bool again)
{
    bool enabled = __atomic_load_n(&unspool_exception_enabled, __ATOMIC_RELAXED);
    unspool_exception_record *buffer = enabled ? buffer_claim() : NULL;
    if (!buffer)
        return;
    if (!again) {
        buffer->count = 0;
        buffer->stop = 0;
    }

    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    int result = unspool_step(&cursor);
    if (result > 0)
        record_add_raise(buffer, UNSPOOL_EXCEPTION_FRAMES_MAX, &cursor, handler);
    else if (buffer->stop == 0)
        buffer->stop = result;
}

#undef unspool_exception_raise
#undef unspool_exception_reraise

NOINLINE void unspool_exception_raise(const void *handler)
{
    record_raise(handler, false);
}

NOINLINE void unspool_exception_reraise(const void *handler)
{
    record_raise(handler, true);
}

size_t unspool_exception_get_frames(unspool_frame *frames, size_t capacity, int *stop)
{
    const unspool_exception_record *buffer = own_buffer();
    size_t count = buffer ? min_size(buffer->count, capacity) : 0;
    for (size_t i = 0; i < count; i++)
        frames[i] = frame_restore(&buffer->frames[i]);
    if (stop)
        *stop = !buffer ? 0 : count < buffer->count ? UNSPOOL_ERROR_TRUNCATED : buffer->stop;
    return count;
}

int unspool_exception_set_frames(const unspool_frame *frames, size_t count, int stop)
{
    if (count == 0 && !own_buffer())
        return 0;
    unspool_exception_record *buffer = buffer_claim();
    if (!buffer)
        return own_buffer() ? UNSPOOL_ERROR_LIMIT : UNSPOOL_ERROR_UNSUPPORTED;
    if (count > UNSPOOL_EXCEPTION_FRAMES_MAX)
        return UNSPOOL_ERROR_LIMIT;
    for (size_t i = 0; i < count; i++)
        buffer->frames[i] = frame_store(&frames[i]);
    buffer->count = count;
    buffer->stop = stop;
    return 0;
}

/* Returns where the raise that starts at `first` ends. The next one starts with the script frames,
 * if any, of the next native frame that has UNSPOOL_METHOD_START. */
static size_t find_raise_end(const unspool_exception_record *record, size_t first)
{
    size_t end = first;
    for (size_t i = first; i < record->count; i++) {
        if (record->frames[i].method == UNSPOOL_METHOD_START && end > first)
            return end;
        if (record->frames[i].method != UNSPOOL_METHOD_SCRIPT)
            end = i + 1;
    }
    return record->count;
}

void raise_print(struct printer *printer, const char *heading)
{
    const unspool_exception_record *buffer = own_buffer();
    if (!buffer || (buffer->count == 0 && buffer->stop == 0))
        return;
    printer_stack_modules(printer, buffer->frames, buffer->count);
    if (heading)
        printer_say(printer, heading);
    for (size_t first = 0, end; first < buffer->count; first = end) {
        end = find_raise_end(buffer, first);
        printer_say(printer, first == 0 ? "raised at:" : "raised again at:");
        printer_stack(printer, buffer->frames + first, end - first);
    }
    printer_stop(printer, buffer->stop);
}

static void print_job(struct printer *printer, void *unused)
{
    (void)unused;
    raise_print(printer, NULL);
}

int unspool_exception_print(int descriptor, unsigned flags)
{
    return printer_print(descriptor, flags, print_job, NULL);
}

int unspool_exception_strings(unsigned flags, char ***lines)
{
    return printer_strings(lines, flags, print_job, NULL);
}

size_t unspool_exception_record_size(size_t capacity)
{
    size_t size;
    if (__builtin_mul_overflow(capacity, sizeof(struct stored_frame), &size) ||
        __builtin_add_overflow(size, sizeof(unspool_exception_record), &size))
        return SIZE_MAX;
    return size;
}

void unspool_exception_record_fill(unspool_exception_record *record, size_t capacity,
                                   unspool_cursor *cursor)
{
    record->count = 0;
    record->stop = 0;
    record_add_raise(record, capacity, cursor, NULL);
}

int unspool_exception_record_print(const unspool_exception_record *record, int descriptor,
                                   unspool_symbolizer *symbolizer, unsigned flags)
{
    if (!print_flags_are_valid(flags))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct printer printer;
    printer_open(&printer, unspool_space_local(), symbolizer, flags, line_write, &descriptor);
    printer_stack_modules(&printer, record->frames, record->count);
    printer_stack(&printer, record->frames, record->count);
    printer_stop(&printer, record->stop);
    return printer_close(&printer);
}
