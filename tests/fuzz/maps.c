/* Reads any bytes as a line of /proc/PID/maps. The path must lie in the line. */
#include <stdlib.h>

#include "base/number.h"
#include "os/proc/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mapping mapping;
    if (maps_parse_line((const char *)data, size, &mapping) && mapping.path_length > 0 &&
        !range_fits((uintptr_t)mapping.path - (uintptr_t)data, mapping.path_length, size))
        abort();
    return 0;
}
