/* What a stack ID costs beside the backtrace alone, at a depth of 100 whose inner quarter changes
 * before each walk. The inner quarter is one of so many variants, or is new every time. */
#include <stdio.h>
#include <time.h>

#include "unspool/backtrace.h"
#include "unspool/stack_id.h"

enum {
    DEPTH = 100,
    CHANGING = DEPTH / 4,
    ROUNDS = 15,
    WALKS = 4000
};

enum method {
    CLOCK_ALONE,
    BACKTRACE,
    STACK_ID,
    METHODS
};

typedef long link_function(int depth);

static link_function *chain[DEPTH];
static unspool_stack_table *table;
static enum method method;
static int64_t elapsed;
static long failures;

static int64_t nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static long leaf(int depth)
{
    void *pcs[2 * DEPTH];
    int64_t start = nanoseconds();
    if (method == BACKTRACE)
        failures += unspool_backtrace(pcs, sizeof pcs / sizeof *pcs, 0, NULL) < DEPTH;
    else if (method == STACK_ID)
        failures += unspool_stack_id(table, 0) <= 0;
    elapsed += nanoseconds() - start;
    return depth;
}

#define LINK(n)                                                                                    \
    static long link_##n(int depth)                                                                \
    {                                                                                              \
        volatile char pad[8 + 0##n % 13 * 16];                                                     \
        *pad = 1;                                                                                  \
        return chain[depth](depth - 1) + *pad + 0##n;                                              \
    }
#define ENTRY(n) link_##n,

// clang-format off
#define TIMES_8(m, p) m(p##0) m(p##1) m(p##2) m(p##3) m(p##4) m(p##5) m(p##6) m(p##7)
#define EVERY(m) TIMES_8(m, 0) TIMES_8(m, 1) TIMES_8(m, 2) TIMES_8(m, 3) \
                 TIMES_8(m, 4) TIMES_8(m, 5) TIMES_8(m, 6) TIMES_8(m, 7)
EVERY(LINK)
static link_function *const links[] = {EVERY(ENTRY)};
// clang-format on

static uint64_t mix(uint64_t state)
{
    return state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

static void draw(uint64_t seed, int count)
{
    for (int i = 1; i <= count; i++)
        chain[i] = links[(seed = mix(seed)) >> 58];
}

/* The methods take turns, and each keeps its least mean, since noise only ever adds time. */
static void measure(const char *name, uint64_t variants)
{
    static uint64_t state;
    int64_t least[METHODS] = {INT64_MAX, INT64_MAX, INT64_MAX};
    for (int round = 0; round < ROUNDS * METHODS; round++) {
        method = (enum method)(round % METHODS);
        elapsed = 0;
        for (int i = 0; i < WALKS; i++) {
            state = mix(state);
            draw((state >> 20) % variants, CHANGING);
            chain[DEPTH - 1](DEPTH - 2);
        }
        least[method] = elapsed < least[method] ? elapsed : least[method];
    }
    double backtrace = (double)(least[BACKTRACE] - least[CLOCK_ALONE]) / WALKS;
    double id = (double)(least[STACK_ID] - least[CLOCK_ALONE]) / WALKS;
    printf("%-16s %12.0f %8.0f %8.2f\n", name, backtrace, id, id / backtrace);
}

int main(void)
{
    if (unspool_stack_table_open(64 << 20, &table) != 0)
        return 1;
    chain[0] = leaf;
    draw(1, DEPTH - 1);
    printf("%-16s %12s %8s %8s\n", "inner quarter", "backtrace ns", "ID ns", "ratio");
    measure("16 variants", 16);
    measure("256 variants", 256);
    measure("4,096 variants", 4096);
    measure("always new", UINT64_MAX);
    unspool_stack_table_close(table);
    return failures != 0;
}
