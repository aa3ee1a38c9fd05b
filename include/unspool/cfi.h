/* The rows of a module's call frame information, for tools that show or convert them. */
#ifndef UNSPOOL_CFI_H
#define UNSPOOL_CFI_H

#include "base.h"
#include "space.h"

UNSPOOL_BEGIN_DECLS

/* The register rules of DWARF 5, section 6.4.1, with readelf's spelling of each. */
typedef enum unspool_cfi_kind {
    UNSPOOL_CFI_UNDEFINED,     /* u */
    UNSPOOL_CFI_SAME_VALUE,    /* s */
    UNSPOOL_CFI_OFFSET,        /* c-16: saved at the CFA plus `offset` */
    UNSPOOL_CFI_VAL_OFFSET,    /* v-16: the CFA plus `offset` */
    UNSPOOL_CFI_REGISTER,      /* r3, or rsp+8 for the CFA: register `base` plus `offset` */
    UNSPOOL_CFI_EXPRESSION,    /* exp */
    UNSPOOL_CFI_VAL_EXPRESSION /* vexp */
} unspool_cfi_kind;

/* How to recover one register, or the CFA, whose kind is REGISTER, EXPRESSION or UNDEFINED. */
typedef struct unspool_cfi_rule {
    unspool_cfi_kind kind;
    unsigned column; /* The DWARF number of the register that the rule is for. */
    unsigned base;
    int64_t offset;
    const uint8_t *expression;
    size_t expression_size;
    uint64_t reserved[2];
} unspool_cfi_rule;

/* The rules from `start` up to `end`. Addresses are the file's own. */
typedef struct unspool_cfi_row {
    uint64_t start;
    uint64_t end;
    uint64_t procedure_start;
    uint64_t procedure_end;
    unspool_cfi_rule cfa;
    const unspool_cfi_rule *rules; /* By rising column. A register with no rule is left out. */
    size_t rule_count;
    unsigned return_column;
    bool from_debug_frame;
    bool is_signal_frame;
    uint64_t reserved[2];
} unspool_cfi_row;

/* Receives a row, which is valid during the call alone. A result other than 0 ends the listing. */
typedef int unspool_cfi_visitor(void *data, const unspool_cfi_row *row);

/* Visits every row of a space from unspool_space_open_file: those of .eh_frame and then those of
 * .debug_frame, in file order. There is a row for each advance of the location, even an empty one.
 * A damaged entry gives a warning, and the listing goes on if it can.
 *
 * Returns 0, what the visitor returned, UNSPOOL_ERROR_NO_UNWIND_DATA if the file has no CFI, or the
 * first other error that it met.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_cfi_list(unspool_space *space, unspool_cfi_visitor *visitor, void *data);

/* Visits the one row that covers `address` in any space.
 *
 * Returns what the visitor returned, UNSPOOL_ERROR_NO_UNWIND_DATA if no row covers it, or another
 * negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_cfi_find(unspool_space *space, uint64_t address,
                                 unspool_cfi_visitor *visitor, void *data);

UNSPOOL_END_DECLS

#endif
