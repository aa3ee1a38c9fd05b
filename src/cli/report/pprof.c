/* pprof's profile.proto, in the gzip wrapping that it asks for. The wrapping does not compress. */
#include "base/hash.h"
#include "cli/report/views.h"
#include "compress/compress.h"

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
    SAMPLE_VALUE,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_STRING,
    LABEL_NUMBER
};
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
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
    struct profile *profile; /* Whose arena it grows in. */
    VECTOR_OF(uint8_t) bytes;
};

struct encoder {
    FILE *out;
    struct profile *profile;
    /* The part of the Profile that is yet to be written, one of its fields, and one of that one's.
     */
    struct message top, field, inner;
    struct map string_indexes;
    struct map function_ids;
    VECTOR_OF(const struct line *) functions; /* A line of each. */
    uint32_t crc;
    uint32_t size;
};

static void put_varint(struct message *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        APPEND(message->profile, message->bytes) = (uint8_t)(value | 0x80);
    APPEND(message->profile, message->bytes) = (uint8_t)value;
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
        APPEND(message->profile, message->bytes) = ((const uint8_t *)bytes)[i];
}

/* Leaves `inner` empty. */
static void put_message(struct message *message, unsigned field, struct message *inner)
{
    put_bytes(message, field, inner->bytes.items, inner->bytes.count);
    inner->bytes.count = 0;
}

static void write_little_endian(FILE *out, uint32_t value, unsigned size)
{
    for (; size > 0; size--, value >>= 8)
        fputc((int)(value & 0xff), out);
}

/* RFC 1951, section 3.2.4. */
static void write_stored_block(struct encoder *encoder, const uint8_t *bytes, uint32_t size,
                               bool is_last)
{
    fputc(is_last, encoder->out);
    write_little_endian(encoder->out, size, 2);
    write_little_endian(encoder->out, ~size, 2);
    fwrite(bytes, 1, size, encoder->out);
    encoder->crc = crc32_update(encoder->crc, bytes, size);
    encoder->size += size;
}

/* Adds the encoder's `field` to the Profile. */
static void emit(struct encoder *encoder, unsigned field)
{
    put_message(&encoder->top, field, &encoder->field);
    uint8_t *bytes = encoder->top.bytes.items;
    for (size_t *count = &encoder->top.bytes.count; *count >= STORED_BLOCK_MAX;) {
        write_stored_block(encoder, bytes, STORED_BLOCK_MAX, false);
        memmove(bytes, bytes + STORED_BLOCK_MAX, *count -= STORED_BLOCK_MAX);
    }
}

/* Numbers a key from 1. Sets `*is_new` if it had no number. */
static uint32_t number_key(struct profile *profile, struct map *numbers, uint64_t key, bool *is_new)
{
    uint32_t *number = map_get(numbers, key);
    *is_new = !number;
    if (!number) {
        profile_put(profile, numbers, key, number = profile_allocate(profile, sizeof *number));
        *number = (uint32_t)numbers->count;
    }
    return *number;
}

/* The fields of a message may come in any order, so a string joins the table when it is first used.
 * It is escaped because a protocol buffer's strings must be UTF-8. */
static uint32_t string_index(struct encoder *encoder, const char *text)
{
    bool is_new;
    const char *escaped = profile_escape(encoder->profile, text);
    uint32_t number =
        number_key(encoder->profile, &encoder->string_indexes, (uintptr_t)escaped, &is_new);
    if (is_new)
        put_bytes(&encoder->top, PROFILE_STRING, escaped, strlen(escaped));
    return number - 1;
}

static void emit_value_type(struct encoder *encoder, unsigned field, const char *type,
                            const char *unit)
{
    put_number(&encoder->field, VALUE_TYPE, string_index(encoder, type));
    put_number(&encoder->field, VALUE_UNIT, string_index(encoder, unit));
    emit(encoder, field);
}

/* `kind` is LABEL_STRING, with the string's index, or LABEL_NUMBER. A value of 0 is no label. */
static void put_label(struct encoder *encoder, const char *key, unsigned kind, uint32_t value)
{
    if (value == 0)
        return;
    put_number(&encoder->inner, LABEL_KEY, string_index(encoder, key));
    put_number(&encoder->inner, kind, value);
    put_message(&encoder->field, SAMPLE_LABEL, &encoder->inner);
}

static void emit_sample(struct encoder *encoder, const struct stack *stack, uint64_t *carry)
{
    for (const struct frame *frame = stack->frame; frame; frame = frame->caller)
        put_varint(&encoder->inner, frame->location->id);
    put_message(&encoder->field, SAMPLE_LOCATIONS, &encoder->inner);
    put_number(&encoder->field, SAMPLE_VALUE,
               profile_count_periods(encoder->profile, stack->weight, carry));
    put_number(&encoder->field, SAMPLE_VALUE, stack->weight);
    put_label(encoder, "program", LABEL_STRING, string_index(encoder, stack->thread->program));
    put_label(encoder, "thread", LABEL_STRING, string_index(encoder, stack->thread->name));
    put_label(encoder, "pid", LABEL_NUMBER, stack->thread->pid);
    put_label(encoder, "tid", LABEL_NUMBER, stack->thread->tid);
    emit(encoder, PROFILE_SAMPLE);
}

