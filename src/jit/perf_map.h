/* The file /tmp/perf-PID.map, in which a runtime names the code that it generates.
 * Async-signal-safe. */
#ifndef UNSPOOL_JIT_PERF_MAP_H
#define UNSPOOL_JIT_PERF_MAP_H

#include "base/container/map.h"
#include "unspool/space.h"

enum {
    PERF_MAP_SIZE_LIMIT = 1 << 30,
    PERF_MAP_LINE_LIMIT = 64 << 10,
    PERF_MAP_TIME_SLACK = 5, /* Seconds, for rounding and for steps of the clock. */
};

struct perf_symbol {
    uint64_t start;
    uint64_t end;
    size_t line; /* A later line replaces what it covers of an earlier one. */
    char name[];
};

/* A zeroed struct with an arena has no file. Anyone may write to /tmp, and IDs are reused, so a
 * file counts only if it belongs to `owner` or to root, and has been written since `not_before`. */
struct perf_map {
    struct arena *arena;
    const char *path;
    unsigned owner;
    int64_t not_before; /* In seconds since 1970. */
    bool is_trusted;    /* The user named the file, so anyone may own it. */

    bool is_current; /* Clear it to look for new lines. */
    bool has_warned;
    uint64_t inode;
    uint64_t parsed_size;
    size_t line_count;
    struct map blocks;    /* Lists of symbols, by an aligned block of addresses that they touch. */
    uint64_t block_sizes; /* The sum of the sizes that are in use, each a power of two. */
};

/* Points the map at the file of process `id` under `root`, which may be NULL. Returns 0 or
 * UNSPOOL_ERROR_NO_MEMORY. */
int perf_map_locate(struct perf_map *map, const char *root, int id);

/* Reads the file's new lines, unless the map is current. Returns why the file cannot be used, the
 * first time that is so, or else NULL. */
const char *perf_map_update(struct perf_map *map);

/* Returns the newest symbol that covers `address`, or NULL. It lasts as long as the arena. */
const struct perf_symbol *perf_map_find(const struct perf_map *map, uint64_t address);

/* Takes in the whole lines of `text`, and ignores the malformed. Returns how many bytes they took.
 */
size_t perf_map_parse(struct perf_map *map, const char *text, size_t size);

#endif
