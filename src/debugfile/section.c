/* Fills debug sections from their files, through a decoder if they are compressed. */
#include "debugfile/section.h"

#include "os/system.h"
#include "unspool/base.h"

enum {
    STRING_WINDOW = 256
};

void section_init(struct section *section, const struct source *source, uint64_t offset,
                  uint64_t size, enum byte_order order, struct arena *arena)
{
    *section = (struct section){
        .size = size,
        .order = order,
        .source = source,
        .stored_offset = offset,
        .stored_size = size,
        .arena = arena,
    };
}

void section_set_compression(struct section *section, enum compression format, size_t header_size,
                             uint64_t size)
{
    section->stored_offset += header_size;
    section->stored_size -= header_size;
    section->size = size;
    section->is_compressed = true;
    section->decoder.format = format;
}

static int decoding_start(struct section *section)
{
    enum compression format = section->decoder.format;
    if (section->size > SECTION_DECODED_SIZE_MAX)
        return UNSPOOL_ERROR_LIMIT;
    if (section->size > decoder_output_bound(format, section->stored.size))
        return UNSPOOL_ERROR_BAD_DATA;

    void *state = arena_allocate(section->arena, decoder_state_size(format));
    uint8_t *output = arena_allocate_array(section->arena, section->size, 1);
    if (!state || !output)
        return UNSPOOL_ERROR_NO_MEMORY;
    const uint8_t *input = region_view(&section->stored, 0, section->stored.size);
    if (!input)
        return UNSPOOL_ERROR_UNREADABLE;
    decoder_init(&section->decoder, format, state, input, section->stored.size, output,
                 (size_t)section->size);
    section->bytes = output;
    return 0;
}

static int section_start(struct section *section)
{
    int error = region_open(&section->stored, section->source, section->stored_offset,
                            section->stored_size, section->order, section->arena);
    if (error)
        return error;
    if (section->is_compressed)
        return decoding_start(section);
    section->bytes = section->stored.bytes;
    section->ready = section->stored.filled ? 0 : section->stored.size;
    return 0;
}

static int section_decode(struct section *section, size_t wanted)
{
    int error = decoder_run(&section->decoder, wanted);
    section->ready = section->decoder.produced;
    if (!error && section->ready == section->size && section->stored.filled)
        pages_discard(section->stored.bytes, section->stored.size);
    return error;
}

bool section_fill(struct section *section, uint64_t offset, uint64_t size)
{
    if (!section->bytes && !section->error)
        section->error = section_start(section);
    if (!section->bytes)
        return false;

    int error = 0;
    if (section->is_compressed)
        error = section_decode(section, (size_t)(offset + size));
    else if (!region_view(&section->stored, offset, size))
        error = UNSPOOL_ERROR_UNREADABLE;
    if (error)
        section->error = error;
    return !error;
}

const char *section_string(struct section *section, uint64_t offset)
{
    for (uint64_t at = offset;; at += STRING_WINDOW) {
        struct reader in = section_reader(section, at, STRING_WINDOW);
        if (in.overrun)
            return NULL;
        if (memchr(in.at, 0, reader_left(&in)))
            return (const char *)in.start + offset;
    }
}
