/* Finds the unit with an address in logarithmic time when there is no .debug_aranges, which clang
 * does not write.
 *
 * Linkers lay out code in the same order as units, so .debug_info can be bisected. Units can only
 * be listed from the start, so each probe looks for bytes that read as a chain of unit headers.
 * That is a guess, but the unit's own ranges confirm it, and after a miss all units are listed. */
#include "dwarf/die.h"

enum {
    SMALLEST_SPAN = 32 << 10,
    SCAN_WINDOW = 4096,
    HEADER_SIZE = 12,
    VERSION_OFFSET = 4,
    HEADERS_IN_A_CHAIN = 3,
    UNITS_PER_PROBE = 8,
    FINAL_UNITS_MAX = 256,
};

/* Tells whether the bytes read as a 32-bit header like the model's, and gives the unit's end. */
static bool header_is_plausible(const struct unit *model, uint64_t offset, uint64_t *end)
{
    struct dwarf *dwarf = model->dwarf;
    struct reader in = dwarf_reader(dwarf, DEBUG_INFO, offset, HEADER_SIZE);
    *end = offset + VERSION_OFFSET + read_u32(&in);
    uint16_t version = read_u16(&in);
    uint8_t type = version >= 5 ? read_u8(&in) : DW_UT_compile;
    uint8_t address_size = version >= 5 ? read_u8(&in) : 0;
    uint64_t abbreviations = read_u32(&in);
    address_size = version >= 5 ? address_size : read_u8(&in);
    bool is_inside = *end > offset + HEADER_SIZE && *end <= dwarf->sections[DEBUG_INFO].size;
    return !in.overrun && is_inside && (version == 4 || version == 5) && type >= DW_UT_compile &&
           type <= DW_UT_skeleton && address_size == model->encoding.address_size &&
           abbreviations < dwarf->sections[DEBUG_ABBREV].size;
}

static bool chain_is_plausible(const struct unit *model, uint64_t offset)
{
    uint64_t size = model->dwarf->sections[DEBUG_INFO].size;
    for (int i = 0; i < HEADERS_IN_A_CHAIN && offset < size; i++)
        if (!header_is_plausible(model, offset, &offset))
            return false;
    return true;
}

/* Returns the first offset in [from, to) where a unit seems to start, or `to`. */
static uint64_t header_seek(const struct unit *model, uint64_t from, uint64_t to)
{
    while (from < to) {
        struct reader in = dwarf_reader(model->dwarf, DEBUG_INFO, from + VERSION_OFFSET,
                                        min_u64(SCAN_WINDOW, to - from));
        if (in.overrun)
            break;
        for (const uint8_t *at = in.at;
             (at = memchr(at, model->encoding.version, (size_t)(in.end - at))); at++) {
            uint64_t offset = from + (uint64_t)(at - in.at);
            if ((at + 1 == in.end || at[1] == 0) && chain_is_plausible(model, offset))
                return offset;
        }
        from += reader_left(&in);
    }
    return to;
}

/* Reads a unit's ranges into the scratch vector. Returns the end of the highest, or 0. Lower ones
 * say little of its place: they may be cold code, or a template that an earlier unit supplied. */
static uint64_t unit_reach(struct unit *unit)
{
    struct vector *ranges = &unit->dwarf->context->scratch_ranges;
    ranges->count = 0;
    struct die root;
    if (die_read(unit, unit->first_die, &root) || die_add_ranges(unit, &root, unit->offset, ranges))
        return 0;
    uint64_t reach = 0;
    for (size_t i = 0; i < ranges->count; i++)
        reach = max_u64(reach, ((const struct interval *)ranges->items)[i].end);
    return reach;
}

/* Passes over up to `count` units from `*offset` while they reach no further than `floor`. Returns
 * the reach of the next, and leaves `*offset` at it; or returns 0. */
static uint64_t units_pass(struct dwarf *dwarf, uint64_t *offset, uint64_t floor, unsigned count)
{
    while (count-- > 0 && *offset < dwarf->sections[DEBUG_INFO].size) {
        struct unit *unit = unit_get(dwarf, *offset);
        if (!unit)
            break;
        uint64_t reach = unit_reach(unit);
        if (reach > floor)
            return reach;
        *offset = unit->end;
    }
    return 0;
}

bool unit_bisect(struct dwarf *dwarf, uint64_t address, struct interval *found)
{
    const struct unit *model = unit_get(dwarf, 0);
    uint64_t low = 0; /* The start of a unit, not after the first that reaches past the address. */
    for (uint64_t high = dwarf->sections[DEBUG_INFO].size; model && low + SMALLEST_SPAN < high;) {
        uint64_t middle = low + (high - low) / 2;
        uint64_t offset = header_seek(model, middle, high);
        uint64_t reach = offset < high ? units_pass(dwarf, &offset, 0, UNITS_PER_PROBE) : 0;
        if (reach != 0 && reach <= address)
            low = offset;
        else
            high = middle;
    }
    if (!units_pass(dwarf, &low, address, FINAL_UNITS_MAX))
        return false;

    struct intervals ranges = {.all = dwarf->context->scratch_ranges};
    const struct interval *range = intervals_scan(&ranges, 0, address);
    if (range)
        *found = *range;
    return range != NULL;
}
