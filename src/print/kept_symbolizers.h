/* The symbolizers that the library keeps for this process, so that the second stack that a program
 * prints reads no debug data again, whichever thread prints it. Async-signal-safe. */
#ifndef UNSPOOL_PRINT_KEPT_SYMBOLIZERS_H
#define UNSPOOL_PRINT_KEPT_SYMBOLIZERS_H

#include "print/workspace.h"

/* Opens a symbolizer as a printer wants it. Returns as unspool_symbolizer_open does. */
int default_symbolizer_open(unspool_space *space, unspool_demangler *demangle,
                            unspool_symbolizer **symbolizer);

/* Does what unspool_symbolize does, and copies the chain's functions, files and lines into the
 * workspace. Returns UNSPOOL_ERROR_BUSY if other threads are using all the symbolizers. */
int kept_symbolize(uint64_t address, struct workspace *workspace, const unspool_location **chain);

#endif
