/* The cache as its users see it: sizes, counters, flushes, plug-ins, and changes under walkers. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "support/live.h"

/* A chain of frames of different sizes, so that applying one's rule to another shows. */
enum {
    LINKS = 8
};
static _Thread_local void *chain[LINKS];

static KEEP void link0(enum walk_api api)
{
    void *pcs[64];
    chain[0] = __builtin_return_address(0);
    CHECK(live_walk(api, pcs, LENGTH(pcs), NULL) > LINKS);
    CHECK(memcmp(pcs + 1, chain, sizeof chain) == 0);
}

#define LINK(number, next)                                                                         \
    static KEEP void link##number(enum walk_api api)                                               \
    {                                                                                              \
        char block[48 * (number)];                                                                 \
        ESCAPE(block);                                                                             \
        chain[number] = __builtin_return_address(0);                                               \
        link##next(api);                                                                           \
        NO_TAIL_CALL();                                                                            \
    }
LINK(1, 0)
LINK(2, 1)
LINK(3, 2)
LINK(4, 3)
LINK(5, 4)
LINK(6, 5)
LINK(7, 6)

#define SPACE unspool_space_local()

static unspool_cache_counters counters(void)
{
    unspool_cache_counters now;
    unspool_cache_get_counters(SPACE, &now);
    return now;
}

/* A call from a new place misses once for that place, and musl's frames have no rule to cache. */
enum {
    WARM_MISSES = 3
};

static KEEP uint64_t misses_in_walk(enum walk_api api)
{
    uint64_t before = counters().misses;
    link7(api);
    return counters().misses - before;
}

static void one_cache_serves_cursors_and_backtraces(void)
{
    CHECK(misses_in_walk(WALK_CURSOR) >= LINKS);
    CHECK(misses_in_walk(WALK_BACKTRACE) <= WARM_MISSES);
    unspool_cache_flush(SPACE);
    CHECK(misses_in_walk(WALK_BACKTRACE) >= LINKS);
    CHECK(misses_in_walk(WALK_CURSOR) <= WARM_MISSES);
}

static void a_flush_reaches_both_kinds_of_walk(void)
{
    for (int api = 0; api < WALK_API_COUNT; api++) {
        for (int i = 0; i < 4; i++)
            misses_in_walk(api);
        uint64_t flushes = counters().flushes;
        unspool_cache_flush(SPACE);
        CHECK_EQUAL(counters().flushes, flushes + 1);
        CHECK(misses_in_walk(api) >= LINKS);
    }
}

static void a_generation_does_not_wrap_into_a_hit(void)
{
    for (unsigned bits = 8; bits <= 20; bits += 4) {
        misses_in_walk(WALK_BACKTRACE);
        for (size_t i = 0; i < (size_t)1 << bits; i++)
            unspool_cache_flush(SPACE);
        CHECK(misses_in_walk(WALK_BACKTRACE) >= LINKS);
    }
}

static void a_size_rounds_up_to_a_power_of_two(void)
{
    static const size_t sizes[][2] = {
        {1, 1}, {2, 2}, {3, 4}, {1023, 1024}, {1024, 1024}, {1025, 2048}, {1 << 20, 1 << 20}};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        CHECK_EQUAL(unspool_cache_resize(SPACE, sizes[i][0]), sizes[i][1]);
        CHECK_EQUAL(counters().entries, sizes[i][1]);
        link7(WALK_BACKTRACE);
        link7(WALK_CURSOR);
    }
}

static void a_refused_size_changes_nothing(void)
{
    uint64_t entries = counters().entries;
    CHECK(unspool_cache_resize(SPACE, 0) < 0);
    CHECK(unspool_cache_resize(SPACE, UNSPOOL_CACHE_ENTRIES_MAX + 1) < 0);
    CHECK(unspool_cache_resize(SPACE, SIZE_MAX) < 0);
    CHECK_EQUAL(counters().entries, entries);
}

