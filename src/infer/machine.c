/* The effect of instructions on symbolic registers and stack slots. */
#include "infer/machine.h"

#include "base/compiler.h"

enum {
    PROBE_LOOP_SIZE = 32,
    SCRATCH_STORES_LIMIT = 6,
    POPPING_CALLS_LIMIT = 64
};

static const struct value unknown = {.base = BASE_UNKNOWN};

struct value value_add(struct value value, int64_t amount)
{
    const int64_t limit = INT64_C(1) << (VALUE_OFFSET_BITS - 1);
    int64_t sum = value.offset + amount;
    if (amount == 0)
        return value;
    if (value.is_loaded || value.base == BASE_UNKNOWN || sum < -limit || sum >= limit)
        return unknown;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
    value.offset = (int)sum;
#pragma GCC diagnostic pop
    return value;
}

struct value machine_read(const struct machine *machine, unsigned number)
{
    return number < DECODED_REGISTERS ? machine->registers[number] : value_of(number);
}

static unsigned find_store(const struct machine *machine, struct value address)
{
    unsigned i = 0;
    while (i < machine->stores_count && !value_equals(machine->stores[i].address, address))
        i++;
    return i;
}

struct value machine_load(const struct machine *machine, struct value address)
{
    unsigned index = find_store(machine, address);
    if (index < machine->stores_count)
        return machine->stores[index].value;
    /* What is free at the start holds only what the run has stored there. The red zone is not free,
     * unless the sp is then lowered on a CPU whose prologues do that before they save. */
    const struct arch *arch = machine->code->arch;
    bool is_red_zone_free = machine->has_sunk && !arch->linkage_size;
    if (address.base >= BASE_FIRST_FRESH ||
        (value_is_from(address, machine->code->decoder->sp) &&
         address.offset < (is_red_zone_free ? 0 : -(int)arch->red_zone)))
        return unknown;
    if (address.is_loaded || address.base == BASE_ZERO)
        address = unknown;
    address.is_loaded = true;
    return address;
}

static void store(struct machine *machine, struct value address, unsigned number)
{
    const struct decoder *decoder = machine->code->decoder;
    struct value value = machine->registers[number];
    struct value sp = machine_sp(machine);
    if (address.is_loaded || address.base == BASE_UNKNOWN)
        return;
    unsigned index = find_store(machine, address);
    /* Any register may carry a return address or a CFA into a new slot, as in vfork. */
    bool is_new_slot = address.base == decoder->sp && address.offset < 0;
    bool is_needed = value.base < DECODED_REGISTERS &&
                     (value.offset == 0 || value.is_loaded || value.base == decoder->sp) &&
                     (value.base == decoder->sp || value.base == decoder->link ||
                      (decoder->callee_saved & REGISTER_BIT(value.base)) ||
                      (is_new_slot && machine->stores_count < SCRATCH_STORES_LIMIT));
    /* After a call that never returns, the next function saves a link register that is spoilt. */
    is_needed |= machine->code->arch->linkage_size && number == decoder->link;
    if (index == machine->stores_count) {
        if (!is_needed || index == MACHINE_STORES_LIMIT ||
            (address.base != sp.base && address.base != decoder->sp))
            return;
        machine->stores_count++;
    }
    machine->stores[index] = (struct store){address, value};
}

static void write_register(struct machine *machine, unsigned number, struct value value)
{
    if (number != machine->code->decoder->sp) {
        machine->registers[number] = value;
        return;
    }
    if (value.is_loaded && value.base < DECODED_REGISTERS && !machine->loaded_sp.is_loaded) {
        machine->loaded_sp = value;
        value = value_of(BASE_LOADED_SP);
    } else if (value.is_loaded || value.base == BASE_UNKNOWN) {
        bool has_room = BASE_FIRST_FRESH + machine->fresh_count <= BASE_LAST_FRESH;
        value = has_room ? value_of(BASE_FIRST_FRESH + machine->fresh_count++) : unknown;
    }
    if (value.base == number ? value.offset > 0 : value.base < BASE_FIRST_FRESH)
        machine->has_risen = true;
    if (value.base == number && value.offset < 0)
        machine->has_sunk = true;
    machine->registers[number] = value;
}

