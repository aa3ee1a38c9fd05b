/* Holds stack IDs to the compiler's return addresses, under threads, signals and a full table. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>

#include "support/live.h"

enum {
    THREADS = 8,
    PATH_BITS = 20, /* Each of the 1,048,576 numbers below this spells a stack of its own. */
    PATHS = 1 << PATH_BITS,
    DEEPEST = UNSPOOL_STACK_ID_FRAMES_MAX + 50
};

static unspool_stack_table *table;

/* A descent, which notes each return address on the way down. */
struct descent {
    unsigned path;
    size_t skip;
    int id;
    size_t depth;
    uintptr_t *returns; /* Outermost first. */
};

typedef void turn_function(struct descent *descent, unsigned left);
static turn_function turn_left, turn_right;

static inline __attribute__((always_inline)) void turn(struct descent *descent, unsigned left)
{
    descent->returns[descent->depth++] = RETURN_ADDRESS();
    if (left == 0)
        descent->id = unspool_stack_id(table, descent->skip);
    else if (left <= PATH_BITS && (descent->path >> (left - 1) & 1))
        turn_left(descent, left - 1);
    else
        turn_right(descent, left - 1);
    NO_TAIL_CALL();
}

/* NOLINTBEGIN(misc-no-recursion): they spell a number as a stack. */
static KEEP void turn_left(struct descent *descent, unsigned left)
{
    turn(descent, left);
    __asm__ volatile("nop"); /* So that the linker cannot fold the two. */
}

static KEEP void turn_right(struct descent *descent, unsigned left)
{
    turn(descent, left);
}
/* NOLINTEND(misc-no-recursion) */

/* Takes the ID of the stack that a number spells, and checks what it reads back as. */
static KEEP int descend(unsigned path, unsigned depth, size_t skip)
{
    uintptr_t returns[DEEPEST + 1];
    void *pcs[DEEPEST];
    struct descent descent = {path, skip, 0, 0, returns};
    turn_right(&descent, depth);
    if (descent.id == UNSPOOL_ERROR_LIMIT)
        return descent.id;
    int stop = 1;
    size_t count = unspool_stack_id_frames(table, descent.id, pcs, LENGTH(pcs), &stop);
    size_t known = descent.depth - skip + 1;
    CHECK(stop == 0 ? count > known : count == UNSPOOL_STACK_ID_FRAMES_MAX);
    CHECK(stop == 0 || (stop == UNSPOOL_ERROR_TRUNCATED && depth + 16 > count));
    for (size_t i = skip == 0; i < known && i < count; i++)
        CHECK_EQUAL((uintptr_t)pcs[i] | 1, returns[known - 1 - i] | 1);
    CHECK(known >= count || ((uintptr_t)pcs[known] | 1) == (RETURN_ADDRESS() | 1));
    CHECK_EQUAL(unspool_stack_id_of(table, pcs, count, stop), descent.id);
    return descent.id;
}

static void stacks_of_every_depth_read_back_whole(void)
{
    CHECK_EQUAL(unspool_stack_table_open(4 << 20, &table), 0);
    for (unsigned depth = 3; depth < DEEPEST; depth += depth < 300 || depth > 2030 ? 1 : 37)
        CHECK(descend(depth, depth, depth % 3) > 0);
}

static atomic_uint handled;
static int first_ids[PATHS];

static HANDLER void intern_in_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    CHECK(descend(atomic_fetch_add(&handled, 1), PATH_BITS, 0) > 0);
}

/* Each stack is interned by two threads at about the same time, which must agree on its ID. */
static void *intern_a_share(void *number)
{
    for (unsigned path = (unsigned)(uintptr_t)number / 2; path < PATHS; path += THREADS / 2) {
        int id = descend(path, PATH_BITS, 0);
        int other = __atomic_exchange_n(&first_ids[path], id, __ATOMIC_RELAXED);
        CHECK(id > 0 && (other == 0 || other == id));
    }
    return NULL;
}

static void threads_and_handlers_intern_a_million_stacks(void)
{
    enum {
        SIZE = 288 << 20
    };
    static bool is_taken[SIZE / 16];
    pthread_t threads[THREADS];
    CHECK_EQUAL(unspool_stack_table_open(SIZE, &table), 0);
    live_handle(SIGPROF, intern_in_handler, 0);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, intern_a_share, (void *)i), 0); /* NOLINT */
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    CHECK(handled > 0);
    for (size_t path = 0; path < PATHS; path++) {
        CHECK((size_t)first_ids[path] < LENGTH(is_taken) && !is_taken[first_ids[path]]);
        is_taken[first_ids[path]] = true;
    }
}

static void a_full_table_refuses_new_stacks_and_keeps_the_old(void)
{
    unsigned refused = 0;
    CHECK_EQUAL(unspool_stack_table_open(16 << 10, &table), 0);
    for (volatile unsigned i = 0; i < 2 * 1000; i++) {
        int id = descend(i % 1000, PATH_BITS, 0);
        CHECK(i < 1000 || id == first_ids[i % 1000]);
        first_ids[i % 1000] = id;
        refused += id == UNSPOOL_ERROR_LIMIT;
    }
    CHECK(refused > 1000 && refused < 1980);
    unspool_stack_table_close(table);
}

static void the_end_of_the_walk_is_part_of_the_id(void)
{
    void *pcs[40] = {0};
    int stop = 0;
    CHECK_EQUAL(unspool_stack_table_open(1 << 20, &table), 0);
    int whole = unspool_stack_id_of(table, pcs, 40, 0);
    int broken = unspool_stack_id_of(table, pcs, 40, UNSPOOL_ERROR_BAD_CFI);
    CHECK(whole > 0 && broken > 0 && whole != broken);
    CHECK_EQUAL(unspool_stack_id_frames(table, broken, pcs, 40, &stop), 40);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_BAD_CFI);
    CHECK_EQUAL(unspool_stack_id_frames(table, whole, pcs, 39, &stop), 39);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_TRUNCATED);
    CHECK_EQUAL(unspool_stack_id_frames(table, unspool_stack_id(table, SIZE_MAX), pcs, 9, &stop),
                0);
    CHECK_EQUAL(stop, 0);
    const int unknown[] = {-1, 0, whole + 1, broken + 1000, 1 << 20};
    for (size_t i = 0; i < LENGTH(unknown); i++) {
        CHECK_EQUAL(unspool_stack_id_frames(table, unknown[i], pcs, 40, &stop), 0);
        CHECK_EQUAL(stop, UNSPOOL_ERROR_NOT_FOUND);
    }
    CHECK_EQUAL(unspool_stack_table_open(1000, &table), UNSPOOL_ERROR_INVALID_ARGUMENT);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(stacks_of_every_depth_read_back_whole),
        LIVE_CASE(threads_and_handlers_intern_a_million_stacks),
        LIVE_CASE(a_full_table_refuses_new_stacks_and_keeps_the_old),
        LIVE_CASE(the_end_of_the_walk_is_part_of_the_id),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
