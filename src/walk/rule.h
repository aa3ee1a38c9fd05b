/* A rule: all that one step needs, in the two words of a cache entry.
 *
 * Nearly every row is "plain": the return address is at a fixed offset from a base register, and
 * the CFA and the saved registers are close to it. Measuring from the return address, the anchor,
 * leaves one addition between finding a rule and loading the next pc.
 *
 *   first    bits 0-31   the anchor's offset from the base register, signed
 *                 32-39  RULE_* flags, with the base register's slot less 1 in the low three
 *                 40-47  where the frame pointer is saved: words from the anchor, signed, or 0
 *                 48-63  the guard
 *   second   bits 0-15   bytes from the return address up to the caller's sp, signed
 *                 16-63  for each slot from SLOT_FIRST_SAVED, four bits: where it is saved, in
 *                        words from the anchor, or 0
 *
 * Any other rule is special. Its low 32 bits say what to do, and its third field holds FACT_*. */
#ifndef UNSPOOL_WALK_RULE_H
#define UNSPOOL_WALK_RULE_H

#include "cache/table.h"
#include "cfi/row.h"

enum {
    RULE_BASE_MASK = 0x07,
    RULE_BASE_IS_FP = SLOT_FP - SLOT_SP,
    RULE_INFERRED = 0x08,     /* It is from no table, so where it leads must be checked. */
    RULE_SAVES_UPWARD = 0x10, /* The saved registers are above the anchor, not below. */
    RULE_PARTIAL = 0x20, /* It gives the pc, sp and fp, but the other registers need the row. */
    RULE_REALIGNED =
        0x40, /* The anchor holds the CFA, and the return address is just below that. */
    RULE_SPECIAL = 0x80,
    RULE_SAVED_BITS = 4,
    RULE_SAVED_MASK = 0xf,
};

/* What could make a cached value stale, short of a flush. Any other guard is a module's ID. */
enum {
    GUARD_NONE = 0,
    GUARD_VACANT = 0xfffe, /* A module or a registration may come to the address. */
    GUARD_RANGE = 0xffff   /* The registration may go. */
};

enum rule_action {
    ACTION_NO_DATA,
    ACTION_OUTERMOST,
    ACTION_ROW,          /* Compute the row again, and apply it whole. */
    ACTION_FRAME_RECORD, /* The code is declared to keep one. */
    ACTION_FRAME_EDGE,   /* As that, but here it has not been built or is gone. */
    ACTION_HOOK,
    ACTION_UNCALLED,   /* The return address is the start of a function, and follows no call. */
    ACTION_TRAMPOLINE, /* Plus the index of the architecture's trampoline. */
};

enum {
    FACT_IN_CODE = 1 << 0,        /* A module or a registration says that the address is code. */
    FACT_NOT_CODE = 1 << 1,       /* It cannot be. */
    FACT_HAS_ROW = 1 << 2,        /* A table covers it. */
    FACT_SIGNAL_FRAME = 1 << 3,   /* The table marks it as a signal frame. */
    FACT_PROCESS_ENTRY = 1 << 4,  /* It is in the first instructions of a program. */
    FACT_IMPRECISE = 1 << 5,      /* The table's row may not hold if the pc was interrupted. */
    FACT_LEFT_TO_RECORD = 1 << 6, /* A call ends here, and inference has no row for its return. */
};

/* The cache also holds notes on an address, each kind under a key with its own top bits. A wild pc
 * can equal such a key, so a note's flags say what it is, and make it special. */
enum note_kind {
    NOTE_RETURN_SITE = 1,
    NOTE_PROCEDURE_START,
    NOTE_PROCEDURE_END,
    NOTE_PROCEDURE_FDE,
    NOTE_INFERRED,
    NOTE_INFERRED_RETURN
};

/* The top bits keep the keys apart. A home set ignores those, so bits that even the smallest table
 * heeds move each kind to another: a rule and its two notes would not fit in one. */
static inline uint64_t note_key(enum note_kind kind, uint64_t address)
{
    return address ^ (uint64_t)kind * ((UINT64_C(1) << 61) + (1 << 9));
}

static inline struct cache_value rule_make(uint32_t low, unsigned flags, uint8_t third,
                                           uint64_t second)
{
    return (struct cache_value){low | (uint64_t)flags << 32 | (uint64_t)third << 40, second};
}

static inline struct cache_value rule_guarded(struct cache_value rule, unsigned guard)
{
    return (struct cache_value){rule.first | (uint64_t)guard << 48, rule.second};
}

/* One key serves an interrupted pc and the return address after it, which may differ in this. */
static inline struct cache_value rule_special(unsigned on_return, unsigned on_interrupt,
                                              unsigned facts)
{
    return rule_make(on_return | on_interrupt << 8, RULE_SPECIAL, (uint8_t)facts, 0);
}

static ALWAYS_INLINE int32_t rule_offset(struct cache_value rule)
{
    return (int32_t)rule.first;
}

static ALWAYS_INLINE unsigned rule_flags(struct cache_value rule)
{
    return (uint8_t)(rule.first >> 32);
}

/* Tests flags without a shift. */
static ALWAYS_INLINE bool rule_has(struct cache_value rule, unsigned flags)
{
    return rule.first & (uint64_t)flags << 32;
}

static ALWAYS_INLINE bool rule_is_inferred(struct cache_value rule)
{
    return (rule_flags(rule) & (RULE_INFERRED | RULE_SPECIAL)) == RULE_INFERRED;
}

/* An inferred rule must lead to a return address. If the cache has a plain rule for the one that it
 * gave, an earlier walk has stood there, which is proof enough for a step that makes no call. */
static ALWAYS_INLINE bool landing_is_known(const struct cache_table *table, uintptr_t address)
{
    struct cache_hit hit;
    return (table_probe(table, address, 0, &hit) || table_find(table, address, &hit)) &&
           !rule_has(hit.value, RULE_SPECIAL);
}

static ALWAYS_INLINE int rule_fp_position(struct cache_value rule)
{
    return (int8_t)(rule.first >> 40);
}

static ALWAYS_INLINE unsigned rule_guard(struct cache_value rule)
{
    return (unsigned)(rule.first >> 48);
}

static ALWAYS_INLINE int rule_sp_distance(struct cache_value rule)
{
    return (int16_t)rule.second;
}

static ALWAYS_INLINE uint64_t rule_saved_positions(struct cache_value rule)
{
    return rule.second >> 16;
}

static inline unsigned rule_action(struct cache_value rule, bool is_interrupted)
{
    return (uint8_t)(rule.first >> (is_interrupted ? 8 : 0));
}

static inline unsigned rule_facts(struct cache_value rule)
{
    return (uint8_t)(rule.first >> 40);
}

/* A trampoline that no table describes is known only by its bytes, which is a fallback. */
static inline bool rule_is_described_signal_frame(struct cache_value rule)
{
    const unsigned described = FACT_HAS_ROW | FACT_SIGNAL_FRAME;
    return (rule_facts(rule) & described) == described;
}

/* Tells whether a frame pointer is fit to follow, in a frame with the stack pointer `sp`. */
static ALWAYS_INLINE bool may_be_frame_record(uint64_t fp, uint64_t sp, size_t word_size)
{
    return (fp & (word_size - 1)) == 0 && fp >= sp;
}

/* Packs a row of tracked registers. One that is not plain becomes ACTION_ROW or ACTION_OUTERMOST.
 * `fde` is read only if the row has expressions. */
struct cache_value rule_from_row(const struct arch *arch, const struct cfi_fde *fde,
                                 const struct cfi_row *row);

#endif
