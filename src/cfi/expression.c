/* A stack machine for DWARF expressions, at the target's width and with a limit on its steps. */
#include "cfi/expression.h"

#include "cfi/dwarf.h"
#include "cfi/pointer.h"
#include "unspool/base.h"

/* DWARF 5, table 7.9. Those left out need a context that CFI does not have (section 6.4.2), or a
 * target with several address spaces. */
enum {
    DW_OP_addr = 0x03,
    DW_OP_deref = 0x06,
    DW_OP_const1u = 0x08,
    DW_OP_const8s = 0x0f,
    DW_OP_constu,
    DW_OP_consts,
    DW_OP_dup,
    DW_OP_drop,
    DW_OP_over,
    DW_OP_pick,
    DW_OP_swap,
    DW_OP_rot,
    DW_OP_xderef,
    DW_OP_abs,
    DW_OP_and,
    DW_OP_div,
    DW_OP_minus,
    DW_OP_mod,
    DW_OP_mul,
    DW_OP_neg,
    DW_OP_not,
    DW_OP_or,
    DW_OP_plus,
    DW_OP_plus_uconst,
    DW_OP_shl,
    DW_OP_shr,
    DW_OP_shra,
    DW_OP_xor,
    DW_OP_bra,
    DW_OP_eq,
    DW_OP_ge,
    DW_OP_gt,
    DW_OP_le,
    DW_OP_lt,
    DW_OP_ne,
    DW_OP_skip,
    DW_OP_lit0 = 0x30,
    DW_OP_reg0 = 0x50,
    DW_OP_breg0 = 0x70,
    DW_OP_regx = 0x90,
    DW_OP_bregx = 0x92,
    DW_OP_deref_size = 0x94,
    DW_OP_nop = 0x96,
    DW_OP_GNU_encoded_addr = 0xf1,
};

/* An operator, with each family folded into its most general member. */
struct operation {
    uint8_t code;
    uint64_t operand;
    uint64_t column; /* Or an address's DW_EH_PE_* encoding. */
};

struct evaluation {
    const struct cfi_machine *machine;
    struct reader in;
    int error;
    unsigned depth;
    uint64_t stack[CFI_EXPRESSION_STACK_LIMIT];
};

static struct operation read_family(struct reader *in, uint8_t code)
{
    if (code >= DW_OP_const1u && code <= DW_OP_const8s) {
        size_t size = (size_t)1 << (code - DW_OP_const1u) / 2;
        uint64_t value = code % 2 ? (uint64_t)read_signed(in, size) : read_unsigned(in, size);
        return (struct operation){DW_OP_constu, value, 0};
    }
    if (code >= DW_OP_lit0 && code < DW_OP_reg0)
        return (struct operation){DW_OP_constu, code - (unsigned)DW_OP_lit0, 0};
    /* The standard has no DW_OP_reg in CFI, but libgcc reads it as the value, and code relies on
     * it. */
    if (code >= DW_OP_reg0 && code < DW_OP_breg0)
        return (struct operation){DW_OP_bregx, 0, code - (unsigned)DW_OP_reg0};
    if (code >= DW_OP_breg0 && code < DW_OP_regx)
        return (struct operation){DW_OP_bregx, (uint64_t)read_sleb(in),
                                  code - (unsigned)DW_OP_breg0};
    bool has_no_operand =
        (code >= DW_OP_dup && code < DW_OP_skip && code != DW_OP_xderef) || code == DW_OP_nop;
    if (!has_no_operand)
        reader_fail(in);
    return (struct operation){code, 0, 0};
}

/* A relative address is returned as a distance from the start of the expression. The other bases
 * are refused, as the assembler's .cfi_val_encoded_addr refuses them. */
