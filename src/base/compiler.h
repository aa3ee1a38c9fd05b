/* The compiler extensions in use, under short names. */
#ifndef UNSPOOL_BASE_COMPILER_H
#define UNSPOOL_BASE_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Also marks a function whose large locals must not join its caller's frame. */
#define NOINLINE __attribute__((noinline))

/* Builds for size a function that seldom runs, in a file that is built for speed. */
#define COLD __attribute__((cold))

/* For a function that reads stack slots and tables, which no sanitizer has seen us own. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

/* Makes the compiler forget what it knows of a variable. It must then have the value ready, and
 * cannot put an equal one in its place. */
#define HIDE_VALUE(variable) __asm__("" : "+r"(variable))

/* Chooses with a conditional move, for a condition that no branch predictor could learn. */
static ALWAYS_INLINE uintptr_t choose_word(bool condition, uintptr_t if_true, uintptr_t if_false)
{
    HIDE_VALUE(if_true);
    uintptr_t word = __builtin_expect_with_probability(condition, true, 0.5) ? if_true : if_false;
    HIDE_VALUE(word);
    return word;
}

/* Other TLS models may call the allocator on first use. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* Makes a static link that takes this file take `object` too, which others refer to only weakly.
 * Its declaration must not be hidden: with gold, a missing hidden symbol is not null in a PIE. */
#define LINK_WITH(object) __attribute__((used)) static const void *const linked_##object = &(object)

#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

enum {
    CACHE_LINE_SIZE = 64
};

#endif
