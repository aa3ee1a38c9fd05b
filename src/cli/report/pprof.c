/* pprof's profile.proto, in the gzip wrapping that it asks for. The wrapping does not compress. */
#include "cli/cli.h"
#include "cli/report/profile.h"

#include <stdlib.h>
#include <string.h>

/* Field numbers, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD
};
enum {
    VALUE_TYPE = 1,
    VALUE_UNIT
};
enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUE
};
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINE_FRAMES
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE
};

enum {
    WIRE_NUMBER = 0,
    WIRE_BYTES = 2,
    STORED_BLOCK_MAX = 0xffff
};

struct message {
    ARRAY(uint8_t) bytes;
};

struct encoder {
    FILE *out;
    struct profile *profile;
    struct message top; /* The part of the Profile message that is yet to be written. */
    struct table function_ids;
    uint32_t crc;
    uint32_t size;
};

static void put_varint(struct message *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *array_add(&message->bytes) = (uint8_t)(value | 0x80);
    *array_add(&message->bytes) = (uint8_t)value;
}

static void put_number(struct message *message, unsigned field, uint64_t value)
{
    put_varint(message, field << 3 | WIRE_NUMBER);
    put_varint(message, value);
}

static void put_bytes(struct message *message, unsigned field, const void *bytes, size_t size)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, size);
    for (size_t i = 0; i < size; i++)
        *array_add(&message->bytes) = ((const uint8_t *)bytes)[i];
}

/* Frees `inner`. */
static void put_message(struct message *message, unsigned field, struct message *inner)
{
    put_bytes(message, field, inner->bytes.items, inner->bytes.count);
    free(inner->bytes.items);
}

static void write_little_endian(FILE *out, uint32_t value, unsigned size)
{
    for (; size > 0; size--, value >>= 8)
        fputc((int)(value & 0xff), out);
}

/* RFC 1952, section 8. */
static uint32_t crc_add(uint32_t crc, const uint8_t *bytes, size_t size)
{
    static uint32_t table[256];
    for (uint32_t i = 1; i < 256 && !table[255]; i++) {
        uint32_t value = i;
        for (int bit = 0; bit < 8; bit++)
            value = value >> 1 ^ (value & 1 ? 0xedb88320 : 0);
        table[i] = value;
    }
    crc = ~crc;
    for (size_t i = 0; i < size; i++)
        crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
    return ~crc;
}

/* RFC 1951, section 3.2.4. */
static void write_stored_block(struct encoder *encoder, const uint8_t *bytes, uint32_t size,
                               bool is_last)
{
    fputc(is_last, encoder->out);
    write_little_endian(encoder->out, size, 2);
    write_little_endian(encoder->out, ~size, 2);
    fwrite(bytes, 1, size, encoder->out);
    encoder->crc = crc_add(encoder->crc, bytes, size);
    encoder->size += size;
}

static void write_full_blocks(struct encoder *encoder)
{
    uint8_t *bytes = encoder->top.bytes.items;
    uint32_t *count = &encoder->top.bytes.count;
    for (; *count >= STORED_BLOCK_MAX; *count -= STORED_BLOCK_MAX) {
        write_stored_block(encoder, bytes, STORED_BLOCK_MAX, false);
        memmove(bytes, bytes + STORED_BLOCK_MAX, *count - STORED_BLOCK_MAX);
    }
}

/* Adds a field to the Profile, and frees `message`. */
static void emit(struct encoder *encoder, unsigned field, struct message *message)
{
    put_message(&encoder->top, field, message);
    write_full_blocks(encoder);
}

static uint32_t string_index(struct encoder *encoder, const char *text)
{
    return strings_number(&encoder->profile->strings, text, strlen(text));
}

static void emit_value_type(struct encoder *encoder, unsigned field, const char *type,
                            const char *unit)
{
    struct message message = {0};
    put_number(&message, VALUE_TYPE, string_index(encoder, type));
    put_number(&message, VALUE_UNIT, string_index(encoder, unit));
    emit(encoder, field, &message);
}

static void emit_sample(struct encoder *encoder, const struct frame *innermost)
{
    const struct frame *frames = encoder->profile->frames.items;
    struct message message = {0}, locations = {0};
    for (const struct frame *frame = innermost; frame != frames; frame = &frames[frame->caller])
        put_varint(&locations, frame->location);
    put_message(&message, SAMPLE_LOCATIONS, &locations);
    put_number(&message, SAMPLE_VALUE, innermost->weight / encoder->profile->period);
    put_number(&message, SAMPLE_VALUE, innermost->weight);
    emit(encoder, PROFILE_SAMPLE, &message);
}

