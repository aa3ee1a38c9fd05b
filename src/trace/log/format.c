/* The table of event layouts, and the parts of a log that are built from it. */
#include "trace/log/format.h"

#include "base/escape.h"

#define SUM(a, b, c, d, e, f, ...) ((a) + (b) + (c) + (d) + (e) + (f))
#define LAYOUT(type, text, class, varies, ...)                                                     \
    [LAYOUT_INDEX((int)(type))] = {                                                                \
        text, class, {__VA_ARGS__}, SUM(__VA_ARGS__, 0, 0, 0, 0, 0, 0), varies}
#define FIXED(type, text, class, ...) LAYOUT(type, text, class, false, __VA_ARGS__)
#define VARYING(type, text, class, ...) LAYOUT(type, text, class, true, __VA_ARGS__)

/* Stored logs depend on these widths. */
const struct event_layout event_layouts[LAYOUT_COUNT] = {
    FIXED(UNSPOOL_EVENT_THREAD_CREATE, "Create thread", UNSPOOL_TRACE_THREAD, 4),
    FIXED(UNSPOOL_EVENT_THREAD_RUN, "Run thread", UNSPOOL_TRACE_THREAD, 4),
    FIXED(UNSPOOL_EVENT_THREAD_STOP, "Stop thread", UNSPOOL_TRACE_THREAD, 4, 2, 4),
    FIXED(EVENT_BLOCK, "Block marker", 0, 4, 8, 2),
    VARYING(UNSPOOL_EVENT_MESSAGE, "User message", UNSPOOL_TRACE_USER, 0),
    FIXED(UNSPOOL_EVENT_CAPSET_CREATE, "Create capset", UNSPOOL_TRACE_CAPABILITY, 4, 2),
    FIXED(UNSPOOL_EVENT_CAPSET_DELETE, "Delete capset", UNSPOOL_TRACE_CAPABILITY, 4),
    FIXED(UNSPOOL_EVENT_CAPSET_ASSIGN, "Add to capset", UNSPOOL_TRACE_CAPABILITY, 4, 2),
    FIXED(UNSPOOL_EVENT_CAPSET_REMOVE, "Remove from capset", UNSPOOL_TRACE_CAPABILITY, 4, 2),
    VARYING(UNSPOOL_EVENT_RUNTIME, "Runtime name", 0, 4),
    VARYING(UNSPOOL_EVENT_ARGUMENTS, "Program arguments", 0, 4),
    VARYING(UNSPOOL_EVENT_ENVIRONMENT, "Program environment", 0, 4),
    FIXED(UNSPOOL_EVENT_PID, "Process ID", 0, 4, 4),
    FIXED(UNSPOOL_EVENT_PARENT, "Parent process ID", 0, 4, 4),
    FIXED(UNSPOOL_EVENT_WALL_CLOCK, "Wall clock time", 0, 4, 8, 4),
    VARYING(UNSPOOL_EVENT_THREAD_LABEL, "Thread label", UNSPOOL_TRACE_THREAD, 4),
    FIXED(UNSPOOL_EVENT_CAPABILITY_CREATE, "Create capability", UNSPOOL_TRACE_CAPABILITY, 2),
    FIXED(UNSPOOL_EVENT_CAPABILITY_DELETE, "Delete capability", UNSPOOL_TRACE_CAPABILITY, 2),
    VARYING(UNSPOOL_EVENT_MARKER, "User marker", UNSPOOL_TRACE_USER, 0),
    FIXED(EVENT_ORIGIN, "unspool origin", 0, 4, 4),
    FIXED(UNSPOOL_EVENT_DROPPED, "unspool dropped", 0, 8),
    VARYING(UNSPOOL_EVENT_MODULE, "unspool module", 0, 8, 8, 8, 8, 1),
    FIXED(UNSPOOL_EVENT_FRAME, "unspool frame", 0, 8, 8, 8, 8, 1, 1),
    FIXED(EVENT_STACK, "unspool stack", 0, 8, 1),
    FIXED(UNSPOOL_EVENT_SAMPLE, "unspool sample", 0, 8, 1, 8),
    VARYING(UNSPOOL_EVENT_TYPE, "unspool type", 0, 2),
    VARYING(UNSPOOL_EVENT_DECLARED, "unspool declared", 0, 2),
    VARYING(UNSPOOL_EVENT_JIT_ADD, "unspool JIT add", UNSPOOL_TRACE_JIT, 8, 8),
    FIXED(UNSPOOL_EVENT_JIT_REMOVE, "unspool JIT remove", UNSPOOL_TRACE_JIT, 8),
    VARYING(UNSPOOL_EVENT_RAISE, "unspool raise", UNSPOOL_TRACE_RAISE, 8),
    FIXED(UNSPOOL_EVENT_CACHE_FLUSH, "unspool cache flush", UNSPOOL_TRACE_CACHE, 0),
    FIXED(UNSPOOL_EVENT_CACHE_RESIZE, "unspool cache resize", UNSPOOL_TRACE_CACHE, 8),
    VARYING(UNSPOOL_EVENT_SCRIPT_FUNCTION, "unspool script", 0, 8),
    VARYING(UNSPOOL_EVENT_PROGRAM, "unspool program", 0, 0),
    VARYING(UNSPOOL_EVENT_NOTE, "unspool note", 0, 0),
    VARYING(UNSPOOL_EVENT_CODE_NAME, "unspool code name", 0, 8),
    FIXED(UNSPOOL_EVENT_SEGMENT, "unspool segment", 0, 8, 8, 8, 8),
    FIXED(UNSPOOL_EVENT_CHECKSUM, "unspool checksum", 0, 8, 8),
};

