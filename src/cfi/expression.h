/* The DWARF expressions that CFI may use (DWARF 5, sections 2.5 and 6.4.2). */
#ifndef UNSPOOL_CFI_EXPRESSION_H
#define UNSPOOL_CFI_EXPRESSION_H

#include "base/reader.h"

enum {
    CFI_EXPRESSION_STACK_LIMIT = 64,
    CFI_EXPRESSION_STEPS_LIMIT = 4096
};

/* The frame that an expression reads. The callbacks return 0 or a negative unspool_error. */
struct cfi_machine {
    void *data;
    int (*get_register)(void *data, uint64_t column, uint64_t *value);
    int (*load)(void *data, uint64_t address, size_t size, uint64_t *value);
    uint8_t word_size;
    uint64_t bias;    /* Added to an absolute address. */
    uint64_t address; /* Of the expression's first byte, for a relative one. */
};

/* Runs an expression, with `*cfa` on the stack first unless that is NULL. Returns 0, what a
 * callback returned, UNSPOOL_ERROR_BAD_CFI or UNSPOOL_ERROR_LIMIT. */
int cfi_evaluate(const struct cfi_machine *machine, struct reader expression, const uint64_t *cfa,
                 uint64_t *result);

/* Tells whether every operator is allowed and has its operands. */
bool cfi_expression_is_well_formed(struct reader expression, uint8_t word_size);

/* An expression that is a register plus an offset, and perhaps a load from there. */
struct cfi_simple_expression {
    uint64_t column;
    int64_t offset;
    bool is_loaded;
};

/* Returns false if the expression is anything more. */
bool cfi_simplify_expression(struct reader expression, struct cfi_simple_expression *simple);

#endif
