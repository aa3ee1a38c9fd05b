/* The list of the sources of names, and a module as they know it. */
#ifndef UNSPOOL_SYMBOL_SOURCES_H
#define UNSPOOL_SYMBOL_SOURCES_H

#include "debugfile/name_source.h"

/* Those whose data is parsed in other folders, for other uses too. */
extern const struct name_source registered_code_source;
extern const struct name_source elf_symbols_source;
extern const struct name_source macho_symbols_source;
extern const struct name_source plt_source;
extern const struct name_source perf_map_source;

struct source_state {
    void *own;
    bool is_open;
};

/* It lives in its query's arena. */
struct module_names {
    struct name_query query;
    struct build_id build_id;
    struct map plain_names; /* Copies of symbols' names without their versions. */

    /* The symbolizer's. */
    struct module *module; /* A reference, or NULL unless it is loaded in the space. */
    struct build_id wanted_id;
    int error; /* Why nothing of a bare file can be read. */
    bool is_overwritten;
    struct module_names *next;
    struct module_names *same_key;

    struct source_state states[]; /* By position in the list. */
};

/* Returns NULL if there is no memory. The caller fills in `query.files` and `query.space`, and
 * frees it with query_release. */
struct module_names *names_create(void);

/* Leaves the chain of calls at an address of the file in the query. Returns its length, or
 * UNSPOOL_ERROR_NO_MEMORY if that left the outermost function without a name. */
int names_find_chain(struct module_names *names, uint64_t address, bool wants_lines);

/* These return 0, UNSPOOL_ERROR_NOT_FOUND, or a transient error. */
int names_find_function(struct module_names *names, const char *name, uint64_t *address);

/* Opens sources until one has something for the module. */
int names_open_any(struct module_names *names);

#endif
