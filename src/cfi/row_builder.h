/* What finding one row and listing them all share. */
#ifndef UNSPOOL_CFI_ROW_BUILDER_H
#define UNSPOOL_CFI_ROW_BUILDER_H

#include "cfi/instruction.h"
#include "cfi/row.h"

/* A row in the making. */
struct row_builder {
    const struct cfi_fde *fde;
    struct cfi_row *row;
    bool tracked_only;
    uint64_t initial_columns; /* Bit (column % 64) is set if the CIE has a rule for it. */
};

/* Both return as cfi_find_row does. */
int row_builder_start(struct row_builder *builder);
int row_builder_apply(struct row_builder *builder, enum cfi_operation operation,
                      const struct cfi_instruction *instruction);

#endif
