/* Decodes z/Architecture instructions, from the Principles of Operation. */
#include "decoder.h"

enum {
    LINK = 14,
    SP = 15,
    ALWAYS = 15, /* As a branch's mask. */
    /* Leaf functions keep integer registers in floats, so those are followed too. */
    FIRST_FLOAT = 16
};

/* What an instruction overwrites, given the register in the field that names its result. */
enum result {
    NOTHING,
    SINGLE,
    PAIR
};

static bool within(unsigned value, unsigned low, unsigned high)
{
    return value >= low && value <= high;
}

static void clobber(struct instruction *out, enum result result, unsigned number)
{
    if (result != NOTHING)
        out->clobbers |= REGISTER_BIT(number) | (result == PAIR ? REGISTER_BIT(number | 1) : 0);
}

/* In each group of eight floats, DWARF numbers the even ones before the odd ones. */
static unsigned float_number(unsigned number)
{
    return FIRST_FLOAT + (number & 8) + number % 2 * 4 + number % 8 / 2;
}

/* As a base or an index, r0 reads as 0. */
static unsigned base_of(unsigned number)
{
    return number == 0 ? REGISTER_ZERO : number;
}

static int32_t short_offset(const uint8_t *code)
{
    return (code[2] & 15) << 8 | code[3];
}

static int32_t long_offset(const uint8_t *code)
{
    return (int8_t)code[4] * 4096 + short_offset(code);
}

static int32_t immediate_16(const uint8_t *code)
{
    return (int16_t)(code[2] << 8 | code[3]);
}

static int32_t immediate_32(const uint8_t *code)
{
    return (int32_t)((uint32_t)immediate_16(code) << 16 | (uint32_t)code[4] << 8 | code[5]);
}

static void add_effect(struct instruction *out, enum effect_kind kind, unsigned number,
                       unsigned base, int32_t offset)
{
    instruction_add_effect(out, kind, REGISTER_BIT(number), base, offset);
}

/* An effect on the address in an RX or RXY instruction, of which an index leaves nothing known. */
static void add_indexed(const uint8_t *code, enum effect_kind kind, int32_t offset,
                        struct instruction *out)
{
    unsigned index = code[1] & 15;
    unsigned base = code[2] >> 4;
    add_effect(out, kind, code[1] >> 4, index && base ? REGISTER_OTHER : base_of(index | base),
               offset);
}

/* Distances count halfwords. */
static void branch(struct instruction *out, enum flow flow, uint64_t address, int32_t distance,
                   bool is_conditional)
{
    out->flow = (uint8_t)flow;
    out->target = address + (uint64_t)((int64_t)distance * 2);
    out->is_conditional = is_conditional;
}

static void branch_on_mask(const uint8_t *code, uint64_t address, int32_t distance,
                           struct instruction *out)
{
    unsigned mask = code[1] >> 4;
    if (mask == 0)
        out->flow = FLOW_PADDING;
    else if (distance != 1)
        branch(out, FLOW_JUMP, address, distance, mask != ALWAYS);
    else if (mask == ALWAYS) /* Compilers trap by a jump into the jump itself. */
        out->flow = FLOW_STOP;
}

/* With another register than r14, it jumps over data or calls a thunk. */
static void branch_and_save(const uint8_t *code, uint64_t address, int32_t distance,
                            struct instruction *out)
{
    if (code[1] >> 4 == LINK) {
        branch(out, FLOW_CALL, address, distance, false);
        return;
    }
    clobber(out, SINGLE, code[1] >> 4);
    if (code[1] >> 4 != 0) /* r0 is for mcount, which comes back. */
        branch(out, FLOW_JUMP, address, distance, false);
}

static void branch_to_register(unsigned mask, unsigned via, struct instruction *out)
{
    if (mask == 0) {
        out->flow = FLOW_PADDING;
    } else if (via != 0) {
        out->flow = via == LINK ? FLOW_RETURN : FLOW_INDIRECT;
        out->via = (uint8_t)via;
        out->is_conditional = mask != ALWAYS;
    }
}

/* Opcodes 0xa7 and 0xc0, which have an immediate and four more bits of opcode. */
static void decode_immediate(const uint8_t *code, uint64_t address, struct instruction *out)
{
    bool is_long = code[0] == 0xc0;
    unsigned first = code[1] >> 4;
    unsigned minor = code[1] & 15;
    int32_t immediate = is_long ? immediate_32(code) : immediate_16(code);
    if (minor == 4) {
        branch_on_mask(code, address, immediate, out);
    } else if (minor == 5) {
        branch_and_save(code, address, immediate, out);
    } else if (minor == (is_long ? 1 : 9)) { /* lgfi, lghi */
        add_effect(out, EFFECT_SET, first, REGISTER_ZERO, immediate);
    } else if (!is_long && minor == 11) { /* aghi */
        add_effect(out, EFFECT_SET, first, first, immediate);
    } else if (is_long || within(minor, 6, 13)) {
        clobber(out, SINGLE, first);
        if (!is_long && minor <= 7) /* brct, brctg */
            branch(out, FLOW_JUMP, address, immediate, true);
    }
}

