/* Finds the FDE for an address in logarithmic time. */
#ifndef UNSPOOL_CFI_TABLE_H
#define UNSPOOL_CFI_TABLE_H

#include "base/container/sort.h"
#include "cfi/entry.h"

/* A parsed .eh_frame_hdr. */
struct cfi_header {
    uint64_t address;
    uint64_t eh_frame; /* The address of .eh_frame. */
    struct region bytes;
    size_t table_offset;
    size_t count; /* 0 if it has no table that can be searched. */
    uint8_t encoding;
    uint8_t field_size;
};

/* A section, searched by its header's table, else by our own index, else from end to end. */
struct cfi_table {
    struct cfi_section section;
    struct cfi_header header;
    const struct pair *index; /* An FDE's start and its offset. */
    size_t index_count;
    bool is_damaged; /* The index had to leave entries out. */
};

/* Parses a header whose `address` and `bytes` are set. Returns 0 or UNSPOOL_ERROR_BAD_CFI. */
int cfi_parse_header(const struct cfi_format *format, struct cfi_header *header);

/* Packs a parsed header of the usual form into a word. Returns 0 for any other. */
uint64_t cfi_summarize_header(const struct cfi_header *header);

/* Stands in for cfi_parse_header, given that word. */
void cfi_restore_header(struct cfi_header *header, uint64_t summary);

static inline size_t cfi_summary_count(uint64_t summary)
{
    return (size_t)(summary >> 32);
}

/* The usual header's table is of pairs of 32-bit distances from the header: to a function, and to
 * its FDE. */
enum {
    CFI_USUAL_TABLE_OFFSET = 12,
    CFI_USUAL_PAIR_SIZE = 2 * sizeof(int32_t),
    CFI_SEARCH_PARTS = 8
};

/* These two read such a table in the host's byte order. */
static ALWAYS_INLINE int32_t cfi_usual_field(const uint8_t *pairs, size_t index)
{
    int32_t field;
    memcpy(&field, pairs + index * sizeof field, sizeof field);
    return field;
}

/* Returns `low`, plus how many of the `count` functions from there start at or before `distance`.
 */
size_t cfi_rank_usual(const uint8_t *pairs, size_t low, size_t count, int64_t distance);

/* Indexes the FDEs that start in [low, high): the linker leaves those of discarded code pointing
 * elsewhere. Returns 0 or UNSPOOL_ERROR_NO_MEMORY, which leaves the table usable but slow. */
int cfi_build_index(struct cfi_table *table, uint64_t low, uint64_t high, struct arena *arena);

/* Returns 0, UNSPOOL_ERROR_NO_UNWIND_DATA or UNSPOOL_ERROR_BAD_CFI. */
int cfi_find_fde(const struct cfi_table *table, uint64_t address, struct cfi_fde *fde);

/* Finds the `first_offset` of the .eh_frame in a section that is a whole segment, for a program
 * with no header of any kind to say where that is. Its FDEs all cover code in [low, high). Returns
 * how many there are. */
size_t cfi_locate_section(struct cfi_section *section, uint64_t low, uint64_t high);

#endif