static struct operation read_address(struct reader *in, uint8_t encoding, uint8_t word_size)
{
    unsigned base = encoding & DW_EH_PE_BASE_MASK;
    uint64_t address = base == DW_EH_PE_pcrel ? reader_offset(in) : 0;
    address += cfi_read_number(in, &(struct cfi_encoding){encoding, word_size, 0});
    if (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel)
        reader_fail(in);
    return (struct operation){DW_OP_addr, address, encoding};
}

/* Fails the reader if the operator is not allowed. */
static struct operation read_operation(struct reader *in, uint8_t word_size)
{
    uint8_t code = read_u8(in);
    switch (code) {
    case DW_OP_addr:
    case DW_OP_GNU_encoded_addr:
        return read_address(in, code == DW_OP_addr ? DW_EH_PE_absptr : read_u8(in), word_size);
    case DW_OP_constu:
    case DW_OP_consts:
        return (struct operation){DW_OP_constu, read_leb(in, code == DW_OP_consts), 0};
    case DW_OP_plus_uconst:
        return (struct operation){code, read_uleb(in), 0};
    case DW_OP_dup:
    case DW_OP_over:
        return (struct operation){DW_OP_pick, code == DW_OP_over, 0};
    case DW_OP_pick:
    case DW_OP_deref_size:
        return (struct operation){code, read_u8(in), 0};
    case DW_OP_deref:
        return (struct operation){DW_OP_deref_size, word_size, 0};
    case DW_OP_bra:
    case DW_OP_skip:
        return (struct operation){code, (uint64_t)read_signed(in, sizeof(int16_t)), 0};
    case DW_OP_regx:
    case DW_OP_bregx: {
        uint64_t column = read_uleb(in);
        int64_t offset = code == DW_OP_bregx ? read_sleb(in) : 0;
        return (struct operation){DW_OP_bregx, (uint64_t)offset, column};
    }
    default:
        return read_family(in, code);
    }
}

/* The first error is the one that is kept. */
static void note_error(struct evaluation *state, int error)
{
    if (!state->error)
        state->error = error;
}

static void push(struct evaluation *state, uint64_t value)
{
    if (state->depth == CFI_EXPRESSION_STACK_LIMIT)
        note_error(state, UNSPOOL_ERROR_LIMIT);
    else if (state->machine->word_size == sizeof(uint32_t))
        state->stack[state->depth++] = (uint32_t)value;
    else
        state->stack[state->depth++] = value;
}

static uint64_t pick(struct evaluation *state, uint64_t index)
{
    if (index < state->depth)
        return state->stack[state->depth - 1 - index];
    note_error(state, UNSPOOL_ERROR_BAD_CFI);
    return 0;
}

static uint64_t pop(struct evaluation *state)
{
    uint64_t value = pick(state, 0);
    state->depth -= state->depth > 0;
    return value;
}

static int64_t as_signed(const struct evaluation *state, uint64_t value)
{
    return state->machine->word_size == sizeof(uint32_t) ? (int32_t)value : (int64_t)value;
}

static uint64_t divide(struct evaluation *state, uint8_t code, uint64_t left, uint64_t right)
{
    if (right == 0) {
        note_error(state, UNSPOOL_ERROR_BAD_CFI);
        return 0;
    }
    if (code == DW_OP_mod)
        return left % right;
    /* The lowest number divided by -1 would trap. */
    if (as_signed(state, right) == -1)
        return 0 - left;
    return (uint64_t)(as_signed(state, left) / as_signed(state, right));
}

static uint64_t combine(struct evaluation *state, uint8_t code, uint64_t left, uint64_t right)
{
    int64_t signed_left = as_signed(state, left);
    int64_t signed_right = as_signed(state, right);
    switch (code) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_left >> (right < 64 ? right : 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return signed_left >= signed_right;
    case DW_OP_gt:
        return signed_left > signed_right;
    case DW_OP_le:
        return signed_left <= signed_right;
    case DW_OP_lt:
        return signed_left < signed_right;
    default:
        return divide(state, code, left, right);
    }
}

