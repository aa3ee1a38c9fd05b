/* The ring of last calls. */
#include "trace/support.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unspool/ring.h"

static unspool_call calls[UNSPOOL_RING_CALLS_MAX + 1];

static size_t fetch_calls(void)
{
    return unspool_ring_calls(calls, sizeof calls / sizeof *calls);
}

static void the_ring_is_off_until_it_is_enabled(void **state)
{
    (void)state;
    unspool_ring_note("unseen");
    assert_int_equal(fetch_calls(), 0);
    assert_int_equal(unspool_ring_enable(UNSPOOL_RING_CALLS_MAX + 1), UNSPOOL_ERROR_LIMIT);
    assert_int_equal(unspool_ring_enable(4), 0);
    unspool_ring_note("seen");
    assert_int_equal(unspool_ring_enable(0), 0);
    unspool_ring_note("unseen");
    assert_int_equal(fetch_calls(), 1);
    assert_string_equal(calls[0].label, "seen");
    assert_null(calls[0].function);
}

static void it_keeps_the_last_calls_newest_first(void **state)
{
    (void)state;
    static const char places[3 * UNSPOOL_RING_CALLS_MAX + 7];
    const size_t lengths[] = {1, 5, UNSPOOL_RING_CALLS_MAX};
    for (size_t i = 0; i < 3; i++) {
        unspool_ring_enable(lengths[i]);
        for (size_t j = sizeof places; j-- > 0;)
            unspool_ring_note_function(&places[j]);
        assert_int_equal(fetch_calls(), lengths[i]);
        for (size_t age = 0; age < lengths[i]; age++)
            assert_ptr_equal(calls[age].function, &places[age]);
    }
}

static pid_t last_thread;

/* Returns its ring if that holds its one call and nothing of another thread's. */
static void *note_once(void *label)
{
    unspool_call own[2];
    last_thread = gettid();
    unspool_ring_note(label);
    return unspool_ring_calls(own, 2) == 1 && own[0].label == label ? unspool_ring_current_ : NULL;
}

static void the_rings_of_dead_threads_are_reused_empty(void **state)
{
    (void)state;
    static char labels[20];
    void *rings[sizeof labels];
    unspool_ring_enable(8);
    for (size_t i = 0; i < sizeof labels; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, note_once, &labels[i]);
        pthread_join(thread, &rings[i]);
        /* The join returns before the kernel is done with the thread. */
        while (syscall(SYS_tgkill, getpid(), last_thread, 0) == 0)
            sched_yield();
        assert_non_null(rings[i]);
        assert_ptr_not_equal(rings[i], unspool_ring_current_);
        assert_ptr_equal(rings[i], rings[0]);
    }
}

static KEEP void named_function(void)
{
    __asm__ volatile("");
}

static void lines_name_functions_and_survive_a_label_that_has_gone(void **state)
{
    (void)state;
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unspool_ring_enable(4);
    unspool_ring_note(memcpy(pages + page - 5, "edge", 5));
    unspool_ring_note(memcpy(pages + page, "gone", 5));
    unspool_ring_note("a\033b");
    unspool_ring_note_function((const void *)named_function);
    mprotect(pages + page, page, PROT_NONE); /* An unmapped page could be mapped again. */

    char **lines;
    assert_int_equal(unspool_ring_strings(0, &lines), 4);
    assert_memory_equal(lines[0], "#00: named_function (", 21);
    assert_string_equal(lines[1], "#01: a\\x1bb");
    assert_string_equal(lines[2], "#02: ???");
    assert_string_equal(lines[3], "#03: edge");
    assert_null(lines[4]);
    free(lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ring_is_off_until_it_is_enabled),
        cmocka_unit_test(it_keeps_the_last_calls_newest_first),
        cmocka_unit_test(the_rings_of_dead_threads_are_reused_empty),
        cmocka_unit_test(lines_name_functions_and_survive_a_label_that_has_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
