/* Fuzzes the reader of Breakpad symbol files, and the formatting of what it finds. */
/* NOLINTBEGIN(bugprone-suspicious-include): the library lacks these. */
#include "cli/breakpad.c"
#include "cli/fix_frame.c"
/* NOLINTEND(bugprone-suspicious-include) */
#include "unspool/print.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char header[] = "MODULE \n";
    char *text = malloc(sizeof header + size);
    struct breakpad *symbols;
    memcpy(text, header, sizeof header);
    memcpy(text + strlen(header), data, size);
    if (breakpad_open(text, strlen(header) + size, &symbols) != 0)
        abort();
    for (uint64_t address = 0; address < 0x10000; address = 3 * address + 1) {
        const unspool_location *chain;
        char line[64];
        for (int call = breakpad_symbolize(symbols, address, &chain); call-- > 0;)
            unspool_format_location(line, sizeof line, "module", address, &chain[call]);
    }
    breakpad_close(symbols);
    return 0;
}
