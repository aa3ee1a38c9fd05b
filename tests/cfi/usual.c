/* Holds the shortcut through usual tables to the general parser, which readelf checks. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "cfi/dwarf.h"
#include "cfi/sources.h"
#include "cfi/usual.h"
#include "host.h"
#include "space/lookup.h"
#include "support/live.h"

struct tally {
    size_t rows;
    size_t shortcuts;
};

static void check_same_row(const struct cfi_row *usual, const struct cfi_row *general)
{
    CHECK_EQUAL(usual->cfa.kind, general->cfa.kind);
    CHECK_EQUAL(usual->cfa.column, general->cfa.column);
    CHECK_EQUAL(usual->cfa_offset, general->cfa_offset);
    CHECK_EQUAL(usual->return_column, general->return_column);
    CHECK_EQUAL(usual->is_signal_frame, general->is_signal_frame);
    CHECK_EQUAL(usual->count, general->count);
    for (unsigned i = 0; i < usual->count; i++) {
        const struct cfi_rule *rule = cfi_row_rule(general, usual->rules[i].column);
        CHECK(rule && rule->kind == usual->rules[i].kind);
        CHECK_EQUAL(usual->rules[i].operand, rule->operand);
    }
}

/* The general parser goes first, since the shortcut learns from it. */
static void compare_at(struct rule_query *query, uint64_t address, struct tally *tally)
{
    struct cfi_rule rules[2][CFI_TRACKED_COLUMNS];
    struct cfi_row general = {.rules = rules[0], .capacity = CFI_TRACKED_COLUMNS};
    struct cfi_row usual = {.rules = rules[1], .capacity = CFI_TRACKED_COLUMNS};
    struct cfi_fde fde;
    struct rule_entry entry = {.fde = &fde};
    query->address = address;
    bool has_row = eh_frame_source.find(query, &entry) == 0 &&
                   eh_frame_source.row(query, &entry, true, &general) == 0;
    tally->rows += has_row;
    if (!cfi_prepare_usual(query) || !cfi_find_usual_row(query, &usual))
        return;
    CHECK(has_row && address + 1 < fde.end);
    check_same_row(&usual, &general);
    tally->shortcuts++;
}

static void the_rows_of_the_c_library(void)
{
    struct module_query query;
    struct tally tally = {0};
    const uintptr_t in_library = (uintptr_t)strerror(EINVAL);
    CHECK_EQUAL(space_find_module(unspool_space_local(), in_library, USE_FRAME, &query.module), 0);
    module_query_start(&query, query.module, USE_FRAME);
    const struct extent code = query.module->layout.code;
    for (uint64_t offset = 0; offset < code.size; offset += 7)
        compare_at(&query.rules, code.address + offset, &tally);
#if defined(__x86_64__) && defined(__GLIBC__)
    CHECK(tally.rows > 1000);
    CHECK(query.module->layout.frame_header.size == 0 || tally.shortcuts > tally.rows * 9 / 10);
#endif
}

/* Enough functions for the search to take hints. */
enum {
    FUNCTIONS = 10000,
    FUNCTION_SIZE = 96,
    PROGRAM_SIZE = 23,
    CIE_SIZE = 24,
    FDE_SIZE = 17 + PROGRAM_SIZE,
    HEADER_SIZE = CFI_USUAL_TABLE_OFFSET + FUNCTIONS * CFI_USUAL_PAIR_SIZE,
    TABLES_SIZE = HEADER_SIZE + CIE_SIZE + FUNCTIONS * FDE_SIZE,
    GUARD_SIZE = 64 << 10,
};

static uint8_t *put_word(uint8_t *at, int64_t value)
{
    store_number(at, sizeof(int32_t), ORDER_HOST, (uint64_t)value);
    return at + sizeof(int32_t);
}

static uint8_t *put_bytes(uint8_t *at, const uint8_t *bytes, size_t size)
{
    return (uint8_t *)memcpy(at, bytes, size) + size;
}

