/* Damages a small but whole CPython interpreter. The input chooses a release, and then writes over
 * its memory. */
#include <stdlib.h>

#include "script/python/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct source source = source_over(memory, sizeof memory);
    struct python_target target = {.memory = &source, .word_size = WORD, .order = ORDER_LITTLE};
    struct reader in = reader_over(data, size, ORDER_LITTLE);
    unsigned choice = read_u8(&in);
    make_interpreter(&target, 11 + choice % 5);
    if (read_interpreter(&target) != INTACT)
        abort();

    while (reader_left(&in) != 0) {
        uint16_t place = read_u16(&in);
        uint64_t address = (place >> 2) % used;
        uint16_t value = read_u16(&in);
        if (place & 1)
            memory[address] = (uint8_t)value;
        else
            put(align_down(address, WORD),
                place & 2 ? value % used & ~7U : (uint64_t)(int16_t)value);
    }
    target.layout.is_free_threaded = choice & 0x20;
    if (choice & 0x40)
        python_choose_layout(&target, 0x030000f0 | target.layout.minor << 16);
    if (choice & 0x80) {
        target.word_size = sizeof(uint32_t);
        target.order = choice & 0x10 ? ORDER_BIG : ORDER_LITTLE;
    }
    read_interpreter(&target);
    return 0;
}
