/* Decodes the A32 and T32 instructions that build frames or change the flow (Arm ARM for ARMv7-A,
 * chapters A5 and A6). An odd address is Thumb's. */
#include "decoder.h"
#include "instruction.h"

enum {
    R7 = 7,
    IP = 12,
    SP = 13,
    LINK = 14,
    PC = 15,
    ALWAYS = 14 /* The condition. */
};

static unsigned source(unsigned number)
{
    return number == PC ? REGISTER_OTHER : number;
}

static void describe_jump_to_register(unsigned via, struct instruction *out)
{
    out->flow = via == LINK ? FLOW_RETURN : via == IP ? FLOW_TAIL_CALL : FLOW_INDIRECT;
    out->via = (uint8_t)source(via);
}

static void clobber(unsigned number, struct instruction *out)
{
    if (number == PC)
        out->flow = FLOW_TABLE;
    else
        out->clobbers |= REGISTER_BIT(number);
}

static void set(unsigned to, unsigned from, int32_t offset, struct instruction *out)
{
    if (to != PC)
        instruction_add_effect(out, EFFECT_SET, REGISTER_BIT(to), source(from), offset);
    else if (offset == 0)
        describe_jump_to_register(from, out);
    else
        out->flow = FLOW_TABLE;
}

static void add(unsigned to, unsigned from, unsigned other, bool subtracts, struct instruction *out)
{
    if (to == PC)
        out->flow = FLOW_TABLE;
    else
        instruction_add_effect(out, subtracts ? EFFECT_SUBTRACT : EFFECT_ADD, REGISTER_BIT(to),
                               source(from), (int32_t)source(other));
}

/* A return that loads the pc is described as loading the link register and returning to that. */
static void transfer(bool is_load, uint32_t list, unsigned base, int32_t offset,
                     struct instruction *out)
{
    if (is_load && (list & REGISTER_BIT(PC))) {
        bool is_alone = list == REGISTER_BIT(PC);
        if (is_alone && base != SP) {
            out->flow = FLOW_TAIL_CALL;
            return;
        }
        out->flow = list & REGISTER_BIT(LINK) ? FLOW_STOP : FLOW_RETURN;
        list ^= REGISTER_BIT(PC) | REGISTER_BIT(LINK);
    }
    instruction_add_effect(out, is_load ? EFFECT_LOAD : EFFECT_STORE, list, source(base), offset);
}

/* The bits that say how most loads and stores use their base. */
enum {
    LOADS = 1 << 20,
    WRITES_BACK = 1 << 21,
    GOES_UP = 1 << 23,
    STEPS_FIRST = 1 << 24
};

/* ldm and stm, which have the same bits in both instruction sets. */
static void describe_multiple(uint32_t word, struct instruction *out)
{
    unsigned base = bit_field(word, 16, 4);
    int32_t size = 0;
    for (uint32_t left = word & 0xffff; left != 0; left &= left - 1)
        size += 4;
    int32_t step = word & GOES_UP ? size : -size;
    bool is_shifted = !(word & GOES_UP) == !(word & STEPS_FIRST);
    transfer(word & LOADS, word & 0xffff, base, (step < 0 ? step : 0) + (is_shifted ? 4 : 0), out);
    if (word & WRITES_BACK)
        set(base, base, step, out);
}

/* Moves one word, or none if `data` is negative, or two if `second` is not. */
static void describe_indexed(uint32_t mode, unsigned base, uint32_t distance, int data, int second,
                             struct instruction *out)
{
    int32_t offset = mode & GOES_UP ? (int32_t)distance : -(int32_t)distance;
    int32_t start = mode & STEPS_FIRST ? offset : 0;
    if (data >= 0)
        transfer(mode & LOADS, REGISTER_BIT(data), base, start, out);
    if (second >= 0)
        transfer(mode & LOADS, REGISTER_BIT(second), data == (int)base ? PC : base, start + 4, out);
    if (((mode & WRITES_BACK) || !(mode & STEPS_FIRST)) && base != PC)
        set(base, base, offset, out);
}

/* vpush, vpop and the other transfers of a coprocessor's registers. */
static void describe_coprocessor(uint32_t word, struct instruction *out)
{
    if ((word & 0x0e000000) == 0x0c000000 && (word & WRITES_BACK))
        describe_indexed(word, bit_field(word, 16, 4), 4 * (word & 0xff), -1, -1, out);
}

