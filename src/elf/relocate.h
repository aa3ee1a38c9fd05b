/* Reads a section of an object file as it would be with every section at address 0. */
#ifndef UNSPOOL_ELF_RELOCATE_H
#define UNSPOOL_ELF_RELOCATE_H

#include "elf/elf.h"

/* Copies the section with that index, and applies its data relocations. Returns 0 or a negative
 * unspool_error. */
int elf_read_relocated(const struct elf *elf, uint32_t index, struct region *region,
                       struct arena *arena);

#endif
