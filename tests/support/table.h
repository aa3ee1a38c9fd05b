/* Runs each row of a table as a cmocka test of its own, and spells bytes for such rows. */
#ifndef UNSPOOL_TESTS_TABLE_H
#define UNSPOOL_TESTS_TABLE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

struct bytes {
    size_t size;
    uint8_t data[48];
};

// clang-format off
#define BYTES(...) {sizeof((const uint8_t[]){__VA_ARGS__}), {__VA_ARGS__}}
// clang-format on

/* Little-endian fields, for use inside BYTES. */
#define U16(value) (uint8_t)(value), (uint8_t)((uint64_t)(value) >> 8)
#define U32(value) U16(value), U16((uint64_t)(value) >> 16)
#define U64(value) U32(value), U32((uint64_t)(value) >> 32)

/* A row starts with its name, and reaches `test` as its state. Returns how many failed. */
#define RUN_TABLE(rows, test)                                                                      \
    table_run(#rows, rows, sizeof(rows) / sizeof((rows)[0]), sizeof((rows)[0]), test)

static inline int table_run(const char *name, const void *rows, size_t count, size_t row_size,
                            CMUnitTestFunction test)
{
    struct CMUnitTest *tests = calloc(count, sizeof *tests);
    if (!tests)
        return 1;
    for (size_t i = 0; i < count; i++) {
        void *row = (char *)rows + i * row_size;
        tests[i] = (struct CMUnitTest){*(const char **)row, test, NULL, NULL, row};
    }
    int failed = _cmocka_run_group_tests(name, tests, count, NULL, NULL);
    free(tests);
    return failed;
}

#endif
