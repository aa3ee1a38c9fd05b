/* Applies the data relocations of an object file. */
#ifndef UNSPOOL_ELF_RELOCATE_H
#define UNSPOOL_ELF_RELOCATE_H

#include "elf/elf.h"

/* Applies the relocations in `header` to `target`, a whole copy of their section. `placement` gives
 * each section's address, or is NULL to leave them all at 0. Returns 0, UNSPOOL_ERROR_UNSUPPORTED
 * for a machine whose relocations are unknown, or another negative unspool_error. */
int elf_relocate(const struct elf *elf, const struct elf_section *header, const uint64_t *placement,
                 const struct region *target);

/* Copies the section with that index, as it would be with every section at address 0. Returns 0 or
 * a negative unspool_error. */
int elf_read_relocated(const struct elf *elf, uint32_t index, struct region *region,
                       struct arena *arena);

#endif