static void evictions_tell_that_a_cache_is_too_small(void)
{
    link7(WALK_CURSOR);
    CHECK_EQUAL(counters().evictions, 0);
    CHECK_EQUAL(unspool_cache_resize(SPACE, 2), 2);
    link7(WALK_CURSOR);
    CHECK(counters().evictions >= LINKS - 2);
}

static void the_none_cache_keeps_nothing(void)
{
    CHECK_EQUAL(unspool_cache_set(SPACE, unspool_cache_none()), 0);
    for (int round = 0; round < 4 * WALK_API_COUNT; round++)
        CHECK(misses_in_walk(round % WALK_API_COUNT) >= LINKS);
    CHECK_EQUAL(unspool_cache_set(SPACE, NULL), 0);
    misses_in_walk(WALK_CURSOR);
    CHECK(misses_in_walk(WALK_CURSOR) <= WARM_MISSES);
}

static void a_cache_in_memory_stays_inside_it(void)
{
    enum {
        MARGIN = 67,
        SIZE = 1 << 16,
        PAINT = 0xa5
    };
    static unsigned char memory[MARGIN + SIZE + MARGIN];
    unspool_cache cache;
    CHECK_EQUAL(unspool_cache_init_in_memory(&cache, memory, 8), UNSPOOL_ERROR_INVALID_ARGUMENT);
    CHECK(unspool_cache_init_in_memory(&cache, memory + 1, 192) >= 1);

    memset(memory, PAINT, sizeof memory);
    CHECK(unspool_cache_init_in_memory(&cache, memory + MARGIN, SIZE) >= SIZE / 64);
    CHECK_EQUAL(unspool_cache_set_by_build_id(SPACE, &cache), UNSPOOL_ERROR_INVALID_ARGUMENT);
    CHECK_EQUAL(unspool_cache_set(SPACE, &cache), 0);
    CHECK(misses_in_walk(WALK_BACKTRACE) >= LINKS);
    CHECK(misses_in_walk(WALK_CURSOR) < LINKS);
    for (size_t i = 0; i < MARGIN; i++)
        CHECK(memory[i] == PAINT && memory[MARGIN + SIZE + i] == PAINT);

    CHECK_EQUAL(unspool_cache_set(SPACE, NULL), 0);
    memset(memory, 0xff, sizeof memory);
    link7(WALK_BACKTRACE);
}

/* A user's cache that never forgets, for one thread. */
static struct list {
    uint64_t keys[128];
    unspool_rule rules[128];
    size_t count;
    int releases;
    unsigned gets;
} list;

static size_t list_find(uint64_t key)
{
    size_t i = 0;
    while (i < list.count && list.keys[i] != key)
        i++;
    return i;
}

static bool list_get(void *data, uint64_t key, unspool_rule *rule)
{
    CHECK(data == &list && list.releases == 0);
    list.gets++;
    size_t i = list_find(key);
    if (i < list.count)
        *rule = list.rules[i];
    return i < list.count;
}

static void list_put(void *data, uint64_t key, const unspool_rule *rule)
{
    size_t i = list_find(key);
    CHECK(data == &list && i < LENGTH(list.keys));
    list.keys[i] = key;
    list.rules[i] = *rule;
    list.count += i == list.count;
}

static void list_release(void *data)
{
    ((struct list *)data)->releases++;
}

static void a_users_cache_is_filled_used_flushed_and_released(void)
{
    unspool_cache cache = {sizeof cache, &list, list_get, list_put, list_release};
    CHECK_EQUAL(unspool_cache_set(SPACE, &cache), 0);
    memset(&cache, 0, sizeof cache);

    CHECK(misses_in_walk(WALK_BACKTRACE) >= LINKS);
#ifndef __arm__ /* There a return address also holds the instruction set. */
    CHECK(list_find((uintptr_t)chain[3] - 1) < list.count);
#endif
    CHECK(misses_in_walk(WALK_CURSOR) <= WARM_MISSES);
    unspool_cache_flush(SPACE);
    CHECK(misses_in_walk(WALK_CURSOR) >= LINKS);

    CHECK_EQUAL(list.releases, 0);
    CHECK_EQUAL(unspool_cache_set(SPACE, NULL), 0);
    CHECK_EQUAL(list.releases, 1);
    link7(WALK_BACKTRACE);
}

