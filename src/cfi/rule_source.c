/* What the sources of rules share. */
#include "cfi/rule_source.h"

int rule_row_from_fde(const struct rule_query *query, const struct rule_entry *entry,
                      bool tracked_only, struct cfi_row *row)
{
    return cfi_find_row(entry->fde, query->address, tracked_only, row);
}

static int read_from_file(const struct source *source, uint64_t address, void *buffer, size_t size)
{
    const struct file_bytes *file = CONTAINER_OF(source, const struct file_bytes, bytes);
    address -= file->bias;
    if (file->elf->word_size == sizeof(uint32_t))
        address = (uint32_t)address;
    return elf_read_loaded(file->elf, address, buffer, size);
}

/* A file is better than memory that takes a tracer to read. Our own is copied sooner than a file is
 * found, and is sure to be what was loaded. */
const struct source *rule_choose_bytes(struct rule_query *query, struct file_bytes *room)
{
    if (query->is_lasting)
        return &source_own_memory;
    if (query->is_local || query->services->open_file(query, &room->elf) < 0)
        return query->memory;
    room->bias = query->layout->bias;
    room->bytes = (struct source){.size = UINT64_MAX, .read = read_from_file};
    return &room->bytes;
}
