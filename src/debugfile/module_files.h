/* What is known of a module whose other files are wanted, and the one search for them.
 *
 * Everything here is async-signal-safe, and keeps its paths in arenas to spare the stack. */
#ifndef UNSPOOL_DEBUGFILE_MODULE_FILES_H
#define UNSPOOL_DEBUGFILE_MODULE_FILES_H

#include "base/error.h"
#include "debugfile/folders.h"
#include "debugfile/image.h"
#include "unspool/symbol.h"

struct module_files {
    const struct image *image;       /* NULL if the module's own file cannot be had. */
    int error;                       /* Why not. */
    const char *path;                /* As the target knows it, or "". */
    const char *root;                /* A prefix for the target's paths, or "". */
    const struct build_id *build_id; /* Of size 0 if it is unknown. */
    struct debug_folders *folders;
    struct arena *lasting; /* It lasts as long as those do. */
    const unspool_symbolizer_options *options;
    unspool_warning_handler *warn; /* May be NULL. */
    void *warn_data;
};

/* Warns that `part`, which may be NULL, of the file at `path` met an error. */
void files_warn(const struct module_files *files, const char *path, const char *part, int error);

/* Each search gives the caller an image to close, and returns 0. Or it returns a transient error,
 * UNSPOOL_ERROR_MISMATCH if it has warned of a file that it could not use, or else
 * UNSPOOL_ERROR_NOT_FOUND. */

/* Finds the copy that knows most of a module that is not at its path, which may be a debug file.
 * With no build ID to go by, it takes a file of the module's name from the local folders. */
int files_find_module(const struct module_files *files, struct image **image);

/* Finds the separate debug file, PDB or .dSYM, or another copy of the module that knows more. */
int files_find_debug_file(const struct module_files *files, struct image **image);

/* Finds the supplementary file that the DWARF in `user` refers to. */
int files_find_supplement(const struct module_files *files, const struct image *user,
                          struct image **image);

/* Finds the .dwp file beside the module, or beside its debug file at `debug_path`. */
int files_find_package(const struct module_files *files, const char *debug_path,
                       struct image **image);

/* Finds a file that may be the .dwo, object file or archive `name`, which was built in `folder`
 * unless that is NULL. It starts at the place numbered `*place`, and moves that on. The image is as
 * image_open_file gives it. */
int files_find_built(const struct module_files *files, const char *folder, const char *name,
                     unsigned *place, struct image **image);

/* A walk needs these two. It refers to them weakly, so that a static program that names nothing
 * links neither the search nor a decompressor. */

/* Finds, by its build ID, a copy of the module that has its code and its unwind tables. */
int files_find_code(const struct module_files *files, struct image **image);

/* Loads a .debug_frame that is compressed or in the debug file, into `arena`. Returns 0 or a
 * negative unspool_error. */
int files_load_debug_frame(const struct module_files *files, struct region *bytes,
                           struct arena *arena);

#endif
