/* Finds a module's .eh_frame, .debug_frame and .ARM.exidx, whatever headers it has or lacks. */
#include "space/tables.h"

#include "base/error.h"

static struct cfi_format format_for(const struct module *module, uint64_t bias)
{
    const struct module_layout *layout = &module->layout;
    /* No compiler for our targets emits pointers from the text or data base. */
    return (struct cfi_format){.arch = module->space->arch,
                               .bias = bias,
                               .text_base = layout->code.address,
                               .data_base = layout->frame_header.address,
                               .memory = &module->space->memory};
}

static int open_extent(struct region *region, const struct source *bytes, struct extent extent,
                       struct arena *arena)
{
    return region_open(region, bytes, extent.address, extent.size, arena);
}

static int open_header(const struct module *module, const struct source *bytes,
                       struct cfi_table *table, struct arena *arena)
{
    struct extent extent = module->layout.frame_header;
    if (extent.size == 0)
        return UNSPOOL_ERROR_NOT_FOUND;
    table->header.address = extent.address;
    int error = open_extent(&table->header.bytes, bytes, extent, arena);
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
    return open_extent(&section->bytes, bytes, rest, arena);
}

int module_find_fde_in_place(const struct module *module, uint64_t address, struct cfi_fde *fde)
{
    struct cfi_table table = {.section.format = format_for(module, 0)};
    if (open_header(module, &source_own_memory, &table, NULL) < 0 || table.header.count == 0 ||
        open_from(&table.section, &source_own_memory, table.header.eh_frame,
                  module->layout.frame_segment, NULL) < 0)
        return UNSPOOL_ERROR_UNSUPPORTED;
    return cfi_find_fde(&table, address, fde);
}

/* Segments may all cover the same bytes, and each search reads a whole one. */
enum {
    SEARCHED_SEGMENTS_LIMIT = 16
};

/* Tries each loaded segment for .eh_frame: the one that holds `start` or, if that is 0, the one in
 * which a search finds the most FDEs. */
