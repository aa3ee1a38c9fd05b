/* Finds the build ID among a file's notes. */
#include "elf/elf.h"

enum {
    NOTE_HEADER_SIZE = 12,
    NOTES_SEARCH_LIMIT = 1024
};

/* Reads header by header, so that it needs neither an arena nor a large buffer. */
uint64_t elf_find_build_id(const struct elf *elf, uint64_t offset, uint64_t size,
                           uint64_t alignment, struct build_id *id)
{
    uint8_t head[NOTE_HEADER_SIZE + sizeof ELF_NOTE_GNU];
    uint64_t at = 0;
    for (unsigned count = 0; count < NOTES_SEARCH_LIMIT; count++) {
        if (!range_fits(at, sizeof head, size) ||
            source_read(elf->source, offset + at, head, sizeof head) < 0)
            break;
        struct reader in = reader_over(head, sizeof head, elf->order);
        uint32_t name_size = read_u32(&in);
        uint32_t id_size = read_u32(&in);
        bool is_build_id = read_u32(&in) == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
                           memcmp(in.at, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0;
        at = note_padded(at + NOTE_HEADER_SIZE + name_size, alignment);
        size_t kept = min_size(id_size, sizeof id->bytes);
        if (is_build_id && kept > 0 && range_fits(at, id_size, size) &&
            source_read(elf->source, offset + at, id->bytes, kept) == 0) {
            id->size = (uint8_t)kept;
            return offset + at;
        }
        at = note_padded(at + id_size, alignment);
    }
    return 0;
}

/* Sections come first: in a separate debug file the segments describe bytes that are not there. */
void elf_read_build_id(const struct elf *elf, struct build_id *id)
{
    struct elf_section section;
    struct elf_segment segment;
    id->size = 0;
    for (uint32_t i = 1; id->size == 0 && elf_section_at(elf, i, &section); i++)
        if (section.type == SHT_NOTE)
            elf_find_build_id(elf, elf->base + section.offset, section.size, section.alignment, id);
    for (uint32_t i = 0; id->size == 0 && elf_segment_at(elf, i, &segment); i++)
        if (segment.type == PT_NOTE)
            elf_find_build_id(elf, elf->base + segment.offset, segment.file_size, segment.alignment,
                              id);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}
