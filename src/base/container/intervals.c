/* Sorts and searches tables of address ranges. */
#include "base/container/intervals.h"

#include "base/container/sort.h"

enum {
    LONGEST_UNSORTED_TAIL = 12,
    SCANS_PER_SORT = 16,
};

/* A pair's value holds two numbers. The low half is the interval's position in `all`. The high half
 * is the rank (position + 1) of the nearest earlier pair whose interval ends later, or 0: the next
 * one to try when this one ends too soon. */
static const struct interval *pair_interval(const struct intervals *table, const struct pair *pair)
{
    return (const struct interval *)table->all.items + (uint32_t)pair->value;
}

/* Goes outward from `rank` to the first pair whose interval ends after `address`. */
static size_t rank_reaching(const struct intervals *table, size_t rank, uint64_t address)
{
    const struct pair *pairs = table->order.items;
    while (rank > 0 && pair_interval(table, &pairs[rank - 1])->end <= address)
        rank = (size_t)(pairs[rank - 1].value >> 32);
    return rank;
}

static bool is_preferred(const struct interval *later, const struct interval *earlier)
{
    if (later->start != earlier->start)
        return later->start > earlier->start;
    return later->end > earlier->end;
}

bool intervals_sort(struct intervals *table, struct arena *arena)
{
    const struct interval *all = table->all.items;
    size_t count = table->all.count;
    if (count >= UINT32_MAX / 2 ||
        !vector_reserve(&table->order, count + count / 2 + 1, sizeof(struct pair), arena))
        return false;

    struct pair *pairs = table->order.items;
    for (size_t i = 0; i < count; i++)
        pairs[i] = (struct pair){all[i].start, i};
    pairs_sort(pairs, count, pairs + count);

    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct pair pair = pairs[i];
        const struct interval *interval = pair_interval(table, &pair);
        if (kept > 0 && !is_preferred(interval, pair_interval(table, &pairs[kept - 1])))
            continue;
        pair.value |= (uint64_t)rank_reaching(table, kept, interval->end) << 32;
        pairs[kept++] = pair;
    }
    table->order.count = kept;
    table->sorted = count;
    table->scanned = 0;
    return true;
}

const struct interval *intervals_scan(const struct intervals *table, size_t first, uint64_t address)
{
    const struct interval *all = table->all.items;
    const struct interval *best = NULL;
    for (size_t i = first; i < table->all.count; i++) {
        bool holds = address - all[i].start < all[i].end - all[i].start;
        if (holds && (!best || is_preferred(&all[i], best)))
            best = &all[i];
    }
    return best;
}

const struct interval *intervals_search(const struct intervals *table, uint64_t address)
{
    const struct pair *pairs = table->order.items;
    size_t rank = rank_reaching(table, pairs_rank(pairs, table->order.count, address), address);
    const struct interval *sorted = rank > 0 ? pair_interval(table, &pairs[rank - 1]) : NULL;
    const struct interval *unsorted = intervals_scan(table, table->sorted, address);
    return unsorted && (!sorted || is_preferred(unsorted, sorted)) ? unsorted : sorted;
}

const struct interval *intervals_find(struct intervals *table, uint64_t address,
                                      struct arena *arena)
{
    size_t unsorted = table->all.count - table->sorted;
    if (unsorted > LONGEST_UNSORTED_TAIL) {
        table->scanned += unsorted;
        if (table->scanned / SCANS_PER_SORT > table->all.count && !intervals_sort(table, arena))
            table->scanned = 0;
    }
    return intervals_search(table, address);
}
