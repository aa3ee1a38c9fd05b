/* The bounds on CPython's state, each at its value and one past it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define MEMORY_SIZE (12 << 20)
#include "script/python/model.h"
#include "unspool/base.h"

static struct source source;
static struct python_target target;

/* Returns the interpreter of a fresh model. */
static uint64_t start(void)
{
    source = source_over(memory, sizeof memory);
    target = (struct python_target){.memory = &source, .word_size = WORD, .order = ORDER_LITTLE};
    make_interpreter(&target, 11);
    return python_field(&target, target.runtime, PYTHON_RUNTIME_INTERPRETERS);
}

static uint64_t first_thread(uint64_t interpreter)
{
    return python_field(&target, interpreter, PYTHON_INTERPRETER_THREADS);
}

static void interpreters_are_bounded(void **state)
{
    (void)state;
    for (unsigned excess = 0; excess < 2; excess++) {
        uint64_t last = start();
        for (unsigned count = 1; count < PYTHON_INTERPRETERS_LIMIT + excess; count++) {
            uint64_t next = allocate(32);
            set(last, PYTHON_INTERPRETER_NEXT, next);
            last = next;
        }
        read_interpreter(&target);
        assert_int_equal(target.error, excess ? UNSPOOL_ERROR_BAD_DATA : 0);
    }
}

static void threads_are_bounded(void **state)
{
    (void)state;
    for (unsigned excess = 0; excess < 2; excess++) {
        uint64_t last = first_thread(start());
        for (unsigned count = 1; count < PYTHON_THREADS_LIMIT + excess; count++) {
            uint64_t next = allocate(176);
            set(last, PYTHON_THREAD_NEXT, next);
            put(next, last);
            last = next;
        }
        read_interpreter(&target);
        assert_int_equal(target.error, excess ? UNSPOOL_ERROR_BAD_DATA : 0);
    }
}

static void a_huge_dictionary_costs_only_the_names(void **state)
{
    (void)state;
    for (unsigned excess = 0; excess < 2; excess++) {
        uint64_t modules = python_field(&target, start(), PYTHON_INTERPRETER_MODULES);
        put(python_field(&target, modules, PYTHON_DICT_KEYS) + 24, PYTHON_ITEMS_LIMIT + excess);
        assert_int_equal(read_interpreter(&target), INTACT - excess);
    }
}

static void a_table_of_lines_is_bounded(void **state)
{
    (void)state;
    for (unsigned excess = 0; excess < 2; excess++) {
        uint64_t link = python_field(&target, first_thread(start()), PYTHON_THREAD_FRAME);
        uint64_t frame = python_find_activation(&target, link).first;
        uint64_t code = python_field(&target, frame, PYTHON_FRAME_CODE);
        put(python_field(&target, code, PYTHON_CODE_LINES) + HEADER,
            PYTHON_LINES_SIZE_LIMIT + excess);
        assert_int_equal(read_interpreter(&target), excess ? 1 : INTACT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interpreters_are_bounded),
        cmocka_unit_test(threads_are_bounded),
        cmocka_unit_test(a_huge_dictionary_costs_only_the_names),
        cmocka_unit_test(a_table_of_lines_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
