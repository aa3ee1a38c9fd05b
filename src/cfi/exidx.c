/* Finds a function's EXIDX entry, and runs its unwinding instructions symbolically to make a row.
 */
#include "cfi/exidx.h"

#include "base/container/sort.h"
enum {
    ARM_WORD_SIZE = 4,
    DOUBLE_SIZE = 8,
    ENTRY_SIZE = 2 * ARM_WORD_SIZE,
    CANNOT_UNWIND = 1,
    FRAME_SIZE_LIMIT = 1 << 29, /* Keeps the difference of two offsets within a rule's operand. */
    FINISH = 0xb0,
};

/* DWARF numbers. */
enum {
    R4 = 4,
    SP = 13,
    LR = 14,
    PC = 15,
    D0 = 256
};

#define IS_COMPACT(word) ((word) >> 31)

/* The instructions: bytes from the top of each word down. */
struct program {
    const struct source *memory;
    enum byte_order order;
    uint64_t next_word; /* Its address. */
    unsigned words_left;
    uint32_t word;
    unsigned bytes_left; /* In `word`. */
    bool overrun;
};

/* The virtual stack pointer is the row's CFA register plus `cfa_offset`. Until the end, a rule's
 * operand is an offset from that same register. */
struct machine {
    struct program program;
    struct cfi_row *row;
    int error;
};

static uint64_t prel31_target(uint64_t place, uint32_t word)
{
    uint32_t offset = (word & 0x7fffffff) | (word & 0x40000000) << 1;
    return (uint32_t)(place + offset);
}

static uint32_t take_word(struct program *program)
{
    uint64_t word;
    if (source_read_number(program->memory, program->next_word, ARM_WORD_SIZE, program->order,
                           &word) != 0)
        program->overrun = true;
    program->next_word += ARM_WORD_SIZE;
    return (uint32_t)word;
}

static bool has_bytes(const struct program *program)
{
    return !program->overrun && (program->bytes_left > 0 || program->words_left > 0);
}

static unsigned take_byte(struct program *program)
{
    if (!has_bytes(program)) {
        program->overrun = true;
        return 0;
    }
    if (program->bytes_left == 0) {
        program->word = take_word(program);
        program->words_left--;
        program->bytes_left = ARM_WORD_SIZE;
    }
    return program->word >> 8 * --program->bytes_left & 0xff;
}

static void fail(struct machine *machine, int error)
{
    if (!machine->error)
        machine->error = error;
}

static void advance(struct machine *machine, int64_t bytes)
{
    struct cfi_row *row = machine->row;
    /* Once the stack pointer has been loaded, an offset from it would need an expression. */
    if (cfi_row_rule(row, SP))
        fail(machine, UNSPOOL_ERROR_NO_UNWIND_DATA);
    else if (row->cfa_offset + bytes > FRAME_SIZE_LIMIT ||
             row->cfa_offset + bytes < -FRAME_SIZE_LIMIT)
        fail(machine, UNSPOOL_ERROR_BAD_CFI);
    else
        row->cfa_offset += bytes;
}

static void advance_far(struct machine *machine)
{
    uint64_t words = 0;
    unsigned byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 35; shift += 7) {
        byte = take_byte(&machine->program);
        words |= (uint64_t)(byte & 0x7f) << shift;
    }
    if (byte & 0x80)
        fail(machine, UNSPOOL_ERROR_BAD_CFI);
    advance(machine, 0x204 + (int64_t)words * ARM_WORD_SIZE);
}

static void set_rule(struct machine *machine, unsigned column, unsigned kind, int64_t operand)
{
    struct cfi_rule rule = {
        .column = (uint16_t)column, .kind = (uint8_t)kind, .operand = (int32_t)operand};
    fail(machine, cfi_row_set(machine->row, rule));
}

static void pop_integers(struct machine *machine, unsigned mask)
{
    int64_t offset = machine->row->cfa_offset;
    for (unsigned rest = mask; rest; rest &= rest - 1)
        advance(machine, ARM_WORD_SIZE);
    for (unsigned column = 0; column <= PC; column++) {
        if (mask >> column & 1) {
            set_rule(machine, column, UNSPOOL_CFI_OFFSET, offset);
            offset += ARM_WORD_SIZE;
        }
    }
}

static void pop_doubles(struct machine *machine, unsigned first, unsigned count)
{
    for (unsigned number = first; number < first + count; number++) {
        if (number >= 8 && number <= 15) /* The callee-saved ones. */
            set_rule(machine, D0 + number, UNSPOOL_CFI_OFFSET, machine->row->cfa_offset);
        advance(machine, DOUBLE_SIZE);
    }
}

