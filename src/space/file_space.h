/* One ELF file as an address space. */
#ifndef UNSPOOL_SPACE_FILE_SPACE_H
#define UNSPOOL_SPACE_FILE_SPACE_H

#include "space/space.h"

/* Returns the one module of a space from unspool_space_open_file, or NULL for any other space. The
 * space holds the reference. */
struct module *file_space_module(unspool_space *space);

#endif
