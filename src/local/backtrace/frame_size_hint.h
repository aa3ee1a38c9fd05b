/* Hints: a guess at each frame's size, so that a walk need not wait for its rule.
 *
 * A large program's rules do not fit the fastest cache, and each frame would stall on one before it
 * could load the next return address. A hint is one byte, found by a shift, and neighbouring code
 * shares its cache line. The walk goes on by the hint while the rule is still on its way, and
 * compares the two with a branch, which the CPU takes on trust. So a hint decides only how fast the
 * answer comes: it needs no tag, no generation and no ordering. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_FRAME_SIZE_HINT_H
#define UNSPOOL_LOCAL_BACKTRACE_FRAME_SIZE_HINT_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    HINTS = 32 << 10,
    HINT_GRANULE_BITS = 5,
    HINT_NONE = 0, /* It suggests a frame record. Any other is the frame's size in words. */
    /* Two sites may share a hint. So that they do not keep a cache line bouncing between threads,
     * only one walk in this many corrects a hint that is set. */
    WALKS_PER_CORRECTION = 16,
};

extern __attribute__((visibility("hidden"))) _Atomic uint8_t frame_hints[HINTS];

static ALWAYS_INLINE _Atomic uint8_t *frame_size_hint_for(uintptr_t pc)
{
    return &frame_hints[(pc >> HINT_GRANULE_BITS) % HINTS];
}

static ALWAYS_INLINE void frame_size_hint_teach(uintptr_t pc, intptr_t offset, bool uses_fp,
                                                bool may_correct)
{
    HIDE_VALUE(pc); /* Sharing the hint's address would cost the usual path an addition. */
    uintptr_t words = uses_fp ? HINT_NONE : (uintptr_t)offset / sizeof(uintptr_t) + 1;
    uint8_t old = atomic_load_explicit(frame_size_hint_for(pc), memory_order_relaxed);
    if (words <= UINT8_MAX && words != old && (may_correct || old == HINT_NONE))
        atomic_store_explicit(frame_size_hint_for(pc), (uint8_t)words, memory_order_relaxed);
}

#endif
