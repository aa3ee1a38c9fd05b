/* .ARM.exidx as a source of rules. */
#include "cfi/exidx.h"
#include "cfi/sources.h"

struct exidx_tables {
    struct exidx_table index;
    struct file_bytes file;
};

static int open_tables(struct rule_query *query, void *room, struct arena *arena)
{
    struct exidx_tables *tables = room;
    const struct module_layout *layout = query->layout;
    const struct source *bytes = rule_choose_bytes(query, &tables->file);
    /* An index entry can point anywhere, so .ARM.extab is never read in place. */
    tables->index = (struct exidx_table){.address = layout->exidx.address,
                                         .code_end = layout->code.address + layout->code.size,
                                         .memory = tables->file.elf ? bytes : query->memory};
    int error = region_open(&tables->index.entries, bytes, layout->exidx.address,
                            layout->exidx.size, query->arch->order, arena);
    return error == UNSPOOL_ERROR_NO_MEMORY ? error : 0;
}

/* Only running an entry's program shows whether it refuses to unwind. */
static NOINLINE int describe_entry(const struct rule_query *query, struct rule_entry *entry)
{
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    struct exidx_procedure found;
    int error = exidx_find_row(entry->tables, query->address, &found, &row);
    *entry->fde = (struct cfi_fde){.start = found.start,
                                   .end = found.end,
                                   .cie.personality.value = found.personality,
                                   .lsda.value = found.lsda};
    return error;
}

static int find_entry(struct rule_query *query, struct rule_entry *entry)
{
    if (query->layout->exidx.size == 0)
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    int error = query->services->open_tables(query, &exidx_source, &entry->tables);
    return error ? error : describe_entry(query, entry);
}

static int compute_row(const struct rule_query *query, const struct rule_entry *entry,
                       bool tracked_only, struct cfi_row *row)
{
    (void)tracked_only;
    struct exidx_procedure found;
    return exidx_find_row(entry->tables, query->address, &found, row);
}

const struct rule_source exidx_source = {
    .precision = RULES_AT_CALLS,
    .open = open_tables,
    .tables_size = sizeof(struct exidx_tables),
    .find = find_entry,
    .row = compute_row,
};
