/* .ARM.exidx as a second producer of rows (ARM's "Exception Handling ABI", sections 5 to 10). */
#ifndef UNSPOOL_CFI_EXIDX_H
#define UNSPOOL_CFI_EXIDX_H

#include "cfi/row.h"

struct exidx_table {
    struct region entries;
    uint64_t address;            /* Of the first entry. */
    uint64_t code_end;           /* Where the last entry's function ends, at the latest. */
    const struct source *memory; /* By address, to read .ARM.extab. */
};

struct exidx_procedure {
    uint64_t start;
    uint64_t end;
    uint64_t personality; /* 0 for the compact models. */
    uint64_t lsda;
};

/* Fills a row whose `rules` and `capacity` are set, with no expression in it. The row holds at
 * calls, not within a prologue or an epilogue. It may have a rule for the stack pointer, which then
 * wins over the CFA. Linkers merge equal entries, so `procedure` may span several functions.
 * Returns 0, UNSPOOL_ERROR_NO_UNWIND_DATA (also for EXIDX_CANTUNWIND) or UNSPOOL_ERROR_BAD_CFI. */
int exidx_find_row(const struct exidx_table *table, uint64_t address,
                   struct exidx_procedure *procedure, struct cfi_row *row);

#endif
