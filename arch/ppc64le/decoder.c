/* Decodes 64-bit PowerPC instructions, from the Power ISA's opcode maps. */
#include "decoder.h"

#include "instruction.h"

enum {
    SP = 1,
    /* r13 is the thread pointer, which no frame changes, so its number stands for the link
     * register. */
    LINK = 13,
    LINK_SPR = 8,
    NOP = 0x60000000,
    GROUP_ENDING_NOP = 0x60420000,
    ATTENTION = 0x200,
    TRAP = 0x7fe00008,
    BRANCH_ALWAYS = 0x14 /* Bits of the BO field. */
};

/* The fields that name registers. */
struct operands {
    unsigned t;
    unsigned a;
    unsigned b;
};

static uint32_t bit_of(unsigned number)
{
    return number == LINK ? 0 : REGISTER_BIT(number);
}

static unsigned source(unsigned number)
{
    return number == LINK ? REGISTER_OTHER : number;
}

/* As a base address, r0 reads as 0. */
static unsigned base(unsigned number)
{
    return number == 0 ? REGISTER_ZERO : source(number);
}

static void set(struct instruction *out, unsigned number, unsigned from, int32_t offset)
{
    instruction_add_effect(out, EFFECT_SET, bit_of(number), from, offset);
}

static void transfer(struct instruction *out, enum effect_kind kind, struct operands r,
                     int32_t offset, bool updates)
{
    instruction_add_effect(out, kind, bit_of(r.t), base(r.a), offset);
    if (updates)
        set(out, r.a, base(r.a), offset);
}

static void decode_branch(uint32_t word, uint64_t address, int32_t distance, bool is_conditional,
                          struct instruction *out)
{
    bool links = word & 1;
    /* Code finds its own address by a call of the next instruction. */
    if (links && (distance == 4 || is_conditional)) {
        out->clobbers = REGISTER_BIT(LINK);
        return;
    }
    instruction_set_target(out, links ? FLOW_CALL : FLOW_JUMP, word & 2 ? 0 : address, distance);
    out->is_conditional = is_conditional;
}

/* Opcode 19: branches to the link and count registers, and the condition register's logic. */
static void decode_indirect(const uint8_t *code, struct operands r, struct instruction *out)
{
    uint32_t word = instruction_32(code);
    unsigned extended = bit_field(word, 1, 10);
    if (bit_field(word, 1, 5) == 2) /* addpcis */
        out->clobbers = bit_of(r.t);
    if (extended != 16 && extended != 528)
        return;
    out->flow = word & 1 ? FLOW_CALL : extended == 16 ? FLOW_RETURN : FLOW_INDIRECT;
    out->via = REGISTER_OTHER;
    out->is_conditional = !(word & 1) && (r.t & BRANCH_ALWAYS) != BRANCH_ALWAYS;
}

static bool is_among(unsigned extended, const uint16_t *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == extended)
            return true;
    return false;
}

#define IS_AMONG(extended, ...)                                                                    \
    is_among(extended, (const uint16_t[]){__VA_ARGS__},                                            \
             sizeof((const uint16_t[]){__VA_ARGS__}) / sizeof(uint16_t))

/* Returns what any other instruction with opcode 31 overwrites. The map's columns, the low five
 * bits of the extended opcode, group instructions of one kind. */
static uint32_t extended_clobbers(unsigned extended, struct operands r)
{
    unsigned row = extended >> 5;
    switch (extended & 31) {
    case 0: /* Comparisons, and setb and its kin. */
        return row == 4 || (row >= 12 && row <= 15) ? bit_of(r.t) : 0;
    case 8:
    case 9:
    case 10:
    case 11: /* Arithmetic. */
    case 15: /* isel */
        return bit_of(r.t);
    case 19: /* Moves from vector registers, and from special ones. */
        if (IS_AMONG(extended, 51, 115, 307))
            return bit_of(r.a);
        return IS_AMONG(extended, 19, 83, 339, 371, 755) ? bit_of(r.t) : 0;
    case 20: /* Reserving loads, and ldbrx. */
        return row == 8 ? bit_of(r.t) | bit_of(r.t | 1) : row < 4 || row == 16 ? bit_of(r.t) : 0;
    case 21:
    case 23: { /* Indexed loads and stores. Odd rows update, and those from 16 are of floats. */
        bool loads_integer = row < 16 && !(row & 4);
        return (loads_integer ? bit_of(r.t) : 0) | (row % 2 && row < 24 ? bit_of(r.a) : 0);
    }
    case 22: /* Cache control, and byte-reversed loads. */
        return extended == 534 || extended == 790 ? bit_of(r.t) : 0;
    case 24:
    case 26:
    case 27:
    case 28: /* Shifts and logic. */
        return bit_of(r.a);
    default:
        return 0;
    }
}

static void decode_extended(uint32_t word, struct operands r, struct instruction *out)
{
    unsigned extended = bit_field(word, 1, 10);
    bool names_link = r.a == LINK_SPR && r.b == 0;
    if (word == TRAP) {
        out->flow = FLOW_STOP;
    } else if (extended == 444 && r.t == r.b) { /* mr */
        set(out, r.a, source(r.t), 0);
    } else if (extended == 339 && names_link) { /* mflr */
        set(out, r.t, LINK, 0);
    } else if (extended == 467 && names_link) { /* mtlr */
        instruction_add_effect(out, EFFECT_SET, REGISTER_BIT(LINK), source(r.t), 0);
    } else if (extended == 266 || extended == 181) { /* add; and stdux, which opens a large frame */
        instruction_add_effect(out, EFFECT_ADD, bit_of(extended == 266 ? r.t : r.a), source(r.a),
                               (int32_t)source(r.b));
    } else if (extended == 40) { /* subf */
        instruction_add_effect(out, EFFECT_SUBTRACT, bit_of(r.t), source(r.b),
                               (int32_t)source(r.a));
    } else {
        out->clobbers = extended_clobbers(extended, r);
    }
}

