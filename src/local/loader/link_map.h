/* Members of the loader's record of an object that link.h does not declare. */
#ifndef UNSPOOL_LOCAL_LOADER_LINK_MAP_H
#define UNSPOOL_LOCAL_LOADER_LINK_MAP_H

#include "elf/layout.h"

/* Finds an object's program headers. The loader keeps a copy of those that are not loaded. Either
 * member is 0 if this C library does not tell it. */
struct extent link_map_find_segments(uintptr_t link_map);

/* Returns the offset of a uint64_t that differs between any two loads in a process, or 0. */
size_t link_map_serial_offset(void);

#endif
