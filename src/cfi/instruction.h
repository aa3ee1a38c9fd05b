/* Decodes call frame instructions into a few forms, with their operands scaled. */
#ifndef UNSPOOL_CFI_INSTRUCTION_H
#define UNSPOOL_CFI_INSTRUCTION_H

#include "cfi/row.h"

/* Stands for every register number too large for a rule. No target has one. */
enum {
    CFI_HUGE_COLUMN = UINT16_MAX
};

enum cfi_operation {
    CFI_NOTHING,
    CFI_ADVANCE,            /* The decoder's location has moved. */
    CFI_SET_RULE,           /* rule */
    CFI_RESTORE_RULE,       /* rule.column */
    CFI_SET_CFA,            /* rule.column, number */
    CFI_SET_CFA_REGISTER,   /* rule.column */
    CFI_SET_CFA_OFFSET,     /* number */
    CFI_SET_CFA_EXPRESSION, /* rule.operand */
    CFI_SET_ARGUMENTS_SIZE, /* number */
    CFI_REMEMBER_STATE,
    CFI_RESTORE_STATE,
    CFI_END,
    CFI_INVALID,
};

struct cfi_instruction {
    struct cfi_rule rule;
    int64_t number;
};

/* A place in a program. Copy it to look ahead. */
struct cfi_decoder {
    const struct cfi_fde *fde;
    struct cfi_bytes program;
    uint64_t location;
    bool is_in_cie;
};

static inline struct cfi_decoder cfi_decoder_for(const struct cfi_fde *fde, bool is_in_cie)
{
    return (struct cfi_decoder){fde, is_in_cie ? fde->cie.program : fde->program, fde->start,
                                is_in_cie};
}

enum cfi_operation cfi_decode(struct cfi_decoder *decoder, struct cfi_instruction *instruction);

#endif