static uint64_t dereference(struct evaluation *state, uint64_t address, uint64_t size)
{
    const struct cfi_machine *machine = state->machine;
    uint64_t value = 0;
    if (size == 0 || size > machine->word_size)
        note_error(state, UNSPOOL_ERROR_BAD_CFI);
    if (!state->error)
        note_error(state, machine->load(machine->data, address, (size_t)size, &value));
    return value;
}

/* Moves the top of the stack below the `count` entries under it. */
static void bury(struct evaluation *state, unsigned count)
{
    uint64_t top = pick(state, 0);
    pick(state, count);
    if (state->error)
        return;
    uint64_t *lowest = &state->stack[state->depth - 1 - count];
    memmove(lowest + 1, lowest, count * sizeof *lowest);
    *lowest = top;
}

static void execute(struct evaluation *state, const struct operation *operation)
{
    const struct cfi_machine *machine = state->machine;
    uint64_t value = 0;
    switch (operation->code) {
    case DW_OP_nop:
        break;
    case DW_OP_addr:
        value = operation->column & DW_EH_PE_pcrel ? machine->address : machine->bias;
        push(state, value + operation->operand);
        if (operation->column & DW_EH_PE_indirect)
            push(state, dereference(state, pop(state), machine->word_size));
        break;
    case DW_OP_constu:
        push(state, operation->operand);
        break;
    case DW_OP_bregx:
        note_error(state, machine->get_register(machine->data, operation->column, &value));
        push(state, value + operation->operand);
        break;
    case DW_OP_deref_size:
        push(state, dereference(state, pop(state), operation->operand));
        break;
    case DW_OP_pick:
        push(state, pick(state, operation->operand));
        break;
    case DW_OP_drop:
        pop(state);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        bury(state, operation->code == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_abs:
    case DW_OP_neg:
        value = pop(state);
        push(state,
             operation->code == DW_OP_neg || as_signed(state, value) < 0 ? 0 - value : value);
        break;
    case DW_OP_not:
        push(state, ~pop(state));
        break;
    case DW_OP_plus_uconst:
        push(state, pop(state) + operation->operand);
        break;
    case DW_OP_bra:
    case DW_OP_skip:
        if (operation->code == DW_OP_skip || pop(state) != 0)
            reader_seek(&state->in, reader_offset(&state->in) + operation->operand);
        break;
    default:
        value = pop(state);
        push(state, combine(state, operation->code, pop(state), value));
    }
}

int cfi_evaluate(const struct cfi_machine *machine, struct reader expression, const uint64_t *cfa,
                 uint64_t *result)
{
    struct evaluation state;
    state.machine = machine;
    state.in = expression;
    state.error = 0;
    state.depth = 0;
    if (cfa)
        push(&state, *cfa);
    for (unsigned steps = 0; reader_left(&state.in) > 0 && !state.error; steps++) {
        if (steps == CFI_EXPRESSION_STEPS_LIMIT)
            return UNSPOOL_ERROR_LIMIT;
        struct operation operation = read_operation(&state.in, machine->word_size);
        if (!state.in.overrun)
            execute(&state, &operation);
    }
    *result = pop(&state);
    return state.in.overrun ? UNSPOOL_ERROR_BAD_CFI : state.error;
}

bool cfi_expression_is_well_formed(struct reader expression, uint8_t word_size)
{
    while (reader_left(&expression) > 0)
        read_operation(&expression, word_size);
    return !expression.overrun;
}

bool cfi_simplify_expression(struct reader expression, struct cfi_simple_expression *simple)
{
    /* The size matters only to an address, which is not simple. */
    struct operation first = read_operation(&expression, sizeof(uint64_t));
    *simple = (struct cfi_simple_expression){first.column, (int64_t)first.operand,
                                             reader_left(&expression) > 0};
    if (simple->is_loaded && read_u8(&expression) != DW_OP_deref)
        return false;
    return first.code == DW_OP_bregx && reader_left(&expression) == 0 && !expression.overrun;
}
