/* Answers the questions of a source of rules from Go's table, which has the file's own addresses.
 */
#include "go/source.h"

#include "base/error.h"
#include "go/frame.h"

static int open_in_memory(const struct rule_query *query, struct go_table *table,
                          struct arena *arena)
{
    struct elf image;
    if (query->layout->header == 0)
        return UNSPOOL_ERROR_NOT_FOUND;
    struct arena scratch = {0};
    int error = elf_open_image(&image, query->memory, query->layout->header, &scratch);
    if (!error)
        error = go_table_open(table, &image, &query->layout->bias, arena);
    arena_release(&scratch);
    return error;
}

static int open_tables(struct rule_query *query, void *table, struct arena *arena)
{
    const struct elf *file;
    int error = query->services->open_file(query, &file);
    if (!error)
        error = go_table_open(table, file, NULL, arena);
    else if (open_in_memory(query, table, arena) == 0)
        error = 0;
    return error_is_transient(error) ? error : 0;
}

static bool find_frame(const struct rule_query *query, const struct rule_entry *entry,
                       struct go_frame *frame)
{
    uint64_t address = (query->address - query->layout->bias) & arch_address_mask(query->arch);
    return go_find_frame(entry->tables, query->arch, address, frame);
}

static NOINLINE int describe_entry(const struct rule_query *query, struct rule_entry *entry)
{
    struct go_frame frame;
    if (!find_frame(query, entry, &frame))
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    *entry->fde = (struct cfi_fde){.start = frame.function.start + query->layout->bias,
                                   .end = frame.function.end + query->layout->bias};
    entry->switches_stack = frame.role >= GO_SWITCHES;
    return 0;
}

static int find_entry(struct rule_query *query, struct rule_entry *entry)
{
    int error = query->services->open_tables(query, &go_source, &entry->tables);
    return error ? error : describe_entry(query, entry);
}

static int compute_row(const struct rule_query *query, const struct rule_entry *entry,
                       bool tracked_only, struct cfi_row *row)
{
    (void)tracked_only;
    struct go_frame frame;
    if (!find_frame(query, entry, &frame))
        return UNSPOOL_ERROR_NO_UNWIND_DATA;
    go_frame_row(&frame, row);
    row->start += query->layout->bias;
    row->end += query->layout->bias;
    return 0;
}

static bool cross(const struct rule_query *query, const struct rule_entry *entry,
                  const struct switched_frame *switched, struct cfi_row *row)
{
    struct go_frame frame;
    struct switched_frame thread = *switched;
    thread.machine.bias += query->layout->bias;
    return find_frame(query, entry, &frame) && go_cross(&frame, &thread, row);
}

const struct rule_source go_source = {
    .precision = RULES_EXACT,
    .open = open_tables,
    .tables_size = sizeof(struct go_table),
    .find = find_entry,
    .row = compute_row,
    .cross = cross,
};
