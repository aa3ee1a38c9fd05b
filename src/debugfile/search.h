/* The machinery of every search for a file: build a path, try it, and keep the best so far.
 *
 * Once a file is good enough, further candidates are passed over, so a search reads as a plain list
 * of places. */
#ifndef UNSPOOL_DEBUGFILE_SEARCH_H
#define UNSPOOL_DEBUGFILE_SEARCH_H

#include "base/text.h"
#include "debugfile/module_files.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum {
    SEARCH_PATH_SIZE = 4096
};

/* What proves that a file is the one that is wanted. */
enum proof {
    PROOF_BY_CALLER, /* Any file will do, and it is not read. */
    PROOF_NONE,      /* Any file of a known format will do. */
    PROOF_BUILD_ID,
    PROOF_BUILD_ID_OR_CRC,
    PROOF_SUP_CHECKSUM,
    PROOF_SAME_CODE,
};

struct search {
    const struct module_files *files;
    enum proof proof;
    struct build_id id;
    uint32_t crc;
    /* Of IMAGE_HAS_* flags. A file needs one of the first, and one of the second ends the search.
     * If they are 0, the first file that is proved ends it. */
    unsigned needed;
    unsigned enough;

    struct image *found;
    unsigned knowledge; /* Of that file. */
    bool is_done;
    int error;
    struct file_stamp rejected; /* The last file that was warned of. */
    unsigned place;             /* How many candidates there have been. */
    unsigned first_place;

    struct arena arena;
    struct vector folders; /* Of const char *, once they are needed. */
    const char *homes[2];  /* The module's path as the target gives it, and with links resolved. */
    struct text text;
    char path[SEARCH_PATH_SIZE];
    char resolved[SEARCH_PATH_SIZE];
};

/* Returns NULL if there is no memory. */
struct search *search_start(const struct module_files *files, enum proof proof);

/* Frees the search. Returns as the functions of module_files.h do. */
int search_end(struct search *search, struct image **image);

/* Keeps an error if it is transient. */
void search_note(struct search *search, int error);

/* Adds strings to the path that is being built, tries it, and empties it for the next. */
#define search_try(search, ...) search_try_parts(search, (const char *const[]){__VA_ARGS__, NULL})
void search_try_parts(struct search *search, const char *const *parts);

/* Returns the debug folder numbered `position`, or NULL. The user's come before the system's. */
const char *search_folder(struct search *search, size_t position);

/* Starts a path with the debug folder numbered `position`: each under the target's root, if it has
 * one, and then each on this machine. Returns false if there are no more, or the search is done. */
bool search_add_folder(struct search *search, size_t position);

/* Finds `homes`. Returns how many different paths the module has. */
size_t search_find_homes(struct search *search);

/* Starts a path with the folder of one of those paths. Returns the file's name in that one. */
const char *search_add_home(struct search *search, size_t position);

/* Returns the absolute path with no links in it, or else `path`. */
const char *search_resolve(struct search *search, const char *path);

/* Tries every place where a file is kept by `id`. `suffix` ends its name in a .build-id folder. */
void search_by_build_id(struct search *search, const char *suffix);

/* Tries each file with that ID in the folders that the user named, whatever it is called. */
void search_folder_contents(struct search *search);

/* Tries debuginfod's cache for a "debuginfo" or an "executable". */
void search_debuginfod(struct search *search, const char *kind);

/* Returns a reader of a small section of an ELF file, such as a link to another file. */
struct reader search_read_link(struct search *search, const struct image *image, const char *name);

/* Reads `size` bytes as an ID. */
void read_build_id(struct reader *in, uint64_t size, struct build_id *id);

/* Reads .debug_sup (DWARF 5, section 7.3.6). Returns the file name in it. */
const char *read_debug_sup(struct reader in, struct build_id *checksum);

/* Returns what follows the last slash of a path, or the last backslash of one from Windows. */
const char *path_file_name(const char *path);

#endif
