/* Decodes the A64 instructions that build frames or change the flow (Arm ARM, section C4.1). */
#include "decoder.h"
#include "instruction.h"

enum {
    IP0 = 16,
    IP1 = 17,
    LINK = 30,
    SP = 31, /* In most fields this number means zero instead. */
    SYSTEM_CALL_NUMBER = 8
};

static uint32_t unless_zero(unsigned number)
{
    return number == SP ? 0 : REGISTER_BIT(number);
}

static unsigned or_zero(unsigned number)
{
    return number == SP ? REGISTER_ZERO : number;
}

static void describe_immediate(uint32_t word, struct instruction *out)
{
    unsigned to = bit_field(word, 0, 5);
    if ((word & 0xbf800000) == 0x91000000) { /* add and sub */
        int32_t amount = (int32_t)(bit_field(word, 10, 12) << 12 * bit_field(word, 22, 1));
        instruction_add_effect(out, EFFECT_SET, REGISTER_BIT(to), bit_field(word, 5, 5),
                               bit_field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0x7fe00000) == 0x52800000) { /* movz */
        instruction_add_effect(out, EFFECT_SET, unless_zero(to), REGISTER_ZERO,
                               (int32_t)bit_field(word, 5, 16));
    } else { /* Of the rest, only and, orr and eor can write the sp. */
        bool is_logical = (word & 0x1f800000) == 0x12000000 && bit_field(word, 29, 2) != 3;
        out->clobbers = is_logical ? REGISTER_BIT(to) : unless_zero(to);
    }
}

static void describe_register(uint32_t word, struct instruction *out)
{
    unsigned to = bit_field(word, 0, 5);
    unsigned second = or_zero(bit_field(word, 16, 5));
    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        instruction_add_effect(out, EFFECT_SET, unless_zero(to), second, 0);
    else if ((word & 0xbfe0fc00) == 0x8b206000) /* add and sub, extended by nothing */
        instruction_add_effect(out, bit_field(word, 30, 1) ? EFFECT_SUBTRACT : EFFECT_ADD,
                               REGISTER_BIT(to), bit_field(word, 5, 5), (int32_t)second);
    else if ((word & 0x3fe00000) == 0x0b200000) /* Their other extended forms. */
        out->clobbers = REGISTER_BIT(to);
    else if ((word & 0x1fe00000) != 0x1a400000) /* ccmp has flags where the destination would be. */
        out->clobbers = unless_zero(to);
}

static void describe_jump_to_register(uint32_t word, struct instruction *out)
{
    unsigned operation = bit_field(word, 21, 3);
    unsigned via = bit_field(word, 5, 5);
    if (operation == 1) {
        out->flow = FLOW_CALL;
    } else if (operation == 2) {
        out->flow = FLOW_RETURN;
        /* retaa and retab have all ones here. */
        if (via != LINK && via != SP)
            instruction_add_effect(out, EFFECT_SET, REGISTER_BIT(LINK), via, 0);
    } else if (operation == 0) {
        /* PLT stubs, veneers and GCC's tail calls all use these two registers. */
        out->flow = via == IP0 || via == IP1 ? FLOW_TAIL_CALL : FLOW_INDIRECT;
        out->via = (uint8_t)or_zero(via);
    } else {
        out->flow = FLOW_STOP;
    }
}

static void describe_branch(uint32_t word, uint64_t address, struct instruction *out)
{
    if ((word & 0x7c000000) == 0x14000000) { /* b and bl */
        instruction_set_target(out, word >> 31 ? FLOW_CALL : FLOW_JUMP, address,
                               4 * sign_extend(word, 26));
    } else if ((word & 0x7c000000) == 0x34000000 || word >> 24 == 0x54) { /* cbz, tbz, b.cond */
        bool tests_bit = (word & 0x7e000000) == 0x36000000;
        instruction_set_target(out, FLOW_JUMP, address,
                               4 * sign_extend(word >> 5, tests_bit ? 14 : 19));
        out->is_conditional = true;
    } else if ((word & 0xfe000000) == 0xd6000000) {
        describe_jump_to_register(word, out);
    } else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
        out->flow = FLOW_SYSTEM_CALL;
        out->via = SYSTEM_CALL_NUMBER;
        out->clobbers = REGISTER_BIT(0);
    } else if (word == 0xd503201f) {
        out->flow = FLOW_PADDING;
    } else if ((word & 0xffffff3f) == 0xd503241f || (word & 0xffffffbf) == 0xd503233f) {
        out->flow = FLOW_LANDING; /* bti, paciasp and pacibsp */
    } else if (word >> 24 != 0xd5) {
        out->flow = FLOW_STOP;
    } else if (bit_field(word, 21, 1)) { /* mrs */
        out->clobbers = unless_zero(bit_field(word, 0, 5));
    }
}