/* Opcode 4 is for vectors, but a few of its instructions give an integer. */
static uint32_t vector_clobbers(uint32_t word, struct operands r)
{
    unsigned extended = bit_field(word, 0, 11);
    bool multiplies = IS_AMONG(extended & 63, 48, 49, 51);
    bool extracts = extended >= 1549 && (extended & 63) == 13;
    bool counts = extended == 1538 && (r.a < 2 || (r.a >= 8 && r.a <= 12) || r.a >= 24);
    return multiplies || extracts || counts ? bit_of(r.t) : 0;
}

/* A prefix, from Power10, widens the offset of the instruction after it. */
static void decode_prefixed(const uint8_t *code, struct instruction *out)
{
    uint32_t prefix = instruction_32(code);
    uint32_t word = instruction_32(code + 4);
    struct operands r = {bit_field(word, 21, 5), bit_field(word, 16, 5), 0};
    unsigned type = bit_field(prefix, 24, 2);
    unsigned opcode = word >> 26;
    int32_t high = sign_extend(prefix, 18);
    out->length = 8;
    if (type == 2 && opcode == 14 && !bit_field(prefix, 20, 1) && high == (int16_t)high)
        set(out, r.t, base(r.a), (int32_t)(prefix << 16 | (word & 0xffff)));
    else if (type == 2 ? IS_AMONG(opcode, 14, 32, 34, 40, 42)
                       : type == 0 && IS_AMONG(opcode, 41, 56, 57))
        out->clobbers = bit_of(r.t);
}

/* Opcodes 32 to 55 load and store what is narrower than a word, and floats. Odd ones update. */
static void decode_narrow_transfer(unsigned opcode, struct operands r, struct instruction *out)
{
    bool loads_integer = opcode < 44 && !(opcode & 4);
    out->clobbers = (loads_integer ? bit_of(r.t) : 0) | (opcode % 2 ? bit_of(r.a) : 0);
}

static bool decode(const uint8_t *code, uint64_t address, struct instruction *out)
{
    uint32_t word = instruction_32(code);
    unsigned opcode = word >> 26;
    struct operands r = {bit_field(word, 21, 5), bit_field(word, 16, 5), bit_field(word, 11, 5)};
    int32_t immediate = sign_extend(word, 16);
    out->length = 4;
    switch (opcode) {
    case 0: /* A zero word starts the traceback table that follows a function. */
        out->flow = FLOW_STOP;
        return word == 0 || word == ATTENTION;
    case 1:
        decode_prefixed(code, out);
        return true;
    case 4:
        out->clobbers = vector_clobbers(word, r);
        return true;
    case 7:
    case 8:
    case 12:
    case 13:
        out->clobbers = bit_of(r.t);
        return true;
    case 14: /* addi */
    case 15: /* addis */
        set(out, r.t, base(r.a), opcode == 14 ? immediate : (int32_t)(word << 16));
        return true;
    case 16:
        decode_branch(word, address, immediate & ~3, (r.t & BRANCH_ALWAYS) != BRANCH_ALWAYS, out);
        return true;
    case 17:
        out->flow = FLOW_SYSTEM_CALL;
        out->via = 0;
        out->clobbers = 0x1ff9 | (word & 1 ? REGISTER_BIT(LINK) : 0); /* scv uses the link. */
        return true;
    case 18:
        decode_branch(word, address, sign_extend(word, 26) & ~3, false, out);
        return true;
    case 19:
        decode_indirect(code, r, out);
        return true;
    case 24: /* ori, which completes the constant that lis began. */
        if (word == NOP || word == GROUP_ENDING_NOP)
            out->flow = FLOW_PADDING;
        else if (r.t == 0 && r.a == 0)
            set(out, 0, 0, (int32_t)(word & 0xffff));
        else
            out->clobbers = bit_of(r.a);
        return true;
    case 20:
    case 21:
    case 23:
    case 25:
    case 26:
    case 27:
    case 28:
    case 29:
    case 30:
        out->clobbers = bit_of(r.a);
        return true;
    case 31:
        decode_extended(word, r, out);
        return true;
    case 56: /* lq */
        out->clobbers = bit_of(r.t) | bit_of(r.t | 1);
        return true;
    case 58: /* ld, ldu, lwa */
        if (word & 2)
            out->clobbers = bit_of(r.t);
        else
            transfer(out, EFFECT_LOAD, r, immediate & ~3, word & 1);
        return true;
    case 62: /* std, stdu, stq */
        if (!(word & 2))
            transfer(out, EFFECT_STORE, r, immediate & ~3, word & 1);
        return true;
    default:
        if (opcode >= 32 && opcode <= 55)
            decode_narrow_transfer(opcode, r, out);
        return !IS_AMONG(opcode, 5, 9, 22, 46, 47);
    }
}

const struct decoder decoder_ppc64le = {
    .decode = decode,
    .callee_saved = ~(REGISTER_BIT(14) - 1),
    .sp = SP,
    .link = LINK,
    .alignment = 4,
    .exit_call = 1,
};
