/* Finds whatever describes the code at an address: a registration, or one of a module's tables. */
#ifndef UNSPOOL_SPACE_LOOKUP_H
#define UNSPOOL_SPACE_LOOKUP_H

#include "cfi/row.h"
#include "space/code.h"

struct exidx_table;

enum lookup_kind {
    LOOKUP_NOTHING,
    LOOKUP_FDE,
    LOOKUP_EXIDX,
    LOOKUP_FRAME_POINTER,
    LOOKUP_HOOK
};

/* It holds what it points to until lookup_release. */
struct lookup {
    enum lookup_kind kind;
    uint64_t address; /* In the space that answered. */
    uint64_t shift;   /* Add it to that space's addresses to get the asker's. */
    struct module *module;
    bool is_generated;
    bool is_settled; /* The answer will be the same next time: no shortage spoiled it. */
    const struct exidx_table *exidx;
    struct generated_code code; /* Its `fde` serves modules too. */
};

/* Returns 0, also if it finds nothing, or a negative unspool_error. Release it either way. */
int space_lookup(unspool_space *space, uint64_t address, enum module_use use,
                 struct lookup *lookup);
/* Goes on to the modules, as if the registration that was found had no rules. */
int lookup_in_modules(unspool_space *space, enum module_use use, struct lookup *lookup);
void lookup_release(struct lookup *lookup);

/* Computes the row, as cfi_find_row does. Returns UNSPOOL_ERROR_NO_UNWIND_DATA if there is none. */
int lookup_row(const struct lookup *lookup, bool tracked_only, struct cfi_row *row);

#endif
