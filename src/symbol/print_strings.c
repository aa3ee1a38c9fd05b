/* Collects printed lines into one block from malloc. */
#include "symbol/print.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* The lines so far, each with its terminator. */
struct collection {
    char *bytes;
    size_t size;
    size_t capacity;
    size_t count;
};

static int collect_line(void *data, const char *line)
{
    struct collection *lines = data;
    size_t size = strlen(line) + 1;
    if (lines->size > INT_MAX / 4)
        return UNSPOOL_ERROR_LIMIT;
    if (size > lines->capacity - lines->size) {
        size_t capacity = 2 * (lines->size + size);
        char *bytes = realloc(lines->bytes, capacity);
        if (!bytes)
            return UNSPOOL_ERROR_NO_MEMORY;
        lines->bytes = bytes;
        lines->capacity = capacity;
    }
    memcpy(lines->bytes + lines->size, line, size);
    lines->size += size;
    lines->count++;
    return 0;
}

static int collection_pack(const struct collection *collection, char ***lines)
{
    char **array = (char **)malloc((collection->count + 1) * sizeof *array + collection->size);
    if (!array)
        return UNSPOOL_ERROR_NO_MEMORY;
    char *to = (char *)(array + collection->count + 1);
    const char *from = collection->bytes;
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
    if (!lines)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    int saved_errno = errno;
    unspool_symbolizer_options options = {.size = sizeof options, .demangle = unspool_demangle};
    unspool_symbolizer *symbolizer = NULL;
    struct collection collection = {0};
    int result = 0;
    if (!(flags & UNSPOOL_PRINT_RAW))
        result = unspool_symbolizer_open(unspool_space_local(), &options, &symbolizer);
    if (result == 0) {
        struct printer printer;
        printer_open(&printer, unspool_space_local(), symbolizer, flags, collect_line, &collection);
        job(&printer, data);
        result = printer_close(&printer);
    }
    if (result == 0)
        result = collection_pack(&collection, lines);
    free(collection.bytes);
    unspool_symbolizer_close(symbolizer);
    errno = saved_errno;
    return result;
}