static struct value combine(const struct machine *machine, const struct effect *effect)
{
    struct value base = machine_read(machine, effect->base);
    if (effect->kind == EFFECT_SET)
        return value_add(base, effect->offset);
    struct value other = machine_read(machine, (unsigned)effect->offset);
    if (value_is_from(other, BASE_ZERO))
        return value_add(base, effect->kind == EFFECT_ADD ? other.offset : -other.offset);
    if (effect->kind == EFFECT_ADD && value_is_from(base, BASE_ZERO))
        return value_add(other, base.offset);
    return unknown;
}

static void apply(struct machine *machine, const struct effect *effect)
{
    unsigned sp = machine->code->decoder->sp;
    struct value base = machine_read(machine, effect->base);
    /* A loaded word can be added to only once it has become the sp. */
    if (effect->kind == EFFECT_SET && effect->registers == REGISTER_BIT(sp) && base.is_loaded) {
        write_register(machine, sp, base);
        write_register(machine, sp, value_add(machine_sp(machine), effect->offset));
        return;
    }
    struct value value =
        effect->kind < EFFECT_LOAD ? combine(machine, effect) : value_add(base, effect->offset);
    /* Thumb code saves its high registers by way of low ones. */
    bool is_copy = effect->kind == EFFECT_SET && effect->offset == 0 && !machine->calls;
    if (base.base < DECODED_REGISTERS && !base.is_loaded && !is_copy)
        machine->inputs |= REGISTER_BIT(base.base);
    for (uint32_t left = effect->registers; left != 0; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        if (effect->kind == EFFECT_STORE)
            store(machine, value, number);
        else
            write_register(machine, number,
                           effect->kind == EFFECT_LOAD ? machine_load(machine, value) : value);
        value = value_add(value, machine->code->arch->word_size);
    }
}

void machine_clobber(struct machine *machine, uint32_t registers)
{
    for (; registers != 0; registers &= registers - 1)
        write_register(machine, (unsigned)__builtin_ctz(registers), unknown);
}

void machine_clobber_scratch(struct machine *machine)
{
    const struct decoder *decoder = machine->code->decoder;
    machine_clobber(machine, ~(decoder->callee_saved | REGISTER_BIT(decoder->sp)));
}

/* A function that returns a structure pops the pointer to it. One in plain sight shows whether it
 * does at its first return. */
static NOINLINE bool callee_may_pop(struct code *code, uint64_t address)
{
    struct instruction instruction;
    while (address != 0 && code_decode(code, address, &instruction) &&
           instruction.flow != FLOW_TAIL_CALL) {
        if (instruction.flow == FLOW_RETURN)
            return instruction.target != 0;
        address += instruction.length;
    }
    return true;
}

/* Compares the sp at a call, or the CFA, with the sp at the call before. The ABI aligns them all
 * alike, so a difference shows that the earlier call did not return, or popped a word, or is one
 * that ignores the ABI. Returns false if the run must be repeated with that word popped. */
static bool check_alignment(struct machine *machine, struct value sp)
{
    struct code *code = machine->code;
    unsigned alignment = code->decoder->call_alignment;
    if (alignment == 0 || machine->calls == 0 || sp.base != machine->call_sp.base)
        return true;
    unsigned shortfall = (unsigned)(machine->call_sp.offset - sp.offset) % alignment;
    uint64_t bit = machine->calls <= POPPING_CALLS_LIMIT ? UINT64_C(1) << (machine->calls - 1) : 0;
    if (code->decoder->pushes_arguments && shortfall == code->arch->word_size &&
        (bit & ~machine->popping_calls) && callee_may_pop(code, machine->call_target)) {
        machine->popping_calls |= bit;
        return false;
    }
    if (shortfall != 0)
        machine->suspect_end = machine->call_end;
    return true;
}

static bool call(struct machine *machine, uint64_t target, uint64_t end)
{
    const struct decoder *decoder = machine->code->decoder;
    struct value sp = machine_sp(machine);
    if (!check_alignment(machine, sp))
        return false;
    if (sp.base < BASE_FIRST_FRESH || machine->calls == 0) {
        machine->call_sp = sp;
        machine->call_end = end;
        machine->call_target = target;
    }
    if (machine->calls < POPPING_CALLS_LIMIT && (machine->popping_calls >> machine->calls & 1))
        write_register(machine, decoder->sp, value_add(sp, machine->code->arch->word_size));
    machine->calls++;
    machine->has_doubtful_call |= decoder->has_literal_pools;
    machine->has_released = false;
    machine_clobber_scratch(machine);
    return true;
}

