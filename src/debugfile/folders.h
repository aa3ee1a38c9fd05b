/* The folders that a user names for a space, and an index by build ID of the files in any folder.
 * Lock-free and async-signal-safe. */
#ifndef UNSPOOL_DEBUGFILE_FOLDERS_H
#define UNSPOOL_DEBUGFILE_FOLDERS_H

#include "base/container/vector.h"
#include "elf/elf.h"

enum {
    FOLDER_ENTRIES_MAX = 1 << 16 /* In one folder and those below it, the shallowest first. */
};

/* One of a list. */
struct listed_path {
    const char *path;
    _Atomic(struct listed_path *) next;
};

struct folder_index;

/* A zeroed struct is empty. Both lists only grow, by compare-and-swap. */
struct debug_folders {
    _Atomic(struct listed_path *) named;
    _Atomic(struct folder_index *) indexes;
};

/* Appends a path to the named ones, unless it is there. Returns false if there is no memory. */
bool folders_add(struct debug_folders *folders, const char *path, size_t length,
                 struct arena *arena);

/* Lists the files that may have a build ID, at any depth below `folder`, which may itself be a
 * file. The folder is read when it is first asked for, and again if its own entries change. Returns
 * 0, a transient error, or UNSPOOL_ERROR_LIMIT just after reading a folder only in part. */
int folders_find(struct debug_folders *folders, const char *folder, const struct build_id *id,
                 const struct listed_path **files, struct arena *arena);

/* Adds the path of each entry of a folder that is not hidden to a vector of `const char *`. Returns
 * 0 or a negative unspool_error. */
int folder_list(const char *folder, struct vector *paths, struct arena *arena);

#endif
