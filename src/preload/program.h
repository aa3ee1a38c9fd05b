/* Tells from a program's file whether our library can be preloaded into it. The command asks this
 * of the program that it runs, and the library of every program that is started after that. */
#ifndef UNSPOOL_PRELOAD_PROGRAM_H
#define UNSPOOL_PRELOAD_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

enum preload_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_UNREADABLE, /* So nothing is known. */
    OBSTACLE_OTHER_MACHINE,
    OBSTACLE_STATIC,
    OBSTACLE_OTHER_LOADER,
    /* It brings its own copy of our C library, which may be too old. The user may still try. */
    OBSTACLE_OTHER_RELEASE
};

/* What the running program is like. */
struct own_program {
    const char *loader; /* NULL if it has none. */
    bool needs_libraries;
    bool is_go;
};

/* Not async-signal-safe. */
struct own_program program_examine_own(void);

/* Finds a command as execvp does. Returns 0 or an errno. Async-signal-safe. */
int program_search(const char *command, char path[PATH_MAX]);

/* Examines the program that execveat would run for `folder` and `path`, with "" for the file that
 * `folder` is. If it is a script, `path` becomes its interpreter's. Async-signal-safe. */
enum preload_obstacle program_find_obstacle(const struct own_program *own, int folder,
                                            char path[PATH_MAX]);

/* What the path of each library of the libunwind drop-in holds. */
#define DROP_IN_PREFIX "unspool/compat/libunwind"

#endif
