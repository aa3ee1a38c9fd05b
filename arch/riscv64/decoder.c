/* Decodes the RV64GC instructions that build frames or change the flow (the unprivileged ISA,
 * "RV32/64G Instruction Set Listings" and "RVC Instruction Set Listings"). */
#include "decoder.h"
#include "instruction.h"

enum {
    LINK = 1,
    SP = 2,
    T1 = 6,
    FIRST_COMPRESSED = 8, /* What a three-bit register field counts from. */
    A0 = 10,
    A7 = 17
};

static uint32_t unless_zero(unsigned number)
{
    return REGISTER_BIT(number) & ~UINT32_C(1);
}

static unsigned or_zero(unsigned number)
{
    return number == 0 ? REGISTER_ZERO : number;
}

static void add_effect(struct instruction *out, enum effect_kind kind, unsigned number,
                       unsigned base, int32_t offset)
{
    instruction_add_effect(out, kind, unless_zero(number), or_zero(base), offset);
}

/* Gathers an immediate whose bits are scattered from bit 12 downward. `places` has, for each of
 * those, its place in the result as a hexadecimal digit, or '-'. */
static uint32_t gather(uint32_t half, const char *places)
{
    uint32_t value = 0;
    for (unsigned bit = 12; *places; places++, bit--)
        if (*places != '-')
            value |= (half >> bit & 1) << (*places <= '9' ? *places - '0' : *places - 'a' + 10);
    return value;
}

static void describe_jump_to_register(unsigned link, unsigned via, struct instruction *out)
{
    out->via = (uint8_t)or_zero(via);
    if (link == LINK)
        out->flow = FLOW_CALL;
    else if (link == 0 && via == LINK)
        out->flow = FLOW_RETURN;
    else if (link == T1) /* A PLT stub. */
        out->flow = FLOW_TAIL_CALL;
    else
        out->flow = link == 0 ? FLOW_INDIRECT : FLOW_STOP;
}

/* c.jr, c.mv, c.ebreak, c.jalr and c.add. */
static void describe_compressed_pair(uint32_t half, struct instruction *out)
{
    unsigned first = bit_field(half, 7, 5);
    unsigned second = bit_field(half, 2, 5);
    bool adds = bit_field(half, 12, 1);
    if (second != 0 && adds)
        add_effect(out, EFFECT_ADD, first, first, (int32_t)second);
    else if (second != 0)
        add_effect(out, EFFECT_SET, first, second, 0);
    else if (first != 0)
        describe_jump_to_register(adds ? LINK : 0, first, out);
    else
        out->flow = FLOW_STOP;
}

static bool decode_compressed(uint32_t half, uint64_t address, struct instruction *out)
{
    unsigned full = bit_field(half, 7, 5);
    unsigned high = FIRST_COMPRESSED + bit_field(half, 7, 3);
    unsigned low = FIRST_COMPRESSED + bit_field(half, 2, 3);
    int32_t small = sign_extend(bit_field(half, 12, 1) << 5 | bit_field(half, 2, 5), 6);
    out->length = 2;
    /* In octal, the quadrant and then funct3. */
    switch ((half & 3) << 3 | half >> 13) {
    case 000: /* c.addi4spn */
        add_effect(out, EFFECT_SET, low, SP, (int32_t)gather(half, "54987623"));
        return half != 0;
    case 002: /* c.lw */
        out->clobbers = REGISTER_BIT(low);
        break;
    case 003: /* c.ld */
    case 007: /* c.sd */
        add_effect(out, half >> 15 ? EFFECT_STORE : EFFECT_LOAD, low, high,
                   (int32_t)gather(half, "543---76"));
        break;
    case 010: /* c.addi */
        add_effect(out, EFFECT_SET, full, full, small);
        out->flow = full == 0 ? FLOW_PADDING : FLOW_NEXT;
        break;
    case 012: /* c.li */
        add_effect(out, EFFECT_SET, full, 0, small);
        break;
    case 013: /* c.addi16sp and c.lui */
        if (full == SP)
            add_effect(out, EFFECT_SET, SP, SP, sign_extend(gather(half, "9-----46875"), 10));
        else
            add_effect(out, EFFECT_SET, full, 0, small * 4096);
        break;
    case 014: /* Arithmetic. */
        out->clobbers = REGISTER_BIT(high);
        break;
    case 015: /* c.j */
        instruction_set_target(out, FLOW_JUMP, address,
                               sign_extend(gather(half, "b498a673215"), 12));
        break;
    case 016: /* c.beqz */
    case 017: /* c.bnez */
        instruction_set_target(out, FLOW_JUMP, address,
                               sign_extend(gather(half, "843---76215"), 9));
        out->is_conditional = true;
        break;
    case 011: /* c.addiw, which Clang uses to finish a constant. */
        add_effect(out, EFFECT_SET, full, full, small);
        break;
    case 020: /* c.slli */
    case 022: /* c.lwsp */
        out->clobbers = unless_zero(full);
        break;
    case 023: /* c.ldsp */
        add_effect(out, EFFECT_LOAD, full, SP, (int32_t)gather(half, "5-----43876"));
        break;
    case 024:
        describe_compressed_pair(half, out);
        break;
    case 027: /* c.sdsp */
        add_effect(out, EFFECT_STORE, bit_field(half, 2, 5), SP, (int32_t)gather(half, "543876"));
        break;
    default:
        break;
    }
    return true;
}

