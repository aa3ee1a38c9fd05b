/* Finds the debug sections of an ELF file, however they are named and stored. */
#ifndef UNSPOOL_DEBUGFILE_ELF_SECTIONS_H
#define UNSPOOL_DEBUGFILE_ELF_SECTIONS_H

#include "debugfile/section.h"
#include "elf/elf.h"

/* Tells whether a section is the one with `name`, such as ".debug_info", under that name or its
 * compressed (.zdebug_info) or split (.debug_info.dwo) one. */
bool section_is_named(const struct elf_section *header, const char *name, bool is_split);

/* Describes a section, and reads its compression header. Any error shows when it is read. */
void section_from_elf(struct section *section, const struct elf *elf,
                      const struct elf_section *header, struct arena *arena);

/* Opens the section with `name` and makes all of it readable. Returns 0, UNSPOOL_ERROR_NOT_FOUND,
 * or another negative unspool_error. */
int section_load(const struct elf *elf, const char *name, struct region *bytes,
                 struct arena *arena);

#endif
