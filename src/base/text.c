/* Appends strings and numbers to a fixed buffer. */
#include "base/text.h"

#include "base/compiler.h"
#include "base/number.h"

#include <string.h>

struct text text_over(char *buffer, size_t size)
{
    if (size > 0)
        buffer[0] = '\0';
    return (struct text){.bytes = buffer, .size = size};
}

void text_add_bytes(struct text *text, const char *bytes, size_t length)
{
    if (!text_is_truncated(text)) {
        size_t count = min_size(length, text->size - text->length - 1);
        memcpy(text->bytes + text->length, bytes, count);
        text->bytes[text->length + count] = '\0';
    }
    text->length += length;
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

static NOINLINE COLD void add_number(struct text *text, uint64_t value, unsigned base,
                                     unsigned width)
{
    char digits[sizeof "18446744073709551615"];
    size_t count = 0;
    do {
        digits[sizeof digits - ++count] = "0123456789abcdef"[value % base];
        value /= base;
    } while ((value != 0 || count < width) && count < sizeof digits);
    text_add_bytes(text, digits + sizeof digits - count, count);
}

void text_add_decimal(struct text *text, uint64_t value, unsigned width)
{
    add_number(text, value, 10, width);
}

void text_add_hex(struct text *text, uint64_t value, unsigned width)
{
    add_number(text, value, 16, width);
}

COLD void text_add_hex_bytes(struct text *text, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text_add_hex(text, bytes[i], 2);
}
