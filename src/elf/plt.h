/* The stubs of the procedure linkage table, through which a module calls other modules' functions.
 */
#ifndef UNSPOOL_ELF_PLT_H
#define UNSPOOL_ELF_PLT_H

#include "base/container/intervals.h"
#include "elf/symbols.h"

/* What a stub jumps to. If it has neither member, it is not known. */
struct plt_target {
    uint64_t symbol;   /* Its number among the dynamic symbols. */
    uint64_t resolver; /* Of an indirect function of the module itself, which has no name here. */
};

struct plt {
    struct intervals stubs; /* Each value is a position in `targets`. */
    struct vector targets;  /* Of struct plt_target. */
    struct symbol_table symbols;
};

/* Tells whether a section holds stubs. */
bool section_is_plt(const struct elf_section *section);

/* Lists the stubs of a file, into a zeroed struct. Returns 0 or a negative unspool_error. */
int plt_read(struct plt *plt, const struct elf *elf, struct arena *arena);

/* Returns the name of a target's symbol, or NULL. It is read only now, since a large library has
 * thousands of stubs and few are ever asked about. */
const char *plt_target_name(const struct plt *plt, const struct plt_target *target, size_t *length);

#endif
