/* Reads a PE file's headers, its sections and its link to a PDB. */
#include "pe/pe.h"

#include "base/container/sort.h"
#include "unspool/base.h"

enum {
    DOS_MAGIC = 0x5a4d, /* "MZ" */
    DOS_HEADER_SIZE = 64,
    DOS_NEW_HEADER_FIELD = 60,
    PE_MAGIC = 0x4550, /* "PE\0\0" */
    COFF_HEADER_SIZE = 24,
    COFF_SYMBOL_SIZE = 18,
    SHORT_NAME_SIZE = 8,
    LONG_NAME_SIZE = 31, /* Enough for every section that is read. */
    SECTION_IS_EXECUTABLE = 0x20000000,

    OPTIONAL_MAGIC_32 = 0x10b,
    OPTIONAL_MAGIC_64 = 0x20b,
    IMAGE_BASE_END = 32,
    IMAGE_SIZE_FIELD = 56,
    STACK_SIZES_FIELD = 72,

    DIRECTORY_EXCEPTIONS = 3,
    DIRECTORY_DEBUG = 6,
    DEBUG_ENTRY_SIZE = 28,
    DEBUG_TYPE_FIELD = 12,
    DEBUG_TYPE_CODEVIEW = 2,
    DEBUG_ENTRIES_READ = 64,
    CODEVIEW_MAGIC = 0x53445352, /* "RSDS" */
    CODEVIEW_SIZE_READ = 8 << 10,
};

struct object_section pe_read_section(struct reader *in, uint64_t image_base)
{
    struct object_section section = {0};
    read_bytes(in, SHORT_NAME_SIZE);
    section.size = read_u32(in);
    section.address = image_base + read_u32(in);
    /* The file pads a section, and leaves out a tail of zeros. */
    section.stored_size = min_u64(read_u32(in), section.size);
    section.offset = read_u32(in);
    read_bytes(in, 3 * sizeof(uint32_t)); /* COFF's relocations and line numbers. */
    section.is_code = read_u32(in) & SECTION_IS_EXECUTABLE;
    return section;
}

/* A name of over eight bytes, as MinGW's DWARF has, is "/" and an offset in the string table. */
static const char *section_name(const char *field, const struct source *source, uint64_t strings,
                                struct arena *arena)
{
    if (field[0] != '/')
        return arena_copy_string(arena, field, SHORT_NAME_SIZE);
    uint64_t offset = parse_digits(field + 1, SHORT_NAME_SIZE - 1, 10);
    offset = min_u64(strings + offset, source->size);
    char *name = arena_allocate(arena, LONG_NAME_SIZE + 1);
    if (name)
        source_read(source, offset, name, (size_t)min_u64(LONG_NAME_SIZE, source->size - offset));
    return name;
}

/* Opens the data directory with this number, or leaves `region` empty if there is none. */
static int directory_open(const struct pe *pe, struct reader directories, unsigned number,
                          const struct source *source, struct region *region, struct arena *arena)
{
    *region = region_over(NULL, 0, ORDER_LITTLE);
    read_bytes(&directories, number * sizeof(uint64_t));
    uint64_t address = pe->image_base + read_u32(&directories);
    uint32_t size = read_u32(&directories);
    const struct object_section *sections = pe->sections.items;
    for (size_t i = 0; size > 0 && i < pe->sections.count; i++) {
        uint64_t offset = address - sections[i].address;
        if (range_fits(offset, size, sections[i].stored_size))
            return region_open(region, source, sections[i].offset + offset, size, ORDER_LITTLE,
                               arena);
    }
    return 0;
}

static int pdb_link_read(struct pe *pe, const struct region *entries, const struct source *source,
                         struct arena *arena)
{
    struct reader in = region_reader(entries, 0, (uint64_t)DEBUG_ENTRIES_READ * DEBUG_ENTRY_SIZE);
    while (reader_left(&in) >= DEBUG_ENTRY_SIZE) {
        read_bytes(&in, DEBUG_TYPE_FIELD);
        uint32_t type = read_u32(&in);
        uint64_t size = min_u64(read_u32(&in), CODEVIEW_SIZE_READ);
        read_u32(&in); /* Where it is in memory. */
        uint32_t offset = read_u32(&in);
        if (type != DEBUG_TYPE_CODEVIEW)
            continue;
        struct reader record;
        int error = source_reader(source, offset, size, ORDER_LITTLE, arena, &record);
        if (error || read_u32(&record) != CODEVIEW_MAGIC)
            return error;
        const uint8_t *id = read_bytes(&record, PDB_ID_SIZE);
        const char *path = read_string(&record);
        if (record.overrun)
            return UNSPOOL_ERROR_BAD_DATA;
        memcpy(pe->pdb_id, id, PDB_ID_SIZE);
        pe->pdb_path = path;
        break;
    }
    return 0;
}