#define PUT(at, ...)                                                                               \
    put_bytes(at, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static uint8_t *put_instruction(uint8_t *at, uint64_t *seed)
{
    const uint8_t column = (uint8_t)(live_random(seed) % 17);
    const uint8_t small = (uint8_t)(live_random(seed) % 24);
    switch (live_random(seed) % 16) {
    case 0:
        return PUT(at, DW_CFA_advance_loc1, small);
    case 1:
        return PUT(at, DW_CFA_def_cfa, column, small);
    case 2:
        return PUT(at, DW_CFA_def_cfa_register, column);
    case 3:
        return PUT(at, DW_CFA_def_cfa_offset, 0x80 | small, column);
    case 4:
        return PUT(at, DW_CFA_remember_state);
    case 5:
        return PUT(at, DW_CFA_remember_state, DW_CFA_restore | column, DW_CFA_restore_state);
    case 6:
        return PUT(at, DW_CFA_restore | column);
    case 7:
        return PUT(at, DW_CFA_GNU_args_size, small);
    case 8:
        return PUT(at, (uint8_t)live_random(seed));
    case 9:
    case 10:
        return PUT(at, DW_CFA_offset | column, small);
    default:
        return PUT(at, DW_CFA_advance_loc | small);
    }
}

/* Functions start at `code`, with a gap of one byte between them. */
static void write_tables(uint8_t *header, intptr_t code, uint64_t *seed)
{
    const uint8_t encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
    const uint8_t return_column = (uint8_t)HOST_ARCH.return_column;
    uint8_t *cie = header + HEADER_SIZE;
    memset(header, 0, TABLES_SIZE);
    uint8_t *pair = PUT(header, 1, encoding, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4);
    pair = put_word(put_word(pair, cie - pair), FUNCTIONS);
    PUT(put_word(put_word(cie, CIE_SIZE - 4), 0), 1, 'z', 'R', 0, 1, 0x7c, return_column, 1,
        encoding, DW_CFA_def_cfa, 7, 8, DW_CFA_offset | (return_column & DW_CFA_OPERAND_MASK), 2);
    for (intptr_t i = 0; i < FUNCTIONS; i++) {
        uint8_t *fde = cie + CIE_SIZE + i * FDE_SIZE;
        intptr_t start = code + i * FUNCTION_SIZE;
        pair = put_word(put_word(pair, start - (intptr_t)header), fde - header);
        uint8_t *at = put_word(put_word(fde, FDE_SIZE - 4), fde + 4 - cie);
        at = PUT(put_word(put_word(at, start - (intptr_t)at), FUNCTION_SIZE - 1), 0);
        while (at + 3 <= fde + FDE_SIZE)
            at = put_instruction(at, seed);
    }
}

/* The tables end at a guard page, and start less than a page after another. */
struct built_module {
    uint8_t *tables;
    struct module_layout layout;
    struct eh_frame_summary summary;
    struct rule_query query;
    uint64_t seed;
};

static void build_module(struct built_module *module)
{
    const size_t room = (size_t)align_up(TABLES_SIZE, GUARD_SIZE);
    uint8_t *pages =
        mmap(NULL, room + 2 * (size_t)GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + GUARD_SIZE, room, PROT_READ | PROT_WRITE) == 0);
    uint8_t *tables = pages + GUARD_SIZE + room - TABLES_SIZE;
    const struct extent code = {(uintptr_t)pages - (2 << 20), (uint64_t)FUNCTIONS * FUNCTION_SIZE};
    *module = (struct built_module){.tables = tables,
                                    .layout = {.code = code,
                                               .frame_header = {(uintptr_t)tables, HEADER_SIZE},
                                               .frame_segment = {(uintptr_t)tables, TABLES_SIZE}},
                                    .query = {.arch = &HOST_ARCH,
                                              .layout = &module->layout,
                                              .is_lasting = true,
                                              .summary = &module->summary},
                                    .seed = 1};
    write_tables(tables, (intptr_t)code.address, &module->seed);
}

static uint64_t draw_address(struct built_module *module)
{
    const struct extent code = module->layout.code;
    return code.address - FUNCTION_SIZE +
           live_random(&module->seed) % (code.size + 2 * (uint64_t)FUNCTION_SIZE);
}

static void the_rows_of_random_programs(void)
{
    struct built_module module;
    struct tally tally = {0};
    build_module(&module);
    for (int round = 0; round < 50000; round++)
        compare_at(&module.query, draw_address(&module), &tally);
    /* DW_CFA_offset cannot name a higher return column. */
    if (HOST_ARCH.return_column <= DW_CFA_OPERAND_MASK)
        CHECK(tally.shortcuts > tally.rows / 8 && tally.shortcuts < tally.rows);
}

static void damage_leads_to_no_fault(void)
{
    struct built_module module;
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    build_module(&module);
    compare_at(&module.query, module.layout.code.address, &(struct tally){0});
    for (int round = 0; round < 100000; round++) {
        struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
        module.tables[live_random(&module.seed) % TABLES_SIZE] = (uint8_t)live_random(&module.seed);
        module.query.address = draw_address(&module);
        if (cfi_prepare_usual(&module.query) && cfi_find_usual_row(&module.query, &row))
            CHECK(row.count <= row.capacity);
    }
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(the_rows_of_the_c_library),
        LIVE_CASE(the_rows_of_random_programs),
        LIVE_CASE(damage_leads_to_no_fault),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