struct register_range {
    unsigned first;
    unsigned count;
};

/* Reads the first register and the count less one, four bits each. A range that runs past the
 * `registers` that the instruction can reach is reserved. */
static struct register_range take_registers(struct machine *machine, unsigned registers)
{
    unsigned operand = take_byte(&machine->program);
    struct register_range range = {operand >> 4, (operand & 0xf) + 1};
    if (range.first + range.count > registers)
        fail(machine, UNSPOOL_ERROR_BAD_CFI);
    return range;
}

static void pop_double_range(struct machine *machine, unsigned base, unsigned limit)
{
    struct register_range range = take_registers(machine, limit - base);
    pop_doubles(machine, base + range.first, range.count);
}

/* Reads a mask of four bits, of which at least one must be set. */
static unsigned take_short_mask(struct machine *machine)
{
    unsigned mask = take_byte(&machine->program);
    if (mask == 0 || mask > 0xf)
        fail(machine, UNSPOOL_ERROR_BAD_CFI);
    return mask;
}

static void copy_to_stack_pointer(struct machine *machine, unsigned column)
{
    struct cfi_row *row = machine->row;
    const struct cfi_rule *popped = cfi_row_rule(row, column);
    if (column == SP || column == PC) {
        fail(machine, UNSPOOL_ERROR_BAD_CFI);
    } else if (row->count == 0) {
        row->cfa.column = (uint16_t)column;
        row->cfa_offset = 0;
    } else if (popped) {
        /* An APCS frame or a realigned one. The CFA stays behind to anchor what was popped. */
        set_rule(machine, SP, UNSPOOL_CFI_OFFSET, popped->operand);
    } else {
        set_rule(machine, SP, UNSPOOL_CFI_REGISTER, column);
    }
}

/* The opcodes from 0xb1 on, most of which concern coprocessors. FSTMX stores one word more than
 * VPUSH does. */
static void run_extended(struct machine *machine, unsigned opcode)
{
    unsigned count = (opcode & 7) + 1;
    if (opcode == 0xb1) {
        pop_integers(machine, take_short_mask(machine));
    } else if (opcode == 0xb2) {
        advance_far(machine);
    } else if (opcode == 0xb3) { /* FSTMX */
        pop_double_range(machine, 0, 16);
        advance(machine, ARM_WORD_SIZE);
    } else if (opcode == 0xb4) { /* A return address's authentication code. */
        advance(machine, ARM_WORD_SIZE);
    } else if (opcode >= 0xb8 && opcode <= 0xbf) { /* FSTMX */
        pop_doubles(machine, 8, count);
        advance(machine, ARM_WORD_SIZE);
    } else if (opcode >= 0xc0 && opcode <= 0xc5) { /* iWMMXt data registers. */
        advance(machine, DOUBLE_SIZE * count);
    } else if (opcode == 0xc6) {
        advance(machine, DOUBLE_SIZE * take_registers(machine, 16).count);
    } else if (opcode == 0xc7) { /* iWMMXt control registers. */
        for (unsigned rest = take_short_mask(machine); rest; rest &= rest - 1)
            advance(machine, ARM_WORD_SIZE);
    } else if (opcode == 0xc8 || opcode == 0xc9) {
        pop_double_range(machine, opcode == 0xc8 ? 16 : 0, 32);
    } else if (opcode >= 0xd0 && opcode <= 0xd7) {
        pop_doubles(machine, 8, count);
    } else if (opcode != 0xb5) { /* That one only says how the authentication code was made. */
        fail(machine, UNSPOOL_ERROR_BAD_CFI);
    }
}

/* Section 10.3, "Frame unwinding instructions". */
static void run_instruction(struct machine *machine, unsigned opcode)
{
    if (opcode < 0x80) {
        int64_t bytes = ARM_WORD_SIZE * ((opcode & 0x3f) + 1);
        advance(machine, opcode & 0x40 ? -bytes : bytes);
    } else if (opcode < 0x90) {
        unsigned mask = (opcode & 0xf) << 8 | take_byte(&machine->program);
        if (mask == 0) /* "Refuse to unwind". */
            fail(machine, UNSPOOL_ERROR_NO_UNWIND_DATA);
        pop_integers(machine, mask << R4);
    } else if (opcode < 0xa0) {
        copy_to_stack_pointer(machine, opcode & 0xf);
    } else if (opcode < FINISH) {
        unsigned from_r4 = ((2U << (opcode & 7)) - 1) << R4;
        pop_integers(machine, opcode & 8 ? from_r4 | 1U << LR : from_r4);
    } else {
        run_extended(machine, opcode);
    }
}