/* A loop that lowers the sp a page at a time, to probe the stack, ends at a bound in a register. */
static void finish_probe_loop(struct machine *machine)
{
    struct value sp = machine_sp(machine);
    struct value bound = unknown;
    for (unsigned i = 0; i < DECODED_REGISTERS; i++)
        if (value_is_from(machine->registers[i], sp.base) &&
            machine->registers[i].offset < sp.offset)
            bound = machine->registers[i];
    write_register(machine, machine->code->decoder->sp, bound);
}

/* Returns 1, 0 if the run must be repeated, or -1 if the code cannot be read. */
static int run_once(struct machine *machine, struct code *code, const struct path *path)
{
    struct instruction *instruction = &machine->code->last;
    struct path_position position = {path->start, 0};
    uint64_t probe = 0; /* Where the sp was last lowered by a page or more. */
    for (int more = 1; more;) {
        uint64_t address = position.address;
        more = path_follow(path, code, &position, instruction);
        if (more < 0 || (!more && path->goal != GOAL_EXIT))
            return more < 0 ? -1 : 1;
        struct value sp = machine_sp(machine);
        for (unsigned i = 0; i < instruction->effects_count && instruction->flow != FLOW_PADDING;
             i++)
            apply(machine, &instruction->effects[i]);
        machine_clobber(machine, instruction->clobbers);
        struct value new_sp = machine_sp(machine);
        if (!value_equals(sp, new_sp))
            machine->has_released = new_sp.base < BASE_FIRST_FRESH &&
                                    instruction_may_end_frame(instruction, code->decoder);
        if (instruction->flow == FLOW_JUMP && path_is_far(address, instruction->target))
            machine->has_gone_far = true;
        /* A call that returns has its arguments popped before more are pushed, or a jump. */
        if (path->follows_call && code->decoder->pushes_arguments && !machine->has_risen &&
            (machine->has_sunk || instruction->flow >= FLOW_CALL))
            machine->has_doubtful_call = true;
        if (instruction->flow == FLOW_PADDING && address == machine->call_end)
            machine->has_padded_call = true;
        if (instruction->flow == FLOW_CALL && !call(machine, instruction->target, position.address))
            return 0;
        if (sp.offset - new_sp.offset >= PAGE_GRANULE)
            probe = address;
        if (instruction->is_conditional && address - probe < PROBE_LOOP_SIZE &&
            probe - instruction->target < PROBE_LOOP_SIZE)
            finish_probe_loop(machine);
    }
    return check_alignment(machine, value_add(machine_sp(machine), code->arch->call_pushes));
}

/* Puts the machine in the state that a run from the function's entry would have left. Only x86
 * needs this, where a row's columns are the registers' own numbers. */
static void assume_row(struct machine *machine, const struct cfi_row *row)
{
    unsigned sp = machine->code->decoder->sp;
    struct value cfa = value_add(value_of(sp), machine->code->arch->call_pushes);
    machine_clobber_scratch(machine);
    for (const struct cfi_rule *rule = row->rules; rule < row->rules + row->count; rule++) {
        if (rule->column == row->return_column)
            continue;
        if (rule->kind == UNSPOOL_CFI_OFFSET)
            store(machine, value_add(cfa, rule->operand), rule->column);
        machine->registers[rule->column] = unknown;
    }
    write_register(machine, sp, unknown);
    if (row->cfa.kind == UNSPOOL_CFI_REGISTER)
        machine->registers[row->cfa.column] = value_add(cfa, -row->cfa_offset);
}

bool machine_run(struct machine *machine, struct code *code, const struct path *path,
                 const struct cfi_row *at_start)
{
    int result = 0;
    for (uint64_t popping_calls = 0; result == 0; popping_calls = machine->popping_calls) {
        memset(machine, 0, sizeof *machine);
        machine->code = code;
        machine->popping_calls = popping_calls;
        for (unsigned i = 0; i < DECODED_REGISTERS; i++)
            machine->registers[i] = value_of(i);
        if (at_start)
            assume_row(machine, at_start);
        if (path->follows_call)
            call(machine,
                 code_decode_call(code, path->start, &machine->code->last)
                     ? machine->code->last.target
                     : 0,
                 path->start);
        result = run_once(machine, code, path);
    }
    return result > 0;
}
