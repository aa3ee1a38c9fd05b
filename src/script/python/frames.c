/* Follows CPython's frames, and finds the line that each is at. */
#include "script/python/frames.h"

#include "unspool/script.h"

enum {
    OWNER_GENERATOR = 1,
    OWNER_FIRST_SHIM = 3, /* From this number on, a frame is the interpreter's own. */
    CODE_UNIT_SIZE = 2,
    REFERENCE_TAG = 3, /* From 3.14 a frame's references have flags in these bits. */
};

/* The kinds of entry in a table of locations (CPython's InternalDocs/code_objects.md). */
enum {
    LOCATION_START = 0x80,
    LOCATION_ONE_LINE = 10, /* This and the next two advance the line by 0, 1 and 2. */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
    VARINT_MORE = 0x40,
    VARINT_BITS = 6,
};

static uint64_t owner_of(struct python_target *target, uint64_t frame)
{
    return python_number(target, frame + target->layout.offsets[PYTHON_FRAME_OWNER], 1);
}

/* Counts frames up to `end` or, if `stops_at_shim`, a shim. Returns the one that stopped it. It
 * knows a circle by Brent's method. */
static uint64_t count_frames(struct python_target *target, struct python_activation *activation,
                             uint64_t end, bool stops_at_shim)
{
    uint64_t frame = activation->first;
    for (uint64_t landmark = 0; frame != end && !target->error;) {
        if (stops_at_shim && owner_of(target, frame) >= OWNER_FIRST_SHIM)
            break;
        uint64_t count = ++activation->count;
        python_expect(target, frame != landmark && count <= UNSPOOL_SCRIPT_FRAMES_MAX);
        if ((count & (count - 1)) == 0)
            landmark = frame;
        frame = python_field(target, frame, PYTHON_FRAME_PREVIOUS);
    }
    return frame;
}

struct python_activation python_find_activation(struct python_target *target, uint64_t link)
{
    struct python_activation found = {0};
    if (link == 0)
        return found;
    if (target->layout.offsets[PYTHON_CFRAME_PREVIOUS] != 0) {
        /* Up to 3.12 the marker is a `_PyCFrame`. The last is in the thread's state, and empty. */
        found.marker = link;
        found.first = python_field(target, link, PYTHON_CFRAME_FRAME);
        found.outer = python_field(target, link, PYTHON_CFRAME_PREVIOUS);
        if (found.outer != 0)
            count_frames(target, &found, python_field(target, found.outer, PYTHON_CFRAME_FRAME),
                         false);
    } else {
        /* Later it is a shim frame, beyond the real ones. 3.15 ends each chain with one more. */
        found.first = link;
        found.marker = count_frames(target, &found, 0, true);
        found.outer = python_field(target, found.marker, PYTHON_FRAME_PREVIOUS);
    }
    bool is_past_end = found.count == 0 && found.outer == 0;
    return target->error || is_past_end ? (struct python_activation){0} : found;
}

/* A table of locations, read a piece at a time. */
struct locations {
    struct python_target *target;
    uint64_t address;
    uint64_t left;
    struct reader in;
    uint8_t bytes[128];
};

/* Returns -1 at the end. */
static int next_byte(struct locations *table)
{
    if (reader_left(&table->in) == 0) {
        size_t size = (size_t)min_u64(table->left, sizeof table->bytes);
        if (size == 0 || !python_read(table->target, table->address, table->bytes, size))
            return -1;
        table->in = reader_over(table->bytes, size, ORDER_LITTLE);
        table->address += size;
        table->left -= size;
    }
    return read_u8(&table->in);
}

static uint32_t read_line_change(struct locations *table)
{
    uint32_t value = 0;
    int byte = VARINT_MORE;
    for (unsigned shift = 0; (byte & VARINT_MORE) && shift < 32; shift += VARINT_BITS) {
        byte = next_byte(table);
        value |= (uint32_t)(byte & (VARINT_MORE - 1)) << shift;
    }
    return value & 1 ? 0 - (value >> 1) : value >> 1;
}

/* Returns the line of the instruction at `unit`, or 0 if it has none. */
static uint32_t find_line(struct python_target *target, uint64_t code, uint64_t unit)
{
    uint64_t bytes = python_field(target, code, PYTHON_CODE_LINES);
    struct locations table = {.target = target,
                              .address = python_body(target, bytes, 2),
                              .left = python_word(target, python_body(target, bytes, 0))};
    python_expect_type(target, bytes, "bytes");
    python_expect(target, table.left <= PYTHON_LINES_SIZE_LIMIT);
    uint32_t line = (uint32_t)python_number(
        target, code + target->layout.offsets[PYTHON_CODE_FIRST_LINE], sizeof(uint32_t));
    uint64_t end = 0;
    for (int byte; (byte = next_byte(&table)) >= 0;) {
        if (!(byte & LOCATION_START))
            continue; /* A column, or the last line of an expression. */
        unsigned kind = (unsigned)byte >> 3 & 0xf;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_line_change(&table);
        else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
            line += kind - LOCATION_ONE_LINE;
        end += ((unsigned)byte & 7) + 1;
        if (unit < end)
            return kind == LOCATION_NONE ? 0 : line;
    }
    return 0;
}

/* Without the GIL, a thread may run its own copy of the instructions. */
static uint64_t instructions_of(struct python_target *target, uint64_t frame, uint64_t code)
{
    const uint32_t *offsets = target->layout.offsets;
    if (offsets[PYTHON_CODE_COPIES] == 0)
        return code + offsets[PYTHON_CODE_INSTRUCTIONS];
    uint64_t index =
        python_number(target, frame + offsets[PYTHON_FRAME_COPY_INDEX], sizeof(uint32_t));
    uint64_t copies = python_field(target, code, PYTHON_CODE_COPIES);
    return python_word(target, copies + (1 + index) * target->word_size);
}

/* `_co_firsttraceable` is two words before the instructions, or before their copies. */
static int64_t first_traceable(struct python_target *target, uint64_t code)
{
    const uint32_t *offsets = target->layout.offsets;
    uint32_t next =
        offsets[offsets[PYTHON_CODE_COPIES] ? PYTHON_CODE_COPIES : PYTHON_CODE_INSTRUCTIONS];
    return (int64_t)python_number(target, code + next - 2 * (uint64_t)target->word_size,
                                  sizeof(uint32_t));
}

bool python_describe_frame(struct python_target *target, uint64_t frame, struct text *function,
                           struct text *file, uint32_t *line)
{
    uint64_t owner = owner_of(target, frame);
    if (owner >= OWNER_FIRST_SHIM)
        return false;
    uint64_t code = python_field(target, frame, PYTHON_FRAME_CODE) & ~(uint64_t)REFERENCE_TAG;
    python_expect_type(target, code, "code");
    int64_t unit = (int64_t)(python_field(target, frame, PYTHON_FRAME_INSTRUCTION) -
                             instructions_of(target, frame, code)) /
                   CODE_UNIT_SIZE;
    int64_t unit_count = (int64_t)python_word(target, python_body(target, code, 0));
    python_expect(target, unit >= -1 && unit <= unit_count);
    /* A frame that has not finished its set-up is not yet a call. */
    if (owner != OWNER_GENERATOR && unit < first_traceable(target, code))
        return false;
    *line = find_line(target, code, unit < 0 ? 0 : (uint64_t)unit);
    python_add_string(target, python_field(target, code, PYTHON_CODE_NAME), function);
    python_add_string(target, python_field(target, code, PYTHON_CODE_FILE), file);
    return !target->error;
}
