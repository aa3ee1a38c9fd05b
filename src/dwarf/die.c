/* Reads DIEs, and follows their attributes into other sections, units and files. */
#include "dwarf/die.h"

enum {
    USUAL_DIE_SIZE = 256
};

static enum field field_for(uint64_t name)
{
    static const uint8_t standard[] = {
        [DW_AT_name] = FIELD_NAME,
        [DW_AT_linkage_name] = FIELD_LINKAGE_NAME,
        [DW_AT_external] = FIELD_EXTERNAL,
        [DW_AT_abstract_origin] = FIELD_ORIGIN,
        [DW_AT_specification] = FIELD_SPECIFICATION,
        [DW_AT_signature] = FIELD_SIGNATURE,
        [DW_AT_low_pc] = FIELD_LOW_PC,
        [DW_AT_high_pc] = FIELD_HIGH_PC,
        [DW_AT_ranges] = FIELD_RANGES,
        [DW_AT_call_file] = FIELD_CALL_FILE,
        [DW_AT_call_line] = FIELD_CALL_LINE,
        [DW_AT_call_column] = FIELD_CALL_COLUMN,
        [DW_AT_language] = FIELD_LANGUAGE,
        [DW_AT_comp_dir] = FIELD_COMP_DIR,
        [DW_AT_stmt_list] = FIELD_STMT_LIST,
        [DW_AT_addr_base] = FIELD_ADDR_BASE,
        [DW_AT_str_offsets_base] = FIELD_STR_OFFSETS_BASE,
        [DW_AT_rnglists_base] = FIELD_RNGLISTS_BASE,
        [DW_AT_dwo_name] = FIELD_DWO_NAME,
    };
    if (name < sizeof standard)
        return standard[name];

    switch (name) {
    case DW_AT_MIPS_linkage_name:
        return FIELD_LINKAGE_NAME;
    case DW_AT_GNU_discriminator:
        return FIELD_DISCRIMINATOR;
    case DW_AT_GNU_addr_base:
        return FIELD_ADDR_BASE;
    case DW_AT_GNU_ranges_base:
        return FIELD_RNGLISTS_BASE;
    case DW_AT_GNU_dwo_name:
        return FIELD_DWO_NAME;
    case DW_AT_GNU_dwo_id:
        return FIELD_DWO_ID;
    default:
        return FIELD_IGNORED;
    }
}

static void read_values(struct reader *in, const struct unit *unit,
                        const struct abbreviation *abbreviation, struct die *die)
{
    struct reader specifications = abbreviation_attributes(unit->abbreviations, abbreviation);
    die->tag = abbreviation->tag;
    die->present = 0;
    for (struct specification next; read_specification(&specifications, &next);) {
        enum field field = field_for(next.name);
        die->fields[field] = form_read(in, next.form, unit->encoding);
        if (next.form == DW_FORM_implicit_const)
            die->fields[field].value = next.constant;
        die->present |= UINT32_C(1) << field;
    }
}

int die_read(struct unit *unit, uint64_t offset, struct die *die)
{
    struct dwarf *dwarf = unit->dwarf;
    die->tag = 0;
    die->present = 0;
    if (!range_holds(unit->first_die, unit->end, offset))
        return dwarf_damaged(dwarf, DEBUG_INFO);

    /* A DIE does not state its size, so the window widens until it fits. */
    uint64_t rest = unit->end - offset;
    for (uint64_t window = USUAL_DIE_SIZE;; window *= 16) {
        struct reader in = dwarf_reader(dwarf, DEBUG_INFO, offset, min_u64(window, rest));
        uint64_t code = read_uleb(&in);
        const struct abbreviation *abbreviation =
            code != 0 ? abbreviation_find(unit->abbreviations, code) : NULL;
        if (!abbreviation)
            return dwarf_damaged(dwarf, DEBUG_INFO);
        read_values(&in, unit, abbreviation, die);
        if (!in.overrun)
            return 0;
        if (window >= rest)
            return dwarf_damaged(dwarf, DEBUG_INFO);
    }
}

void die_walk_start(struct die_walk *walk, struct unit *unit, uint64_t offset)
{
    *walk = (struct die_walk){.unit = unit, .offset = offset, .is_read = true};
    walk->in = dwarf_reader(unit->dwarf, DEBUG_INFO, offset, unit->end - offset);
    uint64_t code = read_uleb(&walk->in);
    const struct abbreviation *first = code ? abbreviation_find(unit->abbreviations, code) : NULL;
    if (!first) {
        reader_fail(&walk->in);
        return;
    }
    walk->abbreviation = *first;
    walk->is_read = false;
    walk->next_depth = first->has_children;
}

