/* Reads the header and first DIE of a unit, and finds units by offset. */
#include "dwarf/unit.h"

#include "base/container/sort.h"
#include "dwarf/die.h"

enum {
    LONGEST_UNIT_HEADER = 40,
    OLDEST_VERSION = 2,
    NEWEST_VERSION = 5,
};

/* Reads a unit's length, and gives the offset just past the unit. */
static bool read_unit_end(struct reader *in, const struct dwarf *dwarf, uint8_t *offset_size,
                          uint64_t *end)
{
    uint64_t length = read_initial_length(in, offset_size);
    *end = reader_offset(in) + length;
    return !in->overrun && length > 0 &&
           range_fits(reader_offset(in), length, dwarf->sections[DEBUG_INFO].size);
}

static int header_read(struct unit *unit, uint64_t abbrev_origin)
{
    struct dwarf *dwarf = unit->dwarf;
    struct encoding *encoding = &unit->encoding;
    struct reader in = dwarf_reader(dwarf, DEBUG_INFO, unit->offset, LONGEST_UNIT_HEADER);
    if (!read_unit_end(&in, dwarf, &encoding->offset_size, &unit->end))
        return dwarf_damaged(dwarf, DEBUG_INFO);

    uint16_t version = read_u16(&in);
    encoding->version = (uint8_t)version;
    unit->type = version >= 5 ? read_u8(&in) : DW_UT_compile;
    if (version >= 5)
        encoding->address_size = read_u8(&in);
    uint64_t abbreviations = read_unsigned(&in, encoding->offset_size);
    if (version < 5)
        encoding->address_size = read_u8(&in);
    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->dwo_id = read_u64(&in);
    else if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
        read_bytes(&in, sizeof(uint64_t) + encoding->offset_size); /* Signature, type offset. */
    unit->first_die = reader_offset(&in);

    if (in.overrun || unit->first_die > unit->end || version < OLDEST_VERSION)
        return dwarf_damaged(dwarf, DEBUG_INFO);
    if (version > NEWEST_VERSION || (encoding->address_size != 4 && encoding->address_size != 8))
        return dwarf_note(dwarf->context, UNSPOOL_ERROR_UNSUPPORTED,
                          dwarf_section_names[DEBUG_INFO]);
    unit->abbreviations = abbreviation_table_get(dwarf, abbrev_origin + abbreviations, *encoding);
    return unit->abbreviations ? 0 : dwarf->context->trouble;
}

/* A split unit states no bases: its tables start right after their headers (section 7.26, 7.28). */
static void bases_imply(struct unit *unit, const struct contributions *at)
{
    uint64_t length_size = unit->encoding.offset_size == 8 ? LONGEST_INITIAL_LENGTH : 4;
    bool has_headers = unit->encoding.version >= 5;
    unit->str_offsets_base = at->str_offsets + (has_headers ? length_size + 4 : 0);
    unit->rnglists_origin = at->rnglists;
    unit->rnglists_base = at->rnglists + length_size + 8;
    unit->base_address = unit->skeleton->base_address;
}

static int bases_read(struct unit *unit, const struct die *root)
{
    unit->addr_base = die_number(root, FIELD_ADDR_BASE);
    unit->str_offsets_base = die_number(root, FIELD_STR_OFFSETS_BASE);
    unit->rnglists_base = die_number(root, FIELD_RNGLISTS_BASE);
    if (!die_has(root, FIELD_LOW_PC))
        return 0;
    return attribute_address(unit, root->fields[FIELD_LOW_PC], &unit->base_address);
}

static int unit_read(struct unit *unit, const struct contributions *at)
{
    int error = header_read(unit, at->abbrev);
    if (error || unit->first_die == unit->end)
        return error;
    struct die root;
    error = die_read(unit, unit->first_die, &root);
    if (error)
        return error;

    unit->language = (uint16_t)die_number(&root, FIELD_LANGUAGE);
    unit->folder = die_field(&root, FIELD_COMP_DIR);
    unit->line_offset = die_field(&root, FIELD_STMT_LIST);
    unit->dwo_name = die_field(&root, FIELD_DWO_NAME);
    if (die_has(&root, FIELD_DWO_ID))
        unit->dwo_id = die_number(&root, FIELD_DWO_ID);
    if (!unit->skeleton)
        return bases_read(unit, &root);
    bases_imply(unit, at);
    return 0;
}

struct unit *unit_open_split(struct dwarf *dwarf, const struct contributions *at,
                             struct unit *skeleton)
{
    struct unit read = {.dwarf = dwarf, .offset = at->info, .skeleton = skeleton};
    struct unit *unit = unit_read(&read, at) == 0 ? dwarf_allocate(dwarf, sizeof *unit) : NULL;
    if (unit)
        *unit = read;
    return unit;
}

struct unit *unit_get(struct dwarf *dwarf, uint64_t offset)
{
    struct unit *unit = map_get(&dwarf->units, offset);
    if (unit)
        return unit;
    unit = unit_open_split(dwarf, &(struct contributions){.info = offset}, NULL);
    if (unit && !map_put(&dwarf->units, offset, unit, dwarf->context->arena)) {
        dwarf_exhausted(dwarf);
        return NULL;
    }
    return unit;
}

/* Returns the offset that the list of unit starts has reached. */
static uint64_t starts_end(const struct dwarf *dwarf)
{
    const struct pair *starts = dwarf->unit_starts.items;
    size_t count = dwarf->unit_starts.count;
    return count > 0 ? starts[count - 1].value : 0;
}

/* Lists one more unit, from its length alone. Returns false if there is none. */
static bool starts_extend(struct dwarf *dwarf)
{
    uint64_t offset = starts_end(dwarf);
    if (offset == dwarf->sections[DEBUG_INFO].size)
        return false;

    struct reader in = dwarf_reader(dwarf, DEBUG_INFO, offset, LONGEST_INITIAL_LENGTH);
    uint8_t offset_size;
    uint64_t end;
    if (!read_unit_end(&in, dwarf, &offset_size, &end)) {
        dwarf_damaged(dwarf, DEBUG_INFO);
        return false;
    }
    struct pair *start = vector_add(&dwarf->unit_starts, sizeof *start, dwarf->context->arena);
    if (!start) {
        dwarf_exhausted(dwarf);
        return false;
    }
    *start = (struct pair){offset, end};
    return true;
}

bool unit_offset(struct dwarf *dwarf, size_t position, uint64_t *offset)
{
    while (position >= dwarf->unit_starts.count)
        if (!starts_extend(dwarf))
            return false;
    *offset = ((const struct pair *)dwarf->unit_starts.items)[position].key;
    return true;
}

struct unit *unit_around(struct dwarf *dwarf, uint64_t offset)
{
    while (offset >= starts_end(dwarf)) {
        if (!starts_extend(dwarf)) {
            dwarf_damaged(dwarf, DEBUG_INFO);
            return NULL;
        }
    }
    const struct pair *starts = dwarf->unit_starts.items;
    return unit_get(dwarf, starts[pairs_rank(starts, dwarf->unit_starts.count, offset) - 1].key);
}