/* Opcode 0xb9 has two or three integer registers, with the result first in the last byte. */
static void decode_b9(const uint8_t *code, struct instruction *out)
{
    unsigned minor = code[1];
    unsigned first = code[3] >> 4;
    int32_t second = code[3] & 15;
    bool compares = within(minor, 0x20, 0x21) || within(minor, 0x30, 0x31) ||
                    within(minor, 0x60, 0x61) || within(minor, 0x72, 0x73) || minor == 0xcd ||
                    minor == 0xcf || minor == 0xdd || minor == 0xdf;
    bool gives_pair = minor == 0x0d || minor == 0x1d || minor == 0x83 || minor == 0xec ||
                      within(minor, 0x86, 0x87) || within(minor, 0x96, 0x97);
    if (minor == 0x04 || minor == 0x02) /* lgr, ltgr */
        add_effect(out, EFFECT_SET, first, (unsigned)second, 0);
    else if (minor == 0x08 || minor == 0x09) /* agr, sgr */
        add_effect(out, minor == 0x08 ? EFFECT_ADD : EFFECT_SUBTRACT, first, first, second);
    else
        clobber(out, compares ? NOTHING : gives_pair ? PAIR : SINGLE, first);
}

/* Opcode 0xb3 is for floats, but has the moves and conversions to integers. */
static void decode_b3(const uint8_t *code, struct instruction *out)
{
    unsigned minor = code[1];
    unsigned first = code[3] >> 4;
    unsigned second = code[3] & 15;
    if (minor == 0xc1) /* ldgr */
        add_effect(out, EFFECT_SET, float_number(first), second, 0);
    else if (minor == 0xcd) /* lgdr */
        add_effect(out, EFFECT_SET, first, float_number(second), 0);
    else if (minor == 0x8c || within(minor, 0x98, 0x9e) || within(minor, 0xa8, 0xae) ||
             minor == 0xe1 || minor == 0xe9)
        clobber(out, SINGLE, first);
}

/* Opcode 0xb2 is mostly for control, and for strings. */
static void decode_b2(const uint8_t *code, struct instruction *out)
{
    unsigned minor = code[1];
    bool is_string = minor == 0x55 || minor == 0x5d || minor == 0x5e;
    if (is_string || minor == 0x22 || minor == 0x4f || minor == 0x52) /* ipm, ear, msr */
        clobber(out, SINGLE, code[3] >> 4);
    if (is_string)
        clobber(out, SINGLE, code[3] & 15);
}

/* Opcode 0xe3 has a register and an indexed address. */
static void decode_e3(const uint8_t *code, struct instruction *out)
{
    unsigned minor = code[5];
    bool only_reads = within(minor, 0x20, 0x21) || within(minor, 0x25, 0x26) ||
                      within(minor, 0x2e, 0x2f) || within(minor, 0x30, 0x31) || minor == 0x34 ||
                      minor == 0x36 || within(minor, 0x3e, 0x3f) || minor == 0x50 ||
                      minor == 0x55 || minor == 0x59 || minor == 0x70 || minor == 0x72 ||
                      minor == 0x79 || minor == 0x8e || minor == 0xc3 || minor == 0xc7 ||
                      minor == 0xcb || minor == 0xcd || minor == 0xcf;
    bool gives_pair = minor == 0x0d || minor == 0x1d || minor == 0x5c || minor == 0x84 ||
                      within(minor, 0x86, 0x87) || minor == 0x8f || within(minor, 0x96, 0x97);
    if (minor == 0x04 || minor == 0x02) /* lg, ltg */
        add_indexed(code, EFFECT_LOAD, long_offset(code), out);
    else if (minor == 0x24) /* stg */
        add_indexed(code, EFFECT_STORE, long_offset(code), out);
    else if (minor == 0x71) /* lay */
        add_indexed(code, EFFECT_SET, long_offset(code), out);
    else
        clobber(out, only_reads ? NOTHING : gives_pair ? PAIR : SINGLE, code[1] >> 4);
}

/* Opcode 0xeb has two registers, or an immediate, and an address. */
static void decode_eb(const uint8_t *code, struct instruction *out)
{
    unsigned minor = code[5];
    unsigned first = code[1] >> 4;
    unsigned last = code[1] & 15;
    uint32_t range = (REGISTER_BIT(last + 1) - REGISTER_BIT(first)) + (first > last ? 0xffff : 0);
    bool gives_result = within(minor, 0x0a, 0x0d) || minor == 0x14 || within(minor, 0x1c, 0x1d) ||
                        minor == 0x30 || within(minor, 0x80, 0x81) ||
                        (minor >= 0xdc && minor != 0xe1 && minor != 0xe3 && minor != 0xf3);
    if ((minor == 0x04 || minor == 0x24) && first <= last) /* lmg, stmg */
        instruction_add_effect(out, minor == 0x04 ? EFFECT_LOAD : EFFECT_STORE, range,
                               base_of(code[2] >> 4), long_offset(code));
    else if (minor == 0x04 || minor == 0x96 || minor == 0x98)
        out->clobbers = range;
    else
        clobber(out,
                minor == 0x31 || minor == 0x3e ? PAIR
                : gives_result                 ? SINGLE
                                               : NOTHING,
                first);
}

