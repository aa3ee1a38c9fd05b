/* The one call of the ring that allocates, apart from the signal-safe ones. */
#include "print/print.h"
#include "trace/ring.h"

int unspool_ring_strings(unsigned flags, char ***lines)
{
    return printer_strings(lines, flags, ring_print, NULL);
}
