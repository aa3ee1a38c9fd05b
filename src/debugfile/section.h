/* The contents of a debug section, read or decompressed no further than they are asked for. */
#ifndef UNSPOOL_DEBUGFILE_SECTION_H
#define UNSPOOL_DEBUGFILE_SECTION_H

#include "base/source.h"
#include "compress/compress.h"

#define SECTION_DECODED_SIZE_MAX (UINT64_C(4) << 30)

/* A zeroed struct is a section that the file does not have. Nothing is allocated or read until the
 * first use, and bytes never move after that. */
struct section {
    uint64_t size;  /* When decoded. */
    uint8_t *bytes; /* Where all of it is, or will be. */
    size_t ready;   /* So much of the start is known to be there. */
    int error;      /* Why the last read failed, if not for being out of bounds. */

    enum byte_order order;
    const struct source *source;
    uint64_t stored_offset;
    uint64_t stored_size;
    struct arena *arena;
    struct region stored;
    bool is_compressed;
    struct decoder decoder;
};

/* Describes a section that is stored as it is. */
void section_init(struct section *section, const struct source *source, uint64_t offset,
                  uint64_t size, enum byte_order order, struct arena *arena);

/* Says that the stored bytes are a header of `header_size` and a stream that decodes to `size`. */
void section_set_compression(struct section *section, enum compression format, size_t header_size,
                             uint64_t size);

/* The slow half of section_reader: makes a range within the section readable. */
bool section_fill(struct section *section, uint64_t offset, uint64_t size);

/* Returns a reader of `size` bytes at `offset`, or of fewer if the section ends first. Its offsets
 * are the section's own; never seek it backward. On failure it has already overrun. */
static inline struct reader section_reader(struct section *section, uint64_t offset, uint64_t size)
{
    if (offset >= section->size)
        return reader_failed();
    uint64_t end = offset + min_u64(size, section->size - offset);
    if ((end > section->ready || end == 0) && !section_fill(section, offset, end - offset))
        return reader_failed();
    const uint8_t *bytes = section->bytes;
    return (struct reader){
        .start = bytes, .at = bytes + offset, .end = bytes + end, .order = section->order};
}

/* Returns the NUL-terminated string at `offset`, or NULL. */
const char *section_string(struct section *section, uint64_t offset);

#endif
