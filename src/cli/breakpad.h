/* Reads Breakpad's text symbol files. */
#ifndef UNSPOOL_CLI_BREAKPAD_H
#define UNSPOOL_CLI_BREAKPAD_H

#include "unspool/symbol.h"

enum {
    BREAKPAD_NESTING_MAX = 256, /* Inlined calls at one address. Deeper ones are left out. */
    BREAKPAD_ID_SIZE = 34       /* With its terminator. */
};

struct breakpad;

/* Indexes `size` bytes from malloc, with room for one more, and takes them over even if it fails.
 * Records that make no sense are passed over. Returns 0, UNSPOOL_ERROR_BAD_DATA if there is no
 * MODULE record, or UNSPOOL_ERROR_NO_MEMORY. */
int breakpad_open(char *text, size_t size, struct breakpad **symbols);

/* Ignores NULL. */
void breakpad_close(struct breakpad *symbols);

/* Does what unspool_symbolize does, for an offset from the module's lowest address. */
int breakpad_symbolize(struct breakpad *symbols, uint64_t address, const unspool_location **chain);

/* Spells a module's build ID as Breakpad's folders have it. */
void breakpad_identify(const unspool_module *module, char id[BREAKPAD_ID_SIZE]);

#endif
