/* Joins a skeleton unit to its other half, in a .dwp package or a .dwo file (DWARF 5, section
 * 7.3.2 and 7.3.5). The unit's ID verifies each candidate. */
#include "dwarf/die.h"
#include "dwarf/unit.h"

enum {
    INDEX_HEADER_SIZE = 16,
    INDEX_COLUMNS_MAX = 16,
};

struct package_index {
    struct dwarf *dwarf;
    uint16_t version;
    uint32_t columns;
    uint32_t rows;
    uint32_t slots;
};

static uint64_t index_read(const struct package_index *index, uint64_t offset, size_t size)
{
    struct reader in = dwarf_reader(index->dwarf, DEBUG_CU_INDEX, INDEX_HEADER_SIZE + offset, size);
    uint64_t value = read_unsigned(&in, size);
    if (in.overrun)
        dwarf_damaged(index->dwarf, DEBUG_CU_INDEX);
    return value;
}

static bool index_open(struct package_index *index, struct dwarf *package)
{
    struct reader in = dwarf_reader(package, DEBUG_CU_INDEX, 0, INDEX_HEADER_SIZE);
    index->dwarf = package;
    index->version = (uint16_t)read_u32(&in);
    index->columns = read_u32(&in);
    index->rows = read_u32(&in);
    index->slots = read_u32(&in);
    if (!in.overrun && (index->version == 2 || index->version == 5) &&
        index->columns <= INDEX_COLUMNS_MAX && (index->slots & (index->slots - 1)) == 0)
        return true;
    dwarf_damaged(package, DEBUG_CU_INDEX);
    return false;
}

/* Returns the row of a unit, from 1, or 0. The IDs come first, then the row for each. */
static uint64_t index_find_row(const struct package_index *index, uint64_t id)
{
    uint64_t mask = index->slots - 1;
    uint64_t step = (id >> 32 & mask) | 1;
    uint64_t slot = id & mask;
    for (uint32_t i = 0; i < index->slots; i++, slot = (slot + step) & mask) {
        uint64_t row = index_read(index, UINT64_C(8) * index->slots + 4 * slot, 4);
        if (row == 0 || row > index->rows)
            return 0;
        if (index_read(index, 8 * slot, 8) == id)
            return row;
    }
    return 0;
}

/* Row 0 of the table of offsets names the section of each column. */
static struct contributions index_read_row(const struct package_index *index, uint64_t row)
{
    struct contributions at = {0};
    uint64_t table = UINT64_C(12) * index->slots;
    for (uint64_t column = 0; column < index->columns; column++) {
        uint64_t section = index_read(index, table + 4 * column, 4);
        uint64_t offset = index_read(index, table + 4 * (row * index->columns + column), 4);
        if (section == DW_SECT_INFO)
            at.info = offset;
        else if (section == DW_SECT_ABBREV)
            at.abbrev = offset;
        else if (section == DW_SECT_STR_OFFSETS)
            at.str_offsets = offset;
        else if (section == DW_SECT_RNGLISTS && index->version == 5)
            at.rnglists = offset;
    }
    return at;
}

static struct unit *half_open(struct dwarf *dwarf, const struct contributions *at,
                              struct unit *skeleton)
{
    struct unit *unit = unit_open_split(dwarf, at, skeleton);
    return unit && unit->dwo_id == skeleton->dwo_id ? unit : NULL;
}

static struct unit *package_search(struct dwarf_context *context, struct unit *skeleton)
{
    if (!context->sought_package)
        context->package = context->opener->package(context);
    context->sought_package = context->package || !error_is_transient(context->trouble);

    struct package_index index;
    if (!context->package || !index_open(&index, context->package))
        return NULL;
    uint64_t row = index_find_row(&index, skeleton->dwo_id);
    if (row == 0)
        return NULL;
    struct contributions at = index_read_row(&index, row);
    return half_open(context->package, &at, skeleton);
}

static struct unit *dwo_search(struct dwarf_context *context, struct unit *skeleton,
                               const char *name)
{
    const char *folder = attribute_string(skeleton, skeleton->folder, DEBUG_INFO);
    unsigned place = 0;
    for (struct dwarf *dwo; (dwo = context->opener->split(context, folder, name, &place));) {
        struct contributions at = {0};
        for (size_t position = 0; unit_offset(dwo, position, &at.info); position++) {
            struct unit *unit = half_open(dwo, &at, skeleton);
            if (unit)
                return unit;
        }
    }
    return NULL;
}

struct unit *unit_contents(struct unit *unit)
{
    struct dwarf_context *context = unit->dwarf->context;
    if (unit->dwo_name.form && !unit->sought_split && context->opener) {
        const char *name = attribute_string(unit, unit->dwo_name, DEBUG_INFO);
        unit->split = package_search(context, unit);
        if (!unit->split && name)
            unit->split = dwo_search(context, unit, name);
        if (!unit->split)
            dwarf_note(context, UNSPOOL_ERROR_NOT_FOUND, name ? name : "a .dwo file");
        unit->sought_split = unit->split || !error_is_transient(context->trouble);
    }
    /* A skeleton may keep enough of its inlined calls to do without (-fsplit-dwarf-inlining). */
    return unit->split ? unit->split : unit;
}