static void describe_pair(uint32_t word, struct instruction *out)
{
    unsigned first = bit_field(word, 0, 5);
    unsigned second = bit_field(word, 10, 5);
    unsigned base = bit_field(word, 5, 5);
    unsigned size = word >> 30;
    bool is_vector = bit_field(word, 26, 1);
    bool is_load = bit_field(word, 22, 1);
    bool is_tagging = !is_vector && !is_load && size == 1; /* stgp */
    int32_t scale = is_tagging ? 16 : 4 << (is_vector ? size : size >> 1);
    int32_t offset = sign_extend(word >> 15, 7) * scale;
    int32_t start = bit_field(word, 23, 2) == 1 ? 0 : offset;
    if (!is_vector && size == 2) {
        enum effect_kind kind = is_load ? EFFECT_LOAD : EFFECT_STORE;
        /* A load must not overwrite its base before it has read both words. */
        bool is_reversed = first == base;
        instruction_add_effect(out, kind, unless_zero(is_reversed ? second : first), base,
                               start + (is_reversed ? 8 : 0));
        instruction_add_effect(out, kind, unless_zero(is_reversed ? first : second), base,
                               start + (is_reversed ? 0 : 8));
    } else if (!is_vector && is_load) {
        out->clobbers = unless_zero(first) | unless_zero(second);
    }
    if (bit_field(word, 23, 1))
        instruction_add_effect(out, EFFECT_SET, REGISTER_BIT(base), base, offset);
}

static void describe_single(uint32_t word, struct instruction *out)
{
    uint32_t data = bit_field(word, 26, 1) ? 0 : unless_zero(bit_field(word, 0, 5));
    unsigned base = bit_field(word, 5, 5);
    unsigned operation = bit_field(word, 22, 2);
    bool is_word = word >> 30 == 3;
    bool is_scaled = bit_field(word, 24, 1);
    bool is_prefetch = is_word && operation == 2;
    if (!is_scaled && bit_field(word, 21, 1)) { /* An index in a register, or an atomic. */
        bool is_indexed = bit_field(word, 10, 2) == 2;
        out->clobbers = is_indexed && (operation == 0 || is_prefetch) ? 0 : data;
        return;
    }
    int32_t offset = is_scaled ? 8 * (int32_t)bit_field(word, 10, 12) : sign_extend(word >> 12, 9);
    bool is_after = !is_scaled && bit_field(word, 10, 2) == 1;
    if (is_word && operation < 2)
        instruction_add_effect(out, operation ? EFFECT_LOAD : EFFECT_STORE, data, base,
                               is_after ? 0 : offset);
    else if (operation != 0 && !is_prefetch)
        out->clobbers = data;
    if (!is_scaled && bit_field(word, 10, 1))
        instruction_add_effect(out, EFFECT_SET, REGISTER_BIT(base), base, offset);
}

static void describe_memory(uint32_t word, struct instruction *out)
{
    uint32_t base = REGISTER_BIT(bit_field(word, 5, 5));
    if ((word & 0x38000000) == 0x28000000) {
        describe_pair(word, out);
    } else if ((word & 0x38000000) == 0x38000000) {
        describe_single(word, out);
    } else if ((word & 0xbfff0000 & ~UINT32_C(0x400000)) == 0x0c9f0000) {
        /* ld1 to ld4 and their stores, which step their base past one to four whole vectors. */
        static const uint8_t counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
        instruction_add_effect(out, EFFECT_SET, base, bit_field(word, 5, 5),
                               counts[bit_field(word, 12, 4)] * (8 << bit_field(word, 30, 1)));
    } else if ((word & 0xbe800000) == 0x0c800000) {
        out->clobbers = base;
    } else if ((word & 0x3f400000) == 0x08400000 || (word & 0xbf000000) == 0x18000000) {
        out->clobbers = unless_zero(bit_field(word, 0, 5)); /* An ordered load, or a literal. */
    }
}

static bool decode(const uint8_t *code, uint64_t address, struct instruction *out)
{
    uint32_t word = instruction_32(code);
    unsigned group = bit_field(word, 25, 4);
    out->length = 4;
    if ((group & 0xe) == 0x8)
        describe_immediate(word, out);
    else if ((group & 0xe) == 0xa)
        describe_branch(word, address, out);
    else if ((group & 0x5) == 0x4)
        describe_memory(word, out);
    else if ((group & 0x7) == 0x5)
        describe_register(word, out);
    else if ((word & 0xffa0f800) == 0x04205000) /* addvl and addpl */
        out->clobbers = REGISTER_BIT(bit_field(word, 0, 5));
    else /* Vectors and floating point. What they move to an integer register is never a frame's. */
        return (group & 0x7) == 0x7 || group == 0x2 || (group == 0 && word >> 31);
    return true;
}

const struct decoder decoder_aarch64 = {
    .decode = decode,
    .callee_saved = 0x3ff80000, /* x19 to x29 */
    .sp = SP,
    .link = LINK,
    .alignment = 4,
    .exit_call = 93,
};