/* pprof takes a mapping for the executable segment, and names it anew unless told that we have. */
static void emit_mapping(struct encoder *encoder, const struct module *module)
{
    const unspool_module *loaded = &module->module;
    const struct cli_build_id build_id =
        cli_spell_build_id(loaded->build_id, loaded->build_id_size);
    const bool has_segment = module->segment[1] != 0;
    struct message *message = &encoder->field;
    put_number(message, MAPPING_ID, module->id);
    put_number(message, MAPPING_START,
               has_segment ? loaded->bias + module->segment[0] : loaded->start);
    put_number(message, MAPPING_LIMIT,
               has_segment ? loaded->bias + module->segment[1] : loaded->end);
    put_number(message, MAPPING_OFFSET, module->segment[2]);
    put_number(message, MAPPING_FILE, string_index(encoder, loaded->path));
    put_number(message, MAPPING_BUILD_ID, string_index(encoder, build_id.text));
    put_number(message, MAPPING_HAS_FUNCTIONS, module->has_lines || !module->has_unnamed_code);
    for (unsigned field = MAPPING_HAS_FILES; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        put_number(message, field, module->has_lines);
    emit(encoder, PROFILE_MAPPING);
}

/* In pprof a function has one file, and a line has none. */
static uint32_t function_id(struct encoder *encoder, const struct line *line)
{
    bool is_new;
    const uint64_t key = hash_word(hash_word(0, (uintptr_t)line->file), line->function->id);
    const uint32_t id = number_key(encoder->profile, &encoder->function_ids, key, &is_new);
    if (is_new)
        APPEND(encoder->profile, encoder->functions) = line;
    return id;
}

static void emit_function(struct encoder *encoder, size_t index)
{
    const struct line *line = encoder->functions.items[index];
    struct message *message = &encoder->field;
    put_number(message, FUNCTION_ID, index + 1);
    put_number(message, FUNCTION_NAME, string_index(encoder, line->function->name));
    put_number(message, FUNCTION_SYSTEM_NAME, string_index(encoder, line->function->linkage_name));
    put_number(message, FUNCTION_FILE, string_index(encoder, line->file));
    emit(encoder, PROFILE_FUNCTION);
}

/* A location in a file that we have not read gets no line, so that whoever has the file names it.
 */
static void emit_location(struct encoder *encoder, const struct location *location)
{
    const struct module *module = location->module;
    put_number(&encoder->field, LOCATION_ID, location->id);
    put_number(&encoder->field, LOCATION_MAPPING, module ? module->id : 0);
    put_number(&encoder->field, LOCATION_ADDRESS,
               (module ? module->module.bias : 0) + location->offset);
    for (const struct line *line = location->lines; line < location->lines + location->count;
         line++) {
        if (module && !module->is_readable && !line->function->is_named)
            continue;
        put_number(&encoder->inner, LINE_FUNCTION, function_id(encoder, line));
        put_number(&encoder->inner, LINE_NUMBER, line->number);
        put_message(&encoder->field, LOCATION_LINE, &encoder->inner);
    }
    emit(encoder, PROFILE_LOCATION);
}

/* pprof takes the first mapping for the program: the one where the most samples' stacks begin. */
static const struct module *main_module(const struct profile *profile)
{
    const struct node *heaviest = &profile->root;
    while (heaviest && (!heaviest->function || heaviest->function->is_program)) {
        heaviest = heaviest->first_child;
        for (const struct node *node = heaviest; node; node = node->next_sibling)
            heaviest = node->total > heaviest->total ? node : heaviest;
    }
    return heaviest ? heaviest->function->module : NULL;
}

static void emit_profile(struct encoder *encoder)
{
    static const char *const clocks[] = {"cpu", "wall", "events"};
    const struct profile *profile = encoder->profile;
    const char *unit = profile->clock == UNSPOOL_CLOCK_EVENTS ? "count" : "nanoseconds";
    string_index(encoder, ""); /* The table must start with it. */
    emit_value_type(encoder, PROFILE_SAMPLE_TYPE, "samples", "count");
    emit_value_type(encoder, PROFILE_SAMPLE_TYPE, clocks[profile->clock], unit);
    emit_value_type(encoder, PROFILE_PERIOD_TYPE, clocks[profile->clock], unit);
    put_number(&encoder->top, PROFILE_PERIOD, profile->period);
    put_number(&encoder->top, PROFILE_TIME, profile->start_of_day);
    put_number(&encoder->top, PROFILE_DURATION, profile->duration);
    uint64_t carry = 0;
    for (size_t i = 0; i < profile->stacks.count; i++)
        emit_sample(encoder, profile->stacks.items[i], &carry);
    const struct module *first = main_module(profile);
    if (first)
        emit_mapping(encoder, first);
    for (size_t i = 0; i < profile->modules.count; i++) {
        if (profile->modules.items[i] != first && profile->modules.items[i]->is_prepared)
            emit_mapping(encoder, profile->modules.items[i]);
    }
    for (size_t i = 0; i < profile->locations.count; i++)
        emit_location(encoder, profile->locations.items[i]);
    for (size_t i = 0; i < encoder->functions.count; i++)
        emit_function(encoder, i);
}

void view_pprof(FILE *out, struct profile *profile)
{
    /* RFC 1952, section 2.3: deflate, with no flags and no time, made on Unix. */
    static const uint8_t gzip_header[] = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3};
    struct encoder encoder = {.out = out,
                              .profile = profile,
                              .top.profile = profile,
                              .field.profile = profile,
                              .inner.profile = profile};
    fwrite(gzip_header, 1, sizeof gzip_header, out);
    emit_profile(&encoder);
    write_stored_block(&encoder, encoder.top.bytes.items, (uint32_t)encoder.top.bytes.count, true);
    write_little_endian(out, encoder.crc, 4);
    write_little_endian(out, encoder.size, 4);
}
