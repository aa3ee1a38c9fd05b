/* Registers any bytes as an .eh_frame section. What is accepted must be found, and must then go. */
#include "jit/record.h"
#include "jit/skip_list.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_records(const uint8_t *data, size_t size)
{
    struct jit_section *section;
    struct jit_record *record = NULL;
    if (jit_section_create(data, size, &section) != 0)
        abort();
    for (size_t i = 0; i < section->count; i++) {
        record = jit_section_next(section, record);
        const struct jit_record *found = jit_list_find(record->end - 1);
        struct generated_code code;
        if (!found || jit_record_describe(found, record->start, &code) != 0 ||
            code.kind != CODE_CFI)
            abort();
    }
    free(section);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Bytes that start with an FDE may point to a CIE outside them, which the sanitizer forbids. */
    if (size >= 2 * sizeof(uint32_t) && (data[4] | data[5] | data[6] | data[7]) != 0)
        return 0;
    bool is_added = unspool_jit_add_eh_frame(data, size) == 0;
    if (is_added)
        check_records(data, size);
    if ((unspool_jit_remove_eh_frame(data) == 0) != is_added || jit_list_overlaps(0, UINT64_MAX))
        abort();
    return 0;
}
