/* A Mach-O file's functions, and its debug map: the list of the object files that they came from,
 * which keep the DWARF that Apple's linkers leave out. */
#ifndef UNSPOOL_MACHO_SYMBOLS_H
#define UNSPOOL_MACHO_SYMBOLS_H

#include "base/container/intervals.h"
#include "macho/macho.h"

struct macho_object_file {
    const char *path;  /* Such as "/build/a.o" or "/build/libb.a(b.o)". */
    uint64_t modified; /* In seconds since 1970, or 0 in a reproducible build. */
};

struct macho_symbols {
    struct region strings;
    /* Each value is the offset of a name. Names for the same code are in order of preference. */
    struct intervals functions;
    /* Each value is a position in `object_files` times 2^32, plus the offset of a name. */
    struct intervals debug_map;
    struct vector object_files; /* Of struct macho_object_file. */
};

bool macho_has_debug_map(const struct macho *macho);

/* Sets `macho->index`, unless it is set. Returns 0 or a negative unspool_error. */
int macho_index_symbols(struct macho *macho, struct arena *arena);

/* Returns the name of an interval of either table, without the underscore that compilers put before
 * every name, or NULL. */
const char *macho_symbol_name(const struct macho_symbols *symbols, const struct interval *function);

#endif
