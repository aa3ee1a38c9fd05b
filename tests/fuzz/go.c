/* Reads any bytes as a Go program: its frames, its switches of stack, and its names. The same bytes
 * serve as the target's registers and memory. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "go/frame.h"
#include "unspool/symbol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    CODE_SIZE = 128,
    STRIDE = 3
};

static int load(void *data, uint64_t address, size_t size, uint64_t *value)
{
    return source_read_number(data, address, size, ORDER_LITTLE, value);
}

static int get_register(void *data, uint64_t column, uint64_t *value)
{
    return load(data, ((const struct source *)data)->size - 8 * (column + 1), 8, value);
}

static void step(const struct go_table *table, const struct arch *arch, struct source *memory,
                 uint64_t address)
{
    struct go_frame frame;
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    if (!go_find_frame(table, arch, address, &frame))
        return;
    go_frame_row(&frame, &row);
    if (!range_holds(row.start, row.end, address))
        abort();
    const struct cfi_machine machine = {.data = memory, .get_register = get_register, .load = load};
    if (frame.role >= GO_SWITCHES)
        go_cross(&frame, &(struct switched_frame){machine, memory, address % 2}, &row);
}

static void name(const uint8_t *data, size_t size, uint64_t text)
{
    char path[32];
    int descriptor = memfd_create("input", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    unspool_symbolizer *symbolizer;
    if (write(descriptor, data, size) != (ssize_t)size ||
        unspool_symbolizer_open(NULL, NULL, &symbolizer) != 0)
        abort();
    const unspool_location *chain;
    for (unsigned offset = 0; offset < CODE_SIZE; offset += STRIDE)
        unspool_symbolize_in_module(symbolizer, &(unspool_module){.path = path}, text + offset,
                                    &chain);
    unspool_symbolizer_close(symbolizer);
    close(descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source source = source_over(data, size);
    struct arena arena = {0};
    struct elf elf;
    struct go_table table;
    if (elf_open(&elf, &source, 0, NULL) == 0 && elf_arch(&elf) &&
        go_table_open(&table, &elf, NULL, &arena) == 0) {
        for (unsigned offset = 0; offset < CODE_SIZE; offset += STRIDE)
            step(&table, elf_arch(&elf), &source, table.text + offset);
        name(data, size, table.text);
    }
    arena_release(&arena);
    return 0;
}
