/* Opens, indexes and publishes a module's symbol tables. */
#include "symbol/tables.h"

#include "compress/compress.h"
#include "space/space.h"

/* Its arena comes first, since that is what an image keeps and frees. */
struct indexed_table {
    struct arena arena;
    struct symbol_index index;
    struct source source; /* Of MiniDebugInfo, or of a file's segments by address. */
    struct elf elf;
};

/* Stands for a table that was looked for and is not there. Freeing its empty arena does nothing. */
static struct indexed_table no_table;

static int segments_read(const struct source *source, uint64_t address, void *buffer, size_t size)
{
    const struct indexed_table *table = CONTAINER_OF(source, const struct indexed_table, source);
    return elf_read_loaded(&table->elf, address, buffer, size);
}

/* A deleted library still has its exported names in memory, and a file that has lost its section
 * headers has them in its segments. */
static NOINLINE int loaded_table_open(struct indexed_table *table, const struct elf *elf,
                                      const struct module *module)
{
    struct loaded_image image;
    struct elf_segment dynamic;
    if (elf && elf_find_segment(elf, PT_DYNAMIC, &dynamic)) {
        const struct arch *arch = elf_arch(elf);
        table->elf = *elf;
        table->source = (struct source){.size = UINT64_MAX, .read = segments_read};
        image = (struct loaded_image){
            .memory = &table->source,
            .end = dynamic.address + elf->source->size,
            .dynamic = dynamic.address,
            .dynamic_size = min_u64(dynamic.file_size, elf->source->size),
            .word_size = elf->word_size,
            .order = elf->order,
            .mode_bits = arch ? arch->mode_bits : 0,
        };
    } else if (module) {
        image = loaded_image_of(&module->layout, &module->space->memory, module->space->arch);
    } else {
        return UNSPOOL_ERROR_NOT_FOUND;
    }
    return symbol_table_open_loaded(&table->index.table, &image, &table->arena);
}

static int xz_decode(const struct region *packed, struct source *decoded, struct arena *scratch,
                     struct arena *arena)
{
    const uint8_t *input = region_view(packed, 0, packed->size);
    uint64_t size;
    int error = input ? xz_output_size(input, packed->size, &size) : UNSPOOL_ERROR_UNREADABLE;
    if (error)
        return error;
    if (size > MINI_DEBUG_INFO_SIZE_MAX)
        return UNSPOOL_ERROR_LIMIT;

    void *state = arena_allocate(scratch, decoder_state_size(COMPRESSION_XZ));
    uint8_t *output = arena_allocate(arena, (size_t)size);
    if (!state || !output)
        return UNSPOOL_ERROR_NO_MEMORY;
    struct decoder decoder;
    decoder_init(&decoder, COMPRESSION_XZ, state, input, packed->size, output, (size_t)size);
    *decoded = source_over(output, (size_t)size);
    return decoder_run(&decoder, (size_t)size);
}

/* MiniDebugInfo is an ELF file of the symbols that .dynsym lacks, compressed into a section. */
static NOINLINE int mini_table_open(struct indexed_table *table, const struct elf *elf)
{
    struct elf_section section;
    if (!elf_find_section(elf, ".gnu_debugdata", &section))
        return UNSPOOL_ERROR_NOT_FOUND;
    struct arena scratch = {0};
    struct region packed;
    int error = elf_open_section(elf, &section, &packed, &scratch);
    if (!error)
        error = xz_decode(&packed, &table->source, &scratch, &table->arena);
    arena_release(&scratch);
    if (!error)
        error = elf_open(&table->elf, &table->source, 0, &table->arena);
    if (error)
        return error;
    return symbol_table_open(&table->index.table, &table->elf, SHT_SYMTAB, &table->arena);
}

static int table_open(struct indexed_table *table, const struct symbol_tables *tables,
                      const struct image *image, enum image_table which)
{
    const struct elf *elf = image ? &image->elf : NULL;
    if (which == IMAGE_DYNSYM && (!elf || elf->section_count == 0))
        return loaded_table_open(table, elf, tables->module);
    if (which == IMAGE_MINI_DEBUG_INFO)
        return mini_table_open(table, elf);
    uint32_t type = which == IMAGE_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB;
    int error = symbol_table_open(&table->index.table, elf, type, &table->arena);
    table->index.table.placement = image->placement;
    return error;
}

/* Leaves `*built` alone on failure. */
static int table_build(const struct symbol_tables *tables, const struct image *image,
                       enum image_table which, struct arena **built)
{
    static const char names[IMAGE_TABLES][16] = {".symtab", ".dynsym", ".gnu_debugdata"};
    struct arena arena = {0};
    struct indexed_table *table = arena_allocate(&arena, sizeof *table);
    if (!table)
        return UNSPOOL_ERROR_NO_MEMORY;
    table->arena = arena;
    int error = table_open(table, tables, image, which);
    if (!error)
        error = symbol_index_build(&table->index, &table->arena);
    if (error)
        arena_release(&table->arena);
    else
        *built = &table->arena;
    const struct module_files *files = tables->files;
    if (error && image && error != UNSPOOL_ERROR_NOT_FOUND && !error_is_transient(error))
        files_warn(files, image == files->image ? files->path : image->path, names[which], error);
    return error;
}

static enum image_table table_of_kind(enum table_kind kind)
{
    return kind == TABLE_DYNSYM            ? IMAGE_DYNSYM
           : kind == TABLE_MINI_DEBUG_INFO ? IMAGE_MINI_DEBUG_INFO
                                           : IMAGE_SYMTAB;
}

/* Returns where an index is kept: with the file, unless it is read from the module's memory. */
static _Atomic(struct arena *) *index_slot(const struct symbol_tables *tables,
                                           const struct image *image, enum image_table which)
{
    bool is_in_memory = !image || (which == IMAGE_DYNSYM && image->elf.section_count == 0);
    return is_in_memory ? &tables->found->loaded_symbols : &((struct image *)image)->indexes[which];
}

int tables_index(const struct symbol_tables *tables, enum table_kind kind,
                 const struct symbol_index **index)
{
    const struct image *image = tables->files->image;
    int error = kind == TABLE_DEBUG_FILE ? found_debug_file(tables->found, tables->files, &image)
                : image || kind == TABLE_DYNSYM ? 0
                                                : tables->files->error;
    if (error || (!image && kind != TABLE_DYNSYM))
        return error_is_transient(error) ? error : UNSPOOL_ERROR_NOT_FOUND;

    _Atomic(struct arena *) *slot = index_slot(tables, image, table_of_kind(kind));
    /* Acquire: pairs with the exchange below. */
    struct arena *known = atomic_load_explicit(slot, memory_order_acquire);
    if (!known) {
        struct arena *built = &no_table.arena;
        error = table_build(tables, image, table_of_kind(kind), &built);
        if (error_is_transient(error))
            return error;
        if (atomic_compare_exchange_strong(slot, &known, built))
            known = built;
        else
            arena_release(built);
    }
    *index = &CONTAINER_OF(known, struct indexed_table, arena)->index;
    return known == &no_table.arena ? UNSPOOL_ERROR_NOT_FOUND : 0;
}

int tables_find(const struct symbol_tables *tables, uint64_t address, struct function_symbol *found)
{
    int failure = UNSPOOL_ERROR_NOT_FOUND;
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        const struct symbol_index *index = NULL;
        int error = tables_index(tables, kind, &index);
        if (!error && symbol_index_find(index, address, found))
            return 0;
        if (error_is_transient(error))
            failure = error;
    }
    return failure;
}
