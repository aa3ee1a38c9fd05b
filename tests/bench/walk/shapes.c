/* The cost of a walk through 32 functions, by how much of the stack changes between walks.
 *
 * Usage: shapes backtrace|step SHAPE [PLACE]
 *   same   One stack, walked again and again.
 *   drift  The inner 8 functions change before each walk.
 *   wide   All 32 change, drawn from 4,096.
 *   first  The first walk of the process.
 * The place is the thread's own stack, or:
 *   fiber     16 stacks from makecontext in turn, which the unwinder is not told of.
 *   handler   A signal handler.
 *   altstack  A signal handler on an alternate stack.
 *   plugins   Below calls through ten libraries from dlopen, modules/0.so and so on.
 *
 * Prints nanoseconds per frame, or per walk for "first". Fails if a walk differs from the return
 * addresses that the functions noted themselves. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "walker.h"

enum {
    DEPTH = 32,
    FUNCTIONS = 4096,
    CAPACITY = 128,
    ROUNDS = 25,
    WALKS = 400,
    FIBERS = 16,
    STACK_SIZE = 128 << 10,
    PLUGINS = 10
};

typedef long link_function(int depth);

static link_function *chain[DEPTH + 1];
static void *expected[DEPTH];
static walker *walk;
static int64_t elapsed;
static int frames;
static long wrong;

static int walk_nothing(void **pcs, int capacity)
{
    return pcs && capacity;
}

__attribute__((noinline)) static long leaf(int depth)
{
    void *pcs[CAPACITY];
    int64_t start = nanoseconds();
    frames = walk(pcs, CAPACITY);
    elapsed += nanoseconds() - start;
    if (walk != walk_nothing)
        wrong += !memmem(pcs, (size_t)frames * sizeof pcs[0], expected, sizeof expected);
    return depth;
}

/* Frame sizes vary, and one function in sixteen has a frame of run-time size. */
#define LINK(n)                                                                                    \
    __attribute__((noinline)) static long link_##n(int depth)                                      \
    {                                                                                              \
        volatile char fixed[8 + 0x##n % 13 * 16];                                                  \
        volatile char *pad = 0x##n % 16 ? fixed : __builtin_alloca((size_t)depth + 8);             \
        *pad = 1;                                                                                  \
        expected[depth] = __builtin_return_address(0);                                             \
        return chain[depth](depth - 1) + *pad + depth + 0x##n;                                     \
    }
#define ENTRY(n) link_##n,

// clang-format off
#define TIMES_16(m, p) m(p##0) m(p##1) m(p##2) m(p##3) m(p##4) m(p##5) m(p##6) m(p##7) \
                       m(p##8) m(p##9) m(p##a) m(p##b) m(p##c) m(p##d) m(p##e) m(p##f)
#define TIMES_64(m, p, a, b, c, d) \
    TIMES_16(m, p##a) TIMES_16(m, p##b) TIMES_16(m, p##c) TIMES_16(m, p##d)
#define TIMES_256(m, p) TIMES_64(m, p, 0, 1, 2, 3) TIMES_64(m, p, 4, 5, 6, 7) \
                        TIMES_64(m, p, 8, 9, a, b) TIMES_64(m, p, c, d, e, f)
#define TIMES_1024(m, a, b, c, d) TIMES_256(m, a) TIMES_256(m, b) TIMES_256(m, c) TIMES_256(m, d)
#ifdef __clang_analyzer__ /* One of each kind is enough to check. */
#define EVERY(m) TIMES_16(m, 0)
#else
#define EVERY(m) TIMES_1024(m, 0, 1, 2, 3) TIMES_1024(m, 4, 5, 6, 7) \
                 TIMES_1024(m, 8, 9, a, b) TIMES_1024(m, c, d, e, f)
#endif
EVERY(LINK)
static link_function *const links[FUNCTIONS] = {EVERY(ENTRY)};
// clang-format on

static void redraw(int count)
{
    static uint32_t state = 2463534242U;
    for (int i = 1; i <= count; i++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        chain[i] = links[state % FUNCTIONS];
    }
}

static void on_signal(int signal)
{
    leaf(signal);
}

static long raise_signal(int depth)
{
    return raise(SIGUSR1) + depth;
}

static void enter_chain(void)
{
    chain[DEPTH](DEPTH - 1);
}

static void enter_on_fiber(void)
{
    static void *stacks[FIBERS];
    static unsigned turn;
    void **stack = &stacks[turn++ % FIBERS];
    ucontext_t caller, fiber;
    if (!*stack)
        *stack = malloc(STACK_SIZE);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = *stack, .ss_size = STACK_SIZE};
    fiber.uc_link = &caller;
    makecontext(&fiber, enter_chain, 0);
    swapcontext(&caller, &fiber);
}

static void *route[PLUGINS + 1];

static double end_route(void *const *rest)
{
    enter_chain();
    return rest != NULL;
}

static void enter_through_plugins(void)
{
    ((double (*)(void *const *))route[0])(route + 1);
}

static void (*enter)(void) = enter_chain;

static void choose_place(const char *place)
{
    if (strcmp(place, "fiber") == 0) {
        enter = enter_on_fiber;
    } else if (strcmp(place, "plugins") == 0) {
        for (int i = 0; i < PLUGINS; i++) {
            char path[32];
            snprintf(path, sizeof path, "modules/%d.so", i);
            route[i] = dlsym(dlopen(path, RTLD_NOW), "hop");
        }
        route[PLUGINS] = (void *)end_route;
        enter = enter_through_plugins;
    } else {
        static char stack[STACK_SIZE];
        int flags = strcmp(place, "altstack") == 0 ? SA_ONSTACK : 0;
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, NULL);
        chain[0] = raise_signal;
    }
}

/* The least of several means, since noise only ever adds time. */
__attribute__((noinline)) static double cost_of(walker *method, int changing, int rounds, int walks)
{
    int64_t least = INT64_MAX;
    walk = method;
    for (int round = 0; round < rounds; round++) {
        elapsed = 0;
        for (int i = 0; i < walks; i++) {
            redraw(changing);
            enter();
        }
        least = elapsed < least ? elapsed : least;
    }
    return (double)least / walks;
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4) {
        fputs("Usage: shapes backtrace|step same|drift|wide|first [PLACE]\n", stderr);
        return 2;
    }
    walker *method = strcmp(argv[1], "step") == 0 ? walker_step : walker_backtrace;
    int changing = strcmp(argv[2], "wide") == 0 ? DEPTH : 0;
    if (strcmp(argv[2], "drift") == 0)
        changing = DEPTH / 4;
    chain[0] = leaf;
    if (argc == 4)
        choose_place(argv[3]);
    redraw(DEPTH);

    double clock_cost = cost_of(walk_nothing, changing, ROUNDS, WALKS), cost;
    if (strcmp(argv[2], "first") == 0) {
        cost = cost_of(method, 0, 1, 1) - clock_cost;
    } else {
        cost = cost_of(method, changing, ROUNDS, WALKS) - clock_cost;
        cost /= frames;
    }
    if (wrong) {
        fprintf(stderr, "%ld walks were wrong\n", wrong);
        return 1;
    }
    printf("%.3f\n", cost);
    return 0;
}
