/* Runs call frame programs to make rows. */
#include "cfi/row.h"

#include "cfi/expression.h"
#include "cfi/row_builder.h"

static unsigned find_column(const struct cfi_row *row, unsigned column)
{
    unsigned index = 0;
    while (index < row->count && row->rules[index].column != column)
        index++;
    return index;
}

const struct cfi_rule *cfi_row_rule(const struct cfi_row *row, unsigned column)
{
    unsigned index = find_column(row, column);
    return index < row->count ? &row->rules[index] : NULL;
}

int cfi_row_set(struct cfi_row *row, struct cfi_rule rule)
{
    unsigned index = find_column(row, rule.column);
    if (index == row->capacity)
        return UNSPOOL_ERROR_LIMIT;
    row->rules[index] = rule;
    row->count += index == row->count;
    return 0;
}

struct reader cfi_rule_expression(const struct cfi_fde *fde, const struct cfi_rule *rule)
{
    struct reader in = rule->is_in_cie ? fde->cie.program.in : fde->program.in;
    reader_seek(&in, (uint64_t)rule->operand);
    return read_block(&in, read_uleb(&in));
}

static uint64_t column_bit(unsigned column)
{
    return UINT64_C(1) << column % 64;
}

/* A walk must see one rule for a register that has two numbers. A listing shows what was written.
 */
static uint16_t row_column(const struct row_builder *builder, uint16_t column)
{
    const struct arch *arch = builder->fde->format.arch;
    return builder->tracked_only ? (uint16_t)arch_usual_column(arch, column) : column;
}

static int put_rule(struct row_builder *builder, struct cfi_rule rule)
{
    uint16_t written = rule.column;
    rule.column = row_column(builder, written);
    /* A call may lose the whole of a wide register, and still keep the part that is tracked. */
    if (rule.column != written && rule.kind == UNSPOOL_CFI_UNDEFINED)
        return 0;
    bool is_tracked = arch_slot(builder->fde->format.arch, rule.column) >= 0 ||
                      rule.column == builder->row->return_column;
    if (rule.column == CFI_HUGE_COLUMN || (builder->tracked_only && !is_tracked)) {
        builder->row->has_skipped = true;
        return 0;
    }
    if (rule.is_in_cie)
        builder->initial_columns |= column_bit(rule.column);
    return cfi_row_set(builder->row, rule);
}

/* A CIE has rules for few registers, so decoding it again costs less than keeping its row. In the
 * CIE itself, where GNU as may put one, a restore has nothing to go back to. */
static int restore_rule(struct row_builder *builder, struct cfi_rule wanted)
{
    struct cfi_row *row = builder->row;
    uint16_t column = row_column(builder, wanted.column);
    unsigned index = find_column(row, column);
    if (index < row->count)
        row->rules[index] = row->rules[--row->count];
    if (wanted.is_in_cie || !(builder->initial_columns & column_bit(column)))
        return 0;

    struct cfi_decoder decoder = cfi_decoder_for(builder->fde, true);
    struct cfi_instruction instruction;
    int error = 0;
    for (enum cfi_operation operation;
         !error && (operation = cfi_decode(&decoder, &instruction)) < CFI_END;)
        if ((operation == CFI_SET_RULE || operation == CFI_RESTORE_RULE) &&
            row_column(builder, instruction.rule.column) == column)
            error = operation == CFI_SET_RULE ? put_rule(builder, instruction.rule)
                                              : restore_rule(builder, instruction.rule);
    return error;
}

/* Applies an instruction that concerns the current row alone. Any other is out of place. */
int row_builder_apply(struct row_builder *builder, enum cfi_operation operation,
                      const struct cfi_instruction *instruction)
{
    struct cfi_row *row = builder->row;
    switch (operation) {
    case CFI_NOTHING:
        return 0;
    case CFI_SET_RULE:
        return put_rule(builder, instruction->rule);
    case CFI_RESTORE_RULE:
        return restore_rule(builder, instruction->rule);
    case CFI_SET_CFA:
    case CFI_SET_CFA_REGISTER:
        row->cfa.kind = UNSPOOL_CFI_REGISTER;
        row->cfa.column = instruction->rule.column;
        if (operation == CFI_SET_CFA)
            row->cfa_offset = instruction->number;
        return 0;
    case CFI_SET_CFA_OFFSET:
        row->cfa_offset = instruction->number;
        return 0;
    case CFI_SET_CFA_EXPRESSION:
        row->cfa = instruction->rule;
        return 0;
    case CFI_SET_ARGUMENTS_SIZE:
        row->arguments_size = (uint64_t)instruction->number;
        return 0;
    default:
        return UNSPOOL_ERROR_BAD_CFI;
    }
}

int row_builder_start(struct row_builder *builder)
{
    const struct cfi_fde *fde = builder->fde;
    struct cfi_row *row = builder->row;
    *row = (struct cfi_row){.start = fde->start,
                            .end = fde->end,
                            .return_column = fde->cie.return_column,
                            .is_signal_frame = fde->cie.is_signal_frame,
                            .capacity = row->capacity,
                            .rules = row->rules};
    struct cfi_decoder decoder = cfi_decoder_for(fde, true);
    struct cfi_instruction instruction;
    int error = 0;
    for (enum cfi_operation operation;
         !error && (operation = cfi_decode(&decoder, &instruction)) != CFI_END;)
        error = row_builder_apply(builder, operation, &instruction);
    return error;
}

/* Looks ahead from a DW_CFA_remember_state. If its restore comes no later than `address`, all that
 * lies between is undone, so the decoder jumps there and this returns true. If not, the state is
 * never needed again. Either way a look-up keeps no stack of rows. */
static bool skip_remembered(struct cfi_decoder *decoder, uint64_t address, struct cfi_row *row)
{
    struct cfi_decoder ahead = *decoder;
    uint64_t arguments_size = row->arguments_size; /* It is no part of the state. */
    for (unsigned depth = 1; depth > 0;) {
        struct cfi_instruction instruction;
        enum cfi_operation operation = cfi_decode(&ahead, &instruction);
        if (operation >= CFI_END || ahead.location > address)
            return false;
        depth += operation == CFI_REMEMBER_STATE;
        depth -= operation == CFI_RESTORE_STATE;
        if (operation == CFI_SET_ARGUMENTS_SIZE)
            arguments_size = (uint64_t)instruction.number;
    }
    *decoder = ahead;
    row->start = ahead.location;
    row->arguments_size = arguments_size;
    return true;
}

int cfi_find_row(const struct cfi_fde *fde, uint64_t address, bool tracked_only,
                 struct cfi_row *row)
{
    struct row_builder builder = {.fde = fde, .row = row, .tracked_only = tracked_only};
    struct cfi_decoder decoder = cfi_decoder_for(fde, false);
    unsigned open_states = 0;
    int error = row_builder_start(&builder);
    while (!error) {
        struct cfi_instruction instruction;
        enum cfi_operation operation = cfi_decode(&decoder, &instruction);
        if (operation == CFI_END)
            break;
        if (operation == CFI_ADVANCE) {
            if (decoder.location > address) {
                row->end = min_u64(decoder.location, fde->end);
                break;
            }
            row->start = decoder.location;
        } else if (operation != CFI_REMEMBER_STATE) {
            error = row_builder_apply(&builder, operation, &instruction);
        } else if (!skip_remembered(&decoder, address, row) &&
                   ++open_states > CFI_REMEMBERED_STATES_LIMIT) {
            error = UNSPOOL_ERROR_LIMIT;
        }
    }
    return error;
}
