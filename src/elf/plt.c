/* Finds each stub's function through the GOT slot that the stub loads, and the relocation of that
 * slot. */
#include "elf/plt.h"

#include "base/container/map.h"
#include "elf/layout.h"
#include "elf/plt_stubs.h"

struct plt_listing {
    struct plt *plt;
    const struct elf *elf;
    struct arena *arena;
    struct arena scratch;
    struct map stubs_by_slot; /* Each value is a position in `targets`, plus 1. */
    uint64_t bytes_read;
};

bool section_is_plt(const struct elf_section *section)
{
    return (section->flags & SHF_EXECINSTR) && section->type == SHT_PROGBITS &&
           (strncmp(section->name, ".plt", strlen(".plt")) == 0 ||
            strcmp(section->name, ".iplt") == 0);
}

static int section_read(struct plt_listing *listing, const struct elf_section *section,
                        struct reader *in)
{
    /* Sections do not overlap, so a file that says otherwise is not read again and again. */
    const struct elf *elf = listing->elf;
    if (section->size > elf->source->size - listing->bytes_read)
        return UNSPOOL_ERROR_BAD_ELF;
    listing->bytes_read += section->size;
    return source_reader(elf->source, elf->base + section->offset, section->size, elf->order,
                         &listing->scratch, in);
}

static int stubs_list(struct plt_listing *listing, const struct stub_format *format,
                      const struct elf_section *section, uint64_t got)
{
    struct plt *plt = listing->plt;
    struct reader in;
    int error = section_read(listing, section, &in);
    in.order = ORDER_LITTLE; /* Instructions are, whatever the data is. */
    while (!error && reader_left(&in) >= format->alignment) {
        struct reader stub = in;
        uint64_t start = section->address + reader_offset(&in);
        uint64_t slot = format->read(&stub, start, got);
        uint64_t end = section->address + reader_offset(&stub);
        if (slot == 0 || stub.overrun || end <= start) {
            read_bytes(&in, format->alignment);
            continue;
        }
        in = stub;
        struct plt_target *target = vector_add(&plt->targets, sizeof *target, listing->arena);
        if (!target ||
            !interval_add(&plt->stubs.all, start, end, plt->targets.count - 1, listing->arena) ||
            !map_put(&listing->stubs_by_slot, slot, pointer_to(plt->targets.count),
                     &listing->scratch))
            return UNSPOOL_ERROR_NO_MEMORY;
        *target = (struct plt_target){0};
    }
    return error;
}

static int targets_fill(struct plt_listing *listing, const struct elf_section *section)
{
    const struct elf *elf = listing->elf;
    size_t word_size = elf->word_size;
    struct reader in;
    int error = section_read(listing, section, &in);
    while (!error && reader_left(&in) > 0) {
        uint64_t slot = read_unsigned(&in, word_size);
        uint64_t info = read_unsigned(&in, word_size);
        uint64_t addend = section->type == SHT_RELA ? read_unsigned(&in, word_size) : 0;
        size_t position = (uintptr_t)map_get(&listing->stubs_by_slot, slot);
        if (position == 0)
            continue;
        struct plt_target *target = (struct plt_target *)listing->plt->targets.items + position - 1;
        uint64_t number = word_size == sizeof(uint64_t) ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        uint8_t stored[sizeof(uint64_t)];
        if (number != 0)
            target->symbol = number;
        else if (section->type == SHT_RELA)
            target->resolver = addend;
        else if (elf_read_loaded(elf, slot, stored, word_size) == 0)
            target->resolver = load_number(stored, word_size, elf->order);
    }
    return error;
}

int plt_read(struct plt *plt, const struct elf *elf, struct arena *arena)
{
    const struct stub_format *format = stub_format_for(elf->machine);
    if (!format)
        return 0;
    struct elf_section section;
    bool has_got =
        elf_find_section(elf, ".got.plt", &section) || elf_find_section(elf, ".got", &section);
    uint64_t got = has_got ? section.address : 0;

    /* A static program has stubs for its indirect functions, and no dynamic symbols. */
    struct plt_listing listing = {.plt = plt, .elf = elf, .arena = arena};
    int error = symbol_table_open(&plt->symbols, elf, SHT_DYNSYM, arena);
    error = error == UNSPOOL_ERROR_NOT_FOUND ? 0 : error;
    for (uint32_t i = 1; !error && elf_section_at(elf, i, &section); i++)
        if (section_is_plt(&section))
            error = stubs_list(&listing, format, &section, got);
    for (uint32_t i = 1; !error && elf_section_at(elf, i, &section); i++)
        if ((section.type == SHT_REL || section.type == SHT_RELA) && (section.flags & SHF_ALLOC))
            error = targets_fill(&listing, &section);
    arena_release(&listing.scratch);
    return error;
}

const char *plt_target_name(const struct plt *plt, const struct plt_target *target, size_t *length)
{
    struct symbol symbol;
    return target->symbol != 0 && symbol_at(&plt->symbols, target->symbol, &symbol)
               ? symbol_name(&plt->symbols, symbol.name, length)
               : NULL;
}