/* vld1 to vld4 and their stores, which step their base unless the last field is all ones. */
static void describe_elements(uint32_t word, struct instruction *out)
{
    if ((word & 0xf) != PC)
        clobber(bit_field(word, 16, 4), out);
}

static void describe_system_call(struct instruction *out)
{
    out->flow = FLOW_SYSTEM_CALL;
    out->via = R7;
    out->clobbers = REGISTER_BIT(0);
}

static uint32_t rotate_right(uint32_t value, unsigned count)
{
    return value >> count | value << (-count & 31);
}

static void describe_arm_data(uint32_t word, struct instruction *out)
{
    enum {
        SUB = 2,
        ADD = 4,
        MOV = 13
    };
    unsigned operation = bit_field(word, 21, 4);
    unsigned first = bit_field(word, 16, 4);
    unsigned to = bit_field(word, 12, 4);
    bool is_immediate = bit_field(word, 25, 1);
    bool is_plain_register = !is_immediate && (word & 0xff0) == 0;
    uint32_t immediate = rotate_right(word & 0xff, 2 * bit_field(word, 8, 4));
    if ((operation & 0xc) == 8) { /* The comparisons, and in their gaps movw and movt. */
        if (is_immediate && !(word & (LOADS | WRITES_BACK)))
            clobber(to, out);
    } else if (operation == MOV && is_immediate) {
        set(to, REGISTER_ZERO, (int32_t)immediate, out);
    } else if (operation == MOV && is_plain_register) {
        set(to, word & 0xf, 0, out);
    } else if ((operation == ADD || operation == SUB) && is_immediate) {
        set(to, first, (int32_t)(operation == SUB ? -immediate : immediate), out);
    } else if ((operation == ADD || operation == SUB) && is_plain_register) {
        add(to, first, word & 0xf, operation == SUB, out);
    } else {
        clobber(to, out);
    }
}

static void describe_arm_transfer(uint32_t word, struct instruction *out)
{
    unsigned base = bit_field(word, 16, 4);
    unsigned data = bit_field(word, 12, 4);
    bool is_word = !bit_field(word, 22, 1);
    bool has_index = bit_field(word, 25, 1);
    if (!has_index)
        describe_indexed(word, base, word & 0xfff, is_word ? (int)data : -1, -1, out);
    if ((has_index || !is_word) && (word & LOADS))
        clobber(data, out);
}

static void decode_arm(uint32_t word, uint64_t address, struct instruction *out)
{
    unsigned group = bit_field(word, 25, 3);
    unsigned data = bit_field(word, 12, 4);
    if (word >> 28 > ALWAYS) {
        if (group == 5) /* blx */
            instruction_set_target(out, FLOW_CALL, address + 9 + 2 * bit_field(word, 24, 1),
                                   4 * sign_extend(word, 24));
        else if ((word & 0xff100000) == 0xf4000000)
            describe_elements(word, out);
        return;
    }
    if (word == 0xe320f000 || word == 0xe1a00000) {
        out->flow = FLOW_PADDING;
    } else if ((word & 0x0ffffff0) == 0x012fff10) {
        describe_jump_to_register(word & 0xf, out);
    } else if ((word & 0x0ffffff0) == 0x012fff30) {
        out->flow = FLOW_CALL;
    } else if ((word & 0x0e5000d0) == 0x004000d0 && data < LINK) { /* ldrd and strd */
        describe_indexed(word & 0x20 ? word : word | LOADS, bit_field(word, 16, 4),
                         bit_field(word, 8, 4) << 4 | (word & 0xf), (int)data, (int)data + 1, out);
    } else if ((word & 0x0e000090) == 0x00000090) { /* Multiplications, and other short loads. */
        if ((word & 0x60) && (word & LOADS))
            clobber(data, out);
    } else if (word >> 20 == 0 || (word & 0xfff000f0) == 0xe7f000f0) {
        out->flow = FLOW_STOP; /* This is udf, or an `andeq` that is far likelier a literal. */
        return;
    } else if (group < 2) {
        describe_arm_data(word, out);
    } else if (group == 2 || (group == 3 && !(word & 0x10))) {
        describe_arm_transfer(word, out);
    } else if (group == 4) {
        describe_multiple(word, out);
    } else if (group == 5) {
        instruction_set_target(out, bit_field(word, 24, 1) ? FLOW_CALL : FLOW_JUMP, address + 8,
                               4 * sign_extend(word, 24));
    } else if (bit_field(word, 24, 4) == 0xf) {
        describe_system_call(out);
    } else {
        describe_coprocessor(word, out);
    }
    out->is_conditional = word >> 28 != ALWAYS && out->flow >= FLOW_JUMP;
}

