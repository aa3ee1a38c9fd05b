/* Decodes x86-64 and i386 instructions (Intel SDM, volume 2, chapter 2 and appendix A). It knows
 * the length of all of them, and the meaning of those that build frames or change the flow. */
#include "decoder.h"
#include "instruction.h"

enum {
    LENGTH_LIMIT = 15,
    PREFIXES_LIMIT = LENGTH_LIMIT - 1,
    ESCAPE = 0x0f,
    MOD_REGISTER = 3
};

/* The CPU's own numbers for registers. */
enum {
    AX,
    CX,
    DX,
    BX,
    SP,
    BP,
    R11 = 11
};

/* An opcode is its last byte plus one of these. */
enum {
    MAP_0F = 0x100,
    MAP_0F38 = 0x200,
    MAP_0F3A = 0x300,
    MAP_XOP_8 = 0x800,
    MAP_XOP_A = 0xa00
};

/* The form of an opcode: its immediate, whether it has a ModRM byte, and what it overwrites. */
enum {
    IMMEDIATE_BYTE = 1,
    IMMEDIATE_WORD,
    IMMEDIATE_ENTER,
    IMMEDIATE_SIZED, /* Two or four bytes, by the operand size. */
    IMMEDIATE_FULL,  /* The same, or eight. */
    IMMEDIATE_ADDRESS,
    IMMEDIATE_FAR,
    IMMEDIATE_MASK = 7,
    HAS_MODRM = 0x08,
    WRITES_REG = 0x10,
    WRITES_RM = 0x20,
    WRITES_AX = WRITES_REG, /* Its meaning without HAS_MODRM. */
    WRITES_OPCODE_REGISTER = WRITES_RM,
    IS_BYTE = 0x40,
    ONLY_32_BIT = 0x80,
    INVALID = 0xff
};

/* Short names for the maps: m has ModRM; r, e, a and o write the reg field, the r/m field, the
 * accumulator and the register in the opcode; b is on bytes; 1, z and v are immediates. */
/* clang-format off */
enum {
    no = 0, xx = INVALID, i1 = IMMEDIATE_BYTE, i2 = IMMEDIATE_WORD, iz = IMMEDIATE_SIZED,
    en = IMMEDIATE_ENTER, ia = IMMEDIATE_ADDRESS,
    m = HAS_MODRM, m1 = m | i1, mz = m | iz,
    r = m | WRITES_REG, rb = r | IS_BYTE, r1 = r | i1, rz = r | iz,
    e = m | WRITES_RM, eb = e | IS_BYTE, e1 = e | i1, eb1 = eb | i1, ez = e | iz,
    re = r | e, reb = re | IS_BYTE,
    a = WRITES_AX, a1 = a | i1, az = a | iz, aa = a | ia,
    o = WRITES_OPCODE_REGISTER, ob1 = o | IS_BYTE | i1, ov = o | IMMEDIATE_FULL,
    L = ONLY_32_BIT, La = L | a, La1 = L | a1, Lm = L | m, Lr = L | r, Lb1 = L | eb1,
    Lf = L | IMMEDIATE_FAR,
};

