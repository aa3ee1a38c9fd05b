/* Memory that comes straight from the kernel and is freed all at once.
 *
 * Allocation is lock-free and async-signal-safe, so it works where malloc is broken. A zeroed
 * struct is an empty arena. */
#ifndef UNSPOOL_BASE_ARENA_H
#define UNSPOOL_BASE_ARENA_H

#include <stddef.h>
#include <stdint.h>

struct arena_block;

struct arena {
    char unused; /* Clang 14 takes `= {0}` only if the first member is not an atomic pointer. */
    _Atomic(struct arena_block *) shared; /* Small allocations come from the first of these. */
    _Atomic(struct arena_block *) single; /* Each large one has a block to itself. */
};

/* Returns `size` zeroed bytes, aligned to 16, or NULL. Untouched pages cost no memory. */
void *arena_allocate(struct arena *arena, size_t size);

/* As arena_allocate, for `count` items. Returns NULL if the product overflows. */
void *arena_allocate_array(struct arena *arena, uint64_t count, size_t item_size);

/* Returns a NUL-terminated copy of `length` bytes, or NULL. */
char *arena_copy_string(struct arena *arena, const char *bytes, size_t length);

/* Frees everything and leaves the arena empty. Nobody else may be using it. The struct itself may
 * live in the arena's memory. */
void arena_release(struct arena *arena);

#endif
