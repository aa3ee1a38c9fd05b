/* Applies a whole row, with its expressions (DWARF 5, section 6.4.4). */
#include "cfi/expression.h"
#include "walk/caller.h"

struct application {
    struct cursor *cursor;
    const struct lookup *lookup;
    struct caller *caller;
};

static int get_column(void *data, uint64_t column, uint64_t *value)
{
    struct cursor *cursor = data;
    unspool_space *space = cursor->memory.space;
    int slot = arch_slot(space->arch, column);
    if (slot >= 0)
        return cursor_read(cursor, (unsigned)slot, value);
    if (column != 0 && column == space->arch->machine_column && space->backend->read_constant)
        return space->backend->read_constant(space, SLOT_NONE, value);
    return UNSPOOL_ERROR_UNKNOWN_REGISTER;
}

static int load(void *data, uint64_t address, size_t size, uint64_t *value)
{
    return memory_load(&((struct cursor *)data)->memory, address, size, value);
}

static int evaluate(const struct application *state, const struct cfi_rule *rule,
                    const uint64_t *cfa, uint64_t *result)
{
    const struct cfi_fde *fde = &state->lookup->code.fde;
    const struct cfi_bytes *program = rule->is_in_cie ? &fde->cie.program : &fde->program;
    struct reader expression = cfi_rule_expression(fde, rule);
    uint64_t address = program->address + (uint64_t)(expression.start - program->in.start);
    struct cfi_machine machine = {.data = state->cursor,
                                  .get_register = get_column,
                                  .load = load,
                                  .word_size = state->cursor->memory.word_size,
                                  .bias = fde->format.bias + state->lookup->shift,
                                  .address = address + state->lookup->shift};
    return cfi_evaluate(&machine, expression, cfa, result);
}

static int compute_cfa(const struct application *state, const struct cfi_row *row, uint64_t *cfa)
{
    if (row->cfa.kind == UNSPOOL_CFI_EXPRESSION)
        return evaluate(state, &row->cfa, NULL, cfa);
    if (row->cfa.kind != UNSPOOL_CFI_REGISTER)
        return UNSPOOL_ERROR_BAD_CFI;
    int error = get_column(state->cursor, row->cfa.column, cfa);
    *cfa =
        (*cfa + (uint64_t)row->cfa_offset) & arch_address_mask(state->cursor->memory.space->arch);
    return error;
}

/* Gives the caller's `slot` the home that `column` has in the cursor's frame. */
static int copy_column(const struct application *state, uint64_t column, unsigned slot)
{
    const struct registers *from = &state->cursor->registers;
    int source = arch_slot(state->cursor->memory.space->arch, column);
    if (source >= 0 && (from->known & from->in_memory & SLOT_BIT(source))) {
        registers_set_address(&state->caller->registers, slot, from->words[source]);
        return 0;
    }
    uint64_t value;
    int error = get_column(state->cursor, column, &value);
    if (!error)
        registers_set_value(&state->caller->registers, slot, value);
    return error;
}

static int recover(const struct application *state, const struct cfi_rule *rule, unsigned slot)
{
    struct caller *caller = state->caller;
    uint64_t word = caller->cfa + (uint64_t)(int64_t)rule->operand;
    if (rule->kind == UNSPOOL_CFI_UNDEFINED)
        return UNSPOOL_ERROR_UNKNOWN_REGISTER;
    if (rule->kind == UNSPOOL_CFI_SAME_VALUE || rule->kind == UNSPOOL_CFI_REGISTER) {
        bool is_same = rule->kind == UNSPOOL_CFI_SAME_VALUE;
        return copy_column(state, is_same ? rule->column : (uint64_t)rule->operand, slot);
    }
    if (rule->kind == UNSPOOL_CFI_EXPRESSION || rule->kind == UNSPOOL_CFI_VAL_EXPRESSION) {
        int error = evaluate(state, rule, &caller->cfa, &word);
        if (error)
            return error;
    }
    word &= arch_address_mask(state->cursor->memory.space->arch);
    if (rule->kind == UNSPOOL_CFI_OFFSET || rule->kind == UNSPOOL_CFI_EXPRESSION)
        registers_set_address(&caller->registers, slot, word);
    else
        registers_set_value(&caller->registers, slot, word);
    return 0;
}

/* The pc and the sp are needed at once, so they are loaded and their failure is the step's. */
static int recover_now(const struct application *state, const struct cfi_rule *rule, unsigned slot)
{
    struct registers *registers = &state->caller->registers;
    int error = recover(state, rule, slot);
    if (error)
        return error;
    if (slot == SLOT_PC && (registers->in_memory & SLOT_BIT(slot)))
        registers->pc_address = registers->words[slot];
    uint64_t value;
    error = registers_read(registers, &state->cursor->memory, slot, &value);
    if (!error)
        registers_set_value(registers, slot, value);
    return error;
}

