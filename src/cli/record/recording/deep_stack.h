/* The outer part of a stack that is deeper than the kernel's copy.
 *
 * It comes from a recent sample that was whole, or from the process. Either serves only while every
 * sample since has been deep too, and only if it agrees with the end of the copy byte for byte. */
#ifndef UNSPOOL_CLI_RECORD_RECORDING_DEEP_STACK_H
#define UNSPOOL_CLI_RECORD_RECORDING_DEEP_STACK_H

#include "cli/record/recording/recording.h"

/* Makes `*copy` a longer one, which lasts until the next call. Returns false if it cannot. */
bool deep_stack_extend(struct recorded_thread *thread, struct stack_copy *copy);

/* Takes note of a sample that its copy was too short for. `needs_more` says that the extended copy
 * was too. */
void deep_stack_note_cut(struct recording *recording, struct recorded_thread *thread,
                         const struct stack_copy *copy, bool needs_more);

/* The kernel's copy ends at a page that has never been touched, as inside a large frame. A read
 * from outside maps the shared page of zeros there, so later copies go on. This does that for the
 * pages from the end of `copy` to `wanted`, if a copy of `limit` bytes would reach so far. */
void deep_stack_fill_holes(struct recording *recording, struct recorded_thread *thread,
                           const struct stack_copy *copy, uint64_t wanted, size_t limit);

/* Takes note of a sample that was not cut. `top` is the stack pointer of its outermost frame, or 0.
 */
void deep_stack_note_whole(struct recorded_thread *thread, const struct stack_copy *copy,
                           uint64_t top, size_t limit);

/* Ignores NULL. */
void deep_stack_free(struct deep_stack *deep);

#endif
