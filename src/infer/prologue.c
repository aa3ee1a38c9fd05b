/* Sweeps the code before an address. A sweep that starts inside an instruction, or in data, falls
 * into step with the true instructions after a few. */
#include "infer/prologue.h"

#include "base/byte_order.h"
#include "infer/path.h"

enum {
    FIRST_SWEEP = 512,
    PREPARATION_SIZE = 16,
    FUNCTION_ALIGNMENT = 16,
    SETTLING_SIZE = 32, /* What a sweep reads before its findings count. */
    COLD_PART_SIZE = 1024,
    /* GNU ld puts the cold parts before all other code, and lld after that of their own object. */
    NEAR_SEARCH = 32 << 10,
    WIDE_SEARCH = 2 << 20
};

enum run_state {
    RUN_UNSETTLED, /* Where this run began is not known. */
    RUN_FRESH,     /* It has not touched the sp. */
    RUN_OPENED,
    RUN_OTHER /* It began by giving stack back, so it is inside a function. */
};

static enum run_state first_use_of_sp(const struct code *code,
                                      const struct instruction *instruction)
{
    int32_t change = instruction_sp_change(instruction, code->decoder);
    /* An s390x prologue begins by saving the sp along with other registers. */
    if (code->arch->linkage_size && instruction->effects_count &&
        instruction->effects[0].kind == EFFECT_STORE &&
        (instruction->effects[0].registers & REGISTER_BIT(code->decoder->sp)))
        return RUN_OPENED;
    if (change != INT32_MAX)
        return change < 0 ? RUN_OPENED : change > 0 ? RUN_OTHER : RUN_FRESH;
    /* An epilogue copies or loads the sp. A prologue aligns it, or lowers it by a register. */
    unsigned kind = instruction->effects_count ? instruction->effects[0].kind : EFFECT_ADD;
    return kind == EFFECT_ADD || kind == EFFECT_SUBTRACT ? RUN_OPENED : RUN_OTHER;
}

/* A prologue may begin by copying the sp, or by loading the size of a large frame. */
static bool may_prepare(const struct code *code, const struct instruction *instruction)
{
    const struct effect *effect = &instruction->effects[0];
    return instruction->effects_count == 1 && effect->kind == EFFECT_SET &&
           (effect->base == code->decoder->sp || effect->base == REGISTER_ZERO);
}

static bool pushes_link(const struct code *code, const struct instruction *instruction)
{
    return instruction_sp_change(instruction, code->decoder) < 0 &&
           (instruction->effects[0].registers & REGISTER_BIT(code->decoder->link));
}

bool prologue_pushes_link(struct code *code, uint64_t address)
{
    return path_decode(code, address, &code->last) && pushes_link(code, &code->last);
}

/* Looks at the runs that begin before `last_start`. */
static bool sweep(struct code *code, uint64_t address, uint64_t last_start, uint64_t limit,
                  struct prologue *prologue)
{
    bool is_at_start = (address & ~(uint64_t)code->arch->mode_bits) <= code->start;
    uint64_t settled = is_at_start ? address : address + SETTLING_SIZE;
    enum run_state state = is_at_start ? RUN_FRESH : RUN_UNSETTLED;
    uint64_t preparation = 0;
    uint64_t run_start = address;
    bool has_found = false;
    while (address < limit && code->work_left > 0) {
        struct instruction *instruction = &code->last;
        bool is_known = path_decode(code, address, instruction);
        if (!is_known || (instruction->flow >= FLOW_CALL && !instruction->is_conditional)) {
            if (address >= last_start)
                break;
            preparation = 0;
            run_start = address + instruction->length;
            state = address >= settled ? RUN_FRESH : RUN_UNSETTLED;
        } else if (instruction->flow == FLOW_PADDING && address == run_start) {
            run_start += instruction->length;
        } else if (code->decoder->has_literal_pools && pushes_link(code, instruction) &&
                   (state != RUN_OPENED || address - prologue->address > sizeof(uint32_t))) {
            /* The data before a function makes a run of its own, which goes on into the function.
             */
            state = RUN_OPENED;
            prologue->address = address;
            has_found = true;
        } else if (state == RUN_FRESH &&
                   (state = first_use_of_sp(code, instruction)) == RUN_OPENED) {
            prologue->address = address - preparation <= PREPARATION_SIZE ? preparation : address;
            /* Where the caller lends room for them, registers are saved before the sp moves. */
            if (code->arch->linkage_size)
                prologue->address = run_start;
            prologue->is_aligned = run_start % FUNCTION_ALIGNMENT == 0;
            has_found = true;
        } else if (may_prepare(code, instruction) && address - preparation > PREPARATION_SIZE) {
            preparation = address;
        }
        address += is_known ? instruction->length : code->decoder->alignment;
    }
    if (address >= limit)
        prologue->has_moved_sp = state != RUN_FRESH;
    return has_found && code->work_left > 0;
}

