/* The file /tmp/perf-PID.map, in which a runtime names the code that it generates. */
#ifndef UNSPOOL_REMOTE_PERF_MAP_H
#define UNSPOOL_REMOTE_PERF_MAP_H

#include "remote/ranges.h"
#include "unspool/space.h"

enum {
    PERF_MAP_SIZE_LIMIT = 1 << 30,
    PERF_MAP_LINE_LIMIT = 64 << 10
};

/* The value of a range. */
struct perf_symbol {
    uint64_t start;
    char name[];
};

/* A zeroed struct has no file. Anyone may write to /tmp, and IDs are reused, so a file counts only
 * if it belongs to `owner` or to root, and has been written since `not_before`. */
struct perf_map {
    const char *path;
    unsigned owner;
    int64_t not_before; /* In seconds since 1970. */

    bool is_current; /* Clear it to look for new lines. */
    bool has_warned;
    uint64_t inode;
    uint64_t parsed_size;
    struct ranges symbols;
};

/* Points the map at the file of process `id` under `root`. Returns 0 or UNSPOOL_ERROR_NO_MEMORY. */
int perf_map_locate(struct perf_map *map, unspool_space *space, const char *root, int id);

/* Returns the range of the newest line that covers `address`, or NULL. */
struct range *perf_map_find(struct perf_map *map, unspool_space *space, uint64_t address);

/* Takes in the whole lines of `text`, and ignores the malformed. Returns how many bytes they took.
 */
size_t perf_map_parse(struct perf_map *map, const char *text, size_t size);

void perf_map_free(struct perf_map *map);

#endif
