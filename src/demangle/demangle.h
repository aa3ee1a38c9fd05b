/* The demangler for a caller that may map memory. */
#ifndef UNSPOOL_DEMANGLE_DEMANGLE_H
#define UNSPOOL_DEMANGLE_DEMANGLE_H

#include "unspool/demangle.h"

enum {
    DEMANGLED_SIZE_MAX = 1 << 20
};

/* Does what unspool_demangle does, and also reads C++ names whose trees are too large for the
 * stack. It maps pages for those, and unmaps them before it returns. Async-signal-safe. */
size_t demangle_with_pages(void *data, const char *mangled, char *buffer, size_t size);

#endif