static const uint8_t forms[2 * 256] = {
/*        0    1    2    3    4    5    6    7    8    9    a    b    c    d    e    f */
/* 00 */  eb,  e,   rb,  r,   a1,  az,  L,   L,   eb,  e,   rb,  r,   a1,  az,  L,   xx,
/* 10 */  eb,  e,   rb,  r,   a1,  az,  L,   L,   eb,  e,   rb,  r,   a1,  az,  L,   L,
/* 20 */  eb,  e,   rb,  r,   a1,  az,  xx,  La,  eb,  e,   rb,  r,   a1,  az,  xx,  La,
/* 30 */  eb,  e,   rb,  r,   a1,  az,  xx,  La,  m,   m,   m,   m,   i1,  iz,  xx,  La,
/* 40 */  o,   o,   o,   o,   o,   o,   o,   o,   o,   o,   o,   o,   o,   o,   o,   o,
/* 50 */  no,  no,  no,  no,  no,  no,  no,  no,  no,  no,  no,  no,  no,  no,  no,  no,
/* 60 */  L,   L,   Lm,  r,   xx,  xx,  xx,  xx,  iz,  rz,  i1,  r1,  no,  no,  no,  no,
/* 70 */  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,  i1,
/* 80 */  eb1, ez,  Lb1, e1,  m,   m,   reb, re,  eb,  e,   rb,  r,   e,   r,   m,   e,
/* 90 */  no,  o,   o,   o,   o,   o,   o,   o,   a,   no,  Lf,  no,  no,  no,  no,  a,
/* a0 */  aa,  aa,  ia,  ia,  no,  no,  no,  no,  i1,  iz,  no,  no,  a,   a,   no,  no,
/* b0 */  ob1, ob1, ob1, ob1, ob1, ob1, ob1, ob1, ov,  ov,  ov,  ov,  ov,  ov,  ov,  ov,
/* c0 */  eb1, e1,  i2,  no,  Lr,  Lr,  eb1, ez,  en,  no,  i2,  no,  no,  i1,  L,   no,
/* d0 */  eb,  e,   eb,  e,   La1, La1, xx,  a,   m,   m,   m,   m,   m,   m,   m,   m,
/* e0 */  i1,  i1,  i1,  i1,  a1,  a1,  i1,  i1,  iz,  iz,  Lf,  i1,  a,   a,   no,  no,
/* f0 */  xx,  no,  xx,  xx,  no,  no,  eb,  e,   no,  no,  no,  no,  no,  no,  eb,  e,
/* After 0f: */
/* 00 */  m,   m,   r,   r,   xx,  no,  no,  no,  no,  no,  xx,  no,  xx,  m,   no,  m1,
/* 10 */  m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,
/* 20 */  m,   m,   m,   m,   xx,  xx,  xx,  xx,  m,   m,   m,   m,   r,   r,   m,   m,
/* 30 */  no,  a,   a,   a,   no,  no,  xx,  no,  xx,  xx,  xx,  xx,  xx,  xx,  xx,  xx,
/* 40 */  r,   r,   r,   r,   r,   r,   r,   r,   r,   r,   r,   r,   r,   r,   r,   r,
/* 50 */  r,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,
/* 60 */  m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,
/* 70 */  m1,  m1,  m1,  m1,  m,   m,   m,   no,  m,   m,   m,   m,   m,   m,   e,   m,
/* 80 */  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,  iz,
/* 90 */  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,  eb,
/* a0 */  no,  no,  a,   m,   e1,  e,   m,   m,   no,  no,  no,  e,   e1,  e,   m,   r,
/* b0 */  eb,  e,   r,   e,   r,   r,   r,   r,   r,   m,   e1,  e,   r,   r,   r,   r,
/* c0 */  reb, re,  m1,  m,   m1,  r1,  m1,  e,   o,   o,   o,   o,   o,   o,   o,   o,
/* d0 */  m,   m,   m,   m,   m,   m,   m,   r,   m,   m,   m,   m,   m,   m,   m,   m,
/* e0 */  m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,
/* f0 */  m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,   m,
};
/* clang-format on */

/* An instruction, taken apart. Registers have the CPU's numbers. */
struct fields {
    const uint8_t *next;
    bool is_64_bit;
    bool has_operand_prefix;
    bool has_address_prefix;
    bool has_segment;
    bool has_repeat; /* The prefix f3. */
    bool is_vector;  /* It has a VEX, EVEX or XOP prefix. */
    uint8_t rex;
    unsigned opcode;
    unsigned form;
    unsigned mod;
    unsigned reg;
    unsigned rm;   /* Also the register in an opcode. */
    unsigned base; /* Of a memory operand, or REGISTER_OTHER. */
    bool is_indexed;
    int32_t displacement;
    int32_t immediate;
};

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    REX = 0x40
};

/* Of a number longer than four bytes, this keeps the low four. */
static int32_t take_number(struct fields *fields, unsigned size)
{
    uint32_t word = instruction_32(fields->next);
    fields->next += size;
    return size == 0 ? 0 : sign_extend(word, size < 4 ? 8 * size : 32);
}

static bool take_prefix(struct fields *fields)
{
    uint8_t byte = *fields->next;
    bool is_rex = fields->is_64_bit && (byte & 0xf0) == REX;
    if (byte == 0x66)
        fields->has_operand_prefix = true;
    else if (byte == 0x67)
        fields->has_address_prefix = true;
    else if (byte == 0x64 || byte == 0x65)
        fields->has_segment = true;
    else if (byte == 0xf3)
        fields->has_repeat = true;
    else if (!is_rex && (byte & 0xe7) != 0x26 && byte != 0xf0 && byte != 0xf2)
        return false;
    /* A REX prefix counts only if it is the last. */
    fields->rex = is_rex ? byte : 0;
    fields->next++;
    return true;
}

