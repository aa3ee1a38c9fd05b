/* Reads /proc/PID/maps, as proc(5) describes it. Async-signal-safe. */
#ifndef UNSPOOL_OS_PROC_MAPS_H
#define UNSPOOL_OS_PROC_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device; /* As stat gives it. */
    uint64_t inode;
    bool readable;
    bool writable;
    bool executable;
    bool shared;
    bool deleted;     /* The path had " (deleted)" after it, which is left out. */
    const char *path; /* Points into the line, and is not NUL-terminated. */
    size_t path_length;
};

/* Sets `path`, `path_length` and `deleted` from a path as the kernel writes it. */
void maps_set_path(struct mapping *mapping, const char *text, size_t length);

/* Parses one line, without its newline. Returns false if it is malformed. */
bool maps_parse_line(const char *line, size_t length, struct mapping *mapping);

/* A result other than 0 ends the listing. */
typedef int maps_visitor(void *data, const struct mapping *mapping);

/* Visits each line of the file at `path`, reading through `buffer`. A line too long for that is
 * visited with an empty path. Returns 0, the visitor's result, or a negative unspool_error. */
int maps_list(const char *path, char *buffer, size_t size, maps_visitor *visitor, void *data);

#endif
