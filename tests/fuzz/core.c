/* Opens any bytes as a core file, and walks its threads. */
#include "remote/core/core.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct source source = source_over(data, size);
    unspool_space *space;
    unspool_threads *threads = NULL;
    if (core_open("core", &source, NULL, &space) != 0)
        return 0;
    size_t count = unspool_threads_open(space, NULL, &threads) ? 0 : unspool_threads_count(threads);
    for (size_t i = 0; i < count; i++) {
        unspool_cursor cursor;
        if (unspool_cursor_init_thread(&cursor, threads, i) == 0)
            while (unspool_step(&cursor) > 0)
                continue;
    }
    unspool_threads_close(threads);
    unspool_space_close(space);
    return 0;
}
