/* The members of a static library, in the BSD format of Apple's tools or in GNU's. */
#ifndef UNSPOOL_MACHO_ARCHIVE_H
#define UNSPOOL_MACHO_ARCHIVE_H

#include "macho/macho.h"

enum {
    ARCHIVE_NAME_SIZE = 256
};

struct archive_member {
    char name[ARCHIVE_NAME_SIZE];
    uint64_t modified; /* In seconds since 1970. */
    uint64_t offset;   /* Of its contents, in the source. */
    uint64_t size;
};

struct archive_walk {
    const struct source *source;
    uint64_t next;
    uint64_t end;
    uint64_t long_names; /* Where GNU's table of them is, once the walk has passed it. */
};

/* Returns false if the slice is not an archive. */
bool archive_start(struct archive_walk *walk, const struct source *source,
                   const struct macho_slice *slice);

/* Returns false at the end, or at damage. */
bool archive_next(struct archive_walk *walk, struct archive_member *member);

#endif
