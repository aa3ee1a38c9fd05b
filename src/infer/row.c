/* Builds rows from symbolic registers and stack slots. */
#include "infer/row.h"

static unsigned column_of(const struct code *code, unsigned number)
{
    bool is_link = !code->arch->call_pushes && number == code->decoder->link;
    return is_link ? code->arch->return_column : number;
}

static void add_rule(struct cfi_row *row, unsigned column, unsigned kind, int32_t operand)
{
    cfi_row_set(row, (struct cfi_rule){(uint16_t)column, (uint8_t)kind, false, operand});
}

/* The caller's sp is `offset` more than `base`: a register, or a word that one points to. */
static void start_row(const struct code *code, struct value base, int64_t offset,
                      struct cfi_row *row)
{
    row->cfa = (struct cfi_rule){.column = (uint16_t)column_of(code, base.base),
                                 .kind = base.is_loaded ? CFI_LOADED_CFA : UNSPOOL_CFI_REGISTER,
                                 .operand = base.is_loaded ? base.offset : 0};
    row->cfa_offset = offset + code->arch->cfa_bias;
    row->arguments_size = 0;
    row->return_column = code->arch->return_column;
    row->is_signal_frame = false;
    row->count = 0;
}

static void add_pushed_return_address(const struct code *code, struct cfi_row *row)
{
    if (code->arch->call_pushes)
        add_rule(row, row->return_column, UNSPOOL_CFI_OFFSET, -code->arch->call_pushes);
}

void row_at_entry(const struct code *code, struct cfi_row *row)
{
    start_row(code, value_of(code->decoder->sp), code->arch->call_pushes, row);
    add_pushed_return_address(code, row);
}

/* Returns the rule for a register that the caller gets back with `value`. */
static struct cfi_rule rule_for_value(const struct machine *machine, struct value value,
                                      struct value cfa)
{
    struct cfi_rule rule = {.kind = UNSPOOL_CFI_UNDEFINED};
    if (value.is_loaded && value.base == cfa.base) {
        rule.kind = UNSPOOL_CFI_OFFSET;
        rule.operand = value.offset - cfa.offset - machine->code->arch->cfa_bias;
    } else if (value.is_loaded && cfa.base == BASE_LOADED_SP &&
               value.base == machine->loaded_sp.base) {
        rule.kind = CFI_BASE_OFFSET;
        rule.operand = value.offset;
    } else if (!value.is_loaded && value.base < DECODED_REGISTERS && value.offset == 0) {
        rule.kind = UNSPOOL_CFI_REGISTER;
        rule.operand = (int32_t)column_of(machine->code, value.base);
    }
    return rule;
}

static void add_unless_unchanged(struct cfi_row *row, unsigned column, struct cfi_rule rule)
{
    if (rule.kind != UNSPOOL_CFI_REGISTER || rule.operand != (int32_t)column)
        add_rule(row, column, rule.kind, rule.operand);
}

bool row_from_exit(const struct machine *machine, struct cfi_row *row)
{
    const struct code *code = machine->code;
    struct value sp = machine_sp(machine);
    struct value cfa = value_add(sp, code->arch->call_pushes);
    if (cfa.base >= DECODED_REGISTERS && cfa.base != BASE_LOADED_SP)
        return false;
    struct value return_address = code->arch->call_pushes ? machine_load(machine, sp)
                                                          : machine->registers[code->decoder->link];
    struct cfi_rule rule = rule_for_value(machine, return_address, cfa);
    /* No frame lies below the sp, and no return address waits in the red zone. */
    bool is_below_sp = cfa.base == code->decoder->sp &&
                       (cfa.offset < 0 || (return_address.is_loaded && return_address.offset < 0));
    if (rule.kind == UNSPOOL_CFI_UNDEFINED || is_below_sp)
        return false;
    if (!row)
        return true;
    start_row(code, cfa.base == BASE_LOADED_SP ? machine->loaded_sp : cfa, cfa.offset, row);
    add_unless_unchanged(row, row->return_column, rule);
    for (uint32_t left = code->decoder->callee_saved; left != 0; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        add_unless_unchanged(row, number, rule_for_value(machine, machine->registers[number], cfa));
    }
    return true;
}

