/* Parses perf.data's events, machine, command line and build IDs. A file has them in sections, and
 * a stream in records, whose bodies are laid out alike. */
#include "cli/record/perf/header.h"

#include "base/hash.h"
#include "cli/cli.h"
#include "cli/record/perf/registers.h"

#include <stdlib.h>

enum {
    WORD = sizeof(uint64_t),
    HEADER_SIZE = 104,
    SECTION_SIZE = 2 * WORD, /* An offset and a size. */
    SECTION_LIMIT = 16 << 20,
    FEATURE_BUILD_ID = 2,
    FEATURE_ARCH = 6,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_FOLDER = 24,
    MISC_BUILD_ID_SIZE = 1 << 15,
    PERF_TYPE_HARDWARE = 0,
    MD5_SIZE = 16
};

struct listed_build_id {
    size_t size;
    uint8_t bytes[PERF_BUILD_ID_SIZE];
};

struct file_section {
    uint64_t offset;
    uint64_t size;
};

static uint64_t path_key(const char *path)
{
    return hash_bytes(0, path, strlen(path));
}

static void find_build_id(void *data, unspool_mapping *mapping)
{
    const struct perf_header *header = data;
    const struct listed_build_id *id = map_get(&header->build_ids, path_key(mapping->path));
    if (id) {
        mapping->build_id = id->bytes;
        mapping->build_id_size = id->size;
    }
}

/* An older perf gives no size, and pads a shorter ID with zeros. */
static void take_build_id(struct perf_header *header, unsigned misc, struct reader in)
{
    static const uint8_t padding[PERF_BUILD_ID_SIZE - MD5_SIZE];
    read_u32(&in); /* The pid of the machine, for guests. */
    const uint8_t *bytes = read_bytes(&in, PERF_BUILD_ID_SIZE);
    size_t size = min_size(read_u8(&in), PERF_BUILD_ID_SIZE);
    read_bytes(&in, 3);
    const char *path = read_string(&in);
    if (in.overrun || !bytes)
        return;
    if (!(misc & MISC_BUILD_ID_SIZE))
        size = memcmp(bytes + MD5_SIZE, padding, sizeof padding) ? PERF_BUILD_ID_SIZE : MD5_SIZE;
    struct listed_build_id *id = must_have(arena_allocate(&header->arena, sizeof *id));
    memcpy(id->bytes, bytes, id->size = size);
    must_succeed(map_put(&header->build_ids, path_key(path), id, &header->arena));
}

static void take_build_ids(struct perf_header *header, struct reader in)
{
    while (reader_left(&in) > 0) {
        read_u32(&in);
        const unsigned misc = read_u16(&in);
        const uint64_t size = read_u16(&in);
        take_build_id(header, misc, read_block(&in, size - PERF_RECORD_HEADER_SIZE));
    }
}

static const char *read_padded_string(struct reader *in)
{
    struct reader text = read_block(in, read_u32(in));
    return read_string(&text);
}

static void take_command_line(struct perf_header *header, struct reader in)
{
    header->arguments = must_have(arena_allocate(&header->arena, reader_left(&in) + 1));
    header->arguments_size = 0;
    for (uint32_t count = read_u32(&in); count > 0 && !in.overrun; count--) {
        const char *argument = read_padded_string(&in);
        const size_t size = strlen(argument) + 1;
        memcpy(header->arguments + header->arguments_size, argument, size);
        header->arguments_size += size;
    }
}

static void take_feature(struct perf_header *header, uint64_t feature, struct reader in)
{
    if (in.overrun)
        return;
    if (feature == FEATURE_BUILD_ID) {
        take_build_ids(header, in);
    } else if (feature == FEATURE_COMMAND_LINE) {
        take_command_line(header, in);
    } else if (feature == FEATURE_ARCH) {
        header->machine = perf_machine_named(read_padded_string(&in));
        header->is_machine_unknown = !unspool_arch_name(header->machine);
    }
}

/* Members that an older kernel's struct lacks read as 0. */
static void read_attributes(struct reader in, struct perf_event_attr *attributes)
{
    attributes->type = read_u32(&in);
    attributes->size = read_u32(&in);
    attributes->config = read_u64(&in);
    attributes->sample_period = read_u64(&in);
    attributes->sample_type = read_u64(&in);
    attributes->read_format = read_u64(&in);
    attributes->flags = read_u64(&in);
    reader_seek(&in, offsetof(struct perf_event_attr, branch_sample_type));
    attributes->branch_sample_type = read_u64(&in);
    attributes->sample_regs_user = read_u64(&in);
}

static void take_event(struct perf_header *header, struct reader attributes, struct reader ids)
{
    struct perf_event *event = must_have(arena_allocate(&header->arena, sizeof *event));
    *event =
        (struct perf_event){.order = header->order, .find_build_id = find_build_id, .data = header};
    read_attributes(attributes, &event->attributes);
    if (!header->first)
        header->first = event;
    if (!header->sampled && (event->attributes.type != PERF_TYPE_SOFTWARE ||
                             event->attributes.config != PERF_COUNT_SW_DUMMY))
        header->sampled = event;
    while (reader_left(&ids) >= WORD)
        must_succeed(map_put(&header->events, read_u64(&ids), event, &header->arena));
}

