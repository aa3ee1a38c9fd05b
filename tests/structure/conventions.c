/* The conventions of unspool.h hold for every call that they apply to. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "unspool.h"

enum {
    UNKNOWN_FLAG = 1 << 20
};

/* `call` stores through `&result`. */
#define EXPECT_NOTHING_OPENED(type, call)                                                          \
    do {                                                                                           \
        static max_align_t stale;                                                                  \
        __typeof__(type) *result = (void *)&stale;                                                 \
        assert_true((call) < 0);                                                                   \
        assert_null(result);                                                                       \
        type##_close(result);                                                                      \
    } while (0)

#define EXPECT_INVALID(call) assert_int_equal(call, UNSPOOL_ERROR_INVALID_ARGUMENT)

static void an_open_that_fails_gives_null(void **state)
{
    (void)state;
    const char *const paths[] = {NULL, "/no/such/file", "/dev/null"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        EXPECT_NOTHING_OPENED(unspool_space, unspool_space_open_file(paths[i], &result));
        EXPECT_NOTHING_OPENED(unspool_space, unspool_space_open_core(paths[i], NULL, &result));
        EXPECT_NOTHING_OPENED(unspool_log, unspool_log_open(paths[i], &result));
    }
    EXPECT_NOTHING_OPENED(unspool_space, unspool_space_open_process(-1, NULL, &result));
    EXPECT_NOTHING_OPENED(unspool_space, unspool_space_open_snapshot(0, NULL, &result));
    EXPECT_NOTHING_OPENED(unspool_log, unspool_log_open_memory("text", 4, &result));
    EXPECT_NOTHING_OPENED(
        unspool_threads,
        unspool_threads_open(unspool_space_local(), &(unspool_threads_options){0}, &result));
    EXPECT_NOTHING_OPENED(unspool_symbolizer,
                          unspool_symbolizer_open(NULL, &(unspool_symbolizer_options){0}, &result));
}

static void an_unknown_flag_is_an_invalid_argument(void **state)
{
    (void)state;
    char **lines;
    unspool_symbolizer *symbolizer;
    const unspool_symbolizer_options names = {.size = sizeof names, .flags = UNKNOWN_FLAG};
    const unspool_crash_options crash = {.size = sizeof crash, .flags = UNKNOWN_FLAG};
    const unspool_trace_options trace = {.size = sizeof trace, .flags = UNKNOWN_FLAG};
    EXPECT_INVALID(unspool_symbolizer_open(NULL, &names, &symbolizer));
    EXPECT_INVALID(unspool_crash_install(&crash));
    EXPECT_INVALID(unspool_trace_start(&trace));
    EXPECT_INVALID(unspool_print_frames(1, unspool_space_local(), NULL, NULL, 0, UNKNOWN_FLAG));
    EXPECT_INVALID(unspool_print_stack(1, UNKNOWN_FLAG));
    EXPECT_INVALID(unspool_stack_strings(UNKNOWN_FLAG, &lines));
    EXPECT_INVALID(unspool_ring_print(1, UNKNOWN_FLAG));
    EXPECT_INVALID(unspool_ring_strings(UNKNOWN_FLAG, &lines));
    EXPECT_INVALID(unspool_exception_print(1, UNKNOWN_FLAG));
    EXPECT_INVALID(unspool_exception_strings(UNKNOWN_FLAG, &lines));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_open_that_fails_gives_null),
        cmocka_unit_test(an_unknown_flag_is_an_invalid_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
