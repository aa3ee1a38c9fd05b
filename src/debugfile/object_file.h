/* Lets an object file or a kernel module be read as if it had been linked. */
#ifndef UNSPOOL_DEBUGFILE_OBJECT_FILE_H
#define UNSPOOL_DEBUGFILE_OBJECT_FILE_H

#include "debugfile/section.h"
#include "elf/elf.h"

/* Gives the loadable sections addresses in turn from 0, code first. Returns them by section number,
 * or NULL if there is no memory. */
const uint64_t *object_place(const struct elf *elf, struct arena *arena);

/* Applies the relocations in `header` to a section, which must be a private copy. Returns 0 or a
 * negative unspool_error. */
int object_relocate(const struct elf *elf, const uint64_t *placement,
                    const struct elf_section *header, struct section *section);

#endif
