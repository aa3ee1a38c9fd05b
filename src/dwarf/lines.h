/* Line tables (DWARF 5, section 6.2). For a split unit, pass its skeleton. */
#ifndef UNSPOOL_DWARF_LINES_H
#define UNSPOOL_DWARF_LINES_H

#include "dwarf/unit.h"

struct line_row {
    uint64_t address;
    uint32_t file;
    uint32_t line;
    uint32_t column;
    uint32_t discriminator;
};

/* Finds the row for `address`. Returns false if there is none. */
bool lines_find(struct unit *unit, uint64_t address, struct line_row *row);

/* Returns the path of the file with this number, or NULL. */
const char *lines_file(struct unit *unit, uint64_t number);

/* Adds the ranges that the table covers to a vector of struct interval. Returns 0 or an error. */
int lines_add_ranges(struct unit *unit, uint64_t value, struct vector *ranges);

#endif