static void finish_row(struct cfi_row *row)
{
    bool pops_pc = cfi_row_rule(row, PC) != NULL;
    row->return_column = pops_pc ? PC : LR;
    /* The format has no mark for it, but only a signal frame holds the scratch r0 beside a pc. */
    row->is_signal_frame = pops_pc && cfi_row_rule(row, 0) && cfi_row_rule(row, SP);
    unsigned kept = 0;
    for (unsigned i = 0; i < row->count; i++) {
        struct cfi_rule rule = row->rules[i];
        if (rule.kind == UNSPOOL_CFI_OFFSET)
            rule.operand -= (int32_t)row->cfa_offset;
        /* Elsewhere r0 to r3 are pushed as padding or arguments, and nothing restores them. */
        if (rule.column >= R4 || row->is_signal_frame)
            row->rules[kept++] = rule;
    }
    row->count = kept;
}

static int run_program(struct program program, struct cfi_row *row)
{
    struct machine machine = {program, row, 0};
    while (has_bytes(&machine.program) && !machine.error) {
        unsigned opcode = take_byte(&machine.program);
        if (opcode == FINISH)
            break;
        run_instruction(&machine, opcode);
    }
    if (machine.program.overrun)
        return UNSPOOL_ERROR_BAD_CFI;
    finish_row(row);
    return machine.error;
}

/* Finds the instructions from an entry's second word, which is at `place` (sections 6.2 and 6.3).
 */
static int open_program(struct program *program, uint64_t place, uint32_t word,
                        struct exidx_procedure *procedure)
{
    if (word == CANNOT_UNWIND)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    bool is_inline = IS_COMPACT(word);
    if (!is_inline) {
        program->next_word = place = prel31_target(place, word);
        word = take_word(program);
    }
    program->word = word;
    program->bytes_left = ARM_WORD_SIZE;
    if (!IS_COMPACT(word)) {
        /* What follows is the routine's own business, but GCC and LLVM agree on this layout. */
        procedure->personality = prel31_target(place, word);
        program->word = take_word(program);
        program->words_left = take_byte(program);
        procedure->lsda = program->next_word + ARM_WORD_SIZE * (uint64_t)program->words_left;
        return 0;
    }
    unsigned model = take_byte(program) & 0x7f;
    if (model > 0)
        program->words_left = take_byte(program);
    return model > 2 || (is_inline && program->words_left > 0) ? UNSPOOL_ERROR_BAD_CFI : 0;
}

/* Reads where an entry's function starts, and the entry's second word. */
static bool read_entry(const struct exidx_table *table, size_t index, uint64_t *start,
                       uint32_t *word)
{
    struct reader in = region_reader(&table->entries, index * ENTRY_SIZE, ENTRY_SIZE);
    /* Some linkers leave the Thumb bit in. */
    *start = prel31_target(table->address + index * ENTRY_SIZE, read_u32(&in)) & ~UINT64_C(1);
    *word = read_u32(&in);
    return !in.overrun;
}

static uint64_t start_at(const void *table, size_t index)
{
    uint64_t start;
    read_entry(table, index, &start, &(uint32_t){0});
    return start;
}

int exidx_find_row(const struct exidx_table *table, uint64_t address,
                   struct exidx_procedure *procedure, struct cfi_row *row)
{
    size_t count = table->entries.size / ENTRY_SIZE;
    size_t low = keys_rank(table, count, start_at, address);
    *procedure =
        (struct exidx_procedure){.end = low < count ? start_at(table, low) : table->code_end};
    uint32_t found = CANNOT_UNWIND;
    if (low > 0 && !read_entry(table, low - 1, &procedure->start, &found))
        return UNSPOOL_ERROR_BAD_CFI;
    if (address >= procedure->end)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;

    struct program program = {.memory = table->memory, .order = table->entries.order};
    uint64_t place = table->address + low * ENTRY_SIZE - ARM_WORD_SIZE;
    int error = open_program(&program, place, found, procedure);
    if (error)
        return error;
    *row = (struct cfi_row){
        .start = procedure->start,
        .end = procedure->end,
        .cfa = {.kind = UNSPOOL_CFI_REGISTER, .column = SP},
        .capacity = row->capacity,
        .rules = row->rules,
    };
    return run_program(program, row);
}
