/* Opens a PDB's streams: the list of units and their code, the strings and the public symbols. */
#include "pdb/pdb.h"

#include "base/container/sort.h"

#define CONTRIBUTIONS_VERSION_2 (UINT32_C(0xeffe0000) + 20140516)

enum {
    DBI_PUBLICS_FIELD = 16,
    UNIT_STREAM_FIELD = 34,
    UNIT_FILE_FIELDS_SIZE = 16,
    CONTRIBUTION_SIZE = 28,
    CONTRIBUTION_IS_CODE = 0x20000020,
    STRINGS_HEADER_SIZE = 12,
    PUBLICS_HEADER_SIZE = 28,
    NO_STREAM = 0xffff,
    S_PUB32 = 0x110e,

    /* Positions in the DBI stream's list of further streams. */
    STREAM_OF_MOVED_CODE = 3,
    STREAM_OF_SECTIONS = 5,
};

/* In the order of their bytes. */
enum dbi_part {
    PART_UNITS,
    PART_CONTRIBUTIONS,
    PART_SECTION_MAP,
    PART_FILES,
    PART_TYPE_SERVERS,
    PART_EDIT_AND_CONTINUE,
    PART_STREAMS,
    DBI_PARTS
};

bool pdb_check(struct pdb *pdb, int error)
{
    if (error && (!pdb->trouble || error_is_transient(error)))
        pdb->trouble = error;
    return !error;
}

static uint64_t address_of(const struct pdb *pdb, uint16_t section, uint32_t offset)
{
    const struct object_section *sections = pdb->sections.items;
    return section - 1U < pdb->sections.count ? sections[section - 1].address + offset : UINT64_MAX;
}

uint64_t pdb_read_address(struct reader *in, const struct pdb *pdb)
{
    uint32_t offset = read_u32(in);
    return address_of(pdb, read_u16(in), offset);
}

struct reader pdb_read_record(struct reader *in, uint16_t *kind)
{
    struct reader record = read_block(in, read_u16(in));
    *kind = read_u16(&record);
    return record;
}

struct reader pdb_record_at(const struct region *bytes, uint64_t offset, uint16_t *kind)
{
    struct reader in = region_reader(bytes, offset, sizeof(uint16_t));
    in = region_reader(bytes, offset, sizeof(uint16_t) + (uint64_t)read_u16(&in));
    return pdb_read_record(&in, kind);
}

/* Each of these returns 0 or a negative unspool_error. */

static int units_read(struct pdb *pdb, struct reader in)
{
    while (reader_left(&in) > 0) {
        struct pdb_unit *unit = vector_add(&pdb->units, sizeof *unit, pdb->arena);
        if (!unit)
            return UNSPOOL_ERROR_NO_MEMORY;
        read_bytes(&in, UNIT_STREAM_FIELD);
        *unit = (struct pdb_unit){.stream = read_u16(&in), .files = reader_failed()};
        unit->symbols_size = read_u32(&in);
        unit->old_lines_size = read_u32(&in);
        unit->lines_size = read_u32(&in);
        read_bytes(&in, UNIT_FILE_FIELDS_SIZE);
        read_string(&in); /* The object file, and then its library. */
        read_string(&in);
        reader_seek(&in, align_up(reader_offset(&in), sizeof(uint32_t)));
    }
    return in.overrun ? UNSPOOL_ERROR_BAD_DEBUG_INFO : 0;
}

static int contributions_read(struct pdb *pdb, struct reader in)
{
    bool is_longer = read_u32(&in) == CONTRIBUTIONS_VERSION_2;
    while (reader_left(&in) > 0) {
        struct reader entry = read_block(&in, CONTRIBUTION_SIZE + is_longer * sizeof(uint32_t));
        uint16_t section = (uint16_t)read_u32(&entry);
        uint64_t start = address_of(pdb, section, read_u32(&entry));
        uint64_t end = start + read_u32(&entry);
        bool is_code = read_u32(&entry) & CONTRIBUTION_IS_CODE;
        uint16_t unit = read_u16(&entry);
        if (entry.overrun || (is_code && unit >= pdb->units.count))
            return UNSPOOL_ERROR_BAD_DEBUG_INFO;
        if (is_code && start < end &&
            !interval_add(&pdb->contributions.all, start, end, unit, pdb->arena))
            return UNSPOOL_ERROR_NO_MEMORY;
    }
    return 0;
}

static int sections_read(struct pdb *pdb, struct reader streams)
{
    /* A tool has reordered the code since it was linked, and left a table of the moves (OMAP). */
    reader_seek(&streams, STREAM_OF_MOVED_CODE * sizeof(uint16_t));
    if (read_u16(&streams) != NO_STREAM && !streams.overrun)
        return UNSPOOL_ERROR_UNSUPPORTED;
    reader_seek(&streams, STREAM_OF_SECTIONS * sizeof(uint16_t));
    struct region headers;
    int error = msf_open_stream(pdb->msf, read_u16(&streams), &headers, pdb->arena);
    struct reader in = region_reader(&headers, 0, headers.size);
    if (error || streams.overrun || in.overrun)
        return error ? error : UNSPOOL_ERROR_BAD_DEBUG_INFO;
    while (reader_left(&in) >= PE_SECTION_HEADER_SIZE) {
        struct object_section *section = vector_add(&pdb->sections, sizeof *section, pdb->arena);
        if (!section)
            return UNSPOOL_ERROR_NO_MEMORY;
        *section = pe_read_section(&in, 0);
    }
    return 0;
}

