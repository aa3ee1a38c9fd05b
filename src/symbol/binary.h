/* One module as a symbolizer knows it: its files, its symbols and its DWARF. */
#ifndef UNSPOOL_SYMBOL_BINARY_H
#define UNSPOOL_SYMBOL_BINARY_H

#include "symbol/dwarf.h"
#include "symbol/tables.h"

struct binary {
    struct origin origin;
    struct build_id build_id;
    int error; /* Why nothing of it can be read. */
    uint8_t word_size;
    struct arena arena;
    struct image *images; /* A list of the files that it opened itself. */
    struct symbol_tables tables;

    bool sought_dwarf;
    struct dwarf *dwarf; /* NULL if it has none. */
    const struct elf *dwarf_elf;
    const char *dwarf_path;
    struct dwarf_context context;
    bool has_warned;

    unsigned symbol_scans;
    struct map readable_names; /* By the address of the mangled name. */
    struct map plain_names;    /* By the address of the name with a version. */
    struct map starts;         /* Functions by the hash of their names, from so many tables. */
    unsigned listed_tables;

    /* The symbolizer's. */
    struct binary *next;
    struct binary *same_key;
    struct build_id wanted_id;
};

/* Each returns NULL if there is no memory. The first takes over the reference to `module`, unless
 * it fails. The second keeps any other failure in `error`. */
struct binary *binary_open_module(struct module *module, const unspool_symbolizer_options *options);
struct binary *binary_open_file(const char *path, const struct build_id *id,
                                const unspool_space *space,
                                const unspool_symbolizer_options *options);
void binary_close(struct binary *binary);

/* Returns the module's DWARF, from its own file or its debug file, or NULL. */
struct dwarf *binary_dwarf(struct binary *binary);

/* Puts the chain of calls at an address of the file into `chain`, a vector of unspool_location in
 * `arena`. Returns its length, or a negative unspool_error. */
int binary_symbolize(struct binary *binary, uint64_t address, struct vector *chain,
                     struct arena *arena);

/* These return 0, UNSPOOL_ERROR_NOT_FOUND, or a transient error. */
int binary_find_function(struct binary *binary, const char *name, uint64_t *address);
int binary_find_section(struct binary *binary, const char *name, uint64_t *address, uint64_t *size);

#endif
