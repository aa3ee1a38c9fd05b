/* Lists and checks whole call frame programs. */
#include "cfi/expression.h"
#include "cfi/row_builder.h"

static void copy_state(struct cfi_row *to, const struct cfi_row *from)
{
    to->cfa = from->cfa;
    to->cfa_offset = from->cfa_offset;
    to->count = from->count;
    memcpy(to->rules, from->rules, from->count * sizeof *from->rules);
}

/* Moves `*depth` for a remember or a restore. */
static int nest(unsigned *depth, enum cfi_operation operation)
{
    if (operation == CFI_REMEMBER_STATE)
        return ++*depth > CFI_REMEMBERED_STATES_LIMIT ? UNSPOOL_ERROR_LIMIT : 0;
    return (*depth)-- == 0 ? UNSPOOL_ERROR_BAD_CFI : 0;
}

/* Row 0 is the current one, and the remembered ones follow it. */
static int remember_or_restore(struct cfi_listing *listing, unsigned *depth,
                               enum cfi_operation operation)
{
    int error = nest(depth, operation);
    if (error)
        return error;
    if (operation == CFI_REMEMBER_STATE) {
        listing->rows[*depth].rules = listing->rules[*depth];
        copy_state(&listing->rows[*depth], &listing->rows[0]);
    } else {
        copy_state(&listing->rows[0], &listing->rows[*depth + 1]);
    }
    return 0;
}

int cfi_list_rows(const struct cfi_fde *fde, struct cfi_listing *listing, cfi_row_visitor *visitor,
                  void *data)
{
    struct cfi_row *row = &listing->rows[0];
    row->rules = listing->rules[0];
    row->capacity = CFI_LISTED_COLUMNS_LIMIT;
    struct row_builder builder = {.fde = fde, .row = row};
    struct cfi_decoder decoder = cfi_decoder_for(fde, false);
    unsigned depth = 0;
    int result = row_builder_start(&builder);
    while (!result) {
        struct cfi_instruction instruction;
        enum cfi_operation operation = cfi_decode(&decoder, &instruction);
        if (operation == CFI_END) {
            row->end = max_u64(row->start, fde->end);
            return visitor(data, fde, row);
        }
        if (operation == CFI_ADVANCE) {
            row->end = decoder.location;
            result = visitor(data, fde, row);
            row->start = decoder.location;
        } else if (operation == CFI_REMEMBER_STATE || operation == CFI_RESTORE_STATE) {
            result = remember_or_restore(listing, &depth, operation);
        } else {
            result = row_builder_apply(&builder, operation, &instruction);
        }
    }
    return result;
}

static int check_instruction(const struct cfi_fde *fde, enum cfi_operation operation,
                             const struct cfi_rule *rule, unsigned *depth)
{
    if (operation == CFI_INVALID)
        return UNSPOOL_ERROR_BAD_CFI;
    if (operation == CFI_REMEMBER_STATE || operation == CFI_RESTORE_STATE)
        return nest(depth, operation);
    bool has_expression =
        rule->kind == UNSPOOL_CFI_EXPRESSION || rule->kind == UNSPOOL_CFI_VAL_EXPRESSION;
    if (has_expression &&
        !cfi_expression_is_well_formed(cfi_rule_expression(fde, rule), fde->format.arch->word_size))
        return UNSPOOL_ERROR_BAD_CFI;
    return 0;
}

static int check_part(struct cfi_decoder decoder)
{
    struct cfi_instruction instruction;
    unsigned depth = 0;
    int error = 0;
    for (enum cfi_operation operation;
         !error && (operation = cfi_decode(&decoder, &instruction)) != CFI_END;)
        error = check_instruction(decoder.fde, operation, &instruction.rule, &depth);
    return error;
}

int cfi_check_program(const struct cfi_fde *fde)
{
    int error = check_part(cfi_decoder_for(fde, true));
    return error ? error : check_part(cfi_decoder_for(fde, false));
}
