/* The units of .debug_info (DWARF 5, section 7.5.1), and the search for the one with an address. */
#ifndef UNSPOOL_DWARF_UNIT_H
#define UNSPOOL_DWARF_UNIT_H

#include "dwarf/abbreviation.h"

struct unit {
    struct dwarf *dwarf;
    uint64_t offset;
    uint64_t first_die;
    uint64_t end;
    struct encoding encoding;
    uint8_t type;
    uint16_t language;
    struct abbreviation_table *abbreviations;

    /* From the unit's own DIE. An attribute that it lacks has form 0. */
    struct attribute folder;
    struct attribute line_offset;
    struct attribute dwo_name;
    uint64_t dwo_id;
    uint64_t base_address;
    uint64_t addr_base;
    uint64_t str_offsets_base;
    uint64_t rnglists_base; /* In a skeleton before DWARF 5, for its split unit's .debug_ranges. */
    uint64_t rnglists_origin; /* Where a package put this unit's range lists. */

    struct unit *skeleton; /* Of a split unit. */
    struct unit *split;    /* Of a skeleton, or NULL if it is missing. */
    bool sought_split;

    int functions_state;
    struct intervals function_ranges; /* Each value is a position in `functions`. */
    struct vector functions;

    int scopes_state;
    struct intervals scopes; /* Ranges of offsets, not addresses. */
};

/* Where a unit's share of each section starts: all 0 but in a package. */
struct contributions {
    uint64_t info;
    uint64_t abbrev;
    uint64_t str_offsets;
    uint64_t rnglists;
};

/* Returns the unit at `offset`, or NULL. */
struct unit *unit_get(struct dwarf *dwarf, uint64_t offset);

/* Returns a new unit of a .dwo or .dwp file, as the other half of `skeleton`, or NULL. */
struct unit *unit_open_split(struct dwarf *dwarf, const struct contributions *at,
                             struct unit *skeleton);

/* Finds the offset of the unit numbered `position`. Returns false if there is none. */
bool unit_offset(struct dwarf *dwarf, size_t position, uint64_t *offset);

/* Returns the unit that holds the DIE at `offset`, or NULL. */
struct unit *unit_around(struct dwarf *dwarf, uint64_t offset);

/* Guesses which unit has the code at `address`, and confirms it. `*found` becomes the range, with
 * the unit's offset as its value. Returns false on a miss. A wrong guess may note damage that is
 * not there.
 */
bool unit_bisect(struct dwarf *dwarf, uint64_t address, struct interval *found);

/* Returns the unit with the code at `address`, or NULL. To be sure that there is none takes reading
 * every unit, which a large file is spared unless one `is_likely`. */
struct unit *unit_for_address(struct dwarf *dwarf, uint64_t address, bool is_likely);

/* Returns the unit that has the DIEs for `unit`: its split half if it has one that can be found,
 * or else itself. */
struct unit *unit_contents(struct unit *unit);

#endif
