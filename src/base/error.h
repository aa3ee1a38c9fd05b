/* What kind of trouble an error code is. */
#ifndef UNSPOOL_BASE_ERROR_H
#define UNSPOOL_BASE_ERROR_H

#include "unspool/base.h"

/* Tells whether an error may be gone next time, as a lack of memory or descriptors may. */
static inline bool error_is_transient(int error)
{
    return error == UNSPOOL_ERROR_NO_MEMORY || error == UNSPOOL_ERROR_IO;
}

#endif
