/* Collects what is written to a stream, whole or not at all. */
#include "cli/draft.h"

#include <stdlib.h>
#include <string.h>

static ssize_t draft_write(void *cookie, const char *bytes, size_t size)
{
    struct draft *draft = cookie;
    if (size > draft->capacity - draft->size) {
        char *grown = reallocarray(draft->bytes, 2, draft->size + size);
        if (!grown) {
            draft->has_failed = true;
            return 0;
        }
        draft->bytes = grown;
        draft->capacity = 2 * (draft->size + size);
    }
    if (size > 0)
        memcpy(draft->bytes + draft->size, bytes, size);
    draft->size += size;
    return (ssize_t)size;
}

FILE *draft_open(struct draft *draft)
{
    *draft = (struct draft){0};
    draft->stream = fopencookie(draft, "w", (cookie_io_functions_t){.write = draft_write});
    return draft->stream;
}

char *draft_close(struct draft *draft)
{
    fputc('\0', draft->stream);
    fclose(draft->stream);
    if (!draft->has_failed)
        return draft->bytes;
    free(draft->bytes);
    return NULL;
}
