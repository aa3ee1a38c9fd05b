/* Tables of abbreviations (DWARF 5, section 7.5.3), parsed as far as the codes that are met. */
#ifndef UNSPOOL_DWARF_ABBREVIATION_H
#define UNSPOOL_DWARF_ABBREVIATION_H

#include "dwarf/dwarf.h"
#include "dwarf/form.h"

enum {
    ABBREVIATION_SIZE_VARIES = UINT8_MAX
};

struct abbreviation {
    uint32_t attributes; /* Where their names and forms are, from the start of the table. */
    uint16_t tag;
    uint8_t size; /* Of all the values together, which lets most DIEs be skipped in one step. */
    bool has_children : 1;
    bool has_code : 1; /* It has a low pc or ranges. */
};

struct abbreviation_table {
    struct dwarf *dwarf;
    struct encoding encoding;
    uint64_t offset;
    uint64_t parsed; /* How many bytes. */
    struct vector
        in_order;      /* Of struct abbreviation: codes 1, 2, 3..., as compilers number them. */
    struct map others; /* By code. */
};

/* Returns the table at `offset`, or NULL. */
struct abbreviation_table *abbreviation_table_get(struct dwarf *dwarf, uint64_t offset,
                                                  struct encoding encoding);

/* The slow half of abbreviation_find. */
const struct abbreviation *abbreviation_seek(struct abbreviation_table *table, uint64_t code);

/* Returns the abbreviation for a code, or NULL. */
static inline const struct abbreviation *abbreviation_find(struct abbreviation_table *table,
                                                           uint64_t code)
{
    if (LIKELY(code - 1 < table->in_order.count))
        return (const struct abbreviation *)table->in_order.items + (code - 1);
    return abbreviation_seek(table, code);
}

/* Returns a reader of an abbreviation's attribute specifications. */
static inline struct reader abbreviation_attributes(const struct abbreviation_table *table,
                                                    const struct abbreviation *abbreviation)
{
    const struct section *section = &table->dwarf->sections[DEBUG_ABBREV];
    const uint8_t *start = section->bytes + table->offset;
    return (struct reader){start, start + abbreviation->attributes, start + table->parsed, false,
                           section->order};
}

struct specification {
    uint64_t name;
    uint64_t form;
    uint64_t constant; /* For DW_FORM_implicit_const. */
};

/* Reads the next attribute specification. Returns false at the end of the list. */
static inline bool read_specification(struct reader *in, struct specification *specification)
{
    specification->name = read_uleb(in);
    specification->form = read_uleb(in);
    specification->constant =
        specification->form == DW_FORM_implicit_const ? (uint64_t)read_sleb(in) : 0;
    return specification->form != 0;
}

#endif
