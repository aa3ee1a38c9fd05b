/* Reads symbol tables (System V gABI, chapter 4). */
#include "elf/symbols.h"

#include "arch.h"

enum {
    SYMBOLS_PER_READ = 1024,
    VERSION_IS_HIDDEN = 0x8000
};

static size_t symbol_size(const struct symbol_table *table)
{
    return table->word_size == sizeof(uint64_t) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* Returns the section's number, or 0. */
static uint32_t section_find_by_type(const struct elf *elf, uint32_t type,
                                     struct elf_section *section)
{
    for (uint32_t i = 1; elf_section_at(elf, i, section); i++)
        if (section->type == type)
            return i;
    return 0;
}

/* Returns the offset of the section of `type` that has an entry for each symbol of the table
 * numbered `owner`, or 0. */
static uint64_t parallel_table_find(const struct elf *elf, uint32_t type, uint32_t owner)
{
    struct elf_section section;
    for (uint32_t i = 1; elf_section_at(elf, i, &section); i++)
        if (section.type == type && section.link == owner)
            return elf->base + section.offset;
    return 0;
}

int symbol_table_open(struct symbol_table *table, const struct elf *elf, uint32_t type,
                      struct arena *arena)
{
    struct elf_section section;
    uint32_t number = section_find_by_type(elf, type, &section);
    if (number == 0)
        return UNSPOOL_ERROR_NOT_FOUND;
    if (section.flags & SHF_COMPRESSED)
        return UNSPOOL_ERROR_UNSUPPORTED;
    const struct arch *arch = elf_arch(elf);
    *table = (struct symbol_table){
        .source = elf->source,
        .offset = elf->base + section.offset,
        .word_size = elf->word_size,
        .order = elf->order,
        .mode_bits = arch ? arch->mode_bits : 0,
        .elf = elf,
        .is_dynamic = type == SHT_DYNSYM,
    };
    table->count = section.size / symbol_size(table);
    if (!range_fits(table->offset, section.size, elf->source->size) ||
        !elf_section_at(elf, section.link, &section) || section.type != SHT_STRTAB)
        return UNSPOOL_ERROR_BAD_ELF;

    if (table->is_dynamic)
        table->versions = parallel_table_find(elf, SHT_GNU_versym, number);
    if (elf->section_count > SHN_LORESERVE)
        table->sections = parallel_table_find(elf, SHT_SYMTAB_SHNDX, number);
    return elf_open_section(elf, &section, &table->names, arena);
}

/* Gives the meaning of a section number in the reserved range. */
static NOINLINE uint32_t section_resolve(const struct symbol_table *table,
                                         const struct symbol *symbol)
{
    uint64_t number;
    if (symbol->section != SHN_XINDEX || !table->sections ||
        source_read_number(table->elf->source,
                           table->sections + sizeof(uint32_t) * (uint64_t)symbol->position,
                           sizeof(uint32_t), table->order, &number) < 0)
        return SYMBOL_NO_SECTION;
    return (uint32_t)number;
}

/* The symbol's position is already set. */
static inline void read_symbol(struct reader *in, const struct symbol_table *table,
                               struct symbol *symbol)
{
    symbol->name = read_u32(in);
    if (table->word_size == sizeof(uint32_t)) {
        symbol->value = read_u32(in);
        symbol->size = read_u32(in);
    }
    uint8_t info = read_u8(in);
    symbol->type = ELF64_ST_TYPE(info);
    symbol->binding = ELF64_ST_BIND(info);
    read_u8(in); /* st_other */
    symbol->section = read_u16(in);
    if (table->word_size != sizeof(uint32_t)) {
        symbol->value = read_u64(in);
        symbol->size = read_u64(in);
    }
    if (UNLIKELY(symbol->section >= SHN_LORESERVE))
        symbol->section = section_resolve(table, symbol);
    if (table->placement && symbol->section < table->elf->section_count)
        symbol->value += table->placement[symbol->section];
}

bool symbol_at(const struct symbol_table *table, uint64_t position, struct symbol *symbol)
{
    uint8_t bytes[sizeof(Elf64_Sym)];
    size_t size = symbol_size(table);
    if (position >= table->count ||
        source_read(table->source, table->offset + position * size, bytes, size) < 0)
        return false;
    struct reader in = reader_over(bytes, size, table->order);
    symbol->position = (uint32_t)position;
    read_symbol(&in, table, symbol);
    return true;
}

const char *symbol_name(const struct symbol_table *table, uint32_t name, size_t *length)
{
    const char *string = region_string(&table->names, name);
    if (!string || !string[0])
        return NULL;
    *length = strlen(string);
    const char *version = memchr(string + 1, '@', *length - 1);
    if (version)
        *length = (size_t)(version - string);
    return string;
}

bool symbol_is_obsolete(const struct symbol_table *table, const struct symbol *symbol)
{
    uint64_t version;
    if (table->versions)
        return source_read_number(table->source,
                                  table->versions + sizeof(uint16_t) * symbol->position,
                                  sizeof(uint16_t), table->order, &version) == 0 &&
               (version & VERSION_IS_HIDDEN);
    /* .symtab spells the current version with "@@", and the others with "@". */
    size_t length;
    const char *name = symbol_name(table, symbol->name, &length);
    return name && name[length] == '@' && name[length + 1] != '@';
}

/* Assembly often leaves out a function's type. Mapping symbols such as "$x" and the assembler's own
 * ".L" labels name nothing. */
static NOINLINE bool symbol_is_code_label(const struct symbol_table *table,
                                          const struct symbol *symbol)
{
    if (!table->elf)
        return symbol->size > 0;
    size_t length;
    const char *name = symbol_name(table, symbol->name, &length);
    struct elf_section section;
    return name && name[0] != '$' && !(name[0] == '.' && name[1] == 'L') &&
           elf_section_at(table->elf, symbol->section, &section) &&
           (section.flags & SHF_EXECINSTR) &&
           (table->placement || symbol->value - section.address < section.size);
}

/* `symbol` carries the position and what has been seen from one buffer to the next. */
static int symbols_visit(struct reader in, const struct symbol_table *table, struct symbol *symbol,
                         symbol_visitor *visitor, void *data)
{
    int result = 0;
    for (; result == 0 && reader_left(&in) > 0; symbol->position++) {
        read_symbol(&in, table, symbol);
        symbol->follows_file |= symbol->type == STT_FILE;
        if (symbol->name == 0 || symbol->section == SHN_UNDEF ||
            symbol->section == SYMBOL_NO_SECTION)
            continue;
        if (symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC ||
            (symbol->type == STT_NOTYPE && symbol_is_code_label(table, symbol))) {
            symbol->value &= ~(uint64_t)table->mode_bits;
            result = visitor(data, symbol);
        }
    }
    return result;
}

/* The table passes through a small buffer, as nothing needs it twice. */
int symbol_table_visit(const struct symbol_table *table, symbol_visitor *visitor, void *data)
{
    size_t size = symbol_size(table);
    uint8_t *buffer = pages_map(SYMBOLS_PER_READ * size);
    if (!buffer)
        return UNSPOOL_ERROR_NO_MEMORY;
    int result = 0;
    struct symbol symbol = {0};
    for (uint64_t first = 0; result == 0 && first < table->count; first += SYMBOLS_PER_READ) {
        size_t length = size * (size_t)min_u64(SYMBOLS_PER_READ, table->count - first);
        result = source_read(table->source, table->offset + first * size, buffer, length);
        if (result == 0)
            result = symbols_visit(reader_over(buffer, length, table->order), table, &symbol,
                                   visitor, data);
    }
    pages_unmap(buffer, SYMBOLS_PER_READ * size);
    return result;
}

uint64_t symbol_table_find_variable(const struct symbol_table *table, const char *name,
                                    struct variable_shape shape, struct arena *scratch)
{
    struct reader in;
    if (source_reader(table->source, table->offset, table->count * symbol_size(table), table->order,
                      scratch, &in) != 0)
        return 0;
    for (struct symbol symbol = {0}; reader_left(&in) > 0; symbol.position++) {
        read_symbol(&in, table, &symbol);
        if (symbol.type != STT_OBJECT || symbol.section == SHN_UNDEF ||
            (shape.size && symbol.size != shape.size) || symbol.value < shape.lowest_address)
            continue;
        size_t length;
        const char *found = symbol_name(table, symbol.name, &length);
        if (found && length == strlen(name) && memcmp(found, name, length) == 0)
            return symbol.value;
    }
    return 0;
}
