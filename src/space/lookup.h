/* Finds whatever describes the code at an address, by asking each source of rules in turn. */
#ifndef UNSPOOL_SPACE_LOOKUP_H
#define UNSPOOL_SPACE_LOOKUP_H

#include "space/code.h"
#include "space/tables.h"

/* It holds what it points to until lookup_release. */
struct lookup {
    struct module_query query; /* Its address is in the space that answered. */
    uint64_t shift;            /* Add it to that space's addresses to get the asker's. */
    unspool_space *space;      /* The one that answered. */
    struct module *owner; /* The asker's module, if a file that spaces share answered for it. */
    const struct rule_source *source; /* NULL if none covers the address. */
    struct rule_entry entry;
    bool is_generated;          /* `code` is filled in. */
    bool is_settled;            /* The answer will be the same next time: no shortage spoiled it. */
    struct generated_code code; /* Its `fde` is the entry's, whichever source answered. */
};

/* Returns 0, also if it finds nothing, or a negative unspool_error. Release it either way. */
int space_lookup(unspool_space *space, uint64_t address, enum module_use use,
                 struct lookup *lookup);

/* The two halves of space_lookup. The first finds registered code or else the module, and reads no
 * table. */
int lookup_begin(unspool_space *space, uint64_t address, enum module_use use,
                 struct lookup *lookup);
int lookup_finish(struct lookup *lookup);

/* Takes the shortcut of cfi/usual.h where .eh_frame would be the source to answer, and returns true
 * if that gave the row. `*checked_module` is then the module's ID, or 0 if it cannot be unloaded.
 *
 * Misses that follow one another at once may share a `*probed` that starts as 0, and with it one
 * test that a module has not been cut short. Any other passes NULL. */
bool lookup_usual_row(unspool_space *space, uint64_t address, enum module_use use, uint16_t *probed,
                      struct cfi_row *row, uint16_t *checked_module);

/* Asks the sources after the one that answered, as if that one had passed. */
int lookup_next(struct lookup *lookup, enum module_use use);
void lookup_release(struct lookup *lookup);

/* Tells whether registered code of a kind that has no rows answered. */
bool lookup_is_registered_as(const struct lookup *lookup, enum code_kind kind);

/* Computes the row, as cfi_find_row does. Returns UNSPOOL_ERROR_NO_UNWIND_DATA if there is none. */
int lookup_row(const struct lookup *lookup, bool tracked_only, struct cfi_row *row);

static inline bool lookup_has_precision(const struct lookup *lookup, enum rule_precision precision)
{
    return lookup->source && lookup->source->precision == precision;
}

#endif