static int recover_pc(const struct application *state, const struct cfi_row *row)
{
    const struct cfi_rule unchanged = {.column = row->return_column,
                                       .kind = UNSPOOL_CFI_SAME_VALUE};
    const struct cfi_rule *rule = cfi_row_rule(row, row->return_column);
    int slot = arch_slot(state->cursor->memory.space->arch, row->return_column);
    if (slot == SLOT_PC && (!rule || rule->kind == UNSPOOL_CFI_SAME_VALUE))
        return UNSPOOL_ERROR_BAD_CFI;
    /* The call overwrote the register that carries its return address. */
    if (slot > SLOT_FP && !row->is_signal_frame)
        state->caller->registers.known &= ~SLOT_BIT(slot);
    return recover_now(state, rule ? rule : &unchanged, SLOT_PC);
}

static int apply_rules(const struct application *state, const struct cfi_row *row)
{
    const struct arch *arch = state->cursor->memory.space->arch;
    struct registers *registers = &state->caller->registers;
    registers_set_value(registers, SLOT_SP, state->caller->cfa - arch->cfa_bias);
    for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->count; rule++) {
        int slot = arch_slot(arch, rule->column);
        /* Some assemblers list every register as unchanged or undefined, the sp among them. */
        if (slot <= SLOT_PC || rule->kind == UNSPOOL_CFI_SAME_VALUE ||
            (slot == SLOT_SP && rule->kind == UNSPOOL_CFI_UNDEFINED))
            continue;
        if (slot == SLOT_SP) {
            int error = recover_now(state, rule, SLOT_SP);
            /* An s390x leaf keeps the sp in a float, which a snapshot may lack. The CFA will do. */
            if (error && !(error == UNSPOOL_ERROR_UNKNOWN_REGISTER && arch->cfa_bias))
                return error;
        } else if (recover(state, rule, (unsigned)slot) < 0) {
            registers->known &= ~SLOT_BIT(slot);
        }
    }
    return recover_pc(state, row);
}

static int load_late(void *data, uint64_t address, size_t size, uint64_t *value)
{
    struct memory *memory = &((struct cursor *)data)->memory;
    int error = memory_load(memory, address, size, value);
    return error == UNSPOOL_ERROR_END_OF_SNAPSHOT
               ? space_read_number(memory->space, address, size, value)
               : error;
}

/* A snapshot is of one stack. If the space can still read the other, the walk goes on there, in
 * doubt, since the thread may have changed it. */
static NOINLINE int cross_stacks(const struct application *state, struct cfi_row *row)
{
    const struct lookup *lookup = state->lookup;
    struct memory *memory = &state->cursor->memory;
    const struct switched_frame frame = {{.data = state->cursor,
                                          .get_register = get_column,
                                          .load = load_late,
                                          .bias = lookup->shift},
                                         &memory->space->memory,
                                         memory->is_snapshot};
    uint64_t fault = memory->fault;
    bool is_found = lookup->source->cross(&lookup->query.rules, &lookup->entry, &frame, row);
    uint64_t cfa = 0;
    const struct cfi_rule *ra = cfi_row_rule(row, row->return_column);
    if (is_found && memory->is_snapshot && ra && ra->kind == UNSPOOL_CFI_OFFSET &&
        compute_cfa(state, row, &cfa) == 0 &&
        memory_load(memory, cfa + (uint64_t)ra->operand, memory->word_size, &(uint64_t){0}) != 0) {
        memory->is_snapshot = false;
        state->caller->flags |= CURSOR_GUESSED;
    }
    memory->fault = fault;
    if (is_found)
        return 0;
    return memory->is_snapshot ? UNSPOOL_ERROR_END_OF_SNAPSHOT : UNSPOOL_ERROR_UNKNOWN_REGISTER;
}

int caller_by_row(struct cursor *cursor, const struct lookup *lookup, struct caller *caller)
{
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    const struct application state = {cursor, lookup, caller};
    int error =
        lookup->entry.switches_stack ? cross_stacks(&state, &row) : lookup_row(lookup, true, &row);
    if (error)
        return error;
    error = compute_cfa(&state, &row, &caller->cfa);
    const struct cfi_rule *ra = cfi_row_rule(&row, row.return_column);
    if (ra && ra->kind == UNSPOOL_CFI_UNDEFINED)
        return 0;
    if (!error)
        error = apply_rules(&state, &row);
    if (row.is_signal_frame)
        caller->provenance =
            (struct provenance){.method = UNSPOOL_METHOD_SIGNAL_FRAME, .is_interrupted = true};
    return error ? error : 1;
}
