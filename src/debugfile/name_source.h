/* The interface of a source of names: something that knows the chain of calls at an address.
 *
 * symbol/sources.c lists the sources. For each address the symbolizer takes the chain from the
 * first one that has any. If that leaves the outermost function in want of a name, it takes the
 * first symbol that any has. All of it is async-signal-safe. doc/porting.md shows how to add a
 * source. */
#ifndef UNSPOOL_DEBUGFILE_NAME_SOURCE_H
#define UNSPOOL_DEBUGFILE_NAME_SOURCE_H

#include "base/container/map.h"
#include "debugfile/module_files.h"
#include "elf/symbols.h"

/* What a symbol would add to the name that a chain gives its outermost function. */
enum symbol_role {
    SYMBOL_ADDS_NOTHING,
    /* gcc gives a C++ function of internal linkage no mangled name, but its symbol has one. */
    SYMBOL_ADDS_MANGLED_NAME,
    /* rustc renames and merges functions after it has described them. */
    SYMBOL_ADDS_FINAL_NAME,
    /* The address is in padding, which a symbol with no size would reach over. */
    SYMBOL_IS_A_NEIGHBOUR,
};

/* What is found for a module once and kept. Lock-free. A zeroed struct has looked for nothing. */
struct found_files {
    _Atomic(struct image *) debug_file;
    _Atomic(struct arena *) loaded_symbols; /* As an image's `indexes`, for a table in memory. */
};

/* A module, and the question that is being asked of it. One serves all of a module's addresses.
 * Code that is in no module is asked about as a module with no path and no file. */
struct name_query {
    struct module_files files;
    struct arena arena;   /* It lasts as long as the module is known. */
    unspool_space *space; /* Where the module is loaded, or NULL for a bare file. */
    bool is_identified;   /* The build ID is that of what ran, not just of the file at its path. */
    uint64_t address;     /* In the file's own terms, so it is the same wherever that is loaded. */
    uint64_t space_address; /* The same address in the space. */

    /* The answer. */
    struct vector chain; /* Of unspool_location. */
    enum symbol_role role;
    int trouble; /* See query_note. */
    const char *trouble_path;
    const char *trouble_part;
    bool has_warned;

    /* Asks all the sources for the symbol at `address`. */
    bool (*find_symbol)(struct name_query *query, struct function_symbol *symbol);

    /* For the functions below. */
    struct found_files found;
    struct image *kept;
    struct map readable_names; /* By the address of the mangled name. */
};

/* Every function but `open` may be NULL. None has to free anything: a source takes its memory from
 * the query's arena, and gives its files to query_keep. */
struct name_source {
    /* Returns the source's state for a module, or NULL if it has nothing for it. It runs when the
     * source is first needed, and again only if it noted a transient error. */
    void *(*open)(struct name_query *query);

    /* Adds the calls at the address to an empty chain, innermost first, or adds nothing. The
     * symbolizer sets `inlined`, and makes `linkage_name` the `function` if it is left out. */
    void (*find_calls)(void *state, struct name_query *query);

    /* Finds the function that holds the address. Its name must last as long as the arena. */
    bool (*find_symbol)(void *state, struct name_query *query, struct function_symbol *symbol);

    /* Finds where the function with a name starts. */
    bool (*find_function)(void *state, struct name_query *query, const char *name,
                          uint64_t *address);

    /* `find_calls` reads no debug data, so it is asked even by one who wants no lines. */
    bool is_free;
};

/* Notes that `part`, which may be NULL, of the file at `path` is damaged or cannot be had. A module
 * gets one warning, for its first trouble. After UNSPOOL_ERROR_NO_MEMORY no chain is believed. */
void query_note(struct name_query *query, int error, const char *path, const char *part);

/* Returns zeroed memory, or NULL after noting that there is none. */
void *query_allocate(struct name_query *query, size_t size);

/* Adds a zeroed call to the chain. Returns it, or NULL after noting that there is no memory. */
unspool_location *query_add_call(struct name_query *query);

/* Turns around a chain that was built from the outermost call. */
void query_reverse_chain(struct name_query *query);

/* Returns the readable form of a name that lasts as long as the arena, or NULL if it has none. */
const char *query_demangle(struct name_query *query, const char *mangled);

/* Takes the result of a search. Returns the image, which is closed with the query, or NULL. */
struct image *query_keep(struct name_query *query, int error, struct image *image);

/* Finds the module's debug file on first need, and returns as files_find_debug_file does. */
int found_debug_file(struct found_files *found, const struct module_files *files,
                     const struct image **image);
void found_release(struct found_files *found);

/* Returns the module's debug file, or NULL. */
const struct image *query_debug_file(struct name_query *query);

/* Says that the search for a debug file would be in vain. */
void query_skip_debug_file(struct name_query *query);

/* Frees all that a query holds, and the query too if that is in its arena. */
void query_release(struct name_query *query);

static inline bool query_has_flag(const struct name_query *query, unsigned flag)
{
    return query->files.options->flags & flag;
}

#endif
