/* The ring of last calls: what each thread did most recently, calls that have returned included.
 *
 * Feed it with unspool_ring_note, or compile with -finstrument-functions and link with
 * -lunspool-ring. It is off until unspool_ring_enable, or UNSPOOL_RING=COUNT in the environment,
 * switches it on. UNSPOOL_NO_PROBES compiles the notes away. */
#ifndef UNSPOOL_RING_H
#define UNSPOOL_RING_H

#include "base.h"

UNSPOOL_BEGIN_DECLS

#define UNSPOOL_RING_CALLS_MAX 1024    /* Calls that a thread can keep. */
#define UNSPOOL_RING_THREADS_MAX 32768 /* Rings in a process. Those of dead threads are reused. */

/* One call in a ring. One pointer is set and the other is NULL. */
typedef struct unspool_call {
    const void *function; /* An address in the function. */
    const char *label;    /* What unspool_ring_note was given. */
    uint64_t reserved[2];
} unspool_call;

/* What the inline functions work on. Its layout is fixed, but it is not for programs to use. */
struct unspool_ring_ {
    size_t count;
    uint64_t entries[UNSPOOL_RING_CALLS_MAX] __attribute__((aligned(8)));
};
#define UNSPOOL_RING_LABEL_ (UINT64_C(1) << 63)

/* How many calls each thread shows, or 0 while the ring is off. See unspool_ring_enable. */
UNSPOOL_API extern size_t unspool_ring_length_;

/* This thread's ring, or NULL until its first note. */
UNSPOOL_API extern __thread struct unspool_ring_ *unspool_ring_current_
    __attribute__((tls_model("initial-exec")));

/* The out-of-line half of a thread's first note: call unspool_ring_note instead.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_ring_attach_(uint64_t entry);

#ifdef UNSPOOL_NO_PROBES
#define UNSPOOL_RING_ADD_(entry) ((void)(entry))
#else
#define UNSPOOL_RING_ADD_(entry)                                                                   \
    do {                                                                                           \
        struct unspool_ring_ *ring_;                                                               \
        size_t count_;                                                                             \
        if (!__atomic_load_n(&unspool_ring_length_, __ATOMIC_RELAXED))                             \
            break;                                                                                 \
        ring_ = unspool_ring_current_;                                                             \
        if (__builtin_expect(!ring_, 0)) {                                                         \
            unspool_ring_attach_(entry);                                                           \
            break;                                                                                 \
        }                                                                                          \
        count_ = __atomic_load_n(&ring_->count, __ATOMIC_RELAXED);                                 \
        __atomic_store_n(&ring_->entries[count_ % UNSPOOL_RING_CALLS_MAX], entry,                  \
                         __ATOMIC_RELAXED);                                                        \
        __atomic_signal_fence(__ATOMIC_RELEASE);                                                   \
        __atomic_store_n(&ring_->count, count_ + 1, __ATOMIC_RELAXED);                             \
    } while (0)
#endif

/* Notes a call by name, such as __func__ or an interpreted function's. Only the pointer is kept, so
 * the string should last until the ring is shown.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_ring_note(const char *label)
{
    UNSPOOL_RING_ADD_((uint64_t)(uintptr_t)label | UNSPOOL_RING_LABEL_);
}

/* Notes a call by an address in the function, native or generated. It is named when it is shown.
 *
 * Async-signal-safe. */
UNSPOOL_INLINE_ void unspool_ring_note_function(const void *function)
{
    UNSPOOL_RING_ADD_((uint64_t)(uintptr_t)function);
}

/* Makes every thread keep its last `count` calls. A count of 0 switches the ring off, and what it
 * holds stays as it is.
 *
 * Returns 0, or UNSPOOL_ERROR_LIMIT if `count` is over UNSPOOL_RING_CALLS_MAX.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_ring_enable(size_t count);

/* Stores up to `capacity` of this thread's last calls, newest first.
 *
 * Returns how many it stored.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_ring_calls(unspool_call *calls, size_t capacity);

/* Prints this thread's last calls to `descriptor`, newest first, a line each in the format of
 * print.h. `flags` may hold UNSPOOL_PRINT_RAW. It calls no allocator, and takes up to 32 KiB of
 * stack.
 *
 * Returns 0, UNSPOOL_ERROR_LIMIT or UNSPOOL_ERROR_NO_MEMORY if this thread was refused a ring at
 * its first note, or another negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_ring_print(int descriptor, unsigned flags);

/* Gives the lines that unspool_ring_print would print. `*lines` becomes
 * an array that ends in NULL. The strings are in the same block, so one call of free releases all.
 *
 * Returns the number of lines, or an error as unspool_ring_print does.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_ring_strings(unsigned flags, char ***lines);

UNSPOOL_END_DECLS

#endif
