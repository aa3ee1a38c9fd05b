/* Fuzzes naming from a whole file: symbol tables, stubs, links, compression headers and
 * relocations.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unspool/symbol.h"

static volatile size_t sink;

static void look_up(unspool_symbolizer *symbolizer, const unspool_module *module, uint64_t address)
{
    const unspool_location *chain;
    for (int i = unspool_symbolize_in_module(symbolizer, module, address, &chain); i-- > 0;) {
        sink += chain[i].function ? strlen(chain[i].function) : 0;
        sink += chain[i].file ? strlen(chain[i].file) : 0;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("input", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    unspool_module module = {.path = path};
    unspool_symbolizer *symbolizer;
    if (write(descriptor, data, size) != (ssize_t)size ||
        unspool_symbolizer_open(NULL, NULL, &symbolizer) != 0)
        abort();

    uint64_t start = 0;
    uint64_t length = 0;
    static const char *const sections[] = {".text", ".plt", "__text"};
    for (size_t i = 0; i < sizeof sections / sizeof sections[0]; i++) {
        if (unspool_symbolizer_find_section(symbolizer, &module, sections[i], &start, &length) < 0)
            continue;
        for (uint64_t step = 0; step <= 16; step++)
            look_up(symbolizer, &module, start + length / 16 * step);
    }
    if (unspool_symbolizer_find_function(symbolizer, &module, "plain", &start) == 0)
        look_up(symbolizer, &module, start);

    unspool_symbolizer_close(symbolizer);
    close(descriptor);
    return 0;
}
