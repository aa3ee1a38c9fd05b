/* Grows arrays by doubling. */
#include "remote/list.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

bool list_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    if (needed > SIZE_MAX / 2 / item_size)
        return false;
    size_t larger = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *block;
    memcpy(&block, items, sizeof block);
    block = realloc(block, larger * item_size);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = larger;
    return true;
}
