/* The names of a function, from its DIE and those that it refers to. */
#ifndef UNSPOOL_DWARF_NAMES_H
#define UNSPOOL_DWARF_NAMES_H

#include "dwarf/die.h"

/* The languages that have scopes and mangle their names. */
enum language {
    LANGUAGE_OTHER,
    LANGUAGE_CXX,
    LANGUAGE_RUST
};

struct die_names {
    const char *name; /* Either may be NULL. */
    const char *linkage_name;
    bool is_external;
    bool is_in_type_unit; /* The DIE only stands for a type that is defined there. */
    enum language language;
    uint16_t tag;
    struct die_reference declaration; /* The DIE that lies in the function's scope. */
};

/* Follows abstract origins and specifications. If `linkage_suffices`, it stops at a linkage name,
 * and `name` and `declaration` are not to be used. */
void die_names_find(struct die_reference start, bool linkage_suffices, struct die_names *names);

/* Returns a name such as "geometry::shape::area", or NULL if a part of it is unknown. */
const char *die_names_qualify(const struct die_names *names);

#endif
