/* A cache of the target's pages, so that a walk's small reads cost few system calls. */
#ifndef UNSPOOL_REMOTE_PAGES_H
#define UNSPOOL_REMOTE_PAGES_H

#include "os/system.h"

enum {
    CACHED_PAGES = 32
};

/* Copies up to `size` bytes from the target. Returns how many there were before a hole. */
typedef size_t page_fetcher(void *data, uint64_t address, void *buffer, size_t size);

/* Zero it, and set `fetch` and `data`. */
struct page_cache {
    page_fetcher *fetch;
    void *data;
    uint64_t tags[CACHED_PAGES]; /* A page's number plus 1. */
    uint8_t pages[CACHED_PAGES][SMALLEST_PAGE_SIZE];
};

/* Returns 0 or UNSPOOL_ERROR_UNREADABLE. */
int page_cache_read(struct page_cache *cache, uint64_t address, void *buffer, size_t size);
void page_cache_drop(struct page_cache *cache);

#endif
