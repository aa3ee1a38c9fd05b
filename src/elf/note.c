/* Parses notes. */
#include "elf/elf.h"

static void skip_padding(struct reader *in, uint64_t alignment)
{
    uint64_t padding = note_padded(reader_offset(in), alignment) - reader_offset(in);
    read_bytes(in, min_u64(padding, reader_left(in)));
}

bool elf_read_note(struct reader *in, uint64_t alignment, struct elf_note *note)
{
    uint32_t name_size = read_u32(in);
    uint32_t description_size = read_u32(in);
    note->type = read_u32(in);
    note->name = read_block(in, name_size);
    skip_padding(in, alignment);
    note->description = read_block(in, description_size);
    skip_padding(in, alignment);
    return !in->overrun;
}

bool elf_note_is_named(const struct elf_note *note, const char *name)
{
    size_t size = strlen(name) + 1;
    return reader_left(&note->name) == size && memcmp(note->name.at, name, size) == 0;
}
