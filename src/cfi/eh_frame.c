/* .eh_frame as a source of rules: finds a module's section, whatever headers it has or lacks. */
#include "base/error.h"
#include "cfi/sources.h"
#include "cfi/usual.h"

#pragma weak cfi_learn_usual

struct eh_frame_tables {
    struct cfi_table frames;
    struct file_bytes file;
};

struct cfi_format cfi_format_for(const struct rule_query *query, uint64_t bias)
{
    const struct module_layout *layout = query->layout;
    /* No compiler for our targets emits pointers from the text or data base. */
    return (struct cfi_format){.arch = query->arch,
                               .bias = bias,
                               .text_base = layout->code.address,
                               .data_base = layout->frame_header.address,
                               .memory = query->memory};
}

static int open_extent(struct region *region, const struct source *bytes, struct extent extent,
                       const struct arch *arch, struct arena *arena)
{
    return region_open(region, bytes, extent.address, extent.size, arch->order, arena);
}

static int open_header(const struct rule_query *query, const struct source *bytes,
                       struct cfi_table *table, struct arena *arena)
{
    struct extent extent = query->layout->frame_header;
    if (extent.size == 0)
        return UNSPOOL_ERROR_NOT_FOUND;
    table->header.address = extent.address;
    int error = open_extent(&table->header.bytes, bytes, extent, query->arch, arena);
    return error ? error : cfi_parse_header(&table->section.format, &table->header);
}

/* Opens .eh_frame as the rest of the segment that it starts in. */
static int open_from(struct cfi_section *section, const struct source *bytes, uint64_t start,
                     struct extent segment, struct arena *arena)
{
    if (start - segment.address >= segment.size)
        return UNSPOOL_ERROR_NOT_FOUND;
    section->address = start;
    section->is_open_ended = true;
    struct extent rest = {start, segment.size - (start - segment.address)};
    return open_extent(&section->bytes, bytes, rest, section->format.arch, arena);
}

static int open_header_in_place(const struct rule_query *query, struct cfi_table *table)
{
    uint64_t summary = atomic_load_explicit(&query->summary->header, memory_order_relaxed);
    struct extent extent = query->layout->frame_header;
    if (summary != 0) {
        table->header.address = extent.address;
        table->header.bytes =
            region_over(pointer_to(extent.address), (size_t)extent.size, query->arch->order);
        cfi_restore_header(&table->header, summary);
        return 0;
    }
    int error = open_header(query, &source_own_memory, table, NULL);
    if (!error)
        atomic_store_explicit(&query->summary->header, cfi_summarize_header(&table->header),
                              memory_order_relaxed);
    return error;
}

/* Searches the section where it is loaded, by its header, with no memory.
 * Returns UNSPOOL_ERROR_UNSUPPORTED if the header has no table. */
static NOINLINE int find_in_place(const struct rule_query *query, struct cfi_fde *fde)
{
    struct cfi_table table = {.section.format = cfi_format_for(query, 0)};
    if (open_header_in_place(query, &table) < 0 || table.header.count == 0 ||
        open_from(&table.section, &source_own_memory, table.header.eh_frame,
                  query->layout->frame_segment, NULL) < 0)
        return UNSPOOL_ERROR_UNSUPPORTED;
    return cfi_find_fde(&table, query->address, fde);
}

/* Segments may all cover the same bytes, and each search reads a whole one. */
enum {
    SEARCHED_SEGMENTS_LIMIT = 16
};

/* Tries each loaded segment for .eh_frame: the one that holds `start` or, if that is 0, the one in
 * which a search finds the most FDEs. */
static int open_in_segments(const struct rule_query *query, const struct elf *elf,
                            const struct source *bytes, uint64_t start, struct cfi_section *section,
                            struct arena *arena)
{
    const struct module_layout *layout = query->layout;
    struct elf_segment load;
    size_t best_count = 0;
    unsigned searched = 0;
    for (uint32_t i = 0; searched < SEARCHED_SEGMENTS_LIMIT && elf_segment_at(elf, i, &load); i++) {
        struct cfi_section candidate = {.format = section->format};
        struct extent segment = {(load.address + layout->bias) & arch_address_mask(query->arch),
                                 load.file_size};
        if (load.type != PT_LOAD || !(load.flags & PF_R) || (!start && (load.flags & PF_W)))
            continue;
        searched += !start;
        int error = open_from(&candidate, bytes, start ? start : segment.address, segment, arena);
        if (error == UNSPOOL_ERROR_NO_MEMORY)
            return error;
        size_t count = error   ? 0
                       : start ? 1
                               : cfi_locate_section(&candidate, layout->start, layout->end);
        if (count > best_count) {
            best_count = count;
            *section = candidate;
        }
    }
    return best_count ? 0 : UNSPOOL_ERROR_NOT_FOUND;
}

