/* What walks have learned of stacks that have no known bounds: fibers and alternate signal stacks.
 *
 * A record is found by the page at which a walk began, and tells how far up from there exact rules
 * have led through readable pages. So it serves only a thread that is running at that page. Any
 * thread may use or replace any record, and a record that is lost costs a few system calls. */
#ifndef UNSPOOL_LOCAL_STACK_RECORD_H
#define UNSPOOL_LOCAL_STACK_RECORD_H

#include "local/stack/own.h"

/* No member needs ordering. Each value of `extent` is true by itself, and the others are hints. */
struct stack_record {
    atomic_uintptr_t extent; /* The first page's address, plus the number of pages. */
    atomic_uint root;        /* From that page to the outermost frame's sp, or 0 if not known. */
    _Atomic uint8_t memo;    /* The number of a memo for this stack alone, or 0. */
};

/* Returns the record for `page`, or NULL. */
struct stack_record *stack_record_find(uintptr_t page);

/* As that, but it makes a record of the page alone if there is none. */
struct stack_record *stack_record_obtain(uintptr_t page);

/* Returns the pages that are vouched for from `page` on, which is at least that one. */
struct window stack_record_window(const struct stack_record *record, uintptr_t page);

/* Notes that the pages of a window that starts at a walk's first page are vouched for. */
void stack_record_extend(const struct window *window);

#endif
