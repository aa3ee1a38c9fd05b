/* Reads a whole range of a source at once. */
#include "base/source.h"
#include "unspool/base.h"

int source_reader(const struct source *source, uint64_t offset, uint64_t size,
                  enum byte_order order, struct arena *arena, struct reader *in)
{
    struct region region;
    int error = region_open(&region, source, offset, size, order, arena);
    *in = region_reader(&region, 0, size);
    return error || !in->overrun ? error : UNSPOOL_ERROR_UNREADABLE;
}
