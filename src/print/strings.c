/* Collects printed lines into one block from malloc. */
#include "print/print.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The lines so far, each with its terminator. */
struct collection {
    struct arena arena;
    struct vector bytes;
    size_t count;
};

static int collect_line(void *data, const char *line)
{
    struct collection *lines = data;
    size_t size = strlen(line) + 1;
    struct vector *bytes = &lines->bytes;
    if (bytes->count > INT_MAX / 4)
        return UNSPOOL_ERROR_LIMIT;
    if (!vector_reserve(bytes, bytes->count + size, 1, &lines->arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    memcpy((char *)bytes->items + bytes->count, line, size);
    bytes->count += size;
    lines->count++;
    return 0;
}

static int collection_pack(const struct collection *collection, char ***lines)
{
    char **array =
        (char **)malloc((collection->count + 1) * sizeof *array + collection->bytes.count);
    if (!array)
        return UNSPOOL_ERROR_NO_MEMORY;
    char *to = (char *)(array + collection->count + 1);
    const char *from = collection->bytes.items;
    for (size_t i = 0; i < collection->count; i++) {
        size_t size = strlen(from) + 1;
        array[i] = memcpy(to, from, size);
        to += size;
        from += size;
    }
    array[collection->count] = NULL;
    *lines = array;
    return (int)collection->count;
}

int printer_strings(char ***lines, unsigned flags, printer_job *job, void *data)
{
    if (!lines || !print_flags_are_valid(flags))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    int saved_errno = errno;
    struct collection collection = {0};
    struct printer printer;
    printer_open(&printer, unspool_space_local(), NULL, flags, collect_line, &collection);
    job(&printer, data);
    int result = printer_close(&printer);
    if (result == 0)
        result = collection_pack(&collection, lines);
    arena_release(&collection.arena);
    errno = saved_errno;
    return result;
}
