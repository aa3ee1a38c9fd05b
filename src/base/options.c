/* Copies sized structs. */
#include "base/options.h"

#include "base/number.h"
#include "unspool/base.h"

#include <string.h>

enum {
    LARGEST_OPTIONS_SIZE = 4096
};

int options_copy(void *ours, size_t our_size, const void *theirs)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return 0;
    size_t their_size;
    memcpy(&their_size, theirs, sizeof their_size);
    /* The first catches the size of a pointer to the struct. The second would cut a pointer in two.
     */
    if (their_size <= sizeof their_size || their_size % sizeof their_size != 0 ||
        their_size > LARGEST_OPTIONS_SIZE)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    for (size_t i = our_size; i < their_size; i++)
        if (((const uint8_t *)theirs)[i] != 0)
            return UNSPOOL_ERROR_UNSUPPORTED;
    memcpy(ours, theirs, min_size(our_size, their_size));
    return 0;
}
