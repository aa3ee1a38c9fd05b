/* Reads a log block by block. A block is checked whole before any of its events is given out. */
#include "unspool/log.h"

#include "base/reader.h"
#include "os/system.h"
#include "trace/log/format.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    TYPE_COUNT = 1 << 16,
    LOOKAHEAD = 2 * BLOCK_SIZE_MAX, /* A block, and the one after it. */
    WINDOW_SIZE = 4 * LOOKAHEAD,
    /* After so many blocks that only looked whole, the rest of the file is passed over unchecked.
     * Each check may cover a whole block, so without a limit the search could be quadratic. */
    DAMAGED_BLOCKS_MAX = 1000
};

struct unspool_log {
    int descriptor; /* -1 if the log is in memory, or once all of it has been read. */
    int error;
    struct reader input; /* What has been read in but not consumed. */
    struct reader block; /* The rest of the current block. */
    unspool_event origin;
    unspool_log_status status;
    unsigned damaged_blocks;
    bool is_declared[TYPE_COUNT];
    uint16_t sizes[TYPE_COUNT];
    uint8_t window[];
};

static bool read_tag(struct reader *in, const char *tag)
{
    if (reader_left(in) < TAG_SIZE || memcmp(in->at, tag, TAG_SIZE) != 0)
        return false;
    read_bytes(in, TAG_SIZE);
    return true;
}

/* Makes the input hold LOOKAHEAD bytes, unless the log ends first. */
static void refill(unspool_log *log)
{
    size_t size = reader_left(&log->input);
    if (log->descriptor < 0 || size >= LOOKAHEAD)
        return;
    memmove(log->window, log->input.at, size);
    while (size < LOOKAHEAD && log->descriptor >= 0) {
        long count = system_read(log->descriptor, log->window + size, WINDOW_SIZE - size);
        if (count > 0) {
            size += (size_t)count;
            continue;
        }
        log->error = count < 0 ? UNSPOOL_ERROR_IO : 0;
        system_close(log->descriptor);
        log->descriptor = -1;
    }
    log->input = reader_over(log->window, size, ORDER_BIG);
}

static struct reader consume(unspool_log *log, size_t size)
{
    log->status.position += size;
    return read_block(&log->input, size);
}

/* Returns the format's version, or 0 if this is not our signature. */
static unsigned read_signature(struct reader extra)
{
    const uint8_t *name = read_bytes(&extra, sizeof FORMAT_SIGNATURE);
    if (!name || memcmp(name, FORMAT_SIGNATURE, sizeof FORMAT_SIGNATURE) != 0)
        return 0;
    return (unsigned)read_unsigned(&extra, 2);
}

static int read_header(unspool_log *log)
{
    refill(log);
    struct reader in = log->input;
    unsigned version = 0;
    if (!read_tag(&in, "hdrb") || !read_tag(&in, "hetb"))
        return log->error ? log->error : UNSPOOL_ERROR_BAD_DATA;
    while (read_tag(&in, "etb")) {
        size_t type = (size_t)read_unsigned(&in, 2);
        log->is_declared[type] = true;
        log->sizes[type] = (uint16_t)read_unsigned(&in, 2);
        read_bytes(&in, read_unsigned(&in, 4)); /* The description. */
        struct reader extra = read_block(&in, read_unsigned(&in, 4));
        if (type == EVENT_ORIGIN)
            version = read_signature(extra);
        if (!read_tag(&in, "ete"))
            return UNSPOOL_ERROR_BAD_DATA;
    }
    if (!read_tag(&in, "hete") || !read_tag(&in, "hdre") || !read_tag(&in, "datb"))
        return UNSPOOL_ERROR_BAD_DATA;
    consume(log, (size_t)(in.at - log->input.at));
    return version >= 1 && version <= FORMAT_VERSION ? 0 : UNSPOOL_ERROR_UNSUPPORTED;
}

/* Reads an event's type and time. Returns its payload. */
static struct reader read_envelope(const unspool_log *log, struct reader *in, unsigned *type,
                                   uint64_t *time)
{
    *type = (unsigned)read_unsigned(in, 2);
    *time = read_unsigned(in, 8);
    uint64_t size = log->sizes[*type];
    if (size == EVENT_SIZE_VARIES)
        size = read_unsigned(in, EVENT_LENGTH_SIZE);
    const struct event_layout *layout = format_find_layout(*type);
    /* An event of fixed size may lack the values that later releases added, which read as 0. */
    if (!log->is_declared[*type] || (layout && layout->varies && size < layout->size))
        reader_fail(in);
    return read_block(in, size);
}

static void read_values(struct reader *payload, unsigned type, unspool_event *event)
{
    const struct event_layout *layout = format_layout(type);
    size_t count = 0;
    for (; layout->widths[count]; count++)
        event->values[count] = read_unsigned(payload, layout->widths[count]);
    while (type == UNSPOOL_EVENT_DECLARED && reader_left(payload) > 0 &&
           count < sizeof event->values / sizeof *event->values)
        event->values[count++] = read_uleb(payload);
    event->text = (const char *)payload->at;
    event->text_size = layout->varies && type != UNSPOOL_EVENT_DECLARED ? reader_left(payload) : 0;
}

