/* Keeps ranges in the C library's balanced tree, where those that overlap compare equal. */
#include "remote/ranges.h"

#include "unspool/base.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

struct range *ranges_overlap(const struct ranges *ranges, uint64_t start, uint64_t end)
{
    const struct range key = {.start = start, .end = end};
    struct range **node = start < end ? tfind(&key, &ranges->root, compare_ranges) : NULL;
    return node ? *node : NULL;
}

struct range *ranges_next(const struct ranges *ranges, uint64_t address)
{
    struct range *lowest = NULL;
    for (struct range *lower;
         (lower = ranges_overlap(ranges, address, lowest ? lowest->start : UINT64_MAX));)
        lowest = lower;
    return lowest;
}

struct range *ranges_previous(const struct ranges *ranges, uint64_t address)
{
    struct range *highest = NULL;
    for (struct range *higher;
         (higher = ranges_overlap(ranges, highest ? highest->end : 0, address));)
        highest = higher;
    return highest;
}

/* Nothing overlaps it. */
static void *insert_range(struct ranges *ranges, uint64_t start, uint64_t end, size_t value_size)
{
    struct range *range = malloc(sizeof *range + value_size);
    if (!range)
        return NULL;
    range->start = start;
    range->end = end;
    range->value_size = value_size;
    if (tsearch(range, &ranges->root, compare_ranges))
        return range->value; /* NOLINT(clang-analyzer-unix.Malloc): the tree holds it. */
    free(range);
    return NULL;
}

static int punch_hole(struct ranges *ranges, struct range *range, uint64_t start, uint64_t end)
{
    uint64_t old_end = range->end;
    range->end = start;
    void *value = insert_range(ranges, end, old_end, range->value_size);
    if (!value)
        return UNSPOOL_ERROR_NO_MEMORY;
    memcpy(value, range->value, range->value_size);
    return 0;
}

int ranges_cut(struct ranges *ranges, uint64_t start, uint64_t end)
{
    for (struct range *range; (range = ranges_overlap(ranges, start, end));) {
        if (range->start < start && range->end > end)
            return punch_hole(ranges, range, start, end);
        if (range->start < start) {
            range->end = start;
        } else if (range->end > end) {
            range->start = end;
        } else {
            tdelete(range, &ranges->root, compare_ranges);
            free(range);
        }
    }
    return 0;
}

void *ranges_put(struct ranges *ranges, uint64_t start, uint64_t end, size_t value_size)
{
    return ranges_cut(ranges, start, end) ? NULL : insert_range(ranges, start, end, value_size);
}

void ranges_clear(struct ranges *ranges)
{
    tdestroy(ranges->root, free);
    ranges->root = NULL;
}