/* Takes a VEX, EVEX or XOP prefix, and returns its map, or returns 0. On i386 the same first bytes
 * are older instructions, unless what would be their ModRM byte names a register. */
static unsigned take_vector_prefix(struct fields *fields)
{
    const uint8_t *code = fields->next;
    bool is_xop = code[0] == 0x8f && (code[1] & 0x1f) >= 8;
    bool is_vex = (code[0] == 0xc4 || code[0] == 0xc5 || code[0] == 0x62) &&
                  (fields->is_64_bit || code[1] >> 6 == MOD_REGISTER);
    if (!is_xop && !is_vex)
        return 0;
    bool is_short = code[0] == 0xc5;
    unsigned map = is_short ? 1 : code[1] & (code[0] == 0x62 ? 0x07 : 0x1f);
    if (map == 0)
        return 0;
    fields->is_vector = true;
    fields->has_repeat = (code[is_short ? 1 : 2] & 3) == 2;
    if (fields->is_64_bit)
        fields->rex = (uint8_t)(REX | ((code[1] >> 5 ^ 7) & (is_short ? REX_R : 7)));
    fields->next += is_short ? 2 : code[0] == 0x62 ? 4 : 3;
    return map << 8;
}

static unsigned form_of(const struct fields *fields)
{
    unsigned opcode = fields->opcode;
    unsigned byte = opcode & 0xff;
    switch (opcode & ~0xffU) {
    case 0:
        return forms[opcode];
    case MAP_0F:
        /* The mask instructions take the places of cmov and set, and this movq is all vectors. */
        if (fields->is_vector && (byte >> 4 == 4 || byte >> 4 == 9))
            return byte == 0x93 ? r : m;
        return byte == 0x7e && fields->has_repeat ? m : forms[opcode];
    case MAP_0F38:
        /* crc32, movbe, adcx and BMI. Some of those use the reg field as an opcode or a source. */
        return byte >= 0xf0 && byte <= 0xf7 && byte != 0xf1 && byte != 0xf3 ? r : m;
    case MAP_0F3A:
        return byte == 0xf0 ? r1 : byte >= 0x14 && byte <= 0x17 ? e1 : m1;
    case 0x500: /* Half-precision arithmetic. */
    case 0x600:
    case MAP_XOP_8 + 0x100:
        return m;
    case MAP_XOP_8:
        return m1;
    case MAP_XOP_A:
        return rz;
    default:
        return INVALID;
    }
}

static void take_opcode(struct fields *fields)
{
    unsigned map = take_vector_prefix(fields);
    if (map == 0 && fields->next[0] == ESCAPE) {
        uint8_t second = fields->next[1];
        map = second == 0x38 ? MAP_0F38 : second == 0x3a ? MAP_0F3A : MAP_0F;
        fields->next += map == MAP_0F ? 1 : 2;
    }
    fields->opcode = map | *fields->next++;
    fields->form = form_of(fields);
    fields->mod = MOD_REGISTER;
    fields->rm = (fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0);
    fields->base = REGISTER_OTHER;
}

static void take_modrm(struct fields *fields)
{
    unsigned modrm = *fields->next++;
    unsigned high_base = fields->rex & REX_B ? 8 : 0;
    unsigned mod = fields->mod = modrm >> 6;
    unsigned base = modrm & 7;
    fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
    fields->rm = base | high_base;
    if (mod == MOD_REGISTER)
        return;
    if (fields->has_address_prefix && !fields->is_64_bit) {
        fields->next += mod == 0 && base == 6 ? 2 : mod;
        return;
    }
    if (base == SP) {
        unsigned sib = *fields->next++;
        fields->is_indexed = (sib >> 3 & 7) != SP || (fields->rex & REX_X);
        base = sib & 7;
    }
    bool has_no_base = mod == 0 && base == BP;
    fields->displacement = take_number(fields, mod == 2 || has_no_base ? 4 : mod);
    if (!has_no_base && !fields->has_segment && !fields->has_address_prefix)
        fields->base = base | high_base;
}

