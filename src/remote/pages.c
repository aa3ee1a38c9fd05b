/* A direct-mapped cache of pages. */
#include "remote/pages.h"

#include "base/number.h"
#include "unspool/base.h"

#include <string.h>

enum {
    /* A stack is read upward, and a second page costs far less than a second call. */
    PAGES_PER_FETCH = 2,
    LONGEST_CACHED_READ = SMALLEST_PAGE_SIZE / 2
};

static const uint8_t *load_page(struct page_cache *cache, uint64_t number)
{
    size_t slot = (size_t)(number % CACHED_PAGES);
    if (cache->tags[slot] == number + 1)
        return cache->pages[slot];
    size_t wanted = min_size(PAGES_PER_FETCH, CACHED_PAGES - slot);
    uint8_t *bytes = (uint8_t *)cache->pages + slot * SMALLEST_PAGE_SIZE;
    size_t size =
        cache->fetch(cache->data, number * SMALLEST_PAGE_SIZE, bytes, wanted * SMALLEST_PAGE_SIZE);
    for (size_t i = 0; i < wanted; i++)
        cache->tags[slot + i] = i < size / SMALLEST_PAGE_SIZE ? number + i + 1 : 0;
    return size >= SMALLEST_PAGE_SIZE ? bytes : NULL;
}

int page_cache_read(struct page_cache *cache, uint64_t address, void *buffer, size_t size)
{
    uint8_t *out = buffer;
    while (size > 0 && size <= LONGEST_CACHED_READ) {
        const uint8_t *page = load_page(cache, address / SMALLEST_PAGE_SIZE);
        if (!page)
            break; /* A core may hold part of a page. */
        size_t offset = (size_t)(address % SMALLEST_PAGE_SIZE);
        size_t count = min_size(size, SMALLEST_PAGE_SIZE - offset);
        memcpy(out, page + offset, count);
        out += count;
        address += count;
        size -= count;
    }
    bool is_whole = size == 0 || cache->fetch(cache->data, address, out, size) == size;
    return is_whole ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

void page_cache_drop(struct page_cache *cache)
{
    memset(cache->tags, 0, sizeof cache->tags);
}
