/* A module's unwind tables, each opened on first use. */
#ifndef UNSPOOL_SPACE_TABLES_H
#define UNSPOOL_SPACE_TABLES_H

#include "cfi/exidx.h"
#include "cfi/table.h"
#include "space/space.h"

/* Those that the loader maps, or else .debug_frame. A table that is absent has no bytes. */
struct module_tables {
    struct module_attachment attachment;
    struct arena arena;
    struct cfi_table frames;
    struct exidx_table exidx;

    /* The module's bytes by address, from wherever is safest. */
    struct source bytes;
    const struct module_file *file;
    uint64_t bias;
};

/* Searches .eh_frame where it is loaded, by its header, with no memory and no system call. The
 * module must be in place and sure to stay. Returns as cfi_find_fde does, or
 * UNSPOOL_ERROR_UNSUPPORTED if it takes module_open_tables. */
int module_find_fde_in_place(const struct module *module, uint64_t address, struct cfi_fde *fde);

/* As that, by a search from end to end, for when there is no memory for an index. */
int module_find_fde_slowly(struct module *module, uint64_t address, struct cfi_fde *fde);

/* `slot` is MODULE_LOADED_TABLES or MODULE_DEBUG_FRAME. Returns 0 or a negative unspool_error. */
int module_open_tables(struct module *module, enum module_slot slot,
                       const struct module_tables **tables);

#endif