static NOINLINE int open_by_segments(const struct rule_query *query, const struct elf *file,
                                     const struct source *bytes, uint64_t start,
                                     struct cfi_section *section, struct arena *arena)
{
    if (file)
        return open_in_segments(query, file, bytes, start, section, arena);
    struct elf image;
    int error = module_open_image(query->layout, &image, bytes, arena);
    return error ? error : open_in_segments(query, &image, bytes, start, section, arena);
}

/* Searches from end to end, for when there is no memory for an index. */
static NOINLINE int find_slowly(const struct rule_query *query, struct cfi_fde *fde)
{
    struct cfi_table table = {.section.format = cfi_format_for(query, 0)};
    uint64_t start =
        open_header(query, &source_own_memory, &table, NULL) == 0 ? table.header.eh_frame : 0;
    if (open_by_segments(query, NULL, &source_own_memory, start, &table.section, NULL) < 0)
        return UNSPOOL_ERROR_NO_MEMORY;
    return cfi_find_fde(&table, query->address, fde);
}

static int open_named_section(struct rule_query *query, const struct elf *file,
                              const struct source *bytes, struct eh_frame_tables *tables,
                              struct arena *arena)
{
    struct elf_section named;
    struct elf_segment load;
    if (!elf_find_section(file, ".eh_frame", &named) ||
        !elf_find_load(file, named.address, &load) ||
        !range_fits(named.address - load.address, named.size, load.file_size))
        return UNSPOOL_ERROR_NOT_FOUND;
    struct cfi_section *section = &tables->frames.section;
    section->address = (named.address + query->layout->bias) & arch_address_mask(query->arch);
    return open_extent(&section->bytes, bytes, (struct extent){section->address, named.size},
                       query->arch, arena);
}

static int open_eh_frame(struct rule_query *query, const struct source *bytes,
                         struct eh_frame_tables *tables, struct arena *arena)
{
    struct cfi_table *table = &tables->frames;
    table->section.format = cfi_format_for(query, tables->file.bias);
    int error = open_header(query, bytes, table, arena);
    if (error == UNSPOOL_ERROR_NO_MEMORY)
        return error;
    table->is_damaged = error == UNSPOOL_ERROR_BAD_CFI;
    uint64_t start = error ? 0 : table->header.eh_frame;
    const struct elf *file = tables->file.elf;
    if (!file && table->header.count == 0)
        query->services->open_file(query, &file);
    if (file && file->section_count != 0) {
        error = open_named_section(query, file, bytes, tables, arena);
        if (error != UNSPOOL_ERROR_NOT_FOUND || !start)
            return error;
    }
    error = open_from(&table->section, bytes, start, query->layout->frame_segment, arena);
    return error == UNSPOOL_ERROR_NOT_FOUND
               ? open_by_segments(query, file, bytes, start, &table->section, arena)
               : error;
}

int cfi_finish_table(const struct rule_query *query, struct cfi_table *table, int error,
                     struct arena *arena)
{
    if (error_is_transient(error))
        return error;
    if (error) {
        table->section.bytes = (struct region){0};
        table->header.count = 0;
    }
    if (table->header.count != 0 || table->section.bytes.size == 0)
        return 0;
    /* Discarded code is left at address 0, which is the ELF header and never a function. */
    const struct module_layout *layout = query->layout;
    uint64_t low = layout->start + (layout->start == layout->bias);
    return cfi_build_index(table, low, layout->end, arena);
}

static int open_tables(struct rule_query *query, void *room, struct arena *arena)
{
    struct eh_frame_tables *tables = room;
    int error = open_eh_frame(query, rule_choose_bytes(query, &tables->file), tables, arena);
    /* Bytes that the kernel refuses to copy look like damage, but the refusal may pass. */
    char byte;
    if (error && query->is_local &&
        source_read(query->memory, query->layout->start, &byte, 1) == UNSPOOL_ERROR_IO)
        error = UNSPOOL_ERROR_IO;
    return cfi_finish_table(query, &tables->frames, error, arena);
}

static int find_entry(struct rule_query *query, struct rule_entry *entry)
{
    int error = query->is_lasting ? find_in_place(query, entry->fde) : UNSPOOL_ERROR_UNSUPPORTED;
    if (!error && cfi_learn_usual)
        cfi_learn_usual(query, entry->fde);
    if (error != UNSPOOL_ERROR_UNSUPPORTED)
        return error;
    error = query->services->open_tables(query, &eh_frame_source, &entry->tables);
    if (!error)
        return cfi_find_fde(entry->tables, query->address, entry->fde);
    bool may_search = error != UNSPOOL_ERROR_NO_UNWIND_DATA && query->is_in_place;
    return may_search && find_slowly(query, entry->fde) == 0 ? 0 : error;
}

const struct rule_source eh_frame_source = {
    .precision = RULES_EXACT,
    .open = open_tables,
    .tables_size = sizeof(struct eh_frame_tables),
    .find = find_entry,
    .row = rule_row_from_fde,
};
