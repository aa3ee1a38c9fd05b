/* Fuzzes the reader of Breakpad symbol files. */
#include "breakpad/breakpad.h"
#include "names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct name_query query = {.files.options = &every_name};
    const struct source source = source_over(data, size);
    struct breakpad symbols;
    bool is_open = breakpad_open(&symbols, &source, &query.arena) == 0;
    for (uint64_t address = 0; is_open && address < 0x10000; address = 3 * address + 1) {
        struct function_symbol symbol;
        bool is_endless;
        breakpad_find_calls(&symbols, address, &query);
        chain_touch(&query);
        if (breakpad_find_symbol(&symbols, address, &symbol, &is_endless))
            touch(symbol.name);
    }
    query_release(&query);
    return 0;
}
