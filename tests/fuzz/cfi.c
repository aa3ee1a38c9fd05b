/* Reads any bytes as .eh_frame or .debug_frame. The first byte picks the CPU and the format. The
 * interpreter that finds one row must agree with the one that lists them all. */
#include <stdlib.h>

#include "cfi/row.h"
#include "cfi/table.h"

enum {
    SECTION = 0x10000,
    ROWS_LIMIT = 64
};

static bool rules_equal(const struct cfi_rule *left, const struct cfi_rule *right)
{
    return right && left->kind == right->kind && left->column == right->column &&
           left->operand == right->operand;
}

static int compare_row(void *rows, const struct cfi_fde *fde, const struct cfi_row *listed)
{
    if (listed->start >= listed->end || !range_holds(fde->start, fde->end, listed->start))
        return 0;
    struct cfi_rule rules[CFI_LISTED_COLUMNS_LIMIT];
    struct cfi_row found = {.rules = rules, .capacity = CFI_LISTED_COLUMNS_LIMIT};
    if (cfi_find_row(fde, listed->start, false, &found) != 0)
        abort();
    if (found.count != listed->count || !rules_equal(&found.cfa, &listed->cfa) ||
        found.cfa_offset != listed->cfa_offset)
        abort();
    for (unsigned i = 0; i < found.count; i++) {
        if (!rules_equal(&rules[i], cfi_row_rule(listed, rules[i].column)))
            abort();
    }
    return ++*(int *)rows >= ROWS_LIMIT;
}

static void search(const struct cfi_table *table, uint64_t address)
{
    struct cfi_fde fde;
    if (cfi_find_fde(table, address, &fde) != 0)
        return;
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    if (!range_holds(fde.start, fde.end, address))
        abort();
    cfi_find_row(&fde, address, true, &row);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct arch *const arches[] = {&arch_x86_64, &arch_i386,    &arch_aarch64,
                                                &arch_arm,    &arch_riscv64, &arch_ppc64le,
                                                &arch_s390x};
    static struct cfi_listing listing;
    static struct arena arena;
    if (size == 0)
        return 0;
    const struct cfi_section section = {
        .format = {.arch = arches[data[0] / 2 % COUNT_OF(arches)], .is_debug_frame = data[0] % 2},
        .bytes = region_over(data + 1, size - 1, ORDER_LITTLE),
        .address = SECTION,
    };
    struct cfi_table indexed = {.section = section};
    struct cfi_table by_header = {.section = section,
                                  .header = {.address = SECTION, .bytes = section.bytes}};
    cfi_build_index(&indexed, 0, UINT64_MAX, &arena);
    if (cfi_parse_header(&section.format, &by_header.header) == 0)
        search(&by_header, SECTION);

    struct cfi_scan scan = {.section = &section};
    struct cfi_fde fde;
    for (int result, rows = 0; rows < ROWS_LIMIT && (result = cfi_scan_next(&scan, &fde)) != 0;) {
        if (result < 0)
            continue;
        search(&indexed, fde.end - 1);
        if (cfi_check_program(&fde) == 0)
            cfi_list_rows(&fde, &listing, compare_row, &rows);
    }
    struct cfi_section located = section;
    cfi_locate_section(&located, 0, 2 * SECTION);
    arena_release(&arena);
    return 0;
}
