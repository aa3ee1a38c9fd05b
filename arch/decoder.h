/* The form in which a CPU's decoder describes an instruction to src/infer/.
 *
 * It says where control goes, and how the instruction moves words between the integer registers
 * and memory. Of anything else it says only which integer registers are overwritten. Registers have
 * their DWARF numbers, which must be below DECODED_REGISTERS; see `link` for the one exception. */
#ifndef UNSPOOL_ARCH_DECODER_H
#define UNSPOOL_ARCH_DECODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DECODED_REGISTERS = 32,
    REGISTER_ZERO = DECODED_REGISTERS, /* As a source, it reads as 0. */
    REGISTER_OTHER,                    /* As a source, its value is unknown. */
    DECODER_WINDOW = 32,               /* How many bytes a decoder may look at. */
    EFFECTS_LIMIT = 3
};

#define REGISTER_BIT(number) (UINT32_C(1) << (number))

enum flow {
    FLOW_NEXT,
    FLOW_PADDING,     /* A no-op of the kind that aligns what follows. */
    FLOW_LANDING,     /* It marks a place that indirect jumps and calls may go to. */
    FLOW_SYSTEM_CALL, /* The register `via` holds its number. */
    FLOW_CALL,        /* To `target`, or through a pointer if that is 0. It has no effects. */
    FLOW_JUMP,        /* To `target`. */
    FLOW_RETURN,      /* After the effects. It pops any return address, and `target` bytes more. */
    FLOW_TAIL_CALL,   /* A jump through a pointer, in a form that only leaves a function. */
    FLOW_INDIRECT,    /* A jump to the register `via`: a tail call, or a jump table. */
    FLOW_TABLE,       /* A jump that is known to use a table. */
    FLOW_STOP,        /* A trap. */
};

enum effect_kind {
    EFFECT_SET,      /* registers = base + offset */
    EFFECT_ADD,      /* registers = base + the register numbered `offset` */
    EFFECT_SUBTRACT, /* registers = base - the register numbered `offset` */
    EFFECT_LOAD,     /* registers, lowest first = the words from base + offset upward */
    EFFECT_STORE,    /* The reverse. */
};

struct effect {
    uint32_t registers;
    int32_t offset;
    uint8_t kind;
    uint8_t base;
};

struct instruction {
    uint64_t target; /* With the bits that choose an instruction set. */
    /* The registers that get unknown values, after the effects. A call has some only if it enters
     * the kernel, which keeps the rest. */
    uint32_t clobbers;
    uint8_t length;
    uint8_t flow;
    uint8_t via;
    bool is_conditional; /* It may instead do nothing. Set only with a flow that leaves the line. */
    uint8_t effects_count;
    struct effect effects[EFFECTS_LIMIT]; /* In order. */
};

struct decoder {
    /* Fills a zeroed `instruction` from the DECODER_WINDOW bytes at `address`, which has the bits
     * that choose an instruction set. Returns false if it does not know the instruction. */
    bool (*decode)(const uint8_t *code, uint64_t address, struct instruction *instruction);
    /* Returns those bits for `address`, from the DECODER_WINDOW bytes around it. May be NULL. */
    unsigned (*guess_mode)(const uint8_t *code, uint64_t address);

    uint32_t callee_saved; /* Without the stack pointer and the link register. */
    uint8_t sp;
    uint8_t link;          /* The number that stands for the return column, unless calls push. */
    uint8_t tail_register; /* One that tail calls prefer but tables may use too, or 0. */
    uint8_t alignment;     /* Of instructions. */
    /* Where calls push, the ABI aligns the stack pointer to this at each one. Elsewhere it is 0. */
    uint8_t call_alignment;
    uint8_t exit_call; /* The number of the system call that ends a thread. */
    /* Arguments are pushed, a callee may pop one, and code finds its own address by a call. */
    bool pushes_arguments;
    /* A frame pointer just above the sp is most often one. Elsewhere it is a local's address. */
    bool trusts_near_record;
    bool has_cold_parts;    /* GCC moves a function's unlikely blocks to another section. */
    bool has_literal_pools; /* What follows a call that never returns is often data. */
};

extern const struct decoder decoder_x86_64;
extern const struct decoder decoder_i386;
extern const struct decoder decoder_aarch64;
extern const struct decoder decoder_arm;
extern const struct decoder decoder_riscv64;
extern const struct decoder decoder_ppc64le;
extern const struct decoder decoder_s390x;

static inline void instruction_add_effect(struct instruction *instruction, enum effect_kind kind,
                                          uint32_t registers, unsigned base, int32_t offset)
{
    instruction->effects[instruction->effects_count++] =
        (struct effect){registers, offset, (uint8_t)kind, (uint8_t)base};
}

static inline void instruction_set_target(struct instruction *instruction, enum flow flow,
                                          uint64_t address, int32_t distance)
{
    instruction->flow = (uint8_t)flow;
    instruction->target = address + (uint64_t)(int64_t)distance;
}

/* Returns what an instruction adds to the sp, or INT32_MAX if it sets it in some other way. */
static inline int32_t instruction_sp_change(const struct instruction *instruction,
                                            const struct decoder *decoder)
{
    uint32_t sp = REGISTER_BIT(decoder->sp);
    for (unsigned i = 0; i < instruction->effects_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        if ((effect->registers & sp) && effect->kind != EFFECT_STORE)
            return effect->kind == EFFECT_SET && effect->base == decoder->sp ? effect->offset
                                                                             : INT32_MAX;
    }
    return instruction->clobbers & sp ? INT32_MAX : 0;
}

/* Returns `count` bits of `word`, from bit `lowest` upward. */
static inline uint32_t bit_field(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((UINT32_C(1) << count) - 1);
}

/* Reads the low `count` bits of `word` as a signed number. */
static inline int32_t sign_extend(uint32_t word, unsigned count)
{
    return (int32_t)(word << (32 - count)) >> (32 - count);
}

#endif