static const unspool_cache list_cache = {sizeof list_cache, &list, list_get, list_put, NULL};

static void a_warm_walk_calls_no_users_cache(void)
{
    CHECK_EQUAL(unspool_cache_set(SPACE, &list_cache), 0);
    for (int round = 0; round < 4; round++) {
        list.gets = 0;
        link7(WALK_BACKTRACE);
        CHECK(round < 2 ? list.gets >= LINKS : list.gets <= WARM_MISSES);
    }
}

static sigjmp_buf escape;

static void jump_away(int signal)
{
    siglongjmp(escape, signal);
}

static bool get_under_signal(void *data, uint64_t key, unspool_rule *rule)
{
    raise(SIGUSR1);
    return list_get(data, key, rule);
}

static void a_handler_cannot_jump_out_of_a_users_cache(void)
{
    unspool_cache cache = {sizeof cache, &list, get_under_signal, list_put, list_release};
    signal(SIGUSR1, jump_away);
    CHECK_EQUAL(unspool_cache_set(SPACE, &cache), 0);
    if (sigsetjmp(escape, 1) == 0) {
        link7(WALK_BACKTRACE);
        FAIL("the signal never came");
    }
    CHECK_EQUAL(list.gets, 1);
    CHECK_EQUAL(unspool_cache_set(SPACE, NULL), 0);
    CHECK_EQUAL(list.releases, 1);
}

/* Frames that take more than a plain rule are computed again in each process. */
enum {
    UNSHARED_MISSES = 6
};

static bool has_build_id(void)
{
    unspool_module module;
    CHECK_EQUAL(unspool_space_module(SPACE, (uintptr_t)link0, &module), 0);
    return module.build_id_size > 0;
}

static void rules_by_build_id_outlive_a_flush(void)
{
    CHECK_EQUAL(unspool_cache_set_by_build_id(SPACE, &list_cache), 0);
    CHECK(misses_in_walk(WALK_CURSOR) >= LINKS);
    CHECK(has_build_id() ? list.count >= LINKS : list.count < LINKS);
    CHECK_EQUAL(list_find((uintptr_t)chain[3] - 1), list.count);
    unspool_cache_flush(SPACE);
    CHECK_EQUAL(misses_in_walk(WALK_CURSOR) <= UNSHARED_MISSES, has_build_id());
}

static void a_damaged_rule_by_build_id_is_a_miss(void)
{
    CHECK_EQUAL(unspool_cache_set_by_build_id(SPACE, &list_cache), 0);
    link7(WALK_CURSOR);
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        for (size_t i = 0; i < list.count; i++)
            list.rules[i].opaque[live_random(&seed) % 3] ^= UINT64_C(1) << live_random(&seed) % 64;
        unspool_cache_flush(SPACE);
        CHECK(misses_in_walk(WALK_CURSOR) >= LINKS);
    }
}

/* Undoes hash_word, as a forger who has one true rule would. */
static uint64_t unhash_word(uint64_t hash, uint64_t word)
{
    uint64_t inverse = 1;
    for (int i = 0; i < 6; i++)
        inverse *= 2 - HASH_MULTIPLIER * inverse;
    return (hash ^ hash >> 32) * inverse ^ word;
}

static void forge(unspool_rule *rule, uint64_t *seed)
{
    uint64_t *words = rule->opaque;
    uint64_t check = unhash_word(unhash_word(words[2], words[1]), words[0]);
    uint64_t changes = UINT64_MAX;
    for (int i = 0; i < 3; i++)
        changes &= live_random(seed);
    words[0] ^= changes >> 16 >> live_random(seed) % 2 * live_random(seed) % 48;
    words[1] = live_random(seed) % 2 ? words[1] : live_random(seed);
    words[2] = hash_word(hash_word(check, words[0]), words[1]);
}