static uint32_t expand_thumb_immediate(uint32_t bits)
{
    static const uint32_t patterns[] = {1, 0x00010001, 0x01000100, 0x01010101};
    if (bits < 0x400)
        return (bits & 0xff) * patterns[bits >> 8];
    return rotate_right(0x80 | (bits & 0x7f), bits >> 7);
}

static void describe_thumb_data(uint32_t word, struct instruction *out)
{
    unsigned first = bit_field(word, 16, 4);
    unsigned to = bit_field(word, 8, 4);
    uint32_t bits = bit_field(word, 26, 1) << 11 | bit_field(word, 12, 3) << 8 | (word & 0xff);
    uint32_t operation = word & 0xfbe00000;
    bool subtracts = word & GOES_UP;
    if (to == PC) /* A comparison. */
        return;
    if (operation == 0xf1000000 || operation == 0xf1a00000) {
        uint32_t amount = expand_thumb_immediate(bits);
        set(to, first, (int32_t)(subtracts ? -amount : amount), out);
    } else if (operation == 0xf2000000 || operation == 0xf2a00000) { /* addw and subw */
        set(to, first, subtracts ? -(int32_t)bits : (int32_t)bits, out);
    } else if (operation == 0xf0400000 && first == PC) { /* mov */
        set(to, REGISTER_ZERO, (int32_t)expand_thumb_immediate(bits), out);
    } else if (operation == 0xf2400000) { /* movw */
        set(to, REGISTER_ZERO, (int32_t)(first << 12 | bits), out);
    } else if ((word & 0xffef70f0) == 0xea4f0000) { /* mov */
        set(to, word & 0xf, 0, out);
    } else if ((word & 0xffe070f0) == 0xeb000000 || (word & 0xffe070f0) == 0xeba00000) {
        add(to, first, word & 0xf, subtracts, out);
    } else {
        clobber(to, out);
    }
}

static void describe_thumb_branch(uint32_t word, uint64_t address, struct instruction *out)
{
    uint32_t sign = bit_field(word, 26, 1);
    uint32_t j1 = bit_field(word, 13, 1);
    uint32_t j2 = bit_field(word, 11, 1);
    if (word & 0x5000) { /* b, bl and blx */
        uint32_t halves = sign << 23 | (j1 ^ sign ^ 1) << 22 | (j2 ^ sign ^ 1) << 21 |
                          bit_field(word, 16, 10) << 11 | (word & 0x7ff);
        instruction_set_target(out, word & 0x4000 ? FLOW_CALL : FLOW_JUMP,
                               (word & 0x1000 ? address : address & ~UINT64_C(3)) + 4,
                               2 * sign_extend(halves, 24));
    } else if (bit_field(word, 22, 4) < ALWAYS) {
        uint32_t halves =
            sign << 19 | j2 << 18 | j1 << 17 | bit_field(word, 16, 6) << 11 | (word & 0x7ff);
        instruction_set_target(out, FLOW_JUMP, address + 4, 2 * sign_extend(halves, 20));
        out->is_conditional = true;
    } else if (sign) { /* udf */
        out->flow = FLOW_STOP;
    } else if (word == 0xf3af8000) {
        out->flow = FLOW_PADDING;
    }
}

static void describe_thumb_transfer(uint32_t word, struct instruction *out)
{
    unsigned base = bit_field(word, 16, 4);
    unsigned data = bit_field(word, 12, 4);
    bool is_word = bit_field(word, 21, 2) == 2;
    bool is_long = (word & GOES_UP) || base == PC;
    bool has_index = !is_long && !(word & 0x800);
    uint32_t mode = (word & LOADS) | (is_long || (word & 0x400) ? STEPS_FIRST : 0) |
                    (is_long || (word & 0x200) ? GOES_UP : 0) |
                    (!is_long && (word & 0x100) ? WRITES_BACK : 0);
    if (!has_index)
        describe_indexed(mode, base, word & (is_long ? 0xfff : 0xff), is_word ? (int)data : -1, -1,
                         out);
    /* A short load into the pc is a prefetch. */
    if ((word & LOADS) && (is_word ? has_index : data != PC))
        clobber(data, out);
}

