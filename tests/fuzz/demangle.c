/* Demangles and shortens any string. A small buffer must get a prefix of what a large one gets. */
#include <stdlib.h>
#include <string.h>

#include "demangle/demangle.h"

static void require(bool condition)
{
    if (!condition)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char whole[DEMANGLED_SIZE_MAX + 1];
    char *name = strndup((const char *)data, size);
    size_t part_size = size % 61 + 1;
    char *part = malloc(part_size);

    size_t length = demangle_with_pages(NULL, name, whole, sizeof whole);
    require(strlen(whole) == length);
    if (unspool_demangle(NULL, name, part, part_size) > 0 && length > 0)
        require(strncmp(part, whole, part_size - 1) == 0);
    require(unspool_shorten_name(length > 0 ? whole : name, part, part_size) == strlen(part));
    unspool_demangle_type(name, part, part_size);
    free(part);
    free(name);
    return 0;
}
