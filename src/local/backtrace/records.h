/* The backtrace loop's way through code that has no rule, and is left to the frame pointer. Most
 * code that a runtime generates and does not register is of that kind. */
#ifndef UNSPOOL_LOCAL_BACKTRACE_RECORDS_H
#define UNSPOOL_LOCAL_BACKTRACE_RECORDS_H

#include "local/backtrace/fast_loop.h"

/* Tells whether a cursor would follow the frame pointer from the walk's frame, which has `rule`. */
bool records_start_here(struct fast_walk *walk, struct cache_value rule);

/* Follows frame records from such a frame for as long as the output has room. That is a guess, so
 * the walk is no longer live. Returns false if it takes a cursor to go on. */
bool records_follow(struct fast_walk *walk);

#endif