void perf_header_take(struct perf_header *header, unsigned type, unsigned misc, struct reader body)
{
    if (type == PERF_RECORD_HEADER_ATTR) {
        struct reader sizes = body;
        read_u32(&sizes);
        const struct reader attributes = read_block(&body, read_u32(&sizes));
        if (!body.overrun)
            take_event(header, attributes, body);
    } else if (type == PERF_RECORD_HEADER_BUILD_ID) {
        take_build_id(header, misc, body);
    } else if (type == PERF_RECORD_HEADER_FEATURE) {
        const uint64_t feature = read_u64(&body);
        take_feature(header, feature, body);
    }
}

static struct file_section read_section(struct reader *in)
{
    const uint64_t offset = read_u64(in);
    return (struct file_section){offset, read_u64(in)};
}

/* Reads a section within what is left of `*budget`, since sections may overlap. Returns a reader
 * that has overrun if the file does not have all of it. */
static struct reader load_section(struct perf_header *header, FILE *file,
                                  struct file_section section, uint64_t *budget)
{
    if (section.size > *budget || section.offset > INT64_MAX ||
        fseeko(file, (off_t)section.offset, SEEK_SET) != 0)
        return reader_failed();
    *budget -= section.size;
    const size_t size = (size_t)section.size;
    uint8_t *bytes = must_have(arena_allocate(&header->arena, size + 1));
    return fread(bytes, 1, size, file) == size ? reader_over(bytes, size, header->order)
                                               : reader_failed();
}

bool perf_header_read(struct perf_header *header, FILE *file, uint64_t *size)
{
    uint64_t budget = SECTION_LIMIT;
    struct reader in = load_section(header, file, (struct file_section){0, HEADER_SIZE}, &budget);
    read_bytes(&in, 2 * WORD);
    const uint64_t entry_size = read_u64(&in);
    struct reader entries = load_section(header, file, read_section(&in), &budget);
    const struct file_section data = read_section(&in);
    read_section(&in); /* The types of events, which are no longer written. */
    const uint64_t features = read_u64(&in);
    if (entries.overrun || entry_size <= SECTION_SIZE || data.offset > INT64_MAX)
        return false;
    while (reader_left(&entries) >= entry_size) {
        const struct reader attributes = read_block(&entries, entry_size - SECTION_SIZE);
        take_event(header, attributes, load_section(header, file, read_section(&entries), &budget));
    }

    /* A section for each feature follows the records, in the order of their bits. */
    header->is_in_folder = features >> FEATURE_FOLDER & 1;
    const struct file_section list = {data.offset + data.size,
                                      SECTION_SIZE * (uint64_t)__builtin_popcountll(features)};
    struct reader sections =
        data.size ? load_section(header, file, list, &budget) : reader_failed();
    for (uint64_t left = features; left != 0 && !sections.overrun; left &= left - 1) {
        const unsigned feature = (unsigned)__builtin_ctzll(left);
        const struct file_section section = read_section(&sections);
        if (feature == FEATURE_BUILD_ID || feature == FEATURE_ARCH ||
            feature == FEATURE_COMMAND_LINE)
            take_feature(header, feature, load_section(header, file, section, &budget));
    }
    *size = data.size;
    return header->first && fseeko(file, (off_t)data.offset, SEEK_SET) == 0;
}

/* perf gives all the events of a file their IDs in one place. */
static uint64_t read_event_id(uint64_t fields, struct reader record)
{
    const uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    const uint64_t last = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    const bool is_identified = fields & PERF_SAMPLE_IDENTIFIER;
    const uint64_t size = reader_left(&record);
    if (!is_identified && !(fields & PERF_SAMPLE_ID))
        return 0;
    if (read_u32(&record) == PERF_RECORD_SAMPLE)
        reader_seek(&record, PERF_RECORD_HEADER_SIZE +
                                 (is_identified ? 0 : perf_fields_size(fields, before)));
    else
        reader_seek(&record, size - (is_identified ? WORD : perf_fields_size(fields, last)));
    return read_u64(&record);
}

struct perf_event *perf_header_find_event(struct perf_header *header, struct reader record)
{
    if (!header->first)
        return NULL;
    struct perf_event *event =
        map_get(&header->events, read_event_id(header->first->attributes.sample_type, record));
    event = event ? event : header->first;
    /* A file that has lost its end does not name its machine. */
    event->machine = header->machine ? header->machine : unspool_space_arch(unspool_space_local());
    return event;
}

bool perf_header_is_sampled(const struct perf_header *header, const struct perf_event *event)
{
    if (!header->sampled)
        return false;
    const struct perf_event_attr *wanted = &header->sampled->attributes;
    /* The upper half of a hardware event's number says which kind of core counts it. */
    const uint64_t mask = wanted->type == PERF_TYPE_HARDWARE ? UINT32_MAX : UINT64_MAX;
    return event->attributes.type == wanted->type &&
           ((event->attributes.config ^ wanted->config) & mask) == 0;
}