/* Returns the slot that holds what a register had at the entry, or NULL. */
static const struct store *find_save(const struct machine *machine, unsigned number)
{
    struct value sp = machine_sp(machine);
    for (const struct store *store = machine->stores;
         store < machine->stores + machine->stores_count; store++) {
        bool is_popped = store->address.base == sp.base &&
                         store->address.offset < sp.offset - machine->code->arch->red_zone;
        if (value_is_from(store->value, number) && store->value.offset == 0 && !is_popped &&
            store->address.base == machine->code->decoder->sp)
            return store;
    }
    return NULL;
}

/* Tells whether a register points into a frame record, and so holds on every path. The sp may not,
 * since another path could pass an alloca. */
static bool is_frame_pointer(const struct machine *machine, unsigned number)
{
    const struct arch *arch = machine->code->arch;
    const struct store *save = find_save(machine, number);
    for (unsigned i = 0; save && i < arch->frame_records_count; i++) {
        const struct frame_record *record = &arch->frame_records[i];
        if (record->slot == arch_slot(arch, number) &&
            value_equals(save->address, value_add(machine->registers[number],
                                                  (int64_t)record->previous * arch->word_size)))
            return true;
    }
    return false;
}

/* Finds a register, or failing that a slot, that is at a known distance from the entry's sp. */
static bool find_base(const struct machine *machine, struct value *base, struct value *content)
{
    const struct decoder *decoder = machine->code->decoder;
    int best_rank = 0;
    for (unsigned number = 0; number < DECODED_REGISTERS; number++) {
        int rank = number == decoder->sp                             ? 3
                   : !(decoder->callee_saved & REGISTER_BIT(number)) ? 1
                   : is_frame_pointer(machine, number)               ? 4
                                                                     : 2;
        if (rank > best_rank && value_is_from(machine->registers[number], decoder->sp)) {
            best_rank = rank;
            *base = value_of(number);
            *content = machine->registers[number];
        }
    }
    struct value sp = machine_sp(machine);
    for (unsigned i = 0; best_rank == 0 && i < machine->stores_count; i++) {
        const struct store *store = &machine->stores[i];
        if (store->address.base == sp.base && value_is_from(store->value, decoder->sp)) {
            *base = value_add(value_of(decoder->sp), store->address.offset - sp.offset);
            base->is_loaded = true;
            *content = store->value;
            return true;
        }
    }
    return best_rank != 0;
}

static struct cfi_rule rule_from_entry(const struct machine *machine, unsigned number)
{
    const struct store *save = find_save(machine, number);
    struct value value = machine->registers[number];
    if (save)
        return (struct cfi_rule){.kind = UNSPOOL_CFI_OFFSET,
                                 .operand = save->address.offset -
                                            machine->code->arch->call_pushes -
                                            machine->code->arch->cfa_bias};
    bool is_unchanged = value_is_from(value, number) && value.offset == 0;
    return (struct cfi_rule){.kind = is_unchanged ? UNSPOOL_CFI_REGISTER : UNSPOOL_CFI_UNDEFINED,
                             .operand = (int32_t)column_of(machine->code, number)};
}

bool row_from_entry(const struct machine *machine, struct cfi_row *row)
{
    const struct code *code = machine->code;
    const struct decoder *decoder = code->decoder;
    struct value base = {0};
    struct value content = {0};
    struct cfi_rule link = rule_from_entry(machine, decoder->link);
    /* No function computes with what its caller left in those registers. But outside x86, one that
     * never returns may load them before its prologue, without saving them. */
    if (!find_base(machine, &base, &content) || machine->has_risen ||
        (code->arch->call_pushes && (machine->inputs & decoder->callee_saved)) ||
        (!code->arch->call_pushes && link.kind == UNSPOOL_CFI_UNDEFINED))
        return false;
    if (!row)
        return true;
    start_row(code, base, code->arch->call_pushes - content.offset, row);
    add_pushed_return_address(code, row);
    if (!code->arch->call_pushes)
        add_unless_unchanged(row, row->return_column, link);
    for (uint32_t left = decoder->callee_saved; left != 0; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        add_unless_unchanged(row, number, rule_from_entry(machine, number));
    }
    return true;
}
