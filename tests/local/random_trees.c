/* Holds every cache and shortcut to the uncached walk, on seeded random call trees with signals,
 * fibers, long jumps, flushes, resizing and reloaded libraries. Each tree is run twice: first with
 * no cache and a cursor, then as a user would. Both runs are also held to a shadow stack. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#include "support/plugin.h"

enum {
    SEEDS = 12,
    WALKS = 400,
    DEPTH_LIMIT = 40,
    TRACE_LIMIT = 8 * DEPTH_LIMIT
};

static struct tree {
    uint64_t seed;
    uint64_t state;
    volatile bool reference; /* Or the compiler may give each run a call site of its own. */
    size_t walks;
    size_t depth;
    size_t stack_root; /* The depth at which the current stack begins. */
    int plugin_users;
    sigjmp_buf *catcher;
} tree;

static uintptr_t shadow[DEPTH_LIMIT + 1];
static uint64_t digests[WALKS];
static struct plugin plugin;

static size_t draw(size_t limit)
{
    return (size_t)(live_random(&tree.state) % limit);
}

/* A plug-in may load at another address in the second run. */
static uint64_t position_independent(const void *pc)
{
    uintptr_t offset = (uintptr_t)pc - (uintptr_t)plugin.enter;
    return offset < 1024 ? offset : (uintptr_t)pc;
}

static void check_against_shadow(void *const *pcs, size_t count)
{
    size_t at = 0;
    for (size_t depth = tree.depth; depth > tree.stack_root; depth--, at++) {
        at += live_find(pcs + at, count - at, shadow[depth - 1]);
        if (at == count)
            FAIL("seed %" PRIu64 ", walk %zu: no frame for depth %zu", tree.seed, tree.walks,
                 depth);
    }
}

static KEEP void observe(void)
{
    void *pcs[TRACE_LIMIT];
    int stop;
    size_t capacity = draw(4) ? TRACE_LIMIT : draw(tree.depth + 4);
    enum walk_api api = draw(4) && !tree.reference ? WALK_BACKTRACE : WALK_CURSOR;
    size_t count = live_walk(api, pcs, capacity, &stop);
    if (capacity == TRACE_LIMIT)
        check_against_shadow(pcs, count);

    /* The first pc is left out: the compiler may give this function several copies of the call. */
    uint64_t digest = (uint64_t)stop + count;
    for (size_t i = 1; i < count; i++)
        digest = live_random(&digest) ^ position_independent(pcs[i]);
    if (!tree.reference && digest != digests[tree.walks])
        FAIL("seed %" PRIu64 ", walk %zu differs from the uncached one", tree.seed, tree.walks);
    digests[tree.walks++] = digest;
}

static void plugin_reload(void)
{
    if (plugin.handle)
        CHECK(dlclose(plugin.handle) == 0);
    plugin_open(&plugin, 1 + (int)draw(PLUGIN_COUNT));
}

static void disturb(void)
{
    size_t choice = draw(60), entries = (size_t)1 << draw(14);
    if (choice == 0)
        unspool_cache_flush(unspool_space_local());
    if (choice == 1 && !tree.reference)
        CHECK_EQUAL(unspool_cache_resize(unspool_space_local(), entries), entries);
    if (choice >= 2 && choice < 8 && tree.plugin_users == 0)
        plugin_reload();
    if (choice == 8 && tree.catcher)
        siglongjmp(*tree.catcher, 1);
}

static void grow(uintptr_t return_address);

/* Frames of one size come in pairs, so that different stacks often have equal stack pointers. */
#define FIXED_FRAME(name, size)                                                                    \
    static KEEP void name(void)                                                                    \
    {                                                                                              \
        char block[size];                                                                          \
        ESCAPE(block);                                                                             \
        grow(RETURN_ADDRESS());                                                                    \
        NO_TAIL_CALL();                                                                            \
    }
FIXED_FRAME(small_frame, 16)
FIXED_FRAME(small_frame_twin, 16)
FIXED_FRAME(large_frame, 80)
FIXED_FRAME(large_frame_twin, 80)
FIXED_FRAME(page_frame, 5000)

static KEEP void resized_frame(void)
{
    ESCAPE(__builtin_alloca(16 + 16 * draw(6)));
    grow(RETURN_ADDRESS());
    NO_TAIL_CALL();
}

static KEEP void realigned_frame(void)
{
    _Alignas(64) char block[64];
    ESCAPE(block);
    ESCAPE(__builtin_alloca(16 + 16 * draw(3)));
    grow(RETURN_ADDRESS());
    NO_TAIL_CALL();
}

static KEEP void plugin_frame(void)
{
    tree.plugin_users++;
    plugin.enter(grow);
    tree.plugin_users--;
}

static KEEP void catching_frame(void)
{
    sigjmp_buf catcher;
    const struct tree before = tree;
    tree.catcher = &catcher;
    if (!sigsetjmp(catcher, 0))
        grow(RETURN_ADDRESS());
    tree.catcher = before.catcher;
    tree.depth = before.depth;
    tree.plugin_users = before.plugin_users;
}

/* musl has no fibers, and no unwind tables for raise(). */
#ifdef __GLIBC__
static HANDLER void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    grow(RETURN_ADDRESS());
    NO_TAIL_CALL();
}

static KEEP void signal_frame(void)
{
    live_handle(SIGUSR1, on_signal, 0);
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

static KEEP void fiber_frame(void)
{
    static _Alignas(16) char stack[1 << 20];
    if (tree.stack_root > 0 || tree.depth == 0)
        return;
    ucontext_t caller, fiber;
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &caller;
    makecontext(&fiber, small_frame, 0);

    sigjmp_buf *catcher = tree.catcher;
    tree.catcher = NULL;
    tree.stack_root = tree.depth;
    unspool_declare_stack(stack, draw(2) * sizeof stack);
    CHECK(swapcontext(&caller, &fiber) == 0);
    unspool_declare_stack(NULL, 0);
    tree.stack_root = 0;
    tree.catcher = catcher;
}
#endif

static KEEP void grow(uintptr_t return_address)
{
    static void (*const frames[])(void) = {
        small_frame,  small_frame_twin, large_frame,     large_frame_twin, small_frame,
        page_frame,   resized_frame,    realigned_frame, plugin_frame,     catching_frame,
#ifdef __GLIBC__
        signal_frame, fiber_frame,
#endif
    };
    shadow[tree.depth++] = return_address;
    while (tree.walks < WALKS && (tree.depth == 1 || draw(3) > 0)) {
        disturb();
        if (tree.depth < DEPTH_LIMIT && draw(DEPTH_LIMIT * 3 / 2) >= tree.depth + 8)
            frames[draw(LENGTH(frames))]();
        else
            observe();
    }
    tree.depth--;
}

static void cached_walks_equal_uncached_ones(void)
{
    const char *more = getenv("SEEDS");
    uint64_t seeds = more ? strtoull(more, NULL, 10) : SEEDS;
    /* The counter is volatile so that both runs start from one call, with one return address. */
    for (volatile uint64_t run = 0; run < 2 * seeds; run++) {
        tree = (struct tree){.seed = run / 2, .state = run / 2, .reference = run % 2 == 0};
        CHECK_EQUAL(
            unspool_cache_set(unspool_space_local(), tree.reference ? unspool_cache_none() : NULL),
            0);
        plugin_reload();
        small_frame();
        CHECK_EQUAL(tree.walks, WALKS);
    }
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {LIVE_CASE(cached_walks_equal_uncached_ones)};
    return live_main(argc, argv, cases, LENGTH(cases));
}
