/* The skip list of jit/layout.h, in this process.
 *
 * Searching is lock-free and async-signal-safe. Only one thread may make changes at a time, and an
 * unlinked record must outlive the searches that were under way. */
#ifndef UNSPOOL_JIT_SKIP_LIST_H
#define UNSPOOL_JIT_SKIP_LIST_H

#include "jit/layout.h"

#include <stdbool.h>

/* Returns the number of links that a record which starts at `start` should have. */
uint8_t jit_list_height(uint64_t start);

/* Returns the record that holds `address`, or NULL. */
struct jit_record *jit_list_find(uint64_t address);

/* Tells whether any record holds an address in [start, end), which is not empty. */
bool jit_list_overlaps(uint64_t start, uint64_t end);

void jit_list_link(struct jit_record *record);
void jit_list_unlink(struct jit_record *record);

#endif
