/* Stacks laid out to mislead the backtrace's shortcuts: they look like the previous walk's, and are
 * not. */
#include <alloca.h>
#include <string.h>
#include <unistd.h>

#include "support/live.h"

/* Enough walks for a thread to have a memo, and for that to hold the last of them. */
enum {
    WARMING_WALKS = 4,
    ROOM = 600,
    DEEP = 400
};

static struct {
    void *pcs[ROOM];
    size_t count;
    int stop;
    uintptr_t leaf_frame;
    uintptr_t from_variable; /* Where the function with a variable frame returns to. */
    size_t capacity;
    size_t skip;
} seen = {.capacity = ROOM};

static KEEP void leaf(void)
{
    seen.leaf_frame = (uintptr_t)__builtin_frame_address(0);
    seen.count = unspool_backtrace(seen.pcs, seen.capacity, seen.skip, &seen.stop);
    NO_TAIL_CALL();
}

static KEEP void variable(size_t size)
{
    ESCAPE(alloca(size));
    seen.from_variable = RETURN_ADDRESS();
    leaf();
    NO_TAIL_CALL();
}

static KEEP void with_large_frame(size_t size)
{
    char pad[1024];
    ESCAPE(pad);
    variable(size);
    NO_TAIL_CALL();
}

static KEEP void with_small_frame(size_t size)
{
    variable(size);
    NO_TAIL_CALL();
}

/* The leaf is where it was, and the old return address is still in its slot, inside the unwritten
 * part of a larger alloca. Only the frame pointer tells that the caller is another. */
static void a_stale_slot_under_a_moved_frame_pointer(void)
{
    enum {
        SMALL = 64
    };
    with_small_frame(SMALL);
    uintptr_t high = seen.leaf_frame;
    for (int round = 0; round < WARMING_WALKS; round++) {
        for (int i = 0; i < WARMING_WALKS; i++)
            with_large_frame(SMALL);
        uintptr_t low = seen.leaf_frame;
        uintptr_t stale = seen.from_variable;
        with_small_frame(SMALL + (high - low));
        CHECK_EQUAL(seen.leaf_frame, low);
        CHECK(seen.from_variable != stale);
        CHECK_EQUAL((uintptr_t)seen.pcs[2], seen.from_variable);
    }
}

static uintptr_t returns[DEEP + 1];

static void descend(unsigned depth);

static KEEP void descend_elsewhere(unsigned depth) /* NOLINT(misc-no-recursion) */
{
    ESCAPE(alloca(depth % 64 + 1));
    returns[depth] = RETURN_ADDRESS();
    if (depth == 0)
        leaf();
    else
        descend(depth - 1);
    NO_TAIL_CALL();
}

static KEEP void descend(unsigned depth) /* NOLINT(misc-no-recursion) */
{
    returns[depth] = RETURN_ADDRESS();
    if (depth == 0)
        leaf();
    else if (depth % 3 == 0)
        descend_elsewhere(depth - 1);
    else
        descend(depth - 1);
    NO_TAIL_CALL();
}

/* Frames 0 and 1 are the leaf's and the innermost of the descent. */
static void check_descent(unsigned depth)
{
    for (size_t i = 0; i < seen.count && i + seen.skip < depth + 3; i++)
        if (i + seen.skip >= 2)
            CHECK_EQUAL((uintptr_t)seen.pcs[i], returns[i + seen.skip - 2]);
    size_t known = depth + 3 > seen.skip ? depth + 3 - seen.skip : 0;
    CHECK(seen.count >= (known < seen.capacity ? known : seen.capacity));
    if (seen.capacity < known)
        CHECK_EQUAL(seen.stop, UNSPOOL_ERROR_TRUNCATED);
}

/* Depths run from none to more than a memo holds, and change by a little or a lot. */
static void any_depth_capacity_and_skip_after_any_other(void)
{
    uint64_t random = 1;
    unsigned depth = 0;
    for (int round = 0; round < 20000; round++) {
        uint64_t choice = live_random(&random) >> 8;
        if (choice % 8 == 0)
            depth = (unsigned)(live_random(&random) % DEEP);
        else if (choice % 8 < 4)
            depth = (depth + DEEP - 4 + (unsigned)(live_random(&random) % 9)) % DEEP;
        seen.capacity = choice / 8 % 3 ? ROOM : (size_t)(live_random(&random) % 200);
        seen.skip = choice / 32 % 3 ? 0 : (size_t)(live_random(&random) % 40);
        seen.pcs[seen.capacity % ROOM] = &seen;
        descend(depth);
        check_descent(depth);
        CHECK(seen.capacity == ROOM || seen.pcs[seen.capacity] == &seen);
    }
}

/* Each bit of `path` chooses a call site and a frame size, from the outermost in. */
static KEEP void wander(unsigned depth, uint64_t path) /* NOLINT(misc-no-recursion) */
{
    returns[depth] = RETURN_ADDRESS();
    if (depth == 0) {
        leaf();
    } else if (path >> depth & 1) {
        ESCAPE(alloca(depth));
        wander(depth - 1, path);
    } else {
        wander(depth - 1, path);
        ESCAPE(&path);
    }
    NO_TAIL_CALL();
}

/* Long runs in which only the inner frames differ send walks straight to the frame where they join
 * the memo. Then that frame changes, or the stack no longer reaches it. */
static void outer_frames_that_change_after_many_walks_have_shared_them(void)
{
    enum {
        DEPTH = 40,
        INNER = 0xfff
    };
    uint64_t random = 2, outer = 0;
    unsigned depth = DEPTH;
    for (int round = 0; round < 20000; round++) {
        uint64_t choice = live_random(&random) >> 8;
        if (choice % 32 == 0)
            outer ^= UINT64_C(1) << choice / 32 % DEPTH;
        if (choice % 32 == 1)
            depth = choice / 32 % 2 ? DEPTH : (unsigned)(choice / 64 % DEPTH);
        seen.capacity = choice % 32 == 2 ? (size_t)(choice / 32 % DEPTH) : ROOM;
        seen.skip = choice % 32 == 3 ? (size_t)(choice / 32 % DEPTH) : 0;
        wander(depth, (outer & ~(uint64_t)INNER) | (live_random(&random) >> 8 & INNER));
        check_descent(depth);
    }
}

static void a_walk_does_not_read_the_environment(void)
{
    environ = (char **)sizeof environ; /* NOLINT(performance-no-int-to-ptr) */
    for (int i = 0; i < WARMING_WALKS; i++) {
        descend(2);
        check_descent(2);
    }
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_stale_slot_under_a_moved_frame_pointer),
        LIVE_CASE(any_depth_capacity_and_skip_after_any_other),
        LIVE_CASE(outer_frames_that_change_after_many_walks_have_shared_them),
        LIVE_CASE(a_walk_does_not_read_the_environment),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
