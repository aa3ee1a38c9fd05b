/* What is inside an unspool_cursor. */
#ifndef UNSPOOL_WALK_CURSOR_H
#define UNSPOOL_WALK_CURSOR_H

#include "unspool/cursor.h"
#include "walk/guard.h"
#include "walk/memory.h"

#define SLOTS_ALWAYS_KNOWN (SLOT_BIT(SLOT_PC) | SLOT_BIT(SLOT_SP))

/* A step records where each register was saved, and reads none that it does not need. The masks are
 * by slot. */
struct registers {
    /* Values, or addresses for those in memory. The pc and the sp are always values. */
    uint64_t words[SLOT_LIMIT];
    uint64_t known;
    uint64_t in_memory;
    uint64_t
        in_context; /* Unless in memory, these still have the starting context as their home. */
    /* A scratch register stays known, for the hand-written CFI that relies on a callee to keep it.
     * Users see only these, which the last step restored or which they set. */
    uint64_t visible_scratch;
    uint64_t pc_address; /* Where the pc was saved, or 0. */
};

enum {
    CURSOR_SUSPENDED = 1 << 0,       /* The starting context was not a signal's. */
    CURSOR_GUESSED = 1 << 1,         /* Some step took a fallback that may be wrong. */
    CURSOR_SP_IS_BOUND = 1 << 2,     /* The true stack pointer may be higher. */
    CURSOR_SPARSE = 1 << 3,          /* A backtrace left out registers that it could have kept... */
    CURSOR_WANTS_REGISTERS = 1 << 4, /* ...and a step has missed them. */
    CURSOR_IN_HOOK = 1 << 5,  /* A hook is turning it into the caller, so it writes no memory. */
    CURSOR_INFERRED = 1 << 6, /* Some step took an inferred rule. */
};

/* How the current frame was found. */
struct provenance {
    uint8_t method;
    uint8_t fallback;
    bool is_interrupted;
    bool is_past_fault; /* It was interrupted by the instruction before its pc. */
};

#define PROVENANCE_INFERRED                                                                        \
    ((struct provenance){UNSPOOL_METHOD_INFERRED, UNSPOOL_FALLBACK_INFERENCE, false, false})

struct __attribute__((may_alias)) cursor {
    struct registers registers;
    struct memory memory;
    struct checked_modules checked;
    struct provenance provenance;
    uint8_t flags;
    uint8_t fallbacks;

    /* Steps that did not simply move up the stack, and a frame to know a circle by. */
    uint16_t detours;
    uint32_t landmark;

    /* For the local space alone. */
    uint32_t depth;
    void *context;
    uintptr_t shadow_stack; /* Its pointer at depth 0, or 0. */
    struct {
        uintptr_t pc;
        uintptr_t sp;
        uintptr_t context; /* 0 if there is none to return through. */
        uint32_t depth;
    } trampoline; /* The last one passed. */
};

_Static_assert(sizeof(struct cursor) <= sizeof(unspool_cursor), "the public type must hold this");

static ALWAYS_INLINE struct cursor *cursor_of(unspool_cursor *cursor)
{
    return (struct cursor *)cursor;
}

static ALWAYS_INLINE const struct cursor *const_cursor_of(const unspool_cursor *cursor)
{
    return (const struct cursor *)cursor;
}

/* Starts a cursor with no register known. The caller then sets at least the pc and the sp. */
static inline void cursor_start(struct cursor *cursor, unspool_space *space, bool is_suspended)
{
    memset(&cursor->registers.known, 0, sizeof *cursor - offsetof(struct cursor, registers.known));
    cursor->memory.space = space;
    cursor->memory.word_size = space->arch->word_size;
    cursor->memory.order = space->arch->order;
    cursor->memory.mode_bits = space->arch->mode_bits;
    cursor->provenance.is_interrupted = !is_suspended;
    cursor->flags = is_suspended ? CURSOR_SUSPENDED : 0;
    cursor->fallbacks = (uint8_t)atomic_load_explicit(&space->fallbacks, memory_order_relaxed);
}

