/* Reads strings piece by piece. */
#include "base/peek_string.h"

#include "base/peek.h"

#include <string.h>

size_t peek_piece(uintptr_t *string, char piece[STRING_PIECE_SIZE])
{
    size_t size = STRING_PIECE_SIZE - *string % STRING_PIECE_SIZE;
    if (peek_read(*string, piece, size) < 0)
        size = 0;
    const char *end = memchr(piece, 0, size);
    *string = end || size == 0 ? 0 : *string + size;
    return end ? (size_t)(end - piece) : size;
}

void peek_string(struct text *text, uintptr_t string)
{
    char piece[STRING_PIECE_SIZE];
    while (string && !text_is_truncated(text))
        text_add_bytes(text, piece, peek_piece(&string, piece));
}
