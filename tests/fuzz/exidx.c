/* Fuzzes EXIDX. After an address and a count of entries, the input is the target's whole memory. */
#include <stdlib.h>

#include "cfi/exidx.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader in = reader_over(data, size, ORDER_LITTLE);
    uint32_t address = read_u32(&in);
    size_t index_size = read_u8(&in);
    if (in.overrun || index_size > reader_left(&in))
        return 0;

    struct source memory = source_over(in.at, reader_left(&in));
    struct exidx_table table = {region_over(in.at, index_size, ORDER_LITTLE), 0, UINT32_MAX,
                                &memory};
    struct exidx_procedure procedure;
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    int error = exidx_find_row(&table, address, &procedure, &row);
    if (error == UNSPOOL_ERROR_LIMIT || (!error && !range_holds(row.start, row.end, address)))
        abort();
    return 0;
}
