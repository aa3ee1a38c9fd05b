/* Applies relocations (System V gABI, chapter 4, "Relocation"). */
#include "elf/relocate.h"

#include "relocation.h"

static uint64_t symbol_value(const struct elf *elf, const struct region *symbols, uint64_t index)
{
    bool is_wide = elf->word_size == sizeof(uint64_t);
    uint64_t offset = is_wide ? index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_value)
                              : index * sizeof(Elf32_Sym) + offsetof(Elf32_Sym, st_value);
    struct reader in = region_reader(symbols, offset, elf->word_size);
    return read_unsigned(&in, elf->word_size);
}

/* Without an explicit addend, the field holds it. */
static void patch(const struct region *target, uint64_t offset, const struct relocation *relocation,
                  uint64_t value, bool has_addend)
{
    size_t size = (relocation->bits + 7U) / 8;
    uint64_t field = 0;
    if (!range_fits(offset, size, target->size))
        return;
    memcpy(&field, target->bytes + offset, size);
    if (relocation->effect == RELOCATE_FROM_HERE)
        value -= offset;
    if (relocation->effect == RELOCATE_SUBTRACT)
        value = field - value;
    else if (relocation->effect == RELOCATE_ADD || !has_addend)
        value += field;
    uint64_t mask = UINT64_MAX >> (64 - relocation->bits);
    field = (field & ~mask) | (value & mask);
    memcpy(target->bytes + offset, &field, size);
}

static int apply_section(const struct elf *elf, const struct elf_section *section,
                         const struct region *target, struct arena *arena)
{
    struct elf_section table;
    struct region entries;
    struct region symbols;
    if (!elf_section_at(elf, section->link, &table))
        return UNSPOOL_ERROR_BAD_ELF;
    int error = elf_open_section(elf, section, &entries, arena);
    if (!error)
        error = elf_open_section(elf, &table, &symbols, arena);
    if (error)
        return error;
    unsigned type_bits = elf->word_size == sizeof(uint64_t) ? 32 : 8;
    bool has_addend = section->type == SHT_RELA;
    struct reader in = region_reader(&entries, 0, entries.size);
    while (reader_left(&in) > 0) {
        uint64_t offset = read_unsigned(&in, elf->word_size);
        uint64_t info = read_unsigned(&in, elf->word_size);
        uint64_t addend = has_addend ? read_unsigned(&in, elf->word_size) : 0;
        const struct relocation *relocation =
            arch_relocation(elf->machine, info & ((UINT64_C(1) << type_bits) - 1));
        if (relocation && !in.overrun)
            patch(target, offset, relocation,
                  symbol_value(elf, &symbols, info >> type_bits) + addend, has_addend);
    }
    return in.overrun ? UNSPOOL_ERROR_BAD_ELF : 0;
}

int elf_read_relocated(const struct elf *elf, uint32_t index, struct region *region,
                       struct arena *arena)
{
    struct elf_section section;
    if (!elf_section_at(elf, index, &section) ||
        !range_fits(section.offset, section.size, elf->source->size))
        return UNSPOOL_ERROR_BAD_ELF;
    if (section.flags & SHF_COMPRESSED)
        return UNSPOOL_ERROR_UNSUPPORTED;
    uint8_t *bytes = arena_allocate_array(arena, section.size, 1);
    if (!bytes)
        return UNSPOOL_ERROR_NO_MEMORY;
    *region = region_over(bytes, (size_t)section.size);
    int error = source_read(elf->source, elf->base + section.offset, bytes, region->size);
    for (uint32_t i = 1; !error && elf_section_at(elf, i, &section); i++)
        if ((section.type == SHT_REL || section.type == SHT_RELA) && section.info == index)
            return apply_section(elf, &section, region, arena);
    return error;
}
