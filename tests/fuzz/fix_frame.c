/* Fuzzes the search for a raw frame in a line. Every span that it gives must lie in the line. */
#include <stdlib.h>

#include "cli/fix_frame.c" /* NOLINT(bugprone-suspicious-include): the library lacks it. */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct raw_frame frame;
    if (!raw_frame_find((const char *)data, size, &frame))
        return 0;
    const struct span spans[] = {frame.whole, frame.path, frame.function, frame.build_id};
    for (size_t i = 0; i < sizeof spans / sizeof *spans; i++) {
        if (spans[i].start > spans[i].end || spans[i].end > size)
            abort();
    }
    return 0;
}
