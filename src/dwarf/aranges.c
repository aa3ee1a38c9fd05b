/* Finds the unit with an address: by .debug_aranges (DWARF 5, section 6.1.2), which may be missing
 * or incomplete, and then by the units' own ranges. Each is read only until it answers.
 */
#include "dwarf/die.h"
#include "dwarf/lines.h"
#include "dwarf/unit.h"

enum {
    ARANGES_VERSION = 2,
    BISECTIONS_BEFORE_LISTING = 64,
    LARGE_SECTION_SIZE = 256 << 10,
};

/* Reads a set from its version on. `set` is its offset, from which the tuples are aligned. */
static int read_arange_set(struct reader *in, struct dwarf *dwarf, uint64_t set,
                           uint8_t offset_size)
{
    uint16_t version = read_u16(in);
    uint64_t unit = read_unsigned(in, offset_size);
    uint8_t address_size = read_u8(in);
    uint8_t segment_size = read_u8(in);
    if (in->overrun || version != ARANGES_VERSION || segment_size != 0 ||
        (address_size != 4 && address_size != 8))
        return dwarf_damaged(dwarf, DEBUG_ARANGES);

    size_t tuple_size = 2 * (size_t)address_size;
    reader_seek(in, set + align_up(reader_offset(in) - set, tuple_size));
    /* The terminator is not trusted: discarded code can look like one. */
    struct arena *arena = dwarf->context->arena;
    while (reader_left(in) >= tuple_size) {
        uint64_t start = read_unsigned(in, address_size);
        uint64_t end = start + read_unsigned(in, address_size);
        if (dwarf_is_live(dwarf, start, end) &&
            !interval_add(&dwarf->unit_ranges.all, start, end, unit, arena))
            return dwarf_exhausted(dwarf);
    }
    return 0;
}

/* Adds the next set of .debug_aranges. Returns false if there is none. */
static bool arange_set_add(struct dwarf *dwarf)
{
    uint64_t set = dwarf->next_arange_set;
    uint64_t size = dwarf->sections[DEBUG_ARANGES].size;
    if (set >= size)
        return false;

    struct reader in = dwarf_reader(dwarf, DEBUG_ARANGES, set, LONGEST_INITIAL_LENGTH);
    uint8_t offset_size;
    uint64_t length = read_initial_length(&in, &offset_size);
    uint64_t body = reader_offset(&in);
    in = dwarf_reader(dwarf, DEBUG_ARANGES, in.overrun ? size : body, length);
    /* After damage the rest is given up, and the units' own ranges are read instead. */
    int error = read_arange_set(&in, dwarf, set, offset_size);
    if (error == UNSPOOL_ERROR_NO_MEMORY)
        return false;
    dwarf->next_arange_set = error || length > size ? size : body + length;
    return true;
}

static int unit_ranges_add(struct unit *unit)
{
    struct vector *ranges = &unit->dwarf->unit_ranges.all;
    struct die root;
    int error = die_read(unit, unit->first_die, &root);
    if (error)
        return error;
    if (die_has(&root, FIELD_HIGH_PC) || die_has(&root, FIELD_RANGES))
        return die_add_ranges(unit, &root, unit->offset, ranges);

    /* DWARF 2 cannot state the ranges of a unit in several sections, but its line table does. */
    if (unit->encoding.version > 3 && !die_has(&root, FIELD_LOW_PC))
        return 0;
    return lines_add_ranges(unit, unit->offset, ranges);
}

/* Adds the next unit's own ranges. Returns false if there is none. */
static bool next_unit_add(struct dwarf *dwarf)
{
    uint64_t offset;
    if (!unit_offset(dwarf, dwarf->next_unit, &offset))
        return false;
    struct unit *unit = unit_get(dwarf, offset);
    if (unit && unit->first_die < unit->end)
        unit_ranges_add(unit);
    if (dwarf->context->trouble == UNSPOOL_ERROR_NO_MEMORY)
        return false;
    dwarf->next_unit++;
    return true;
}

/* Adds the one range that holds `address`, if it can be found for less than listing would cost. */
static bool bisected_range_add(struct dwarf *dwarf, uint64_t address)
{
    const struct section *info = &dwarf->sections[DEBUG_INFO];
    if (info->is_compressed || info->size < LARGE_SECTION_SIZE ||
        dwarf->bisections == BISECTIONS_BEFORE_LISTING)
        return false;
    dwarf->bisections++;

    struct dwarf_context *context = dwarf->context;
    int trouble = context->trouble;
    const char *subject = context->subject;
    struct interval found;
    bool is_found = unit_bisect(dwarf, address, &found);
    context->trouble = trouble;
    context->subject = subject;
    return is_found && interval_add(&dwarf->unit_ranges.all, found.start, found.end, found.value,
                                    context->arena);
}

struct unit *unit_for_address(struct dwarf *dwarf, uint64_t address, bool is_likely)
{
    struct dwarf_context *context = dwarf->context;
    if (!range_holds(context->code_start, context->code_end, address))
        return NULL;

    bool may_list = is_likely || dwarf->sections[DEBUG_INFO].size < LARGE_SECTION_SIZE;
    struct intervals *ranges = &dwarf->unit_ranges;
    const struct interval *found = intervals_find(ranges, address, context->arena);
    for (bool has_bisected = false; !found;) {
        size_t known = ranges->all.count;
        bool has_added = arange_set_add(dwarf);
        if (!has_added && !has_bisected) {
            has_added = bisected_range_add(dwarf, address);
            has_bisected = true;
        }
        if (!has_added && !(may_list && next_unit_add(dwarf)))
            return NULL;
        found = intervals_scan(ranges, known, address);
    }
    return unit_get(dwarf, found->value);
}
