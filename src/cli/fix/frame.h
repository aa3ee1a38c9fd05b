/* Recognizes raw frames in a line of a log, and the notes that tell which builds they are from. */
#ifndef UNSPOOL_CLI_FIX_FRAME_H
#define UNSPOOL_CLI_FIX_FRAME_H

#include "cli/fix/view.h"

enum raw_style {
    RAW_MOZILLA,   /* #01: ???[path +0x43a0], which is our raw frame too */
    RAW_UNSPOOL,   /* #01: name (path +0x43a0) */
    RAW_SANITIZER, /* #1 0x55d0c3a0 in name (path+0x43a0) (BuildId: 5e1f) */
    RAW_TOMBSTONE, /* #01 pc 000043a0  path (name+28) (BuildId: 5e1f) */
    RAW_SYSTEMD,   /* #1  0x000055d0c3a1 name (file + 0x43a1) */
    RAW_GLIBC,     /* path(name+0x1c) [0x55d0c3a1], or path(+0x43a1)[0x55d0c3a1] */
    RAW_BARE,      /* path[0x4043a1]: glibc's for a fixed address, which much else looks like */
    RAW_KERNEL,    /* ip 55d0c3a0 sp 7ffd0000 error 4 in file[43a0,55d0c000+1000] */

    /* These are not frames. */
    RAW_MODULE,        /* module path (BuildId: 5e1f), or with (Checksum: 5e1f) */
    RAW_SYSTEMD_MODULE /* Module path with build-id 5e1f, or Executable: path */
};

/* What the kernel tells of the mapping in which a program faulted. */
struct faulting_mapping {
    uint64_t size;
    uint64_t distance;    /* Of the fault from the mapping's start, or UINT64_MAX. */
    uint64_t file_offset; /* Of the fault, or UINT64_MAX. Linux gives it since 6.10. */
};

struct raw_frame {
    enum raw_style style;
    /* What a name replaces. glibc does not mark where a path starts, so in its styles this and
     * `path` start as early as the path could. */
    struct span whole;
    struct span path;
    struct span function; /* What `offset` counts from. Empty for the file's address 0. */
    struct span build_id; /* In hex, or empty. */
    struct span checksum; /* Likewise. */
    uint64_t offset;
    uint64_t number;
    struct faulting_mapping mapping;
};

/* Finds the first in `text`. Returns false if there is none. Going on from the end of each that it
 * finds takes linear time in all. */
bool raw_frame_find(const char *text, size_t length, struct raw_frame *frame);

#endif