/* Opcode 0xec has the comparisons that branch, and operations with an immediate. */
static void decode_ec(const uint8_t *code, uint64_t address, struct instruction *out)
{
    unsigned minor = code[5];
    unsigned first = code[1] >> 4;
    bool counts = within(minor, 0x44, 0x45);
    if (counts || within(minor, 0x64, 0x65) || within(minor, 0x76, 0x7f)) {
        branch(out, FLOW_JUMP, address, immediate_16(code), true);
        clobber(out, counts ? SINGLE : NOTHING, first);
    } else if (minor >= 0xe4) {
        branch_to_register(1, code[2] >> 4, out);
    } else if (minor == 0xd9) { /* aghik */
        add_effect(out, EFFECT_SET, first, code[1] & 15, immediate_16(code));
    } else if (!within(minor, 0x70, 0x73)) {
        clobber(out, SINGLE, first);
    }
}

/* Says what one of the instructions with a single byte of opcode does to its first register. */
static enum result result_of(unsigned opcode)
{
    if (within(opcode, 0x1c, 0x1d) || within(opcode, 0x5c, 0x5d) || within(opcode, 0x8c, 0x8f))
        return PAIR;
    bool compares =
        opcode == 0x15 || opcode == 0x19 || opcode == 0x49 || opcode == 0x55 || opcode == 0x59;
    bool computes = within(opcode, 0x10, 0x1f) || opcode == 0x43 || within(opcode, 0x48, 0x4c) ||
                    within(opcode, 0x54, 0x5f) || opcode == 0x71 || within(opcode, 0x88, 0x8b) ||
                    opcode == 0xa5 || opcode == 0xba || opcode == 0xbf || opcode == 0xcc;
    return computes && !compares ? SINGLE : NOTHING;
}

static bool decode(const uint8_t *code, uint64_t address, struct instruction *out)
{
    unsigned first = code[1] >> 4;
    unsigned second = code[1] & 15;
    out->length = code[0] < 0x40 ? 2 : code[0] < 0xc0 ? 4 : 6;
    switch (code[0]) {
    case 0x00:
        return false;
    case 0x07: /* bcr */
        branch_to_register(first, second, out);
        break;
    case 0x0a: /* svc, whose number is in r1 unless it is in the instruction. */
        out->flow = code[1] == 1 ? FLOW_STOP : code[1] == 0 ? FLOW_SYSTEM_CALL : FLOW_NEXT;
        out->via = 1;
        clobber(out, SINGLE, 2);
        break;
    case 0x0d: /* basr */
    case 0x4d: /* bas */
        if (first == LINK && (code[0] == 0x4d || second != 0))
            out->flow = FLOW_CALL;
        else
            clobber(out, SINGLE, first);
        break;
    case 0x0e:
    case 0x0f:
    case 0xa8:
    case 0xa9: /* Long moves and comparisons. */
        clobber(out, PAIR, first);
        clobber(out, PAIR, second);
        break;
    case 0x41: /* la */
        add_indexed(code, EFFECT_SET, short_offset(code), out);
        break;
    case 0x47: /* bc */
        out->flow = first == 0 ? FLOW_PADDING : FLOW_TABLE;
        out->is_conditional = first != 0 && first != ALWAYS;
        break;
    case 0x84:
    case 0x85: /* brxh, brxle */
        branch(out, FLOW_JUMP, address, immediate_16(code), true);
        clobber(out, SINGLE, first);
        break;
    case 0xa7:
    case 0xc0:
        decode_immediate(code, address, out);
        break;
    case 0xb2:
        decode_b2(code, out);
        break;
    case 0xb3:
        decode_b3(code, out);
        break;
    case 0xb9:
        decode_b9(code, out);
        break;
    case 0xc2:           /* Arithmetic and comparisons with 32 bits. */
        if (second == 8) /* agfi */
            add_effect(out, EFFECT_SET, first, first, immediate_32(code));
        else
            clobber(out, second < 12 ? SINGLE : NOTHING, first);
        break;
    case 0xc4: /* Loads and stores relative to the pc. */
        clobber(out, second == 7 || second == 11 || second == 15 ? NOTHING : SINGLE, first);
        break;
    case 0xe3:
        decode_e3(code, out);
        break;
    case 0xe7: /* Vectors, of which only vlgv and lcbb give an integer. */
        clobber(out, code[5] == 0x21 || code[5] == 0x27 ? SINGLE : NOTHING, first);
        break;
    case 0xeb:
        decode_eb(code, out);
        break;
    case 0xec:
        decode_ec(code, address, out);
        break;
    default:
        clobber(out, result_of(code[0]), first);
    }
    return true;
}

const struct decoder decoder_s390x = {
    .decode = decode,
    .callee_saved = REGISTER_BIT(14) - REGISTER_BIT(6),
    .sp = SP,
    .link = LINK,
    .alignment = 2,
    .exit_call = 1,
};