/* A return address may be just past its function, so it is looked up one byte back. The same
 * goes for the pc after a late fault. */
static ALWAYS_INLINE uint64_t cursor_lookup_address(const struct cursor *cursor)
{
    uint64_t pc = cursor->registers.words[SLOT_PC] & ~(uint64_t)cursor->memory.mode_bits;
    return pc - (!cursor->provenance.is_interrupted || cursor->provenance.is_past_fault);
}

/* For a CPU with `late_faults`: works out whether a cursor that has started from bare registers is
 * just past a trap that ends its function. */
void cursor_notice_trap(struct cursor *cursor);

/* A call overwrites the link register, so after a step its slot is free to hold the pc of the frame
 * that was left. */
static inline uint64_t cursor_callee_pc(const struct cursor *cursor)
{
    return cursor->registers.words[SLOT_LINK];
}

/* Tells whether the tables have led to a pc that is no return address. It may find the frame's
 * rule, which the next step would have to do anyway. */
bool cursor_is_at_false_frame(const struct cursor *cursor);

static ALWAYS_INLINE uint64_t return_address_mask(const unspool_space *space)
{
    return atomic_load_explicit(&space->return_address_mask, memory_order_relaxed);
}

static inline void registers_set_value(struct registers *registers, unsigned slot, uint64_t value)
{
    registers->words[slot] = value;
    registers->known |= SLOT_BIT(slot);
    registers->visible_scratch |= SLOT_BIT(slot);
    registers->in_memory &= ~SLOT_BIT(slot);
    registers->in_context &= ~SLOT_BIT(slot);
}

static inline void registers_set_address(struct registers *registers, unsigned slot,
                                         uint64_t address)
{
    registers_set_value(registers, slot, address);
    registers->in_memory |= SLOT_BIT(slot);
}

/* Adds to an address. With a constant `word_size` of 4, a 32-bit host drops the upper halves. */
static ALWAYS_INLINE uint64_t address_add(uint64_t address, int64_t offset, size_t word_size)
{
    uint64_t sum = address + (uint64_t)offset;
    return word_size == sizeof(uint32_t) ? (uint32_t)sum : sum;
}

/* Records where a plain rule says that registers were saved. It touches no others. */
static ALWAYS_INLINE void registers_apply_saves(struct registers *registers,
                                                struct cache_value rule, uint64_t anchor,
                                                size_t word_size)
{
    uint32_t saved = 0;
    if (rule_fp_position(rule) != 0) {
        registers->words[SLOT_FP] =
            address_add(anchor, (int64_t)rule_fp_position(rule) * (int64_t)word_size, word_size);
        saved = SLOT_BIT(SLOT_FP);
    }
    long stride = rule_has(rule, RULE_SAVES_UPWARD) ? (long)word_size : -(long)word_size;
    /* Compilers save registers in order, so there are few gaps to pass over. */
    uint64_t *word = &registers->words[SLOT_FIRST_SAVED];
    uint32_t bit = SLOT_BIT(SLOT_FIRST_SAVED);
    for (uint64_t left = rule_saved_positions(rule); left != 0;
         left >>= RULE_SAVED_BITS, word++, bit <<= 1) {
        long position = (long)(left & RULE_SAVED_MASK);
        if (position != 0) {
            *word = address_add(anchor, position * stride, word_size);
            saved |= bit;
        }
    }
    registers->in_memory |= saved;
    registers->known = (registers->known | saved) & ~SLOT_BIT(SLOT_LINK);
}

/* Reads any known slot. Returns 0, UNSPOOL_ERROR_UNKNOWN_REGISTER, or what the load does. */
int registers_read(const struct registers *registers, struct memory *memory, unsigned slot,
                   uint64_t *value);

/* Sets each register that `layout` has, from `size` bytes in that layout. */
void registers_load_layout(struct registers *registers, const struct arch *arch,
                           const struct register_layout *layout, const void *bytes, size_t size);

/* Returns the slot of a public register number, or -1. */
int slot_of_register(const struct arch *arch, int number);

#endif
