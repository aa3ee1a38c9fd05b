/* Decides how a walk of this process may read each word of stack.
 *
 * The running frame is real. If a real frame's rule is exact, the slot that it names was written by
 * a call that has not returned, so it is mapped. A walk that has come only that way is "live". What
 * a slot holds may still be corrupt, so even a live walk reads in place only pages of this stack
 * that the kernel has vouched for, in this walk or an earlier one. Any other walk has each page
 * checked afresh, and has it copied unless it is the thread's own. */
#ifndef UNSPOOL_LOCAL_STACK_TRUST_H
#define UNSPOOL_LOCAL_STACK_TRUST_H

#include "base/pages.h"
#include "local/stack/record.h"
#include "walk/memory.h"

/* The byte below a live frame's sp belongs to its callee, so that page is sure to be mapped. */
static ALWAYS_INLINE uintptr_t stack_page_below(uintptr_t sp)
{
    return (uintptr_t)align_down(sp - 1, SMALLEST_PAGE_SIZE);
}

/* Returns the first window of a live walk from `sp`, where stack_find_known has none. */
struct window stack_find_running(uintptr_t sp);

/* As that, but it has the kernel vouch for nothing yet. */
struct window stack_find_recorded(uintptr_t sp);

/* Starts a live walk from a frame that this thread will return to. A cursor may never step, and
 * must not then leave later walks trusting pages that none has read. */
static ALWAYS_INLINE void stack_start_live(struct memory *memory, uintptr_t sp)
{
    memory->is_live = true;
    memory->first_page = stack_page_below(sp);
    if (!stack_find_known(sp, &memory->window))
        memory->window = stack_find_recorded(sp);
}

/* Returns what a live walk may still read after a guess, if it has just read or written `address`.
 */
struct window stack_window_for_guess(uintptr_t address);

/* Moves the end of what such a walk has checked past a slot in the next page, if that is readable
 * and is the thread's own stack. */
bool stack_check_up_to(uintptr_t *end, uintptr_t slot);

/* The backend's `read_stack` and `vouch_for_slot`. */
int stack_read(struct memory *memory, uint64_t address, void *bytes, size_t size);
void stack_vouch_for_slot(struct memory *memory, uint64_t slot);

#endif
