/* Debugging information entries: the attributes that naming needs, and what their values mean. */
#ifndef UNSPOOL_DWARF_DIE_H
#define UNSPOOL_DWARF_DIE_H

#include "dwarf/unit.h"

enum field {
    FIELD_IGNORED,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_EXTERNAL,
    FIELD_ORIGIN, /* DW_AT_abstract_origin. */
    FIELD_SPECIFICATION,
    FIELD_SIGNATURE,
    FIELD_LOW_PC,
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_CALL_COLUMN,
    FIELD_DISCRIMINATOR,
    FIELD_LANGUAGE,
    FIELD_COMP_DIR,
    FIELD_STMT_LIST,
    FIELD_ADDR_BASE,
    FIELD_STR_OFFSETS_BASE,
    FIELD_RNGLISTS_BASE,
    FIELD_DWO_NAME,
    FIELD_DWO_ID,
    FIELD_COUNT
};

struct die {
    uint16_t tag;
    uint32_t present; /* A bit for each field; the others are not initialized. */
    struct attribute fields[FIELD_COUNT];
};

/* A DIE in any unit or file. */
struct die_reference {
    struct unit *unit;
    uint64_t offset;
};

static inline bool die_has(const struct die *die, enum field field)
{
    return die->present >> field & 1;
}

/* Returns an attribute, with form 0 if the DIE lacks it. */
static inline struct attribute die_field(const struct die *die, enum field field)
{
    return die_has(die, field) ? die->fields[field] : (struct attribute){0, 0};
}

/* Returns a constant or an offset, or 0 if the DIE lacks it. */
static inline uint64_t die_number(const struct die *die, enum field field)
{
    return die_field(die, field).value;
}

/* A flag of 0 is as good as absent (DWARF 5, section 7.5.5). */
static inline bool die_flag(const struct die *die, enum field field)
{
    struct attribute flag = die_field(die, field);
    return flag.form == DW_FORM_flag_present || flag.value != 0;
}

/* Reads the one DIE at `offset`, without loading the rest of its unit. Returns 0 or an error. */
int die_read(struct unit *unit, uint64_t offset, struct die *die);

/* Returns a string, or NULL. `home` is the section that the attribute was read from. */
const char *attribute_string(struct unit *unit, struct attribute attribute,
                             enum dwarf_section home);

/* Each returns 0 or an error. */
int attribute_address(struct unit *unit, struct attribute attribute, uint64_t *address);
int attribute_reference(struct unit *unit, struct attribute attribute, struct die_reference *to);

/* Reads entry `index` of a table of numbers at `base`. Returns 0 or an error. */
int table_entry_read(struct dwarf *dwarf, enum dwarf_section section, uint64_t base, uint64_t index,
                     size_t size, uint64_t *entry);

/* Adds the DIE's live ranges of code to a vector of struct interval. Returns 0 or an error. */
int die_add_ranges(struct unit *unit, const struct die *die, uint64_t value, struct vector *ranges);

/* A pass over all the DIEs that are nested in one, in order. */
struct die_walk {
    struct unit *unit;
    struct reader in;
    int error;
    uint64_t offset; /* Of the DIE that the walk is at. */
    unsigned depth;  /* Of that DIE: 1 for a child. */
    struct abbreviation abbreviation;
    bool is_read; /* The reader is past its values. */
    unsigned next_depth;
};

/* Starts at the DIE at `offset`. Any error shows when the walk moves. */
void die_walk_start(struct die_walk *walk, struct unit *unit, uint64_t offset);

/* Reads the DIE that the walk is at. Returns 0 or an error. */
int die_walk_read(struct die_walk *walk, struct die *die);

/* The slow parts of die_walk_next. */
void die_walk_skip(struct die_walk *walk);
bool die_walk_fail(struct die_walk *walk);

/* Moves to the next DIE. Returns false at the end, or after setting `error`. */
static inline bool die_walk_next(struct die_walk *walk)
{
    struct reader *in = &walk->in;
    if (!walk->is_read) {
        if (walk->abbreviation.size == ABBREVIATION_SIZE_VARIES)
            die_walk_skip(walk);
        else
            read_bytes(in, walk->abbreviation.size);
    }

    /* Some producers leave out the null entries that would end a unit. */
    while (walk->next_depth > 0 && reader_left(in) > 0) {
        walk->offset = reader_offset(in);
        uint64_t code = read_uleb(in);
        if (code == 0) {
            walk->next_depth--;
            continue;
        }
        const struct abbreviation *next = abbreviation_find(walk->unit->abbreviations, code);
        if (!next || walk->next_depth > DWARF_NESTING_MAX)
            return die_walk_fail(walk);
        walk->abbreviation = *next;
        walk->is_read = false;
        walk->depth = walk->next_depth;
        walk->next_depth += next->has_children;
        return true;
    }
    return in->overrun && die_walk_fail(walk);
}

#endif
