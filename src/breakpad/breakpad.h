/* Reads Breakpad's text symbol files. Addresses count from the module's lowest. */
#ifndef UNSPOOL_BREAKPAD_BREAKPAD_H
#define UNSPOOL_BREAKPAD_BREAKPAD_H

#include "debugfile/name_source.h"

enum {
    BREAKPAD_NESTING_MAX = 256 /* Inlined calls at one address. Deeper ones are left out. */
};

enum breakpad_record {
    RECORD_FILE,
    RECORD_INLINE_ORIGIN,
    RECORD_FUNC,
    RECORD_PUBLIC,
    RECORD_KINDS
};

struct breakpad {
    char *text; /* With a NUL for each line ending. */
    const char *end;
    const char *id; /* From the MODULE record. It ends at a space. */
    /* Of struct pair: a record's address or number, and where the field after that is. */
    struct vector records[RECORD_KINDS];
};

/* Reads and indexes a file. Records that make no sense are passed over. Returns 0,
 * UNSPOOL_ERROR_BAD_DATA if it does not start with a MODULE record, or another negative
 * unspool_error. */
int breakpad_open(struct breakpad *symbols, const struct source *source, struct arena *arena);

/* Adds the calls at an address to the query's chain. */
void breakpad_find_calls(const struct breakpad *symbols, uint64_t address,
                         struct name_query *query);

/* Finds the FUNC or PUBLIC record for an address. A PUBLIC record has no size and runs up to the
 * next record, so `*is_endless` says if there is no next one. */
bool breakpad_find_symbol(const struct breakpad *symbols, uint64_t address,
                          struct function_symbol *symbol, bool *is_endless);

#endif