static int open_in_segments(const struct module *module, const struct elf *elf,
                            const struct source *bytes, uint64_t start, struct cfi_section *section,
                            struct arena *arena)
{
    const struct module_layout *layout = &module->layout;
    struct elf_segment load;
    size_t best_count = 0;
    unsigned searched = 0;
    for (uint32_t i = 0; searched < SEARCHED_SEGMENTS_LIMIT && elf_segment_at(elf, i, &load); i++) {
        struct cfi_section candidate = {.format = section->format};
        struct extent segment = {
            (load.address + layout->bias) & arch_address_mask(module->space->arch), load.file_size};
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

static NOINLINE int open_by_segments(const struct module *module, const struct module_file *file,
                                     const struct source *bytes, uint64_t start,
                                     struct cfi_section *section, struct arena *arena)
{
    if (file)
        return open_in_segments(module, &file->elf, bytes, start, section, arena);
    struct elf image;
    int error = module_open_image(&module->layout, &image, bytes, arena);
    return error ? error : open_in_segments(module, &image, bytes, start, section, arena);
}

int module_find_fde_slowly(struct module *module, uint64_t address, struct cfi_fde *fde)
{
    struct cfi_table table = {.section.format = format_for(module, 0)};
    uint64_t start =
        open_header(module, &source_own_memory, &table, NULL) == 0 ? table.header.eh_frame : 0;
    if (open_by_segments(module, NULL, &source_own_memory, start, &table.section, NULL) < 0)
        return UNSPOOL_ERROR_NO_MEMORY;
    return cfi_find_fde(&table, address, fde);
}

static int read_from_file(const struct source *source, uint64_t address, void *buffer, size_t size)
{
    const struct module_tables *tables = CONTAINER_OF(source, const struct module_tables, bytes);
    address -= tables->bias;
    if (tables->file->elf.word_size == sizeof(uint32_t))
        address = (uint32_t)address;
    return module_file_read(tables->file, address, buffer, size);
}

/* A file is better than memory that could be unloaded, or that takes a tracer to read. */
static const struct source *choose_bytes(struct module *module, struct module_tables *tables)
{
    if (module->is_in_place && module->lifetime == MODULE_LASTING)
        return &source_own_memory;
    if (module_open_file(module, &tables->file) < 0)
        return &module->space->memory;
    tables->bias = module->layout.bias;
    tables->bytes = (struct source){.size = UINT64_MAX, .read = read_from_file};
    return &tables->bytes;
}

static int open_named_section(struct module *module, const struct module_file *file,
                              const struct source *bytes, struct module_tables *tables)
{
    struct elf_section named;
    struct elf_segment load;
    if (!elf_find_section(&file->elf, ".eh_frame", &named) ||
        !elf_find_load(&file->elf, named.address, &load) ||
        !range_fits(named.address - load.address, named.size, load.file_size))
        return UNSPOOL_ERROR_NOT_FOUND;
    struct cfi_section *section = &tables->frames.section;
    section->address =
        (named.address + module->layout.bias) & arch_address_mask(module->space->arch);
    return open_extent(&section->bytes, bytes, (struct extent){section->address, named.size},
                       &tables->arena);
}

static int open_eh_frame(struct module *module, const struct source *bytes,
                         struct module_tables *tables)
{
    struct cfi_table *table = &tables->frames;
    table->section.format = format_for(module, tables->bias);
    int error = open_header(module, bytes, table, &tables->arena);
    if (error == UNSPOOL_ERROR_NO_MEMORY)
        return error;
    table->is_damaged = error == UNSPOOL_ERROR_BAD_CFI;
    uint64_t start = error ? 0 : table->header.eh_frame;
    const struct module_file *file = tables->file;
    if (!file && table->header.count == 0)
        module_open_file(module, &file);
    if (file && file->elf.section_count != 0) {
        error = open_named_section(module, file, bytes, tables);
        if (error != UNSPOOL_ERROR_NOT_FOUND || !start)
            return error;
    }
    return open_by_segments(module, file, bytes, start, &table->section, &tables->arena);
}

static int open_loaded_tables(struct module *module, struct module_tables *tables)
{
    const struct module_layout *layout = &module->layout;
    const struct source *bytes = choose_bytes(module, tables);
    /* An index entry can point anywhere, so .ARM.extab is never read in place. */
    tables->exidx = (struct exidx_table){.address = layout->exidx.address,
                                         .code_end = layout->code.address + layout->code.size,
                                         .memory = tables->file ? bytes : &module->space->memory};
    int error = 0;
    if (layout->exidx.size != 0)
        error = open_extent(&tables->exidx.entries, bytes, layout->exidx, &tables->arena);
    return error == UNSPOOL_ERROR_NO_MEMORY ? error : open_eh_frame(module, bytes, tables);
}

static int open_debug_frame(struct module *module, struct module_tables *tables)
{
    struct cfi_section *section = &tables->frames.section;
    section->format = format_for(module, module->layout.bias);
    section->format.is_debug_frame = true;
    const struct module_file *file;
    struct elf_section named;
    int error = module_open_file(module, &file);
    if (!error && elf_find_section(&file->elf, ".debug_frame", &named) &&
        !(named.flags & SHF_COMPRESSED))
        return elf_open_section(&file->elf, &named, &section->bytes, &tables->arena);
    if (error_is_transient(error) || !module_find_debug_frame)
        return error;
    return module_find_debug_frame(module, &section->bytes);
}

static void release_tables(struct module_attachment *attachment)
{
    arena_release(&CONTAINER_OF(attachment, struct module_tables, attachment)->arena);
}

/* Only a lack of memory or descriptors is an error: it may pass. What is missing or damaged stays
 * so, and is kept as an empty table. */
static int fill_tables(struct module *module, enum module_slot slot, struct module_tables *tables)
{
    struct cfi_table *table = &tables->frames;
    int error = slot == MODULE_DEBUG_FRAME ? open_debug_frame(module, tables)
                                           : open_loaded_tables(module, tables);
    if (error_is_transient(error))
        return error;
    if (error) {
        table->section.bytes = region_over(NULL, 0);
        table->header.count = 0;
    }
    if (table->header.count != 0 || table->section.bytes.size == 0)
        return 0;
    /* Discarded code is left at address 0, which is the ELF header and never a function. */
    const struct module_layout *layout = &module->layout;
    uint64_t low = layout->start + (layout->start == layout->bias);
    return cfi_build_index(table, low, layout->end, &tables->arena);
}

static int attach_tables(struct module *module, enum module_slot slot)
{
    struct arena arena = {0};
    struct module_tables *tables = arena_allocate(&arena, sizeof *tables);
    if (!tables)
        return UNSPOOL_ERROR_NO_MEMORY;
    tables->arena = arena;
    tables->attachment.release = release_tables;
    int error = fill_tables(module, slot, tables);
    if (error || module_attach(module, slot, &tables->attachment) != &tables->attachment)
        release_tables(&tables->attachment);
    return error;
}

int module_open_tables(struct module *module, enum module_slot slot,
                       const struct module_tables **tables)
{
    int error = module_attachment(module, slot) ? 0 : attach_tables(module, slot);
    if (!error)
        *tables = CONTAINER_OF(module_attachment(module, slot), struct module_tables, attachment);
    return error;
}
