/* Checks exception backtraces against the compiler's return addresses, and the slots they use. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compiler.h"
#include "os/sync/thread_slots.h"
#include "unspool/exception.h"
#include "unspool/print.h"

#define NO_TAIL_CALL() __asm__ volatile("")

static unspool_frame frames[UNSPOOL_EXCEPTION_FRAMES_MAX];
static void *thrower_return;
static void *catcher_return;

/* NOLINTNEXTLINE(misc-no-recursion): it makes a stack of a known depth. */
static NOINLINE void thrower(jmp_buf handler, int depth)
{
    if (depth > 0) {
        thrower(handler, depth - 1);
        NO_TAIL_CALL();
        return;
    }
    thrower_return = __builtin_return_address(0);
    unspool_exception_raise(handler);
    if (handler)
        longjmp(handler, 1);
}

static NOINLINE void catcher(int depth, jmp_buf outer)
{
    jmp_buf handler;
    catcher_return = __builtin_return_address(0);
    if (setjmp(handler) == 0) {
        thrower(handler, depth);
    } else if (outer) {
        unspool_exception_reraise(outer);
        longjmp(outer, 1);
    }
}

static NOINLINE void outer_catcher(void)
{
    jmp_buf handler;
    if (setjmp(handler) == 0)
        catcher(0, handler);
}

static size_t fetch(int want_stop)
{
    int stop = 1;
    size_t count = unspool_exception_get_frames(frames, UNSPOOL_EXCEPTION_FRAMES_MAX, &stop);
    assert_int_equal(stop, want_stop);
    return count;
}

static void nothing_is_recorded_while_it_is_off(void **unused)
{
    (void)unused;
    catcher(0, NULL);
    assert_int_equal(fetch(0), 0);
    assert_int_equal(unspool_exception_set_frames(frames, 1, 0), UNSPOOL_ERROR_UNSUPPORTED);
    assert_int_equal(unspool_exception_enable(true), 0);
    size_t allocated = mallinfo2().uordblks;
    catcher(1, NULL);
    assert_int_equal(mallinfo2().uordblks, allocated);
    unspool_exception_enable(false);
    catcher(5, NULL);
    assert_int_equal(fetch(0), 3);
    unspool_exception_enable(true);
}

static void a_raise_runs_up_to_its_handler_and_a_reraise_extends_it(void **unused)
{
    (void)unused;
    outer_catcher();
    assert_int_equal(fetch(0), 4);
    assert_int_equal(frames[1].pc, (uintptr_t)thrower_return);
    assert_int_equal(frames[3].pc, (uintptr_t)catcher_return);
    assert_int_equal(frames[2].method, UNSPOOL_METHOD_START);

    static const char *const want[] = {"raised at:",       "#00: thrower", "#01: catcher",
                                       "raised again at:", "#00: catcher", "#01: outer_catcher"};
    char **lines = NULL;
    size_t matched = 0;
    assert_true(unspool_exception_strings(0, &lines) > 0);
    for (char **line = lines; *line; line++) {
        assert_in_range(matched, 0, 5);
        assert_ptr_equal(strstr(*line, want[matched++]), *line);
    }
    assert_int_equal(matched, 6);
    free((void *)lines);
}

static void with_no_handler_the_whole_stack_is_taken(void **unused)
{
    (void)unused;
    thrower(NULL, 0);
    assert_true(fetch(0) > 4);
    assert_int_equal(frames[2].pc, (uintptr_t)__builtin_return_address(0));
}

static void a_deep_raise_says_that_it_is_cut_short(void **unused)
{
    (void)unused;
    catcher(UNSPOOL_EXCEPTION_FRAMES_MAX - 2, NULL);
    assert_int_equal(fetch(0), UNSPOOL_EXCEPTION_FRAMES_MAX);
    catcher(UNSPOOL_EXCEPTION_FRAMES_MAX - 1, NULL);
    assert_int_equal(fetch(UNSPOOL_ERROR_TRUNCATED), UNSPOOL_EXCEPTION_FRAMES_MAX);
    char **lines = NULL;
    assert_int_equal(unspool_exception_strings(UNSPOOL_PRINT_RAW | UNSPOOL_PRINT_FOLD, &lines), 6);
    assert_non_null(strstr(lines[0], "(BuildId: "));
    assert_non_null(strstr(lines[5], "stopped"));
    free((void *)lines);
}

static void *in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    void *result = NULL;
    assert_int_equal(pthread_create(&thread, NULL, function, argument), 0);
    pthread_join(thread, &result);
    return result;
}

static void *raise_elsewhere(void *count)
{
    *(size_t *)count = unspool_exception_get_frames(frames, 1, NULL);
    catcher(4, NULL);
    *(size_t *)count += unspool_exception_get_frames(frames, UNSPOOL_EXCEPTION_FRAMES_MAX, NULL);
    return NULL;
}

static void each_thread_has_its_own_and_can_take_over_another(void **unused)
{
    (void)unused;
    size_t count = 0;
    catcher(0, NULL);
    for (int i = 0; i < 8; i++) {
        in_thread(raise_elsewhere, &count);
        assert_int_equal(count, 6);
    }
    assert_int_equal(unspool_exception_get_frames(frames + count, 9, NULL), 2);
    frames[1].fallback = UNSPOOL_FALLBACK_LEAF;
    assert_int_equal(unspool_exception_set_frames(frames, count, 0), 0);
    memset(frames, 0, sizeof frames);
    assert_int_equal(fetch(0), 6);
    assert_int_equal(frames[1].pc, (uintptr_t)thrower_return);
    assert_int_equal(frames[1].fallback, UNSPOOL_FALLBACK_LEAF);
    assert_int_equal(unspool_exception_set_frames(NULL, 0, 0), 0);
    assert_int_equal(fetch(0), 0);
}

static void *claim(void *thread_slots)
{
    return thread_slots_claim(thread_slots);
}

static void a_slot_is_used_again_only_after_its_thread_has_died(void **unused)
{
    (void)unused;
    struct thread_slots thread_slots = {.capacity = 2, .slot_size = 8};
    assert_true(thread_slots_reserve(&thread_slots));
    void *own = thread_slots_claim(&thread_slots);
    void *other = in_thread(claim, &thread_slots);
    assert_true(own && other && own != other);
    /* The kernel forgets a thread shortly after the join returns. */
    void *again = NULL;
    for (int tries = 0; tries < 60000 && !(again = in_thread(claim, &thread_slots)); tries++)
        usleep(1000);
    assert_ptr_equal(again, other);

    int status = -1;
    if (fork() == 0)
        _exit(in_thread(claim, &thread_slots) == own);
    wait(&status);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_recorded_while_it_is_off),
        cmocka_unit_test(a_raise_runs_up_to_its_handler_and_a_reraise_extends_it),
        cmocka_unit_test(with_no_handler_the_whole_stack_is_taken),
        cmocka_unit_test(a_deep_raise_says_that_it_is_cut_short),
        cmocka_unit_test(each_thread_has_its_own_and_can_take_over_another),
        cmocka_unit_test(a_slot_is_used_again_only_after_its_thread_has_died),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
