/* Turns what a caller registers into records, refusing what is malformed, and reads them back. */
#ifndef UNSPOOL_JIT_RECORD_H
#define UNSPOOL_JIT_RECORD_H

#include "jit/layout.h"
#include "space/code.h"
#include "unspool/jit.h"

/* The records for the FDEs of one section, in one block. */
struct jit_section {
    const void *eh_frame;
    size_t count;
    _Alignas(struct jit_record) char records[];
};

/* These return 0 and set their last argument to a block for free, or a negative unspool_error. */
int jit_record_create(const unspool_jit_code *code, struct jit_record **record);
int jit_section_create(const void *eh_frame, size_t size, struct jit_section **section);

/* Returns the section's record after `record`, or its first if that is NULL. */
struct jit_record *jit_section_next(struct jit_section *section, struct jit_record *record);

/* Fills in `code` for an address in the record. Returns 0 or UNSPOOL_ERROR_BAD_CFI.
 * Async-signal-safe. */
int jit_record_describe(const struct jit_record *record, uint64_t address,
                        struct generated_code *code);

#endif