/* Reads an event that must be of `expected` type. */
static bool read_expected(const unspool_log *log, struct reader *in, unsigned expected,
                          unspool_event *event)
{
    unsigned type;
    struct reader payload = read_envelope(log, in, &type, &event->time);
    if (in->overrun || type != expected)
        return false;
    read_values(&payload, type, event);
    return true;
}

static bool events_are_whole(const unspool_log *log, struct reader in)
{
    unsigned type = EVENT_ORIGIN;
    uint64_t time;
    while (reader_left(&in) > 0 && type != EVENT_BLOCK)
        read_envelope(log, &in, &type, &time);
    return !in.overrun && type != EVENT_BLOCK;
}

/* Reads a block's first two events. */
static bool read_block_head(const unspool_log *log, struct reader *in, unspool_event *marker,
                            unspool_event *origin)
{
    return read_expected(log, in, EVENT_BLOCK, marker) &&
           read_expected(log, in, EVENT_ORIGIN, origin);
}

/* Part of a block can seem whole by borrowing the start of the next. That shows in what comes after
 * its `size` bytes: no block's head there, and one before. */
static bool is_spliced(const unspool_log *log, size_t size)
{
    struct reader in = log->input;
    unspool_event marker, origin;
    read_bytes(&in, size);
    if (read_block_head(log, &in, &marker, &origin))
        return false;
    for (size_t offset = 1; offset < size; offset++) {
        in = log->input;
        read_bytes(&in, offset);
        if (read_block_head(log, &in, &marker, &origin))
            return true;
    }
    return false;
}

/* Consumes the block that starts here, if a whole one does. */
static bool enter_block(unspool_log *log)
{
    struct reader in = reader_over(log->input.at, reader_left(&log->input), ORDER_BIG);
    unspool_event marker = {0}, origin = {0};
    if (!read_block_head(log, &in, &marker, &origin))
        return false;
    uint64_t size = marker.values[0];
    if (size > BLOCK_SIZE_MAX || size < reader_offset(&in))
        return false;
    struct reader events = read_block(&in, size - reader_offset(&in));
    if (in.overrun || !events_are_whole(log, events) || is_spliced(log, (size_t)size)) {
        log->damaged_blocks++;
        return false;
    }
    log->origin = (unspool_event){.pid = (uint32_t)origin.values[0],
                                  .tid = (uint32_t)origin.values[1],
                                  .capability = (uint16_t)marker.values[2]};
    log->block = events;
    consume(log, (size_t)size);
    return true;
}

/* A process that was killed in mid-write leaves part of a block, and the others that share the log
 * go on behind it, even behind the end marker. So damage is searched past. */
static bool find_block(unspool_log *log)
{
    bool in_step = true;
    for (refill(log); reader_left(&log->input) > 0; refill(log)) {
        struct reader in = log->input;
        uint64_t type = read_unsigned(&in, 2);
        if (type == EVENT_BLOCK && log->damaged_blocks < DAMAGED_BLOCKS_MAX && enter_block(log))
            return true;
        if (type == EVENT_END && in_step) {
            log->status.ended = true;
            consume(log, 2);
        } else {
            in_step = false;
            log->status.skipped++;
            consume(log, 1);
        }
    }
    return false;
}

int unspool_log_next(unspool_log *log, unspool_event *event)
{
    uint64_t stack = 0;
    int stop = 0;
    for (;;) {
        if (reader_left(&log->block) == 0) {
            stack = 0;
            if (!find_block(log))
                return log->error;
            continue;
        }
        unsigned type;
        *event = log->origin;
        struct reader payload = read_envelope(log, &log->block, &type, &event->time);
        if (!format_find_layout(type) || type == EVENT_ORIGIN) {
            stack = 0;
            continue;
        }
        read_values(&payload, type, event);
        if (type == EVENT_STACK) {
            stack = event->values[0];
            stop = -(int)event->values[1];
            continue;
        }
        if (type == UNSPOOL_EVENT_DROPPED)
            log->status.dropped += event->values[0];
        event->type = (unspool_event_type)type;
        event->stack = stack;
        event->stop = stack ? stop : 0;
        return 1;
    }
}

void unspool_log_get_status(const unspool_log *log, unspool_log_status *status)
{
    *status = log->status;
}

/* Takes over `descriptor`. With -1 instead, it reads the bytes. */
static int open_input(int descriptor, const void *bytes, size_t size, unspool_log **result)
{
    unspool_log *log = calloc(1, sizeof *log + (descriptor < 0 ? 0 : WINDOW_SIZE));
    if (!log) {
        if (descriptor >= 0)
            system_close(descriptor);
        return UNSPOOL_ERROR_NO_MEMORY;
    }
    log->descriptor = descriptor;
    log->input = reader_over(descriptor < 0 ? bytes : log->window, size, ORDER_BIG);
    int error = read_header(log);
    if (error)
        unspool_log_close(log);
    else
        *result = log;
    return error;
}

int unspool_log_open(const char *path, unspool_log **log)
{
    *log = NULL;
    if (!path)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    int descriptor = system_open(path, O_RDONLY | O_NOCTTY, 0);
    return descriptor < 0 ? descriptor : open_input(descriptor, NULL, 0, log);
}

int unspool_log_open_memory(const void *bytes, size_t size, unspool_log **log)
{
    *log = NULL;
    return open_input(-1, bytes, size, log);
}

void unspool_log_close(unspool_log *log)
{
    if (log && log->descriptor >= 0)
        system_close(log->descriptor);
    free(log);
}
