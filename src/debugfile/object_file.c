/* Places the sections of an object file, and relocates its DWARF to match. */
#include "debugfile/object_file.h"

#include "elf/relocate.h"

const uint64_t *object_place(const struct elf *elf, struct arena *arena)
{
    uint64_t *placement = arena_allocate_array(arena, elf->section_count, sizeof *placement);
    uint64_t next = 0;
    struct elf_section section;
    for (int is_code = 1; placement && is_code >= 0; is_code--) {
        for (uint32_t i = 1; elf_section_at(elf, i, &section); i++) {
            if ((section.flags & SHF_ALLOC) && !(section.flags & SHF_EXECINSTR) == !is_code) {
                placement[i] = next;
                /* The gap keeps the end of one section from reading as the start of the next. */
                next += section.size ? align_up(section.size + 1, sizeof(uint64_t)) : 0;
            }
        }
    }
    return placement;
}

int object_relocate(const struct elf *elf, const uint64_t *placement,
                    const struct elf_section *header, struct section *section)
{
    if (!section_fill(section, 0, section->size))
        return section->error;
    struct region bytes = region_over(section->bytes, (size_t)section->size, elf->order);
    return elf_relocate(elf, header, placement, &bytes);
}
