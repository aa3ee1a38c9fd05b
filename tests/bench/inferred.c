/* Times warm walks through 32 frames. It is built with tables and without, to be run side by side.
 */
#include <stdio.h>
#include <time.h>

#include "support/live.h"

enum {
    DEPTH = 32,
    PATHS = 20000,
    REPEATS = 5
};

static size_t (*walk)(void);

static KEEP size_t walk_nothing(void)
{
    return 0;
}

static KEEP size_t walk_at_once(void)
{
    void *pcs[2 * DEPTH];
    return unspool_backtrace(pcs, LENGTH(pcs), 0, NULL);
}

static KEEP size_t walk_by_steps(void)
{
    unspool_cursor cursor;
    size_t count = 1;
    for (unspool_cursor_init(&cursor); unspool_step(&cursor) > 0;)
        count++;
    return count;
}

static size_t (*const hops[2])(uint64_t path, unsigned depth);

#define HOP(name, size)                                                                            \
    static KEEP size_t name(uint64_t path, unsigned depth)                                         \
    {                                                                                              \
        char block[size];                                                                          \
        ESCAPE(block);                                                                             \
        size_t count = depth ? hops[path & 1](path >> 1, depth - 1) : walk();                      \
        NO_TAIL_CALL();                                                                            \
        return count;                                                                              \
    }

HOP(small_hop, 24)
HOP(large_hop, 88)

static size_t (*const hops[2])(uint64_t path, unsigned depth) = {small_hop, large_hop};

/* Returns the least time for one descent, in nanoseconds. With a stride of 0 all are the same. */
static double time_walks(size_t (*how)(void), uint64_t stride, size_t *frames)
{
    double best = 1e18;
    walk = how;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (uint64_t i = 0; i < PATHS; i++)
            *frames = small_hop(i % 16 * stride, DEPTH);
        clock_gettime(CLOCK_MONOTONIC, &end);
        double time =
            (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
        best = time < best ? time : best;
    }
    return best / PATHS;
}

static void report(const char *name, size_t (*how)(void), uint64_t stride)
{
    size_t frames;
    double overhead = time_walks(walk_nothing, stride, &frames);
    double time = time_walks(how, stride, &frames) - overhead;
    printf("  %s %.1f ns for each of %zu frames\n", name, time / (double)frames, frames);
}

int main(void)
{
    const uint64_t scattered = UINT64_C(0x9e3779b97f4a7c15);
    report("backtrace, the same stack:", walk_at_once, 0);
    report("backtrace, changing stacks:", walk_at_once, scattered);
    report("cursor:", walk_by_steps, scattered);
    return 0;
}
