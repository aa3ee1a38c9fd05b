/* Stack IDs: a small number that stands for a whole stack, for heap profilers and the like.
 *
 * A table stores each stack once, and stacks share long runs of the same outer frames. Two
 * stacks get the same ID exactly if they have the same pcs and their walks ended alike. Any number
 * of threads and signal handlers may use one table at once, and none ever waits for another. */
#ifndef UNSPOOL_STACK_ID_H
#define UNSPOOL_STACK_ID_H

#include "base.h"

UNSPOOL_BEGIN_DECLS

/* Frames in a stack. A deeper one keeps its innermost. */
#define UNSPOOL_STACK_ID_FRAMES_MAX 2048

typedef struct unspool_stack_table unspool_stack_table;

/* Makes an empty table that never takes more than `size` bytes, from 16 KiB to 2 GiB. They come
 * from mmap, and cost nothing until they are used.
 *
 * Returns 0 and sets `*table`, UNSPOOL_ERROR_INVALID_ARGUMENT, or UNSPOOL_ERROR_NO_MEMORY.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_stack_table_open(size_t size, unspool_stack_table **table);

/* Frees a table that nobody is using. Ignores NULL.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_stack_table_close(unspool_stack_table *table);

/* Finds or makes the ID of the stack that unspool_backtrace would give here with this `skip`. An ID
 * is positive, and is less than the table's size divided by 16. It takes 2 KiB more of stack
 * than the walk does.
 *
 * Returns the ID, or UNSPOOL_ERROR_LIMIT if the stack is new and the table is full.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_stack_id(unspool_stack_table *table, size_t skip);

/* Finds or makes the ID of `count` pcs, innermost first, whose walk ended with `stop`, such as
 * those that unspool_backtrace_context gives.
 *
 * Returns as unspool_stack_id does, or UNSPOOL_ERROR_INVALID_ARGUMENT.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_stack_id_of(unspool_stack_table *table, void *const *pcs, size_t count,
                                    int stop);

/* Gives back the stack that has an ID, as unspool_backtrace gave it. Unless `stop` is NULL it
 * receives why that walk ended, UNSPOOL_ERROR_TRUNCATED if there are more than `capacity` frames,
 * or UNSPOOL_ERROR_NOT_FOUND if the table has no such ID.
 *
 * Returns how many pcs it stored.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_stack_id_frames(const unspool_stack_table *table, int id, void **pcs,
                                           size_t capacity, int *stop);

UNSPOOL_END_DECLS

#endif