static unsigned immediate_size(const struct fields *fields)
{
    unsigned sized = fields->has_operand_prefix && !(fields->rex & REX_W) ? 2 : 4;
    /* In group 3 only test has an immediate. SSE4a's extrq and insertq have two. */
    if ((fields->opcode | 1) == 0xf7 && (fields->reg & 7) < 2)
        return fields->opcode & 1 ? sized : 1;
    if (fields->opcode == (MAP_0F | 0x78) && !fields->is_vector)
        return 2;
    switch (fields->form & IMMEDIATE_MASK) {
    case IMMEDIATE_SIZED:
        return sized;
    case IMMEDIATE_FULL:
        return fields->rex & REX_W ? 8 : sized;
    case IMMEDIATE_ADDRESS:
        return (fields->is_64_bit ? 8U : 4U) >> fields->has_address_prefix;
    case IMMEDIATE_FAR:
        return sized + 2;
    default:
        return fields->form & IMMEDIATE_MASK;
    }
}

static unsigned dwarf_number(const struct fields *fields, unsigned number)
{
    static const uint8_t of_x86_64[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return fields->is_64_bit && number < sizeof of_x86_64 ? of_x86_64[number] : number;
}

static uint32_t bit_of(const struct fields *fields, unsigned number)
{
    /* Without REX, the byte registers from 4 up are the second bytes of the first four. */
    if ((fields->form & IS_BYTE) && !fields->rex)
        number &= 3;
    return REGISTER_BIT(dwarf_number(fields, number));
}

static uint32_t written_registers(const struct fields *fields)
{
    uint32_t written = 0;
    if (fields->form & WRITES_REG)
        written = bit_of(fields, fields->form & HAS_MODRM ? fields->reg : AX);
    if ((fields->form & WRITES_RM) && fields->mod == MOD_REGISTER)
        written |= bit_of(fields, fields->rm);
    return written;
}

/* An effect says exactly what becomes of its register, so that is no longer clobbered. */
static void add_effect(const struct fields *fields, struct instruction *out, enum effect_kind kind,
                       unsigned number, unsigned base, int32_t offset)
{
    uint32_t bit = bit_of(fields, number);
    out->clobbers &= ~bit;
    instruction_add_effect(out, kind, bit, dwarf_number(fields, base), offset);
}

static void move_sp(const struct fields *fields, struct instruction *out, int words)
{
    int word_size = fields->has_operand_prefix ? 2 : fields->is_64_bit ? 8 : 4;
    add_effect(fields, out, EFFECT_SET, SP, SP, words * word_size);
}

static void push(const struct fields *fields, struct instruction *out, unsigned number)
{
    add_effect(fields, out, EFFECT_STORE, number, SP, fields->is_64_bit ? -8 : -4);
    move_sp(fields, out, -1);
}

static void pop(const struct fields *fields, struct instruction *out, unsigned number)
{
    add_effect(fields, out, EFFECT_LOAD, number, SP, 0);
    if (number != SP)
        move_sp(fields, out, 1);
}

/* Describes the moves and additions on whole words. */
static void describe_word(const struct fields *fields, struct instruction *out)
{
    bool is_register = fields->mod == MOD_REGISTER;
    /* Bit 1 of these opcodes says which operand is the destination. */
    unsigned to = fields->opcode & 2 ? fields->reg : fields->rm;
    unsigned from = fields->opcode & 2 ? fields->rm : fields->reg;
    switch (fields->opcode) {
    case 0x01: /* add */
    case 0x03:
    case 0x29: /* sub */
    case 0x2b:
        if (is_register)
            add_effect(fields, out, fields->opcode < 0x29 ? EFFECT_ADD : EFFECT_SUBTRACT, to, to,
                       (int32_t)dwarf_number(fields, from));
        break;
    case 0x81: /* add and sub, with an immediate */
    case 0x83:
        if (is_register && (fields->reg == 0 || fields->reg == 5) && fields->immediate != INT32_MIN)
            add_effect(fields, out, EFFECT_SET, fields->rm, fields->rm,
                       fields->reg == 0 ? fields->immediate : -fields->immediate);
        break;
    case 0x89: /* mov */
    case 0x8b:
        if (is_register)
            add_effect(fields, out, EFFECT_SET, to, from, 0);
        else if (!fields->is_indexed)
            add_effect(fields, out, fields->opcode & 2 ? EFFECT_LOAD : EFFECT_STORE, fields->reg,
                       fields->base, fields->displacement);
        break;
    case 0x8d: /* lea */
        if (!fields->is_indexed)
            add_effect(fields, out, EFFECT_SET, fields->reg, fields->base, fields->displacement);
        /* This is i386's long no-op. */
        if (fields->reg == fields->base && !fields->is_indexed && fields->displacement == 0)
            out->flow = FLOW_PADDING;
        break;
    default:
        break;
    }
}

/* Group 5: inc, dec, call, jmp and push. */
static void describe_group_5(const struct fields *fields, struct instruction *out)
{
    unsigned operation = fields->reg & 7;
    if (operation >= 2)
        out->clobbers = 0;
    if (operation == 2) {
        out->flow = FLOW_CALL;
        /* The i386 C libraries keep the vDSO's entry to the kernel at %gs:16. */
        if (!fields->is_64_bit && fields->has_segment && fields->displacement == 16)
            out->clobbers = bit_of(fields, AX);
    } else if (operation == 4 && fields->mod == MOD_REGISTER) {
        out->flow = FLOW_INDIRECT;
        out->via = (uint8_t)dwarf_number(fields, fields->rm);
    } else if (operation == 4) {
        /* A slot of the GOT or of a virtual table, unless an index may have been added. */
        out->flow = fields->is_indexed ? FLOW_TABLE : FLOW_TAIL_CALL;
        if (!fields->is_indexed && fields->base != REGISTER_OTHER && fields->displacement == 0) {
            out->flow = FLOW_INDIRECT;
            out->via = REGISTER_ZERO;
        }
    } else if (operation == 6) {
        /* The head of a PLT pushes one slot of the GOT, and jumps through the next. The resolver
         * pops that word and the one that the stub pushed. */
        bool starts_resolver = out->length == 6 && fields->next[0] == 0xff &&
                               (fields->next[1] & 0x38) == 0x20 &&
                               fields->next[-5] == (fields->next[1] | 0x10);
        move_sp(fields, out, starts_resolver ? 1 : -1);
        out->flow = starts_resolver ? FLOW_TAIL_CALL : FLOW_NEXT;
    } else if (operation >= 2) {
        out->flow = FLOW_STOP;
    }
}

static void describe_jump(const struct fields *fields, uint64_t end, enum flow flow,
                          struct instruction *out)
{
    instruction_set_target(out, flow, end, fields->immediate);
    if (!fields->is_64_bit)
        out->target &= UINT32_MAX;
}

/* Describes the opcodes that come in rows. Returns false for any other. */
static bool describe_row(const struct fields *fields, uint64_t end, struct instruction *out)
{
    unsigned row = fields->opcode & ~7U;
    if ((row | 8) == 0x78 || (row | 8) == (MAP_0F | 0x88) || (fields->opcode | 3) == 0xe3) {
        describe_jump(fields, end, FLOW_JUMP, out);
        out->is_conditional = true;
    } else if (row == 0x50) {
        push(fields, out, fields->rm);
    } else if (row == 0x58) {
        pop(fields, out, fields->rm);
    } else if ((row | 8) == 0xb8 && !(fields->rex & REX_W) && !fields->has_operand_prefix &&
               fields->immediate >= 0 && (row == 0xb8 || fields->rm == AX)) {
        /* A move to al is taken to set all of rax, as it does before a system call. */
        add_effect(fields, out, EFFECT_SET, fields->rm, REGISTER_ZERO, fields->immediate);
    } else {
        return false;
    }
    return true;
}

static void describe(const struct fields *fields, uint64_t end, struct instruction *out)
{
    unsigned operation = fields->reg & 7;
    out->clobbers = written_registers(fields);
    if (describe_row(fields, end, out))
        return;
    switch (fields->opcode) {
    case 0x00: /* Two zero bytes are a valid addition, but are far likelier to be a gap. */
        if (fields->next[-1] == 0 && out->length == 2)
            out->flow = FLOW_STOP;
        break;
    case 0x06: /* Pushes of segment registers, immediates and flags. */
    case 0x0e:
    case 0x16:
    case 0x1e:
    case 0x68:
    case 0x6a:
    case 0x9c:
    case MAP_0F | 0xa0:
    case MAP_0F | 0xa8:
        move_sp(fields, out, -1);
        break;
    case 0x07: /* The matching pops, and a pop to memory. */
    case 0x17:
    case 0x1f:
    case 0x8f:
    case 0x9d:
    case MAP_0F | 0xa1:
    case MAP_0F | 0xa9:
        move_sp(fields, out, 1);
        break;
    case 0x60: /* pusha */
        move_sp(fields, out, -8);
        break;
    case 0x61: /* popa */
        move_sp(fields, out, 8);
        out->clobbers = 0xff & ~bit_of(fields, SP);
        break;
    case 0x80: /* Group 1, whose last operation is cmp. */
    case 0x81:
    case 0x83:
        if (operation == 7)
            out->clobbers = 0;
        break;
    case 0x90:
    case MAP_0F | 0x1f:
        out->flow = fields->has_repeat ? FLOW_NEXT : FLOW_PADDING;
        break;
    case MAP_0F | 0x1e: /* endbr64 and endbr32 */
        out->flow = operation == 7 ? FLOW_LANDING : FLOW_NEXT;
        break;
    case 0xc2:
    case 0xc3:
        out->flow = FLOW_RETURN;
        out->target = (uint16_t)fields->immediate;
        break;
    case 0xc8: /* enter */
        push(fields, out, BP);
        add_effect(fields, out, EFFECT_SET, BP, SP, 0);
        out->clobbers = bit_of(fields, SP);
        break;
    case 0xc9: /* leave */
        add_effect(fields, out, EFFECT_SET, SP, BP, 0);
        pop(fields, out, BP);
        break;
    case 0xcd: /* int */
        out->flow = (uint8_t)fields->immediate == 0x80 ? FLOW_SYSTEM_CALL : FLOW_STOP;
        out->clobbers = bit_of(fields, AX);
        break;
    case MAP_0F | 0x05: /* syscall and sysenter */
    case MAP_0F | 0x34:
        out->flow = FLOW_SYSTEM_CALL;
        out->clobbers = bit_of(fields, AX) | bit_of(fields, CX) | bit_of(fields, R11);
        break;
    case 0xe8: /* A call of the next instruction only pushes its address. */
        if (fields->immediate == 0)
            move_sp(fields, out, -1);
        else
            describe_jump(fields, end, FLOW_CALL, out);
        break;
    case 0xe9:
    case 0xeb:
        describe_jump(fields, end, FLOW_JUMP, out);
        break;
    case 0xf6: /* Group 3: only not and neg write their operand. */
    case 0xf7:
        if (operation != 2 && operation != 3)
            out->clobbers = operation < 2 ? 0 : bit_of(fields, AX) | bit_of(fields, DX);
        break;
    case 0xff:
        describe_group_5(fields, out);
        break;
    case MAP_0F | 0xa2: /* cpuid */
        out->clobbers |= bit_of(fields, BX) | bit_of(fields, CX) | bit_of(fields, DX);
        break;
    case 0x9a: /* Far calls, jumps and returns, and the traps. */
    case 0xca:
    case 0xcb:
    case 0xcc:
    case 0xcf:
    case 0xea:
    case 0xf4:
    case MAP_0F | 0x0b:
    case MAP_0F | 0xb9:
    case MAP_0F | 0xff:
        out->flow = FLOW_STOP;
        break;
    default:
        break;
    }
    if (fields->is_64_bit ? fields->rex & REX_W : !fields->has_operand_prefix)
        describe_word(fields, out);
}

static bool decode(const uint8_t *code, uint64_t address, bool is_64_bit, struct instruction *out)
{
    struct fields fields = {.next = code, .is_64_bit = is_64_bit};
    while (take_prefix(&fields))
        if (fields.next - code > PREFIXES_LIMIT)
            return false;
    take_opcode(&fields);
    if (fields.form == INVALID || (is_64_bit && (fields.form & ONLY_32_BIT)))
        return false;
    if (fields.form & HAS_MODRM)
        take_modrm(&fields);
    fields.immediate = take_number(&fields, immediate_size(&fields));
    if (fields.next - code > LENGTH_LIMIT)
        return false;
    out->length = (uint8_t)(fields.next - code);
    describe(&fields, address + out->length, out);
    return true;
}

static bool decode_x86_64(const uint8_t *code, uint64_t address, struct instruction *out)
{
    return decode(code, address, true, out);
}

static bool decode_i386(const uint8_t *code, uint64_t address, struct instruction *out)
{
    return decode(code, address, false, out);
}

const struct decoder decoder_x86_64 = {
    .decode = decode_x86_64,
    .callee_saved = REGISTER_BIT(3) | REGISTER_BIT(6) | 0xf000, /* rbx, rbp, and r12 to r15 */
    .sp = 7,
    .alignment = 1,
    .call_alignment = 16,
    .has_cold_parts = true,
    .trusts_near_record = true,
    .exit_call = 60,
};

const struct decoder decoder_i386 = {
    .decode = decode_i386,
    .callee_saved = REGISTER_BIT(BX) | 0xe0, /* ebx, ebp, esi and edi */
    .sp = SP,
    .alignment = 1,
    .call_alignment = 16,
    .has_cold_parts = true,
    .exit_call = 1,
    .pushes_arguments = true,
};