static void decode_wide_thumb(uint32_t word, uint64_t address, struct instruction *out)
{
    if ((word & 0xfe400000) == 0xe8000000) {
        describe_multiple(word, out);
    } else if ((word & 0xfe400000) == 0xe8400000) {
        if (word & (STEPS_FIRST | WRITES_BACK)) /* ldrd and strd */
            describe_indexed(word, bit_field(word, 16, 4), 4 * (word & 0xff),
                             (int)bit_field(word, 12, 4), (int)bit_field(word, 8, 4), out);
        else if (word & LOADS) /* ldrex; and tbb and tbh, which have all ones in this field. */
            clobber(bit_field(word, 12, 4), out);
    } else if ((word & 0xec000000) == 0xec000000) {
        describe_coprocessor(word >> 28 == ALWAYS ? word : 0, out);
    } else if ((word & 0xf8008000) == 0xf0008000) {
        describe_thumb_branch(word, address, out);
    } else if ((word & 0xff100000) == 0xf9000000) {
        describe_elements(word, out);
    } else if ((word & 0xfe000000) == 0xf8000000) {
        describe_thumb_transfer(word, out);
    } else {
        describe_thumb_data(word, out);
    }
}

/* add, cmp, mov, bx and blx, on any register. */
static void describe_high_registers(uint32_t half, uint64_t address, struct instruction *out)
{
    unsigned to = bit_field(half, 7, 1) << 3 | (half & 7);
    unsigned from = bit_field(half, 3, 4);
    unsigned operation = bit_field(half, 8, 2);
    if (operation == 0)
        add(to, to, from, false, out);
    else if (operation == 2)
        set(to, from, 0, out);
    else if (operation == 3 && (half & 0x80))
        out->flow = FLOW_CALL;
    else if (operation == 3 && from == PC) /* A stub that goes on in ARM code. */
        instruction_set_target(out, FLOW_JUMP, address & ~UINT64_C(3), 4);
    else if (operation == 3)
        describe_jump_to_register(from, out);
}

static void describe_miscellaneous(uint32_t half, uint64_t address, struct instruction *out)
{
    int32_t words = (int32_t)(half & 0x7f);
    if ((half & 0xff00) == 0xb000) {
        set(SP, SP, 4 * (half & 0x80 ? -words : words), out);
    } else if ((half & 0xf500) == 0xb100) { /* cbz and cbnz */
        instruction_set_target(out, FLOW_JUMP, address + 4,
                               (int32_t)(bit_field(half, 9, 1) << 6 | bit_field(half, 3, 5) << 1));
        out->is_conditional = true;
    } else if ((half & 0xfe00) == 0xb400) { /* push */
        describe_multiple(0xe92d0000 | (half & 0x100) << 6 | (half & 0xff), out);
    } else if ((half & 0xfe00) == 0xbc00) { /* pop */
        describe_multiple(0xe8bd0000 | (half & 0x100) << 7 | (half & 0xff), out);
    } else if ((half & 0xff00) == 0xbe00) { /* bkpt */
        out->flow = FLOW_STOP;
    } else if (half == 0xbf00) {
        out->flow = FLOW_PADDING;
    } else if ((half & 0xf700) == 0xb200) { /* Extensions and byte swaps. */
        clobber(half & 7, out);
    }
}

