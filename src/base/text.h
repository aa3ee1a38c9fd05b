/* Builds strings in a fixed buffer without stdio, so that it is async-signal-safe. */
#ifndef UNSPOOL_BASE_TEXT_H
#define UNSPOOL_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The buffer always holds a NUL-terminated prefix of what was added, unless its size is 0. */
struct text {
    char *bytes;
    size_t size;
    size_t length; /* Of everything added, whether or not it fitted. */
};

struct text text_over(char *buffer, size_t size);
void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const char *bytes, size_t length);

/* These pad with zeros to at least `width` digits. Hex is lower-case, with no prefix. */
void text_add_decimal(struct text *text, uint64_t value, unsigned width);
void text_add_hex(struct text *text, uint64_t value, unsigned width);

/* Adds two hex digits for each byte, as a build ID is spelled. */
void text_add_hex_bytes(struct text *text, const uint8_t *bytes, size_t size);

/* Returns the value of a hex digit in either case, or -1. */
static inline int hex_digit_value(char c)
{
    char lower = (char)(c | ('a' - 'A'));
    return c >= '0' && c <= '9' ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static inline bool text_is_truncated(const struct text *text)
{
    return text->length >= text->size;
}

#endif
