/* Runs any bytes as a DWARF expression, at both word sizes. One that the rule packer takes for a
 * register plus an offset must evaluate to just that. */
#include <stdlib.h>

#include "base/hash.h"
#include "cfi/expression.h"

static int get_register(void *mask, uint64_t column, uint64_t *value)
{
    *value = hash_word(1, column) & *(uint64_t *)mask;
    return 0;
}

static int load(void *mask, uint64_t address, size_t size, uint64_t *value)
{
    if (size > sizeof *value || (address & ~*(uint64_t *)mask))
        abort();
    uint64_t word = hash_word(2, address);
    *value = 0;
    memcpy(value, &word, size);
    return 0;
}

static void evaluate(struct reader expression, uint8_t word_size)
{
    uint64_t mask = UINT64_MAX >> (64 - 8 * word_size), cfa = 0x7000, result;
    const struct cfi_machine machine = {&mask, get_register, load, word_size, 0x1000, 0x2000};
    cfi_expression_is_well_formed(expression, word_size);
    cfi_evaluate(&machine, expression, NULL, &result);
    int error = cfi_evaluate(&machine, expression, &cfa, &result);
    if (!error && (result & ~mask))
        abort();

    struct cfi_simple_expression simple;
    if (!cfi_simplify_expression(expression, &simple))
        return;
    uint64_t expected;
    get_register(&mask, simple.column, &expected);
    expected = (expected + (uint64_t)simple.offset) & mask;
    if (simple.is_loaded)
        load(&mask, expected, word_size, &expected);
    if (error || result != expected)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    evaluate(reader_over(data, size, ORDER_LITTLE), sizeof(uint32_t));
    evaluate(reader_over(data, size, ORDER_LITTLE), sizeof(uint64_t));
    return 0;
}