static void decode_narrow_thumb(uint32_t half, uint64_t address, struct instruction *out)
{
    unsigned low = half & 7;
    unsigned middle = bit_field(half, 3, 3);
    unsigned high = bit_field(half, 8, 3);
    int32_t byte = (int32_t)(half & 0xff);
    bool second_kind = half & 0x800; /* A load rather than a store, or sub rather than add. */
    switch (half >> 12) {
    case 0x0: /* Shifts. */
        clobber(low, out);
        break;
    case 0x1:
        if ((half & 0xfc00) == 0x1c00)
            set(low, middle, (half & 0x200 ? -1 : 1) * (int32_t)bit_field(half, 6, 3), out);
        else
            clobber(low, out);
        break;
    case 0x2: /* mov and cmp */
        if (!second_kind)
            set(high, REGISTER_ZERO, byte, out);
        break;
    case 0x3:
        set(high, high, second_kind ? -byte : byte, out);
        break;
    case 0x4:
        if (second_kind)
            clobber(high, out);
        else if (half & 0x400)
            describe_high_registers(half, address, out);
        else if ((half & 0xff00) != 0x4200 || (half & 0xc0) == 0x40) /* Not tst, cmp or cmn. */
            clobber(low, out);
        break;
    case 0x5: /* Transfers with an index, and of less than a word. */
    case 0x7:
    case 0x8:
        if (second_kind || (half & 0xfe00) == 0x5600)
            clobber(low, out);
        break;
    case 0x6:
        transfer(second_kind, REGISTER_BIT(low), middle, 4 * (int32_t)bit_field(half, 6, 5), out);
        break;
    case 0x9:
        transfer(second_kind, REGISTER_BIT(high), SP, 4 * byte, out);
        break;
    case 0xa:
        set(high, second_kind ? SP : PC, 4 * byte, out);
        break;
    case 0xb:
        describe_miscellaneous(half, address, out);
        break;
    case 0xc: /* ldm and stm */
        out->clobbers = REGISTER_BIT(high) | (second_kind ? half & 0xff : 0);
        break;
    case 0xd:
        if (half >> 8 == 0xdf) {
            describe_system_call(out);
        } else if (half >> 8 == 0xde) {
            out->flow = FLOW_STOP;
        } else {
            instruction_set_target(out, FLOW_JUMP, address + 4, 2 * sign_extend(half, 8));
            out->is_conditional = true;
        }
        break;
    default:
        instruction_set_target(out, FLOW_JUMP, address + 4, 2 * sign_extend(half, 11));
        break;
    }
}

static unsigned thumb_length(const uint8_t *code)
{
    return instruction_16(code) >= 0xe800 ? 4 : 2;
}

static void decode_thumb(const uint8_t *code, uint64_t address, struct instruction *out)
{
    out->length = (uint8_t)thumb_length(code);
    if (out->length == 4)
        decode_wide_thumb(instruction_16(code) << 16 | instruction_16(code + 2), address, out);
    else
        decode_narrow_thumb(instruction_16(code), address, out);
}

/* The instructions of an IT block do not show that they are conditional. If the last one leaves
 * the line, the `it` is described as a branch past the block. */
static void describe_it(const uint8_t *code, uint64_t address, struct instruction *out)
{
    unsigned last = 2;
    for (unsigned mask = code[0] & 0xf; mask != 8; mask = mask << 1 & 0xf)
        last += thumb_length(code + last);
    struct instruction final = {0};
    decode_thumb(code + last, address + last, &final);
    if (final.flow >= FLOW_JUMP) {
        instruction_set_target(out, FLOW_JUMP, address, (int32_t)(last + final.length));
        out->is_conditional = true;
    }
}

/* Literals follow a call that never returns, and most are distances of a few megabytes at most.
 * Their halves must not lead a path astray, or swallow the next function's push. */
static bool looks_like_literal(const uint8_t *code, uint64_t address)
{
    uint32_t half = instruction_16(code);
    bool is_aligned_jump = address % 4 == 1 && half >> 11 == 0x1c;
    return half == 0 || half == 0xffff ||
           (is_aligned_jump && (uint16_t)(instruction_16(code + 2) + 0x40) < 0x80);
}

static bool decode(const uint8_t *code, uint64_t address, struct instruction *out)
{
    uint32_t half = instruction_16(code);
    if (!(address & 1)) {
        out->length = 4;
        decode_arm(instruction_32(code), address, out);
        return address % 4 == 0;
    }
    decode_thumb(code, address, out);
    if ((half & 0xff00) == 0xbf00 && (half & 0xf) != 0)
        describe_it(code, address, out);
    if (looks_like_literal(code, address))
        *out = (struct instruction){.flow = FLOW_STOP, .length = 2};
    return true;
}

/* Nearly every ARM instruction has the condition "always", or is one of NEON's. */
static unsigned guess_mode(const uint8_t *code, uint64_t address)
{
    unsigned count = 0;
    for (unsigned i = 3; i < DECODER_WINDOW; i += 4)
        count += (code[i] >= 0xe0 && code[i] <= 0xe5 ? 2U : 0U) +
                 (code[i] >= 0xe6 && code[i] <= 0xf4 && code[i] != 0xe7 && code[i] != 0xf0);
    return address % 4 != 0 || count < DECODER_WINDOW / 4 - 1;
}

const struct decoder decoder_arm = {
    .decode = decode,
    .guess_mode = guess_mode,
    .callee_saved = 0x0ff0, /* r4 to r11 */
    .sp = SP,
    .link = LINK,
    .alignment = 2,
    .has_literal_pools = true,
    .exit_call = 1,
};