static int32_t branch_distance(uint32_t word)
{
    return sign_extend(word >> 31 << 12 | bit_field(word, 7, 1) << 11 |
                           bit_field(word, 25, 6) << 5 | bit_field(word, 8, 4) << 1,
                       13);
}

static int32_t jump_distance(uint32_t word)
{
    return sign_extend(word >> 31 << 20 | (word & 0xff000) | bit_field(word, 20, 1) << 11 |
                           bit_field(word, 21, 10) << 1,
                       21);
}

static bool decode(const uint8_t *code, uint64_t address, struct instruction *out)
{
    enum {
        ADDITION = 0,
        DOUBLEWORD = 3
    };
    uint32_t word = instruction_32(code);
    if ((word & 3) != 3)
        return decode_compressed(word & 0xffff, address, out);
    unsigned to = bit_field(word, 7, 5);
    unsigned function = bit_field(word, 12, 3);
    unsigned first = bit_field(word, 15, 5);
    unsigned second = bit_field(word, 20, 5);
    out->length = 4;
    switch (word & 0x7f) {
    case 0x03: /* Loads. */
        if (function == DOUBLEWORD)
            add_effect(out, EFFECT_LOAD, to, first, sign_extend(word >> 20, 12));
        break;
    case 0x13: /* Arithmetic with an immediate, on 64 and on 32 bits. */
    case 0x1b:
        if (function == ADDITION)
            add_effect(out, EFFECT_SET, to, first, sign_extend(word >> 20, 12));
        out->flow = word == 0x13 ? FLOW_PADDING : FLOW_NEXT;
        break;
    case 0x23: /* Stores. */
        if (function == DOUBLEWORD)
            add_effect(out, EFFECT_STORE, second, first, sign_extend(word >> 25 << 5 | to, 12));
        return true;
    case 0x33: /* Arithmetic on registers. */
        if (function == ADDITION && (word >> 25 & ~0x20U) == 0)
            add_effect(out, word >> 30 ? EFFECT_SUBTRACT : EFFECT_ADD, to, first,
                       (int32_t)or_zero(second));
        break;
    case 0x37: /* lui */
        add_effect(out, EFFECT_SET, to, 0, (int32_t)(word & 0xfffff000));
        break;
    case 0x17: /* auipc gives a pointer that is not from a table, just as a load does. */
        add_effect(out, EFFECT_LOAD, to, REGISTER_OTHER, 0);
        break;
    case 0x2f: /* Atomics, and arithmetic on 32 bits. */
    case 0x3b:
        break;
    case 0x63:
        instruction_set_target(out, FLOW_JUMP, address, branch_distance(word));
        out->is_conditional = true;
        return true;
    case 0x67: /* jalr */
        describe_jump_to_register(to, first, out);
        return true;
    case 0x6f: /* jal. With another link register it calls millicode, which moves the sp. */
        instruction_set_target(out, to == LINK ? FLOW_CALL : FLOW_JUMP, address,
                               jump_distance(word));
        return to <= LINK;
    case 0x73: /* ecall, ebreak and the CSRs. */
        if (function == 0) {
            out->flow = word == 0x73 ? FLOW_SYSTEM_CALL : FLOW_STOP;
            out->via = A7;
            to = A0;
        }
        break;
    case 0x07: /* Floating point, vectors and fences. What they move to an integer register is */
    case 0x0f: /* never a frame's. */
    case 0x27:
    case 0x43:
    case 0x47:
    case 0x4b:
    case 0x4f:
    case 0x53:
    case 0x57:
        return true;
    default:
        return false;
    }
    if (out->effects_count == 0)
        out->clobbers = unless_zero(to);
    return true;
}

const struct decoder decoder_riscv64 = {
    .decode = decode,
    .callee_saved = 0x0ffc0300, /* s0, s1, and s2 to s11 */
    .sp = SP,
    .link = LINK,
    .tail_register = T1,
    .alignment = 2,
    .exit_call = 93,
};