int die_walk_read(struct die_walk *walk, struct die *die)
{
    read_values(&walk->in, walk->unit, &walk->abbreviation, die);
    walk->is_read = true;
    return walk->in.overrun ? dwarf_damaged(walk->unit->dwarf, DEBUG_INFO) : 0;
}

void die_walk_skip(struct die_walk *walk)
{
    const struct unit *unit = walk->unit;
    struct reader specifications =
        abbreviation_attributes(unit->abbreviations, &walk->abbreviation);
    for (struct specification next; read_specification(&specifications, &next);) {
        int size = form_size(next.form, unit->encoding);
        if (size == FORM_SIZE_VARIES)
            form_read_varying(&walk->in, next.form, unit->encoding);
        else
            read_bytes(&walk->in, (size_t)size);
    }
}

bool die_walk_fail(struct die_walk *walk)
{
    struct dwarf *dwarf = walk->unit->dwarf;
    if (walk->next_depth > DWARF_NESTING_MAX)
        dwarf_note(dwarf->context, UNSPOOL_ERROR_LIMIT, "the nesting of DIEs");
    else
        dwarf_damaged(dwarf, DEBUG_INFO);
    walk->error = dwarf->context->trouble;
    return false;
}

int table_entry_read(struct dwarf *dwarf, enum dwarf_section section, uint64_t base, uint64_t index,
                     size_t size, uint64_t *entry)
{
    uint64_t limit = dwarf->sections[section].size;
    bool fits = base < limit && index < limit;
    struct reader in = dwarf_reader(dwarf, section, fits ? base + index * size : limit, size);
    *entry = read_unsigned(&in, size);
    return in.overrun ? dwarf_damaged(dwarf, section) : 0;
}

static const char *string_at(struct dwarf *dwarf, enum dwarf_section section, uint64_t offset)
{
    const char *string = dwarf ? section_string(&dwarf->sections[section], offset) : NULL;
    if (dwarf && !string)
        dwarf_damaged(dwarf, section);
    return string;
}

const char *attribute_string(struct unit *unit, struct attribute attribute, enum dwarf_section home)
{
    struct dwarf *dwarf = unit->dwarf;
    uint64_t offset = attribute.value;
    switch (attribute.form) {
    case DW_FORM_string:
        return string_at(dwarf, home, offset);
    case DW_FORM_strp:
        return string_at(dwarf, DEBUG_STR, offset);
    case DW_FORM_line_strp:
        return string_at(dwarf, DEBUG_LINE_STR, offset);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return string_at(dwarf_supplement(dwarf->context), DEBUG_STR, offset);
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        if (table_entry_read(dwarf, DEBUG_STR_OFFSETS, unit->str_offsets_base, attribute.value,
                             unit->encoding.offset_size, &offset))
            return NULL;
        return string_at(dwarf, DEBUG_STR, offset);
    default:
        return NULL;
    }
}

int attribute_address(struct unit *unit, struct attribute attribute, uint64_t *address)
{
    /* Addresses need relocating, so they stay in the linked file when the rest is split off. */
    const struct unit *linked = unit->skeleton ? unit->skeleton : unit;
    *address = attribute.value;
    if (attribute.form == DW_FORM_addr)
        return 0;
    return table_entry_read(linked->dwarf, DEBUG_ADDR, linked->addr_base, attribute.value,
                            linked->encoding.address_size, address);
}

int attribute_reference(struct unit *unit, struct attribute attribute, struct die_reference *to)
{
    struct dwarf *dwarf = unit->dwarf;
    *to = (struct die_reference){unit, attribute.value};
    switch (attribute.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        to->offset += unit->offset;
        return 0;
    case DW_FORM_ref_addr:
        if (!range_holds(unit->first_die, unit->end, to->offset))
            to->unit = unit->skeleton ? NULL : unit_around(dwarf, to->offset);
        break;
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        dwarf = dwarf_supplement(dwarf->context);
        to->unit = dwarf ? unit_around(dwarf, to->offset) : NULL;
        break;
    case DW_FORM_ref_sig8: /* A type unit has no function's name. */
        return UNSPOOL_ERROR_UNSUPPORTED;
    default:
        to->unit = NULL;
    }
    return to->unit ? 0 : dwarf_damaged(unit->dwarf, DEBUG_INFO);
}