bool prologue_find(struct code *code, uint64_t lowest, uint64_t limit, struct prologue *prologue)
{
    uint64_t mode = limit & code->arch->mode_bits;
    uint64_t last_start = limit;
    for (uint64_t size = FIRST_SWEEP; code->work_left > 0; size *= 2) {
        uint64_t start = limit - mode - min_u64(size, limit - mode - lowest);
        if (sweep(code, start | mode, last_start, limit, prologue))
            return true;
        if (start == lowest)
            break;
        last_start = start + SETTLING_SIZE;
    }
    return false;
}

bool prologue_has_begun(struct code *code, uint64_t address)
{
    struct prologue prologue = {.has_moved_sp = true};
    uint64_t place = address & ~(uint64_t)code->arch->mode_bits;
    sweep(code, address - min_u64(FIRST_SWEEP, place - code->start), address, address, &prologue);
    return prologue.has_moved_sp;
}

/* Fills `jump` if one to `target` ends at `end`. */
static bool decode_jump(struct code *code, uint64_t end, uint64_t target, struct jump *jump)
{
    struct instruction found;
    for (unsigned size = sizeof(int32_t) + 1; size <= sizeof(int32_t) + 2; size++) {
        if (code_decode(code, end - size, &found) && found.length == size &&
            found.target == target) {
            *jump = (struct jump){end - size, target, found.flow == FLOW_CALL};
            return true;
        }
    }
    return false;
}

/* A long jump ends with its distance, so only where four bytes have the right value is anything
 * decoded. */
bool jump_find(struct code *code, uint64_t lowest, uint64_t address, bool is_wide,
               uint8_t block[JUMP_BLOCK_SIZE], struct jump *jump)
{
    size_t size = JUMP_BLOCK_SIZE;
    uint64_t start = address - min_u64(address - code->start, NEAR_SEARCH);
    uint64_t end = address + min_u64(code->end - address, is_wide ? WIDE_SEARCH : NEAR_SEARCH);
    uint32_t nearest = (uint32_t)min_u64(address - lowest, COLD_PART_SIZE);
    code->work_left = CODE_WORK_LIMIT;
    jump->source = 0;
    for (; nearest != 0 && end - start >= sizeof(int32_t); start += size - (sizeof(int32_t) - 1)) {
        size = (size_t)min_u64(size, end - start);
        if (source_read(code->memory, start, block, size) < 0)
            break;
        for (size_t i = sizeof(int32_t); i <= size; i++) {
            uint32_t gap =
                (uint32_t)(address - start - i) -
                (uint32_t)load_number(block + i - sizeof(int32_t), sizeof(int32_t), ORDER_LITTLE);
            /* A jump back from between its target and the address is only a loop. */
            if (gap >= nearest || address - (start + i) < gap)
                continue;
            if (decode_jump(code, start + i, address - gap, jump))
                nearest = gap;
        }
    }
    return jump->source != 0;
}