enum {
    SIGNATURE_EXTRA_SIZE = sizeof FORMAT_SIGNATURE + 2 + 8
};

uint8_t *format_open_block(uint8_t *block, uint64_t time, unsigned capability, uint32_t pid,
                           uint32_t tid)
{
    const uint64_t marker[EVENT_VALUES_MAX] = {0, 0, capability};
    const uint64_t origin[EVENT_VALUES_MAX] = {pid, tid};
    uint8_t *at = format_put_event(block, EVENT_BLOCK, time, format_layout(EVENT_BLOCK), marker, 0);
    return format_put_event(at, EVENT_ORIGIN, time, format_layout(EVENT_ORIGIN), origin, 0);
}

void format_close_block(uint8_t *block, size_t size, uint64_t end_time)
{
    format_put(format_put(block + EVENT_HEAD_SIZE, size, 4), end_time, 8);
}

static uint8_t *put_bytes(uint8_t *at, const void *bytes, size_t size)
{
    memcpy(at, bytes, size);
    return at + size;
}

/* Stores a type record up to its extra information. */
static uint8_t *put_type_start(uint8_t *at, unsigned type, size_t extra_size)
{
    const struct event_layout *layout = format_layout(type);
    size_t length = strlen(layout->description);
    at = put_bytes(at, "etb", TAG_SIZE);
    at = format_put(at, type, 2);
    at = format_put(at, layout->varies ? EVENT_SIZE_VARIES : layout->size, 2);
    at = put_bytes(format_put(at, length, 4), layout->description, length);
    return format_put(at, extra_size, 4);
}

/* Our signature comes first, so that the epoch has a fixed place. Returns that place. */
static uint8_t *put_header_start(uint8_t *header)
{
    uint8_t *at = put_bytes(header, "hdrbhetb", 2 * TAG_SIZE);
    at = put_type_start(at, EVENT_ORIGIN, SIGNATURE_EXTRA_SIZE);
    at = put_bytes(at, FORMAT_SIGNATURE, sizeof FORMAT_SIGNATURE);
    return format_put(at, FORMAT_VERSION, 2);
}

size_t format_put_header(uint8_t *header, uint64_t epoch)
{
    uint8_t *at = format_put(put_header_start(header), epoch, 8);
    at = put_bytes(at, "ete", TAG_SIZE);
    for (unsigned type = 0; type < FIRST_OWN_EVENT + LAYOUT_COUNT - LAYOUT_GHC_COUNT; type++) {
        if (type != EVENT_ORIGIN && format_find_layout(type))
            at = put_bytes(put_type_start(at, type, 0), "ete", TAG_SIZE);
    }
    return (size_t)(put_bytes(at, "hetehdredatb", 3 * TAG_SIZE) - header);
}

bool format_match_header(const uint8_t *header, size_t size, uint64_t *epoch)
{
    uint8_t ours[FORMAT_HEADER_MAX];
    size_t place = (size_t)(put_header_start(ours) - ours);
    if (size < place + sizeof *epoch)
        return false;
    *epoch = load_number(header + place, sizeof *epoch, ORDER_BIG);
    size_t our_size = format_put_header(ours, *epoch);
    return size >= our_size && memcmp(header, ours, our_size) == 0;
}

void format_mend_text(uint8_t *text, size_t size)
{
    for (size_t i = 0; i < size;) {
        uint32_t code;
        size_t length = utf8_decode((const char *)text + i, size - i, &code);
        if (length == 0)
            text[i++] = '?';
        i += length;
    }
}
