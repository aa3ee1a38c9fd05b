/* .debug_frame as a source of rules. It is never loaded, so it comes from a file. */
#include "base/compiler.h"
#include "base/error.h"
#include "cfi/sources.h"

/* Returns UNSPOOL_ERROR_NOT_FOUND for a section that is missing or compressed. */
static NOINLINE int open_plain_section(const struct elf *file, struct region *bytes,
                                       struct arena *arena)
{
    struct elf_section named;
    if (!elf_find_section(file, ".debug_frame", &named) || (named.flags & SHF_COMPRESSED))
        return UNSPOOL_ERROR_NOT_FOUND;
    return elf_open_section(file, &named, bytes, arena);
}

static int open_section(struct rule_query *query, struct region *bytes, struct arena *arena)
{
    const struct elf *file;
    int error = query->services->open_file(query, &file);
    if (!error) {
        error = open_plain_section(file, bytes, arena);
        if (error != UNSPOOL_ERROR_NOT_FOUND)
            return error;
    }
    return error_is_transient(error) ? error : query->services->open_debug_frame(query, bytes);
}

static int open_tables(struct rule_query *query, void *room, struct arena *arena)
{
    struct cfi_table *table = room;
    table->section.format = cfi_format_for(query, query->layout->bias);
    table->section.format.is_debug_frame = true;
    return cfi_finish_table(query, table, open_section(query, &table->section.bytes, arena), arena);
}

static int find_entry(struct rule_query *query, struct rule_entry *entry)
{
    int error = query->services->open_tables(query, &debug_frame_source, &entry->tables);
    return error ? error : cfi_find_fde(entry->tables, query->address, entry->fde);
}

const struct rule_source debug_frame_source = {
    .precision = RULES_EXACT,
    .open = open_tables,
    .tables_size = sizeof(struct cfi_table),
    .find = find_entry,
    .row = rule_row_from_fde,
};
