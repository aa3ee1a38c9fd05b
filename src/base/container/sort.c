/* A bottom-up merge sort, which is linear on the nearly sorted tables that linkers write. */
#include "base/container/sort.h"

#include "base/number.h"

#include <stdbool.h>
#include <string.h>

/* Merges from the top down, so that only the right run, never the longer, needs moving aside. */
static void merge(struct pair *pairs, size_t left, size_t right, struct pair *scratch)
{
    if (pairs[left - 1].key <= pairs[left].key)
        return;
    memcpy(scratch, pairs + left, right * sizeof *pairs);
    while (left > 0 && right > 0) {
        bool from_left = pairs[left - 1].key > scratch[right - 1].key;
        pairs[left + right - 1] = *(from_left ? &pairs[left - 1] : &scratch[right - 1]);
        left -= from_left;
        right -= !from_left;
    }
    memcpy(pairs, scratch, right * sizeof *pairs);
}

void pairs_sort(struct pair *pairs, size_t count, struct pair *scratch)
{
    for (size_t run = 1; run < count; run *= 2)
        for (size_t start = 0; start + run < count; start += 2 * run)
            merge(pairs + start, run, min_size(run, count - start - run), scratch);
}

size_t pairs_rank(const struct pair *pairs, size_t count, uint64_t key)
{
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        bool is_above = pairs[low + half].key <= key;
        low += is_above ? count - half : 0;
        count = half;
    }
    return low;
}
