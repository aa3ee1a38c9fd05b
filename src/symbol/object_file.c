/* Places the sections of an object file, and applies the few relocations that DWARF uses. */
#include "symbol/object_file.h"

#include "elf/symbols.h"

enum operation {
    OPERATION_SET,
    OPERATION_ADD,
    OPERATION_SUBTRACT
};

struct relocation_kind {
    uint16_t machine;
    uint16_t type;
    uint8_t size;
    uint8_t operation;
};

/* Any other kind is for data that naming does not read, such as a thread-local's location. RISC-V
 * relaxes code at link time, so it relocates distances too. */
static const struct relocation_kind kinds[] = {
    {EM_X86_64, R_X86_64_32, 4, OPERATION_SET},
    {EM_X86_64, R_X86_64_64, 8, OPERATION_SET},
    {EM_386, R_386_32, 4, OPERATION_SET},
    {EM_ARM, R_ARM_ABS32, 4, OPERATION_SET},
    {EM_AARCH64, R_AARCH64_ABS32, 4, OPERATION_SET},
    {EM_AARCH64, R_AARCH64_ABS64, 8, OPERATION_SET},
    {EM_RISCV, R_RISCV_32, 4, OPERATION_SET},
    {EM_RISCV, R_RISCV_64, 8, OPERATION_SET},
    {EM_RISCV, R_RISCV_ADD16, 2, OPERATION_ADD},
    {EM_RISCV, R_RISCV_ADD32, 4, OPERATION_ADD},
    {EM_RISCV, R_RISCV_ADD64, 8, OPERATION_ADD},
    {EM_RISCV, R_RISCV_SUB16, 2, OPERATION_SUBTRACT},
    {EM_RISCV, R_RISCV_SUB32, 4, OPERATION_SUBTRACT},
    {EM_RISCV, R_RISCV_SUB64, 8, OPERATION_SUBTRACT},
};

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

static const struct relocation_kind *kind_find(uint16_t machine, uint64_t type)
{
    for (size_t i = 0; i < sizeof kinds / sizeof kinds[0]; i++)
        if (kinds[i].machine == machine && kinds[i].type == type)
            return &kinds[i];
    return NULL;
}

static int relocations_apply(struct reader in, bool has_addends, const struct symbol_table *symbols,
                             struct section *section)
{
    size_t word_size = symbols->word_size;
    unsigned type_bits = word_size == sizeof(uint64_t) ? 32 : 8;
    struct symbol symbol = {0};
    while (reader_left(&in) > 0) {
        uint64_t offset = read_unsigned(&in, word_size);
        uint64_t info = read_unsigned(&in, word_size);
        uint64_t addend = has_addends ? (uint64_t)read_signed(&in, word_size) : 0;
        const struct relocation_kind *kind =
            kind_find(symbols->elf->machine, info & ((UINT64_C(1) << type_bits) - 1));
        if (!kind)
            continue;
        uint64_t position = info >> type_bits;
        if (!range_fits(offset, kind->size, section->size) ||
            (position != symbol.position && !symbol_at(symbols, position, &symbol)))
            return UNSPOOL_ERROR_BAD_ELF;

        uint64_t value = 0;
        if (!has_addends || kind->operation != OPERATION_SET)
            memcpy(&value, section->bytes + offset, kind->size);
        uint64_t target = symbol.value + addend;
        value += kind->operation == OPERATION_SUBTRACT ? -target : target;
        memcpy(section->bytes + offset, &value, kind->size);
    }
    return in.overrun ? UNSPOOL_ERROR_BAD_ELF : 0;
}

int object_relocate(const struct elf *elf, const uint64_t *placement,
                    const struct elf_section *header, struct section *section)
{
    if (!section_fill(section, 0, section->size))
        return section->error;

    struct arena scratch = {0};
    struct symbol_table symbols;
    struct region relocations;
    int error = symbol_table_open(&symbols, elf, SHT_SYMTAB, &scratch);
    if (!error)
        error = elf_open_section(elf, header, &relocations, &scratch);
    symbols.placement = placement;
    if (!error)
        error = relocations_apply(region_reader(&relocations, 0, relocations.size),
                                  header->type == SHT_RELA, &symbols, section);
    arena_release(&scratch);
    return error;
}
