/* Reads the ranges of code that a DIE covers (DWARF 5, section 2.17). */
#include "dwarf/die.h"

enum {
    LONGEST_ENTRY = 32
};

struct range_list {
    struct unit *unit;
    struct dwarf *dwarf;
    enum dwarf_section section;
    uint64_t base;
    uint64_t start; /* Of the entry just read, which is empty if it only set the base. */
    uint64_t end;
    int error;
};

/* Each reader of an entry returns false at the end of the list. */
static bool read_ranges_entry(struct reader *in, struct range_list *list)
{
    size_t size = list->unit->encoding.address_size;
    uint64_t first = read_unsigned(in, size);
    uint64_t second = read_unsigned(in, size);
    if (first == (size == 4 ? UINT32_MAX : UINT64_MAX)) {
        list->base = second;
    } else {
        list->start = list->base + first;
        list->end = list->base + second;
    }
    return first != 0 || second != 0;
}

static uint64_t read_indexed_address(struct reader *in, struct range_list *list)
{
    uint64_t address;
    int error =
        attribute_address(list->unit, (struct attribute){DW_FORM_addrx, read_uleb(in)}, &address);
    if (error)
        list->error = error;
    return address;
}

static bool read_rnglists_entry(struct reader *in, struct range_list *list)
{
    size_t size = list->unit->encoding.address_size;
    switch (read_u8(in)) {
    case DW_RLE_end_of_list:
        return false;
    case DW_RLE_base_addressx:
        list->base = read_indexed_address(in, list);
        return true;
    case DW_RLE_base_address:
        list->base = read_unsigned(in, size);
        return true;
    case DW_RLE_offset_pair:
        list->start = list->base + read_uleb(in);
        list->end = list->base + read_uleb(in);
        return true;
    case DW_RLE_startx_endx:
        list->start = read_indexed_address(in, list);
        list->end = read_indexed_address(in, list);
        return true;
    case DW_RLE_startx_length:
        list->start = read_indexed_address(in, list);
        list->end = list->start + read_uleb(in);
        return true;
    case DW_RLE_start_end:
        list->start = read_unsigned(in, size);
        list->end = read_unsigned(in, size);
        return true;
    case DW_RLE_start_length:
        list->start = read_unsigned(in, size);
        list->end = list->start + read_uleb(in);
        return true;
    default:
        reader_fail(in);
        return false;
    }
}

/* Finds which file, section and offset a DW_AT_ranges means. Returns 0 or an error. */
static int list_locate(struct range_list *list, struct attribute attribute, uint64_t *offset)
{
    const struct unit *unit = list->unit;
    list->dwarf = unit->dwarf;
    list->section = unit->encoding.version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES;
    *offset = attribute.value;
    if (attribute.form == DW_FORM_rnglistx) {
        int error = table_entry_read(unit->dwarf, DEBUG_RNGLISTS, unit->rnglists_base,
                                     attribute.value, unit->encoding.offset_size, offset);
        *offset += unit->rnglists_base;
        return error;
    }
    if (unit->skeleton && list->section == DEBUG_RANGES) {
        list->dwarf = unit->skeleton->dwarf;
        *offset += unit->skeleton->rnglists_base;
    } else {
        *offset += unit->rnglists_origin;
    }
    return 0;
}

static int range_add(struct dwarf *dwarf, uint64_t start, uint64_t end, uint64_t value,
                     struct vector *ranges)
{
    if (dwarf_is_live(dwarf, start, end) &&
        !interval_add(ranges, start, end, value, dwarf->context->arena))
        return dwarf_exhausted(dwarf);
    return 0;
}

static int list_add(struct unit *unit, struct attribute attribute, uint64_t value,
                    struct vector *ranges)
{
    struct range_list list = {.unit = unit, .base = unit->base_address};
    uint64_t offset;
    list.error = list_locate(&list, attribute, &offset);
    uint64_t entries = 0;
    for (bool more = true; more && !list.error; entries++) {
        struct reader in = dwarf_reader(list.dwarf, list.section, offset, LONGEST_ENTRY);
        list.start = list.end = 0;
        more = list.section == DEBUG_RANGES ? read_ranges_entry(&in, &list)
                                            : read_rnglists_entry(&in, &list);
        offset = reader_offset(&in);
        if (in.overrun)
            list.error = dwarf_damaged(list.dwarf, list.section);
        else if (!list.error)
            list.error = range_add(list.dwarf, list.start, list.end, value, ranges);
    }
    int error = dwarf_spend(list.dwarf, list.section, entries * sizeof(uint64_t));
    return list.error ? list.error : error;
}

static bool form_is_address(uint32_t form)
{
    return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

int die_add_ranges(struct unit *unit, const struct die *die, uint64_t value, struct vector *ranges)
{
    if (die_has(die, FIELD_RANGES))
        return list_add(unit, die->fields[FIELD_RANGES], value, ranges);
    if (!die_has(die, FIELD_LOW_PC) || !die_has(die, FIELD_HIGH_PC))
        return 0;

    uint64_t start;
    int error = attribute_address(unit, die->fields[FIELD_LOW_PC], &start);
    struct attribute high = die->fields[FIELD_HIGH_PC];
    uint64_t end = start + high.value;
    if (!error && form_is_address(high.form))
        error = attribute_address(unit, high, &end);
    return error ? error : range_add(unit->dwarf, start, end, value, ranges);
}
