/* Keeps each thread's exception backtrace. */
#include "runtime/raise.h"

#include "base/compiler.h"
#include "base/number.h"
#include "base/tenancy.h"
#include "runtime/listing.h"
#include "unspool/exception.h"

#include <stdlib.h>
#include <string.h>

/* The frames are packed, since there is a buffer for every thread that might raise. */
struct raise_buffer {
    size_t count;
    int stop;
    struct {
        uint8_t method;
        uint8_t lookup_distance; /* From the lookup address up to the pc. */
        bool interrupted;
        uint8_t fallback;
    } details[UNSPOOL_EXCEPTION_FRAMES_MAX];
    uintptr_t pcs[UNSPOOL_EXCEPTION_FRAMES_MAX];
};

int unspool_exception_enabled;

static struct tenancy buffers = {.capacity = UNSPOOL_EXCEPTION_THREADS_MAX,
                                 .slot_size = sizeof(struct raise_buffer)};

/* Stands for the buffer of a thread that found none free, which must not search at every raise. */
static const struct raise_buffer refused = {.stop = UNSPOOL_ERROR_LIMIT};
static THREAD_LOCAL const struct raise_buffer *own_buffer;

int unspool_exception_enable(bool enable)
{
    if (enable && !tenancy_reserve(&buffers))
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
static struct raise_buffer *buffer_claim(void)
{
    if (!own_buffer && atomic_load(&buffers.owners)) {
        struct raise_buffer *buffer = tenancy_claim(&buffers);
        if (buffer) {
            buffer->count = 0;
            buffer->stop = 0;
        }
        own_buffer = buffer ? buffer : &refused;
    }
    return own_buffer == &refused ? NULL : (struct raise_buffer *)own_buffer;
}

/* Returns false if the buffer is full. */
static bool buffer_add(struct raise_buffer *buffer, const unspool_frame *frame)
{
    size_t index = buffer->count;
    if (index == UNSPOOL_EXCEPTION_FRAMES_MAX) {
        buffer->stop = UNSPOOL_ERROR_TRUNCATED;
        return false;
    }
    buffer->pcs[index] = (uintptr_t)frame->pc;
    buffer->details[index].method = (uint8_t)frame->method;
    buffer->details[index].lookup_distance = (uint8_t)(frame->pc - frame->lookup_address);
    buffer->details[index].interrupted = frame->interrupted;
    buffer->details[index].fallback = (uint8_t)frame->fallback;
    buffer->count = index + 1;
    return true;
}

static unspool_frame buffer_frame(const struct raise_buffer *buffer, size_t index)
{
    return (unspool_frame){
        .pc = buffer->pcs[index],
        .lookup_address = buffer->pcs[index] - buffer->details[index].lookup_distance,
        .method = buffer->details[index].method,
        .interrupted = buffer->details[index].interrupted,
        .fallback = buffer->details[index].fallback,
    };
}

/* Inlined, so that the cursor starts in the public function and one step leaves it. */
static ALWAYS_INLINE void record(const void *handler, bool again)
{
    bool enabled = __atomic_load_n(&unspool_exception_enabled, __ATOMIC_RELAXED);
    struct raise_buffer *buffer = enabled ? buffer_claim() : NULL;
    if (!buffer)
        return;
    if (!again) {
        buffer->count = 0;
        buffer->stop = 0;
    }

    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    uint64_t callee_sp = UINT64_MAX;
    int result;
    while ((result = unspool_step(&cursor)) > 0) {
        unspool_frame frame;
        unspool_cursor_frame(&cursor, &frame);
        /* A frame spans from its own sp to its caller's. That of a signal trampoline does not,
         * because the interrupted frame may be on another stack. */
        if (!frame.interrupted && range_holds(callee_sp, frame.sp, (uintptr_t)handler))
            return;
        if (callee_sp == UINT64_MAX)
            frame.method = UNSPOOL_METHOD_START;
        if (!buffer_add(buffer, &frame))
            return;
        callee_sp = frame.sp;
    }
    if (buffer->stop == 0)
        buffer->stop = result;
}

#undef unspool_exception_raise
#undef unspool_exception_reraise

NOINLINE void unspool_exception_raise(const void *handler)
{
    record(handler, false);
}

NOINLINE void unspool_exception_reraise(const void *handler)
{
    record(handler, true);
}

size_t unspool_exception_get_frames(unspool_frame *frames, size_t capacity, int *stop)
{
    const struct raise_buffer *buffer = own_buffer;
    size_t count = buffer ? min_size(buffer->count, capacity) : 0;
    for (size_t i = 0; i < count; i++)
        frames[i] = buffer_frame(buffer, i);
    if (stop)
        *stop = !buffer ? 0 : count < buffer->count ? UNSPOOL_ERROR_TRUNCATED : buffer->stop;
    return count;
}

int unspool_exception_set_frames(const unspool_frame *frames, size_t count, int stop)
{
    if (count == 0 && !own_buffer)
        return 0;
    struct raise_buffer *buffer = buffer_claim();
    if (!buffer)
        return own_buffer ? UNSPOOL_ERROR_LIMIT : UNSPOOL_ERROR_UNSUPPORTED;
    if (count > UNSPOOL_EXCEPTION_FRAMES_MAX)
        return UNSPOOL_ERROR_LIMIT;
    buffer->count = 0;
    buffer->stop = stop;
    for (size_t i = 0; i < count; i++)
        buffer_add(buffer, &frames[i]);
    return 0;
}

void raise_print(struct printer *printer, const char *heading, unsigned flags)
{
    const struct raise_buffer *buffer = own_buffer;
    if (!buffer || (buffer->count == 0 && buffer->stop == 0))
        return;
    if (heading)
        printer_say(printer, heading);
    for (size_t i = 0; i < buffer->count;) {
        printer_say(printer, i == 0 ? "raised at:" : "raised again at:");
        struct listing listing = listing_open(printer, flags);
        do {
            unspool_frame frame = buffer_frame(buffer, i++);
            listing_add(&listing, &frame);
        } while (i < buffer->count && buffer->details[i].method != UNSPOOL_METHOD_START);
        listing_close(&listing);
    }
    printer_stop(printer, buffer->stop);
}

static void print_job(struct printer *printer, void *flags)
{
    raise_print(printer, NULL, *(const unsigned *)flags);
}

int unspool_exception_print(int descriptor, unsigned flags)
{
    return printer_print(descriptor, flags, print_job, &flags);
}

int unspool_exception_strings(unsigned flags, char ***lines)
{
    return printer_strings(lines, flags, print_job, &flags);
}
