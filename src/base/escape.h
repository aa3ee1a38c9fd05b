/* UTF-8, and escaping that keeps untrusted text from acting on a terminal or a JSON reader.
 * Async-signal-safe. */
#ifndef UNSPOOL_BASE_ESCAPE_H
#define UNSPOOL_BASE_ESCAPE_H

#include "base/text.h"

enum escape_style {
    ESCAPE_TEXT, /* Each byte of a control character or of invalid UTF-8 becomes \xNN. */
    ESCAPE_JSON  /* As inside a JSON string. Invalid UTF-8 becomes U+FFFD. */
};

enum {
    ESCAPE_GROWTH = 6 /* No byte becomes more than this many. */
};

/* Decodes the character that starts `size` bytes, as RFC 3629 defines it. It reads nothing past a
 * NUL. Returns the character's length, or 0 if it is invalid. */
size_t utf8_decode(const char *bytes, size_t size, uint32_t *code);

/* Writes a code point in up to four bytes, and returns how many. */
size_t utf8_encode(uint32_t code, char *bytes);

/* Tells whether a byte is inside a character, where a string must not be cut. */
static inline bool utf8_is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Returns the length of the mark that Windows programs put before text, if `length` bytes start
 * with one, or 0. */
size_t utf8_byte_order_mark_length(const char *bytes, size_t length);

/* Cuts a text that holds more than `length` bytes to at most that, between two characters, and adds
 * "...". */
void text_cut_with_ellipsis(struct text *text, size_t length);

/* Passes the escaped form of `string` to `sink`, in pieces. */
typedef void escape_sink(void *data, const char *bytes, size_t length);
void escape_string(const char *string, enum escape_style style, escape_sink *sink, void *data);

void text_add_escaped(struct text *text, const char *string);

/* Adds a JSON string, with its quotes. */
void text_add_json(struct text *text, const char *string);

#endif
