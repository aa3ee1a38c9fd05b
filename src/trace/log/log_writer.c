/* Writes a log whose events the caller gives whole, as a profiler of other processes does. */
#include "unspool/log.h"

#include "base/number.h"
#include "os/system.h"
#include "trace/log/format.h"

#include <stdlib.h>

struct unspool_log_writer {
    int descriptor;
    int error;            /* After a write that fell short, more could only mislead. */
    size_t length;        /* Of the blocks in `bytes`. */
    size_t block;         /* Where the last of them starts. */
    unspool_event origin; /* The last event, whose thread and capability that block is for. */
    uint8_t bytes[BLOCK_SIZE_MAX + FORMAT_SLACK];
};

int unspool_log_writer_flush(unspool_log_writer *writer)
{
    if (!writer->error && writer->length > 0)
        writer->error = system_write(writer->descriptor, writer->bytes, writer->length);
    writer->length = 0;
    return writer->error;
}

int unspool_log_writer_open(int descriptor, uint64_t epoch, unspool_log_writer **writer)
{
    unspool_log_writer *own = calloc(1, sizeof *own);
    *writer = NULL;
    if (!own)
        return UNSPOOL_ERROR_NO_MEMORY;
    own->descriptor = descriptor;
    own->length = format_put_header(own->bytes, epoch);
    int error = unspool_log_writer_flush(own);
    if (error)
        free(own);
    else
        *writer = own;
    return error;
}

/* Returns where `size` bytes can go, in a block of the event's thread. */
static uint8_t *make_room(unspool_log_writer *writer, const unspool_event *event, size_t size)
{
    if (writer->length + BLOCK_HEAD_SIZE + size > BLOCK_SIZE_MAX)
        unspool_log_writer_flush(writer);
    uint8_t *at = writer->bytes + writer->length;
    if (writer->length > 0 && event->pid == writer->origin.pid &&
        event->tid == writer->origin.tid && event->capability == writer->origin.capability)
        return at;
    writer->block = writer->length;
    writer->origin = *event;
    return format_open_block(at, event->time, event->capability, event->pid, event->tid);
}

/* Returns the size of what follows the event's fixed values. A declared event has its fields there.
 */
static size_t put_tail(uint8_t *at, const unspool_event *event)
{
    if (event->type == UNSPOOL_EVENT_DECLARED) {
        uint8_t fields[UNSPOOL_TRACE_FIELDS_MAX * 10], *end = fields;
        for (size_t i = 1; i <= UNSPOOL_TRACE_FIELDS_MAX; i++)
            end = format_put_leb(end, event->values[i]);
        if (at)
            memcpy(at, fields, (size_t)(end - fields));
        return (size_t)(end - fields);
    }
    size_t size = min_size(event->text_size, UNSPOOL_TRACE_TEXT_MAX);
    if (at && size > 0) {
        memcpy(at, event->text, size);
        if ((int)event->type < FIRST_OWN_EVENT)
            format_mend_text(at, size);
    }
    return size;
}

int unspool_log_write(unspool_log_writer *writer, const unspool_event *event)
{
    const unsigned type = event->type;
    const struct event_layout *layout = format_find_layout(type);
    const struct event_layout *stack_layout = format_layout(EVENT_STACK);
    if (!layout || type == EVENT_BLOCK || type == EVENT_ORIGIN || type == EVENT_STACK)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    const size_t tail = layout->varies ? put_tail(NULL, event) : 0;
    uint8_t *at = make_room(writer, event,
                            format_event_size(stack_layout, 0) + format_event_size(layout, tail));
    if (event->stack) {
        const uint64_t stack[EVENT_VALUES_MAX] = {event->stack, (uint64_t)-event->stop};
        at = format_put_event(at, EVENT_STACK, event->time, stack_layout, stack, 0);
    }
    at = format_put_event(at, type, event->time, layout, event->values, tail);
    if (layout->varies)
        at += put_tail(at, event);
    writer->length = (size_t)(at - writer->bytes);
    writer->origin.time = max_u64(writer->origin.time, event->time);
    format_close_block(writer->bytes + writer->block, writer->length - writer->block,
                       writer->origin.time);
    return writer->error;
}

int unspool_log_writer_close(unspool_log_writer *writer)
{
    if (!writer)
        return 0;
    unspool_log_writer_flush(writer);
    writer->length = (size_t)(format_put(writer->bytes, EVENT_END, 2) - writer->bytes);
    int error = unspool_log_writer_flush(writer);
    free(writer);
    return error;
}
