/* Reads a string of this process into a text. */
#include "os/safe_string.h"

#include "base/source.h"
#include "os/safe_read.h"

static int read_safely(const struct source *source, uint64_t address, void *buffer, size_t size)
{
    (void)source;
    return safe_read(address, buffer, size);
}

void safe_read_string(struct text *text, uintptr_t string)
{
    static const struct source memory = {.size = UINT64_MAX, .read = read_safely};
    char piece[128];
    for (size_t length = sizeof piece - 1;
         string && length == sizeof piece - 1 && !text_is_truncated(text); string += length) {
        source_read_string(&memory, string, piece, sizeof piece);
        length = strlen(piece);
        text_add_bytes(text, piece, length);
    }
}
