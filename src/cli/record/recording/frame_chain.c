/* Reads frame records, on the CPUs where Go keeps them. */
#include "cli/record/recording/frame_chain.h"

#include "base/number.h"
#include "base/reader.h"
#include "unspool/cfi.h"

#include <string.h>

enum {
    WORD = 8,
    X86_64_FP_COLUMN = 6,
    AARCH64_FP_COLUMN = 29,
    X86_CALL = 0xe8,
    X86_CALL_SIZE = 5,
    X86_JUMP = 0xe9,
    TAIL_CALLER_SIZE_LIMIT = 4096,
    FRAME_WORDS_LIMIT = 64,
};

static const unspool_cfi_rule *rule_for(const unspool_cfi_row *row, unsigned column)
{
    for (size_t i = 0; i < row->rule_count; i++)
        if (row->rules[i].column == column)
            return &row->rules[i];
    return NULL;
}

static int classify_row(void *fp_column, const unspool_cfi_row *row)
{
    const unspool_cfi_rule *ra = rule_for(row, row->return_column);
    const unspool_cfi_rule *fp = rule_for(row, *(const unsigned *)fp_column);
    if (ra && ra->kind == UNSPOOL_CFI_UNDEFINED)
        return SHAPE_OUTERMOST;
    if (!fp && row->cfa.kind == UNSPOOL_CFI_REGISTER && row->cfa.offset == WORD)
        return SHAPE_BARE;
    return ra && fp && ra->kind == UNSPOOL_CFI_OFFSET && fp->kind == UNSPOOL_CFI_OFFSET &&
                   fp->offset == ra->offset - WORD
               ? SHAPE_RECORD
               : SHAPE_OTHER;
}

enum frame_shape frame_shape_at(unspool_space *space, uint64_t address)
{
    unspool_arch arch = unspool_space_arch(space);
    if (arch != UNSPOOL_ARCH_X86_64 && arch != UNSPOOL_ARCH_AARCH64)
        return SHAPE_OTHER;
    unsigned column = arch == UNSPOOL_ARCH_X86_64 ? X86_64_FP_COLUMN : AARCH64_FP_COLUMN;
    int shape = unspool_cfi_find(space, address, classify_row, &column);
    return shape < 0 ? SHAPE_OTHER : (enum frame_shape)shape;
}

size_t frame_chain_exit(const unspool_cursor *cursor, const struct stack_copy *copy,
                        uint64_t *record)
{
    if (unspool_cursor_get_register(cursor, UNSPOOL_REGISTER_FP, record) != 0)
        return 0;
    for (size_t index = 1; index < copy->chain_size; index++) {
        if (!range_fits(*record - copy->address, WORD, copy->size))
            return index;
        *record = load_number(copy->bytes + (*record - copy->address), WORD, ORDER_LITTLE);
    }
    return 0;
}

uint64_t frame_chain_callee(unspool_space *space, uint64_t outer)
{
    uint8_t code[X86_CALL_SIZE];
    struct reader in = reader_over(code, sizeof code, ORDER_LITTLE);
    if (unspool_space_arch(space) != UNSPOOL_ARCH_X86_64 ||
        unspool_space_read(space, outer - sizeof code, code, sizeof code) != 0 ||
        read_u8(&in) != X86_CALL)
        return 0;
    return outer + (uint64_t)read_signed(&in, sizeof(int32_t));
}

static uint64_t add_distance(uint64_t end, const uint8_t *distance)
{
    return end + (uint64_t)(int32_t)load_number(distance, sizeof(int32_t), ORDER_LITTLE);
}

/* Returns where a PLT entry at `address` leads, or else that address. */
static uint64_t skip_stub(unspool_space *space, uint64_t address)
{
    static const uint8_t landing[] = {0xf3, 0x0f, 0x1e, 0xfa}, bound = 0xf2, jump[] = {0xff, 0x25};
    uint8_t code[sizeof landing + sizeof bound + sizeof jump + sizeof(int32_t)], slot[WORD];
    if (unspool_space_read(space, address, code, sizeof code) != 0)
        return address;
    size_t size = memcmp(code, landing, sizeof landing) == 0 ? sizeof landing : 0;
    size += code[size] == bound;
    if (memcmp(code + size, jump, sizeof jump) != 0)
        return address;
    size += sizeof jump;
    uint64_t pointer = add_distance(address + size + sizeof(int32_t), code + size);
    return unspool_space_read(space, pointer, slot, WORD) == 0
               ? load_number(slot, WORD, ORDER_LITTLE)
               : address;
}

bool frame_chain_leads_to(unspool_space *space, uint64_t target, uint64_t start)
{
    if (target == start || (target = skip_stub(space, target)) == start)
        return true;
    uint8_t code[TAIL_CALLER_SIZE_LIMIT];
    unspool_procedure caller;
    if (unspool_space_procedure(space, target, &caller) != 0)
        return false;
    size_t size = (size_t)min_u64(caller.end - target, sizeof code);
    if (unspool_space_read(space, target, code, size) != 0)
        return false;
    for (size_t end = X86_CALL_SIZE; end <= size; end++) {
        const uint8_t *jump = code + end - X86_CALL_SIZE;
        uint64_t next = add_distance(target + end, jump + 1);
        if (*jump == X86_JUMP && !range_holds(target, caller.end, next) &&
            (next == start || skip_stub(space, next) == start))
            return true;
    }
    return false;
}

/* No call leads to a goroutine's first function. But its frame lasts as long as the goroutine, so
 * whatever it has called since has left a return address that fits the same record. */
static uint64_t find_first_function(unspool_space *space, uint64_t record, uint64_t outer)
{
    uint8_t bytes[FRAME_WORDS_LIMIT * WORD];
    uint64_t bottom = record - sizeof bytes;
    if (unspool_space_read(space, bottom, bytes, sizeof bytes) != 0)
        return 0;
    for (size_t end = sizeof bytes; end != 0; end -= WORD) {
        const unspool_register registers[] = {
            {UNSPOOL_REGISTER_PC, load_number(bytes + end - WORD, WORD, ORDER_LITTLE)},
            {UNSPOOL_REGISTER_SP, bottom + end}};
        unspool_cursor cursor;
        unspool_procedure procedure;
        unspool_cursor_init_registers(&cursor, space, registers, 2, UNSPOOL_START_SUSPENDED);
        if (unspool_cursor_procedure(&cursor, &procedure) == 0 && unspool_step(&cursor) > 0 &&
            unspool_cursor_sp(&cursor) == record + 2 * (uint64_t)WORD &&
            unspool_cursor_pc(&cursor) == outer)
            return procedure.start;
    }
    return 0;
}

uint64_t frame_chain_skipped(unspool_cursor *cursor, uint64_t record, uint64_t outer,
                             bool is_outermost)
{
    unspool_space *space = unspool_cursor_space(cursor);
    uint64_t pc = unspool_step(cursor) > 0 ? unspool_cursor_pc(cursor) : 0;
    if (pc != 0 && unspool_step(cursor) > 0 && unspool_cursor_pc(cursor) == outer)
        return pc - 1;
    uint64_t callee = frame_chain_callee(space, outer);
    if (callee == 0 && is_outermost)
        return find_first_function(space, record, outer);
    return callee;
}
