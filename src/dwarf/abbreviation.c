/* Parses abbreviations, and shares each table among the units that use it. */
#include "dwarf/abbreviation.h"

enum {
    /* As LEB128, an attribute's name and form take up to three bytes each, and an implicit constant
     * ten. */
    LONGEST_ABBREVIATION = 16 * (DWARF_ATTRIBUTES_MAX + 2),
    USUAL_TABLE_LENGTH = 16,
};

struct abbreviation_table *abbreviation_table_get(struct dwarf *dwarf, uint64_t offset,
                                                  struct encoding encoding)
{
    if (offset >= dwarf->sections[DEBUG_ABBREV].size) {
        dwarf_damaged(dwarf, DEBUG_ABBREV);
        return NULL;
    }
    /* The sizes that a table holds depend on the encoding, so that is part of the key. */
    uint64_t key = offset << 3 | (unsigned)(encoding.version == 2) << 2 |
                   (unsigned)(encoding.address_size == 8) << 1 | (encoding.offset_size == 8);
    struct abbreviation_table *table = map_get(&dwarf->abbreviations, key);
    if (table)
        return table;

    table = dwarf_allocate(dwarf, sizeof *table);
    if (!table)
        return NULL;
    *table = (struct abbreviation_table){.dwarf = dwarf, .encoding = encoding, .offset = offset};
    struct arena *arena = dwarf->context->arena;
    if (vector_reserve(&table->in_order, USUAL_TABLE_LENGTH, sizeof(struct abbreviation), arena) &&
        map_put(&dwarf->abbreviations, key, table, arena))
        return table;
    dwarf_exhausted(dwarf);
    return NULL;
}

/* Reads all of an abbreviation but its code. */
static int read_abbreviation(struct reader *in, const struct abbreviation_table *table,
                             struct abbreviation *abbreviation)
{
    uint64_t tag = read_uleb(in);
    bool has_children = read_u8(in) != 0;
    uint64_t attributes = reader_offset(in) - table->offset;

    bool has_code = false;
    unsigned total = 0;
    unsigned count = 0;
    for (struct specification next; read_specification(in, &next);) {
        if (++count > DWARF_ATTRIBUTES_MAX)
            return dwarf_note(table->dwarf->context, UNSPOOL_ERROR_LIMIT,
                              "a DIE's number of attributes");
        int size = form_size(next.form, table->encoding);
        total += size == FORM_SIZE_VARIES ? ABBREVIATION_SIZE_VARIES : (unsigned)size;
        has_code |= next.name == DW_AT_low_pc || next.name == DW_AT_ranges;
    }
    *abbreviation = (struct abbreviation){
        .attributes = (uint32_t)attributes,
        .tag = (uint16_t)min_u64(tag, UINT16_MAX),
        .size = (uint8_t)min_u64(total, ABBREVIATION_SIZE_VARIES),
        .has_children = has_children,
        .has_code = has_code,
    };
    return in->overrun || attributes > UINT32_MAX ? dwarf_damaged(table->dwarf, DEBUG_ABBREV) : 0;
}

/* Returns where to store the abbreviation with this code, or NULL. */
static struct abbreviation *table_add(struct abbreviation_table *table, uint64_t code)
{
    struct arena *arena = table->dwarf->context->arena;
    if (code == (uint64_t)table->in_order.count + 1)
        return vector_add(&table->in_order, sizeof(struct abbreviation), arena);
    struct abbreviation *abbreviation = arena_allocate(arena, sizeof *abbreviation);
    return abbreviation && map_put(&table->others, code, abbreviation, arena) ? abbreviation : NULL;
}

const struct abbreviation *abbreviation_seek(struct abbreviation_table *table, uint64_t code)
{
    struct dwarf *dwarf = table->dwarf;
    struct abbreviation *found = map_get(&table->others, code);
    uint64_t before = table->parsed;
    while (!found) {
        struct reader in =
            dwarf_reader(dwarf, DEBUG_ABBREV, table->offset + table->parsed, LONGEST_ABBREVIATION);
        uint64_t next_code = read_uleb(&in);
        struct abbreviation next;
        if (next_code == 0 ? dwarf_damaged(dwarf, DEBUG_ABBREV)
                           : read_abbreviation(&in, table, &next))
            break;
        struct abbreviation *stored = table_add(table, next_code);
        if (!stored) {
            dwarf_exhausted(dwarf);
            break;
        }
        *stored = next;
        table->parsed = reader_offset(&in) - table->offset;
        if (next_code == code)
            found = stored;
    }
    return dwarf_spend(dwarf, DEBUG_ABBREV, table->parsed - before) == 0 ? found : NULL;
}
