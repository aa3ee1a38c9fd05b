/* What is known of a module whose names are wanted, and the search for its other files.
 *
 * Everything here is async-signal-safe, and keeps its paths in arenas to spare the stack. */
#ifndef UNSPOOL_SYMBOL_ORIGIN_H
#define UNSPOOL_SYMBOL_ORIGIN_H

#include "base/error.h"
#include "space/module.h"
#include "unspool/symbol.h"

struct origin {
    const struct elf *elf; /* NULL if the module's own file cannot be had. */
    int error;             /* Why not. */
    const char *path;      /* As the target knows it, or "". */
    const char *opened;    /* Where the file was found, or "". */
    const char *root;      /* A prefix for the target's paths, or "". */
    const struct build_id *build_id;
    struct module *module;      /* NULL unless it is loaded in a space. */
    const unspool_space *space; /* Whose warning handler is the default, or NULL. */
    const unspool_symbolizer_options *options;
};

/* An open ELF file, which lives in its own arena. */
struct image {
    struct elf elf;
    struct build_id build_id;
    const char *path;
    struct file file;
    struct arena arena;
    struct image *next; /* For its owner's use. */
};

/* Describes a module of a space, and opens its file. */
void origin_from_module(struct origin *origin, struct module *module,
                        const unspool_symbolizer_options *options);

/* Warns that `part`, which may be NULL, of the file at `path` met an error. */
void origin_warn(const struct origin *origin, const char *path, const char *part, int error);

/* Returns 0 or a negative unspool_error. */
int image_open(const char *path, struct image **image);

/* Ignores NULL. */
void image_close(struct image *image);

/* Each returns 0, UNSPOOL_ERROR_NOT_FOUND, or a transient error. */

/* Finds the separate debug file, by build ID and .gnu_debuglink. */
int origin_find_debug_file(const struct origin *origin, struct image **image);

/* Finds the supplementary file that `elf`, which was opened at `path`, refers to. */
int origin_find_supplement(const struct origin *origin, const struct elf *elf, const char *path,
                           struct image **image);

/* Finds the .dwp file beside the module, or beside its debug file at `debug_path`. */
int origin_find_package(const struct origin *origin, const char *debug_path, struct image **image);

/* Finds a file that may be the .dwo `name`, in the place numbered `*place` or a later one. */
int origin_find_split(const struct origin *origin, const char *folder, const char *name,
                      unsigned *place, struct image **image);

#endif
