/* A target's mappings, whichever backend learned of them. */
#ifndef UNSPOOL_REMOTE_AREA_H
#define UNSPOOL_REMOTE_AREA_H

#include "elf/elf.h"
#include "remote/ranges.h"

enum {
    AREA_PATH_LIMIT = 4096
};

enum area_flags {
    AREA_WRITABLE = 1 << 0,
    AREA_NOT_CODE = 1 << 1, /* Known not to be executable. */
    AREA_FILE = 1 << 2,     /* `path` names a file that backs it. */
    AREA_DELETED = 1 << 3,  /* That file is no longer at `path`. */
    AREA_VDSO = 1 << 4,
    AREA_ADDED = 1 << 5,    /* The user described it, and perhaps none of its neighbours. */
    AREA_NO_MODULE = 1 << 6 /* We have looked, and it is no part of one. */
};

/* The value of a range, which a later mapping may have cut short. These are the first bounds. */
struct area {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    uint64_t earlier_header; /* For areas_header_below. */
    unsigned flags;
    struct build_id build_id;
    size_t image_size; /* The image follows the path. */
    char path[];
};

/* A zeroed struct is empty. */
struct areas {
    struct ranges ranges;
    /* The chain of headers grows with areas that come by rising address. After any other change it
     * is made again when it is next needed. */
    uint64_t last_header;
    uint64_t chained_end;
    bool is_chain_stale;
    bool has_executable_stack;
};

/* Adds a copy of `*area`. Returns 0 or a negative unspool_error. */
int areas_add(struct areas *areas, const struct area *area, const char *path, size_t path_length,
              const void *image);

/* As ranges_cut. */
int areas_cut(struct areas *areas, uint64_t start, uint64_t end);
void areas_clear(struct areas *areas);

static inline struct area *areas_find(const struct areas *areas, uint64_t address)
{
    return range_value(ranges_find(&areas->ranges, address));
}

static inline bool area_is_header(const struct area *area)
{
    return area->flags & (AREA_FILE | AREA_VDSO) && area->offset == 0;
}

/* Returns the area that starts at `address`, unless that is 0, or else NULL. */
struct area *areas_header_at(const struct areas *areas, uint64_t address);

/* Returns the start of the nearest area below `area` that maps the start of a file, or 0. With a
 * NULL `area`, that is the highest of all. */
uint64_t areas_header_below(struct areas *areas, const struct area *area);

/* Changes when a module comes or goes. */
uint64_t areas_hash_headers(struct areas *areas);

static inline const void *area_image(const struct area *area)
{
    return area->path + strlen(area->path) + 1;
}

static inline uint64_t area_offset_of(const struct area *area, uint64_t address)
{
    return area->offset + (address - area->start);
}

#endif
