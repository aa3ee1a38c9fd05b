/* Finishes a walk that has left its copy, from the chain of frame pointers that the kernel followed
 * when it took the sample.
 *
 * Go needs this: a goroutine runs C and much of its runtime on another stack, and has reused its
 * own by the time that we could read it. The frame pointer still leads back across the switch. */
#ifndef UNSPOOL_CLI_RECORD_RECORDING_FRAME_CHAIN_H
#define UNSPOOL_CLI_RECORD_RECORDING_FRAME_CHAIN_H

#include "cli/record/recording/recording.h"

/* What the unwind tables say of a frame. */
enum frame_shape {
    SHAPE_OTHER,
    SHAPE_RECORD, /* It has saved the frame pointer beside its return address. */
    SHAPE_BARE,   /* It has only its return address, so the chain skips its caller. */
    SHAPE_OUTERMOST,
};

enum frame_shape frame_shape_at(unspool_space *space, uint64_t address);

/* Returns the index in the copy's chain of the first return address that the kernel read outside
 * the copy, or 0. `*record` becomes the frame pointer that led there. `cursor` is at the sample's
 * first frame. */
size_t frame_chain_exit(const unspool_cursor *cursor, const struct stack_copy *copy,
                        uint64_t *record);

/* These two find the function that the chain has skipped, which returns to `outer`. They give an
 * address in it, or 0. The second is for the caller of the cursor's frame, and can also look at
 * what the stack now holds below `record`. */
uint64_t frame_chain_callee(unspool_space *space, uint64_t outer);
uint64_t frame_chain_skipped(unspool_cursor *cursor, uint64_t record, uint64_t outer,
                             bool is_outermost);

/* Tells whether x86-64 code that is called at `target` is the function at `start`, or jumps to it
 * through a PLT or by a tail call. */
bool frame_chain_leads_to(unspool_space *space, uint64_t target, uint64_t start);

#endif
