/* Keeps the shared library's use of <string.h> from a sanitizer in the program.
 *
 * Sanitizers replace those functions, and so would see some of our accesses but not the atomics,
 * stores and raw mappings that make them right. The linker sends each call here (--wrap). Under a
 * sanitizer it takes a plain loop, and otherwise it jumps on to the C library. */
#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

#define IMPORTED __attribute__((visibility("default")))

IMPORTED __attribute__((weak)) void __msan_init(void);
IMPORTED __attribute__((weak)) void __tsan_init(void);

static ALWAYS_INLINE bool is_watched(void)
{
    return UNLIKELY(((uintptr_t)__msan_init | (uintptr_t)__tsan_init) != 0);
}

/* The compiler would turn a loop over plain bytes back into the call that it stands for. */
typedef volatile unsigned char byte;

static void *move(void *to, const void *from, size_t size)
{
    bool is_upward = (uintptr_t)to > (uintptr_t)from;
    for (size_t done = 0; done < size; done++) {
        size_t i = is_upward ? size - 1 - done : done;
        ((byte *)to)[i] = ((const byte *)from)[i];
    }
    return to;
}

static void *fill(void *to, int value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((byte *)to)[i] = (unsigned char)value;
    return to;
}

static int compare(const void *left, const void *right, size_t size, bool is_string)
{
    for (size_t i = 0; i < size; i++) {
        int first = ((const byte *)left)[i];
        int second = ((const byte *)right)[i];
        if (first != second || (is_string && first == 0))
            return first - second;
    }
    return 0;
}

/* Returns how many bytes come before `value`, or `size`. */
static size_t span(const void *bytes, int value, size_t size)
{
    size_t i = 0;
    while (i < size && ((const byte *)bytes)[i] != (unsigned char)value)
        i++;
    return i;
}

static void *find_first(const void *bytes, int value, size_t size)
{
    size_t i = span(bytes, value, size);
    return i < size ? (char *)bytes + i : NULL;
}

static void *find_last(const void *bytes, int value, size_t size)
{
    while (size-- > 0)
        if (((const byte *)bytes)[size] == (unsigned char)value)
            return (char *)bytes + size;
    return NULL;
}

static size_t length(const char *text)
{
    return span(text, 0, SIZE_MAX);
}

static size_t span_without(const char *text, const char *set)
{
    size_t i = 0;
    while (!find_first(set, text[i], length(set) + 1))
        i++;
    return i;
}

static char *find_text(const char *text, const char *wanted)
{
    for (; compare(text, wanted, length(wanted), true) != 0; text++)
        if (*text == '\0')
            return NULL;
    return (char *)text;
}

/* Each name is also in WRAPPED_STRING_CALLS, in local.mk. */
#define WRAP(type, name, parameters, arguments, by_loop)                                           \
    IMPORTED type __real_##name parameters;                                                        \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return is_watched() ? (by_loop) : __real_##name arguments;                                 \
    }

/* clang-format off */
WRAP(void *, memcpy, (void *a, const void *b, size_t n), (a, b, n), move(a, b, n))
WRAP(void *, memmove, (void *a, const void *b, size_t n), (a, b, n), move(a, b, n))
WRAP(void *, memset, (void *a, int c, size_t n), (a, c, n), fill(a, c, n))
WRAP(int, memcmp, (const void *a, const void *b, size_t n), (a, b, n), compare(a, b, n, false))
WRAP(int, bcmp, (const void *a, const void *b, size_t n), (a, b, n), compare(a, b, n, false))
WRAP(void *, memchr, (const void *a, int c, size_t n), (a, c, n), find_first(a, c, n))
WRAP(void *, memrchr, (const void *a, int c, size_t n), (a, c, n), find_last(a, c, n))
WRAP(size_t, strlen, (const char *a), (a), length(a))
WRAP(size_t, strnlen, (const char *a, size_t n), (a, n), span(a, 0, n))
WRAP(int, strcmp, (const char *a, const char *b), (a, b), compare(a, b, SIZE_MAX, true))
WRAP(int, strncmp, (const char *a, const char *b, size_t n), (a, b, n), compare(a, b, n, true))
WRAP(char *, strchr, (const char *a, int c), (a, c), find_first(a, c, length(a) + 1))
WRAP(char *, strrchr, (const char *a, int c), (a, c), find_last(a, c, length(a) + 1))
WRAP(char *, strchrnul, (const char *a, int c), (a, c), (char *)a + span(a, c, length(a)))
WRAP(size_t, strcspn, (const char *a, const char *b), (a, b), span_without(a, b))
WRAP(char *, strstr, (const char *a, const char *b), (a, b), find_text(a, b))
/* clang-format on */
