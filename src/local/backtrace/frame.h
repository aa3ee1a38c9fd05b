/* A frame of this thread as plain rules see it: a pc, an sp and an fp, in host words. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_FRAME_H
#define UNSPOOL_LOCAL_BACKTRACE_FRAME_H

#include "host.h"
#include "space/space.h"
#include "walk/rule.h"

#define WORD_SIZE sizeof(uintptr_t)

/* It was not interrupted, so its pc is a return address. */
struct plain_frame {
    uintptr_t pc;
    uintptr_t sp;
    /* Few rules use the frame pointer, so it is loaded, and its slot checked, only when one does.
     */
    uintptr_t fp;
    uintptr_t fp_slot; /* Unless this is 0, `fp` is out of date. */
};

/* The part of a stack that may be read: from `low` up to, but not including, `top`. */
struct stack_bounds {
    uintptr_t low;
    uintptr_t top;
};

static ALWAYS_INLINE struct stack_bounds bounds_of(const struct window *window)
{
    return (struct stack_bounds){(uintptr_t)window->base, (uintptr_t)window->base + window->length};
}

/* A rule is usual if these bits of its first word are 0, but for a guard that is known to hold. */
enum {
    UNUSUAL_FLAGS = 0xff & ~(RULE_SAVES_UPWARD | RULE_PARTIAL)
};
#define UNUSUAL_BITS ((uint64_t)UNUSUAL_FLAGS << 32 | (uint64_t)0xffff << 48)

static ALWAYS_INLINE uint64_t usual_bits(unsigned guard)
{
    return (uint64_t)guard << 48;
}

static ALWAYS_INLINE uintptr_t load_word(uintptr_t address)
{
    uintptr_t word;
    memcpy(&word, pointer_to(address), sizeof word);
    return word;
}

static ALWAYS_INLINE uintptr_t frame_lookup_address(const struct plain_frame *frame)
{
    return (frame->pc & ~(uintptr_t)HOST_MODE_BITS) - 1;
}

/* A slot is at or above the sp, which is within the bounds. */
static ALWAYS_INLINE bool frame_has_slot(const struct plain_frame *frame, uintptr_t slot,
                                         struct stack_bounds bounds)
{
    return slot >= frame->sp && slot <= bounds.top - WORD_SIZE;
}

/* Brings `fp` up to date. Returns false if its slot is out of bounds. */
static ALWAYS_INLINE bool frame_load_fp(struct plain_frame *frame, struct stack_bounds bounds)
{
    if (frame->fp_slot == 0)
        return true;
    if (UNLIKELY(frame->fp_slot < bounds.low || frame->fp_slot > bounds.top - WORD_SIZE))
        return false;
    frame->fp = load_word(frame->fp_slot);
    frame->fp_slot = 0;
    return true;
}

static ALWAYS_INLINE uintptr_t sp_distance(struct cache_value rule)
{
    return HOST_CALL_PUSHES ? WORD_SIZE : (uintptr_t)(intptr_t)rule_sp_distance(rule);
}

/* Finds the anchor of a rule that is based on the sp or the fp. Returns false if it is out of
 * bounds. */
static ALWAYS_INLINE bool frame_find_anchor(struct plain_frame *frame, struct cache_value rule,
                                            struct stack_bounds bounds, uintptr_t *anchor)
{
    bool uses_fp = rule_has(rule, RULE_BASE_IS_FP);
    *anchor = 0;
    if (uses_fp && !frame_load_fp(frame, bounds))
        return false;
    *anchor = (uses_fp ? frame->fp : frame->sp) + (uintptr_t)(intptr_t)rule_offset(rule);
    /* The anchor may be in the caller's frame, so a wrong fp could lead down the stack. */
    return frame_has_slot(frame, *anchor, bounds) &&
           (HOST_CALL_PUSHES || !uses_fp || *anchor + sp_distance(rule) > frame->sp);
}

/* Returns the caller's `fp_slot`. */
static ALWAYS_INLINE uintptr_t frame_fp_slot_after(const struct plain_frame *frame,
                                                   struct cache_value rule, uintptr_t anchor)
{
    uintptr_t slot = anchor + (uintptr_t)(intptr_t)rule_fp_position(rule) * WORD_SIZE;
    return choose_word(rule_fp_position(rule) != 0, slot, frame->fp_slot);
}

static ALWAYS_INLINE void frame_note_saved_fp(struct plain_frame *frame, struct cache_value rule,
                                              uintptr_t anchor)
{
    frame->fp_slot = frame_fp_slot_after(frame, rule, anchor);
}

/* Moves to the caller, whose pc is in `pc_slot`. */
static ALWAYS_INLINE void frame_leave(struct plain_frame *frame, struct cache_value rule,
                                      uintptr_t anchor, uintptr_t pc_slot)
{
    frame_note_saved_fp(frame, rule, anchor);
    frame->pc = load_word(pc_slot) & host_return_address_mask();
    frame->sp = pc_slot + sp_distance(rule);
}

#endif