static KEEP size_t walk_anyhow(enum walk_api api, int depth)
{
    void *pcs[64];
    size_t count = depth ? walk_anyhow(api, depth - 1) : live_walk(api, pcs, LENGTH(pcs), NULL);
    NO_TAIL_CALL();
    return count;
}

static void a_forged_rule_misleads_but_never_faults(void)
{
    CHECK_EQUAL(unspool_cache_set_by_build_id(SPACE, &list_cache), 0);
    uint64_t seed = 2;
    size_t whole = walk_anyhow(WALK_CURSOR, LINKS);
    const struct list honest = list;
    unsigned misled = 0;
    for (int round = 0; round < 3000; round++) {
        list = honest;
        if (list.count > 0)
            forge(&list.rules[live_random(&seed) % list.count], &seed);
        unspool_cache_flush(SPACE);
        misled += walk_anyhow(round % 2 ? WALK_CURSOR : WALK_BACKTRACE, LINKS) != whole;
    }
    CHECK(misled > 0 || !has_build_id());
}

static void a_cache_without_callbacks_is_refused(void)
{
    unspool_cache cache = {.size = sizeof cache};
    CHECK_EQUAL(unspool_cache_set(SPACE, &cache), UNSPOOL_ERROR_INVALID_ARGUMENT);
    cache = (unspool_cache){.size = 0, .get = list_get, .put = list_put};
    CHECK_EQUAL(unspool_cache_set(SPACE, &cache), UNSPOOL_ERROR_INVALID_ARGUMENT);
}

static atomic_bool finished;
static atomic_long walks;

static void *walk_until_finished(void *unused)
{
    while (!finished)
        link7(walks++ % WALK_API_COUNT);
    return unused;
}

static void walks_stay_exact_while_the_cache_changes(void)
{
    static const size_t sizes[] = {1, 1023, 32768, 2};
    static unsigned char memory[4096];
    pthread_t threads[3];
    for (size_t i = 0; i < LENGTH(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, walk_until_finished, NULL) == 0);

    for (size_t change = 0; change < 200 || walks < 2000; change++) {
        CHECK(unspool_cache_resize(SPACE, sizes[change % LENGTH(sizes)]) > 0);
        if (change % 5 == 0)
            unspool_cache_flush(SPACE);
        if (change % 32 == 7) {
            unspool_cache cache;
            CHECK(unspool_cache_init_in_memory(&cache, memory, sizeof memory) > 0);
            CHECK_EQUAL(unspool_cache_set(SPACE, &cache), 0);
            usleep(200);
            CHECK_EQUAL(unspool_cache_set(SPACE, NULL), 0);
            /* A walker that still read the replaced cache would now go wrong. */
            memset(memory, 0x41, sizeof memory);
        }
        if (change % 4 == 0)
            usleep(50);
    }
    finished = true;
    for (size_t i = 0; i < LENGTH(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(one_cache_serves_cursors_and_backtraces),
        LIVE_CASE(a_flush_reaches_both_kinds_of_walk),
        LIVE_CASE(a_generation_does_not_wrap_into_a_hit),
        LIVE_CASE(a_size_rounds_up_to_a_power_of_two),
        LIVE_CASE(a_refused_size_changes_nothing),
        LIVE_CASE(evictions_tell_that_a_cache_is_too_small),
        LIVE_CASE(the_none_cache_keeps_nothing),
        LIVE_CASE(a_cache_in_memory_stays_inside_it),
        LIVE_CASE(a_users_cache_is_filled_used_flushed_and_released),
        LIVE_CASE(a_warm_walk_calls_no_users_cache),
        LIVE_CASE(a_handler_cannot_jump_out_of_a_users_cache),
        LIVE_CASE(rules_by_build_id_outlive_a_flush),
        LIVE_CASE(a_damaged_rule_by_build_id_is_a_miss),
        LIVE_CASE(a_forged_rule_misleads_but_never_faults),
        LIVE_CASE(a_cache_without_callbacks_is_refused),
        LIVE_CASE(walks_stay_exact_while_the_cache_changes),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
