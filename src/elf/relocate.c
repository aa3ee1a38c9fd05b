/* Applies relocations (System V gABI, chapter 4, "Relocation"). */
#include "elf/relocate.h"

#include "arch.h"
#include "elf/symbols.h"
#include "relocation.h"

/* Without an explicit addend, the field holds it. Returns false if it is out of bounds. */
static bool patch(const struct region *target, uint64_t offset, const struct relocation *relocation,
                  uint64_t value, bool has_addend)
{
    size_t size = (relocation->bits + 7U) / 8;
    if (!range_fits(offset, size, target->size))
        return false;
    uint64_t field = load_number(target->bytes + offset, size, target->order);
    if (relocation->effect == RELOCATE_FROM_HERE)
        value -= offset;
    if (relocation->effect == RELOCATE_SUBTRACT)
        value = field - value;
    else if (relocation->effect == RELOCATE_ADD || !has_addend)
        value += field;
    uint64_t mask = UINT64_MAX >> (64 - relocation->bits);
    field = (field & ~mask) | (value & mask);
    store_number(target->bytes + offset, size, target->order, field);
    return true;
}

static int entries_apply(struct reader in, bool has_addend, const struct symbol_table *symbols,
                         const struct region *target)
{
    size_t word_size = symbols->word_size;
    unsigned type_bits = word_size == sizeof(uint64_t) ? 32 : 8;
    struct symbol symbol = {0};
    while (reader_left(&in) > 0) {
        uint64_t offset = read_unsigned(&in, word_size);
        uint64_t info = read_unsigned(&in, word_size);
        uint64_t addend = has_addend ? (uint64_t)read_signed(&in, word_size) : 0;
        const struct relocation *relocation =
            arch_relocation(symbols->elf->machine, info & ((UINT64_C(1) << type_bits) - 1));
        /* Any other kind is for data that is not read, such as a thread-local's location. */
        if (!relocation)
            continue;
        uint64_t position = info >> type_bits;
        if ((position != symbol.position && !symbol_at(symbols, position, &symbol)) ||
            !patch(target, offset, relocation, symbol.value + addend, has_addend))
            return UNSPOOL_ERROR_BAD_ELF;
    }
    return in.overrun ? UNSPOOL_ERROR_BAD_ELF : 0;
}

int elf_relocate(const struct elf *elf, const struct elf_section *header, const uint64_t *placement,
                 const struct region *target)
{
    if (!elf_arch(elf))
        return UNSPOOL_ERROR_UNSUPPORTED;
    struct arena scratch = {0};
    struct symbol_table symbols;
    struct region entries;
    int error = symbol_table_open(&symbols, elf, SHT_SYMTAB, &scratch);
    if (!error)
        error = elf_open_section(elf, header, &entries, &scratch);
    symbols.placement = placement;
    if (!error)
        error = entries_apply(region_reader(&entries, 0, entries.size), header->type == SHT_RELA,
                              &symbols, target);
    arena_release(&scratch);
    return error;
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
    *region = region_over(bytes, (size_t)section.size, elf->order);
    int error = source_read(elf->source, elf->base + section.offset, bytes, region->size);
    for (uint32_t i = 1; !error && elf_section_at(elf, i, &section); i++)
        if ((section.type == SHT_REL || section.type == SHT_RELA) && section.info == index)
            return elf_relocate(elf, &section, NULL, region);
    return error;
}