static void emit_mapping(struct encoder *encoder, uint32_t index)
{
    const struct module *module = &encoder->profile->modules.items[index];
    const struct cli_build_id build_id =
        cli_spell_build_id(module->module.build_id, module->module.build_id_size);
    struct message message = {0};
    put_number(&message, MAPPING_ID, index);
    put_number(&message, MAPPING_START, module->module.start);
    put_number(&message, MAPPING_LIMIT, module->module.end);
    put_number(&message, MAPPING_FILE, module->path);
    put_number(&message, MAPPING_BUILD_ID, string_index(encoder, build_id.text));
    /* Where we could not name a module, a store that has its debug data may. */
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        put_number(&message, field, module->is_readable);
    emit(encoder, PROFILE_MAPPING, &message);
}

/* In pprof a function has one file, and a line has none. */
static uint32_t function_id(struct encoder *encoder, const struct line *line)
{
    uint32_t *id = table_slot(&encoder->function_ids, line->function, line->file);
    if (*id)
        return *id;
    *id = (uint32_t)encoder->function_ids.count;
    const struct function *function = &encoder->profile->functions.items[line->function];
    struct message message = {0};
    put_number(&message, FUNCTION_ID, *id);
    put_number(&message, FUNCTION_NAME, function->name);
    put_number(&message, FUNCTION_SYSTEM_NAME, function->linkage_name);
    put_number(&message, FUNCTION_FILE, line->file);
    emit(encoder, PROFILE_FUNCTION, &message);
    return *id;
}

static void emit_location(struct encoder *encoder, uint32_t index)
{
    const struct profile *profile = encoder->profile;
    const struct location *location = &profile->locations.items[index];
    struct message message = {0};
    put_number(&message, LOCATION_ID, index);
    put_number(&message, LOCATION_MAPPING, location->module);
    put_number(&message, LOCATION_ADDRESS,
               profile->modules.items[location->module].module.bias + location->offset);
    for (uint32_t i = 0; i < location->count; i++) {
        const struct line *line = &profile->lines.items[location->first_line + i];
        struct message inner = {0};
        put_number(&inner, LINE_FUNCTION, function_id(encoder, line));
        put_number(&inner, LINE_NUMBER, line->number);
        put_message(&message, LOCATION_LINE, &inner);
    }
    emit(encoder, PROFILE_LOCATION, &message);
}

/* pprof takes the first mapping for the program: the one where the most samples' stacks begin. */
static uint32_t main_module(const struct profile *profile)
{
    const struct node *nodes = profile->nodes.items;
    uint32_t heaviest = nodes[0].first_child;
    for (uint32_t i = heaviest; i != 0; i = nodes[i].next_sibling) {
        if (nodes[i].total > nodes[heaviest].total)
            heaviest = i;
    }
    return node_function(profile, &nodes[heaviest])->module;
}

static void emit_profile(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    const char *clock = profile->clock == UNSPOOL_CLOCK_CPU ? "cpu" : "wall";
    emit_value_type(encoder, PROFILE_SAMPLE_TYPE, "samples", "count");
    emit_value_type(encoder, PROFILE_SAMPLE_TYPE, clock, "nanoseconds");
    emit_value_type(encoder, PROFILE_PERIOD_TYPE, clock, "nanoseconds");
    put_number(&encoder->top, PROFILE_PERIOD, profile->period);
    put_number(&encoder->top, PROFILE_TIME, profile->start_of_day);
    put_number(&encoder->top, PROFILE_DURATION, profile->duration);
    for (uint32_t i = 1; i < profile->frames.count; i++) {
        if (profile->frames.items[i].weight > 0)
            emit_sample(encoder, &profile->frames.items[i]);
    }
    uint32_t first = main_module(profile);
    if (first)
        emit_mapping(encoder, first);
    for (uint32_t i = 1; i < profile->modules.count; i++) {
        if (i != first)
            emit_mapping(encoder, i);
    }
    for (uint32_t i = 1; i < profile->locations.count; i++)
        emit_location(encoder, i);
    /* A protocol buffer's strings must be UTF-8. */
    for (uint32_t i = 0; i < profile->strings.all.count; i++) {
        char *label = text_label(profile_string(profile, i));
        put_bytes(&encoder->top, PROFILE_STRING, label, strlen(label));
        write_full_blocks(encoder);
        free(label);
    }
}

void view_pprof(FILE *out, struct profile *profile)
{
    /* RFC 1952, section 2.3: deflate, with no flags and no time, made on Unix. */
    static const uint8_t gzip_header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    struct encoder encoder = {.out = out, .profile = profile};
    fwrite(gzip_header, 1, sizeof gzip_header, out);
    emit_profile(&encoder);
    write_stored_block(&encoder, encoder.top.bytes.items, encoder.top.bytes.count, true);
    write_little_endian(out, encoder.crc, 4);
    write_little_endian(out, encoder.size, 4);
    free(encoder.top.bytes.items);
    table_free(&encoder.function_ids);
}
