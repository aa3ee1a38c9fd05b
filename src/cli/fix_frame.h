/* Recognizes a raw frame in a line of a log. */
#ifndef UNSPOOL_CLI_FIX_FRAME_H
#define UNSPOOL_CLI_FIX_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Offsets in the line. */
struct span {
    size_t start;
    size_t end;
};

enum raw_style {
    RAW_UNSPOOL,   /* #01: ???[path +0x43a0], or #01: name (path +0x43a0) */
    RAW_SANITIZER, /* #1 0x55d0c3a0 in name (path+0x43a0) (BuildId: 5e1f) */
    RAW_GLIBC,     /* path(name+0x1c) [0x55d0c3a1], or path(+0x43a1)[0x55d0c3a1] */
    RAW_BARE,      /* path[0x4043a1]: glibc's for a fixed address, which much else looks like */
    RAW_MODULE     /* module path (BuildId: 5e1f): not a frame, but a crash report's note */
};

struct raw_frame {
    enum raw_style style;
    /* What a name replaces. glibc does not mark where a path starts, so in its styles this and
     * `path` start as early as the path could. */
    struct span whole;
    struct span path;
    struct span function; /* What `offset` counts from. Empty for the file's address 0. */
    struct span build_id; /* In hex, or empty. */
    uint64_t offset;
    uint64_t number; /* In RAW_SANITIZER. */
};

/* Looks through a line that has no colour codes, in linear time. Returns false if it holds none. */
bool raw_frame_find(const char *line, size_t length, struct raw_frame *frame);

/* Returns the value of a hex digit in either case, or -1. */
int hex_digit(char c);

#endif