static NOINLINE int dbi_read(struct pdb *pdb)
{
    struct region dbi;
    int error = msf_open_stream(pdb->msf, MSF_STREAM_DBI, &dbi, pdb->arena);
    if (error)
        return error;
    struct reader in = region_reader(&dbi, 0, PDB_DBI_HEADER_SIZE);
    reader_seek(&in, DBI_PUBLICS_FIELD);
    uint16_t publics = (uint16_t)read_u32(&in); /* A version follows each of these. */
    uint16_t symbols = (uint16_t)read_u32(&in);
    uint64_t sizes[DBI_PARTS];
    for (size_t part = 0; part <= PART_TYPE_SERVERS; part++)
        sizes[part] = read_u32(&in);
    read_u32(&in); /* The type server of MFC. */
    sizes[PART_STREAMS] = read_u32(&in);
    sizes[PART_EDIT_AND_CONTINUE] = read_u32(&in);

    uint64_t starts[DBI_PARTS + 1] = {PDB_DBI_HEADER_SIZE};
    for (size_t part = 0; part < DBI_PARTS; part++)
        starts[part + 1] = starts[part] + sizes[part];
    if (in.overrun || starts[DBI_PARTS] > dbi.size)
        return UNSPOOL_ERROR_BAD_DEBUG_INFO;
    error = sections_read(pdb, region_reader(&dbi, starts[PART_STREAMS], sizes[PART_STREAMS]));
    if (!error)
        error = units_read(pdb, region_reader(&dbi, starts[PART_UNITS], sizes[PART_UNITS]));
    if (!error)
        error = contributions_read(
            pdb, region_reader(&dbi, starts[PART_CONTRIBUTIONS], sizes[PART_CONTRIBUTIONS]));
    if (!error)
        error = msf_open_stream(pdb->msf, publics, &pdb->publics, pdb->arena);
    return error ? error : msf_open_stream(pdb->msf, symbols, &pdb->symbols, pdb->arena);
}

/* The info stream ends with a hash table from names to streams. It is small, so it is scanned. */
static NOINLINE int strings_open(struct pdb *pdb)
{
    struct region info;
    int error = msf_open_stream(pdb->msf, MSF_STREAM_INFO, &info, pdb->arena);
    if (error)
        return error;
    struct reader in = region_reader(&info, PDB_INFO_HEADER_SIZE, info.size);
    const struct reader names = read_block(&in, read_u32(&in));
    uint32_t count = read_u32(&in);
    read_u32(&in);                    /* The capacity. */
    for (int set = 0; set < 2; set++) /* The buckets that are in use, and the deleted ones. */
        read_bytes(&in, (uint64_t)read_u32(&in) * sizeof(uint32_t));
    for (; count > 0 && !in.overrun; count--) {
        struct reader name = names;
        reader_seek(&name, read_u32(&in));
        uint32_t stream = read_u32(&in);
        const uint8_t *bytes = read_bytes(&name, sizeof "/names");
        if (bytes && memcmp(bytes, "/names", sizeof "/names") == 0)
            return msf_open_stream(pdb->msf, stream, &pdb->strings, pdb->arena);
    }
    return in.overrun ? UNSPOOL_ERROR_BAD_DEBUG_INFO : 0;
}

int pdb_open(struct pdb *pdb, const struct msf *msf, struct arena *arena)
{
    *pdb = (struct pdb){.msf = msf, .arena = arena};
    int error = dbi_read(pdb);
    if (!error)
        error = strings_open(pdb);
    if (!error)
        error = pdb_types_open(pdb, &pdb->types, MSF_STREAM_TYPES);
    return error ? error : pdb_types_open(pdb, &pdb->ids, MSF_STREAM_IDS);
}

const char *pdb_string(const struct pdb *pdb, uint32_t offset)
{
    return region_string(&pdb->strings, STRINGS_HEADER_SIZE + (uint64_t)offset);
}

/* The offsets of the public symbols in the order of their addresses, which follow a hash table. */
struct address_map {
    const struct pdb *pdb;
    uint64_t start;
};

static struct reader public_at(const struct address_map *map, size_t position)
{
    const struct pdb *pdb = map->pdb;
    struct reader in =
        region_reader(&pdb->publics, map->start + position * sizeof(uint32_t), sizeof(uint32_t));
    uint16_t kind;
    struct reader record = pdb_record_at(&pdb->symbols, read_u32(&in), &kind);
    return kind == S_PUB32 && !in.overrun ? record : reader_failed();
}

static uint64_t public_address(const void *map, size_t position)
{
    struct reader in = public_at(map, position);
    read_u32(&in); /* Flags. */
    return pdb_read_address(&in, ((const struct address_map *)map)->pdb);
}

bool pdb_find_public(const struct pdb *pdb, uint64_t address, struct function_symbol *symbol)
{
    struct reader in = region_reader(&pdb->publics, 0, PUBLICS_HEADER_SIZE);
    const struct address_map map = {pdb, PUBLICS_HEADER_SIZE + (uint64_t)read_u32(&in)};
    size_t rank = keys_rank(&map, read_u32(&in) / sizeof(uint32_t), public_address, address);
    if (rank == 0)
        return false;
    /* Identical code folding gives one address several names, and the first is taken. */
    uint64_t start = public_address(&map, rank - 1);
    in = public_at(&map, start > 0 ? keys_rank(&map, rank - 1, public_address, start - 1) : 0);
    read_u32(&in); /* Flags, which do not mark the functions of assembly. */
    symbol->start = pdb_read_address(&in, pdb);
    symbol->name = read_string(&in);
    symbol->length = strlen(symbol->name);
    return symbol->length > 0 && symbol->start == start;
}
