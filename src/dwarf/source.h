/* DWARF as a source of names. */
#ifndef UNSPOOL_DWARF_SOURCE_H
#define UNSPOOL_DWARF_SOURCE_H

#include "debugfile/name_source.h"
#include "dwarf/dwarf.h"

/* The DWARF in a module's own file, or in its debug file or .dSYM. */
extern const struct name_source dwarf_source;

/* The DWARF in the object files that a Mach-O file was linked from. */
extern const struct name_source debug_map_source;

/* Opens the DWARF in a vector of struct object_section, of a PE or Mach-O file, and sets the
 * context's range of code. Returns NULL if there is none. */
struct dwarf *dwarf_open_sections(struct dwarf_context *context, const struct source *source,
                                  const struct vector *sections);

/* Adds the calls at an address of the DWARF to the query's chain. `is_likely` is as in
 * unit_for_address. */
void dwarf_find_calls(struct dwarf *dwarf, uint64_t address, bool is_likely,
                      struct name_query *query);

/* Moves a context's trouble, which is with the file at `path`, to the query. */
void dwarf_report(struct dwarf_context *context, const char *path, struct name_query *query);

#endif