/* Returns a reader of the data directories. */
static struct reader read_optional_header(struct reader *in, struct pe *pe)
{
    uint16_t magic = read_u16(in);
    if (magic != OPTIONAL_MAGIC_32 && magic != OPTIONAL_MAGIC_64)
        reader_fail(in);
    pe->word_size = magic == OPTIONAL_MAGIC_64 ? sizeof(uint64_t) : sizeof(uint32_t);
    reader_seek(in, (uint64_t)IMAGE_BASE_END - pe->word_size);
    pe->image_base = read_unsigned(in, pe->word_size);
    reader_seek(in, IMAGE_SIZE_FIELD);
    pe->image_size = read_u32(in);
    /* Four sizes of the stack and the heap, and the loader's flags. */
    reader_seek(in, STACK_SIZES_FIELD + 4 * (uint64_t)pe->word_size + sizeof(uint32_t));
    uint64_t size = read_u32(in) * (uint64_t)sizeof(uint64_t);
    return read_block(in, min_u64(size, reader_left(in)));
}

static int headers_read(struct pe *pe, struct reader in, const struct source *source,
                        uint64_t offset, struct arena *arena)
{
    pe->machine = read_u16(&in);
    uint16_t section_count = read_u16(&in);
    read_u32(&in); /* The time of the link. */
    uint64_t strings = read_u32(&in);
    strings += (uint64_t)COFF_SYMBOL_SIZE * read_u32(&in);
    uint16_t optional_size = read_u16(&in);

    uint64_t size = optional_size + (uint64_t)section_count * PE_SECTION_HEADER_SIZE;
    int error = source_reader(source, offset + COFF_HEADER_SIZE, size, ORDER_LITTLE, arena, &in);
    if (error)
        return error;
    struct reader optional = read_block(&in, optional_size);
    struct reader directories = read_optional_header(&optional, pe);
    if (optional.overrun)
        return UNSPOOL_ERROR_BAD_DATA;
    while (reader_left(&in) > 0) {
        struct object_section *section = vector_add(&pe->sections, sizeof *section, arena);
        const char *name = section_name((const char *)in.at, source, strings, arena);
        if (!section || !name)
            return UNSPOOL_ERROR_NO_MEMORY;
        *section = pe_read_section(&in, pe->image_base);
        section->name = name;
    }

    struct region debug;
    error = directory_open(pe, directories, DIRECTORY_EXCEPTIONS, source, &pe->functions, arena);
    if (!error)
        error = directory_open(pe, directories, DIRECTORY_DEBUG, source, &debug, arena);
    return error ? error : pdb_link_read(pe, &debug, source, arena);
}

int pe_open(struct pe *pe, const struct source *source, struct arena *arena)
{
    *pe = (struct pe){0};
    uint8_t bytes[DOS_HEADER_SIZE] = {0};
    struct reader in = reader_over(bytes, sizeof bytes, ORDER_LITTLE);
    if (source_read(source, 0, bytes, sizeof bytes) < 0 || read_u16(&in) != DOS_MAGIC)
        return UNSPOOL_ERROR_NOT_FOUND;
    reader_seek(&in, DOS_NEW_HEADER_FIELD);
    uint64_t offset = read_u32(&in);

    in = reader_over(bytes, COFF_HEADER_SIZE, ORDER_LITTLE);
    if (source_read(source, offset, bytes, COFF_HEADER_SIZE) < 0 || read_u32(&in) != PE_MAGIC)
        return UNSPOOL_ERROR_BAD_DATA;
    return headers_read(pe, in, source, offset, arena);
}

/* x86-64 has a start, an end and the unwind data's address. ARM leaves out the end. */
static size_t function_entry_size(const struct pe *pe)
{
    return (pe->machine == PE_MACHINE_AMD64 ? 3 : 2) * sizeof(uint32_t);
}

static uint64_t function_start_at(const void *data, size_t position)
{
    const struct pe *pe = data;
    uint32_t thumb_bit = pe->machine == PE_MACHINE_ARM;
    struct reader in =
        region_reader(&pe->functions, position * function_entry_size(pe), sizeof(uint32_t));
    return pe->image_base + (read_u32(&in) & ~thumb_bit);
}

uint64_t pe_function_start(const struct pe *pe, uint64_t address)
{
    size_t count = pe->functions.size / function_entry_size(pe);
    size_t rank = keys_rank(pe, count, function_start_at, address);
    return rank > 0 ? function_start_at(pe, rank - 1) : 0;
}

void text_add_pdb_id(struct text *text, const uint8_t id[PDB_ID_SIZE])
{
    size_t start = text->length;
    struct reader in = reader_over(id, PDB_ID_SIZE, ORDER_LITTLE);
    text_add_hex(text, read_u32(&in), 8);
    text_add_hex(text, read_u16(&in), 4);
    text_add_hex(text, read_u16(&in), 4);
    while (reader_left(&in) > sizeof(uint32_t))
        text_add_hex(text, read_u8(&in), 2);
    text_add_hex(text, read_u32(&in), 1);
    for (size_t i = start; i < min_size(text->length, text->size); i++)
        if (text->bytes[i] >= 'a')
            text->bytes[i] = (char)(text->bytes[i] - 'a' + 'A');
}
