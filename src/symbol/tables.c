/* Opens, indexes and publishes a module's symbol tables. */
#include "symbol/tables.h"

#include "compress/compress.h"
#include "space/space.h"
#include "symbol/elf_sections.h"

struct indexed_table {
    struct symbol_index index;
    struct arena arena;
    struct source source; /* Of MiniDebugInfo, or of a file's segments by address. */
    struct elf elf;
};

/* These stand for what was looked for and is not there. */
static struct indexed_table no_table;
static struct image no_image;

int tables_debug_file(struct symbol_tables *tables, const struct origin *origin,
                      const struct image **image)
{
    /* Acquire: pairs with the exchange below. */
    struct image *known = atomic_load_explicit(&tables->debug_file, memory_order_acquire);
    if (!known) {
        struct image *found = NULL;
        int error = origin_find_debug_file(origin, &found);
        /* Without the module's own file, its link could not be read. */
        if (error && (error_is_transient(error) || error_is_transient(origin->error)))
            return error_is_transient(error) ? error : origin->error;
        if (atomic_compare_exchange_strong(&tables->debug_file, &known, found ? found : &no_image))
            known = found ? found : &no_image;
        else
            image_close(found);
    }
    *image = known;
    return known == &no_image ? UNSPOOL_ERROR_NOT_FOUND : 0;
}

static int segments_read(const struct source *source, uint64_t address, void *buffer, size_t size)
{
    const struct elf *elf = &CONTAINER_OF(source, const struct indexed_table, source)->elf;
    struct elf_segment segment;
    if (!elf_find_load(elf, address, &segment))
        return UNSPOOL_ERROR_UNREADABLE;
    uint64_t offset = elf->base + segment.offset + (address - segment.address);
    return source_read(elf->source, offset, buffer, size);
}

/* A deleted library still has its exported names in memory, and a file that has lost its section
 * headers has them in its segments. */
static NOINLINE int loaded_table_open(struct indexed_table *table, const struct origin *origin)
{
    struct loaded_image image;
    struct elf_segment dynamic;
    if (origin->elf && elf_find_segment(origin->elf, PT_DYNAMIC, &dynamic)) {
        const struct arch *arch = arch_for_machine(origin->elf->machine);
        table->elf = *origin->elf;
        table->source = (struct source){.size = UINT64_MAX, .read = segments_read};
        image = (struct loaded_image){
            .memory = &table->source,
            .end = dynamic.address + origin->elf->source->size,
            .dynamic = dynamic.address,
            .dynamic_size = min_u64(dynamic.file_size, origin->elf->source->size),
            .word_size = origin->elf->word_size,
            .mode_bits = arch ? arch->mode_bits : 0,
        };
    } else if (origin->module) {
        const struct module_layout *layout = &origin->module->layout;
        const unspool_space *space = origin->module->space;
        image = (struct loaded_image){
            .memory = &space->memory,
            .start = layout->start,
            .end = layout->end,
            .bias = layout->bias,
            .dynamic = layout->dynamic.address,
            .dynamic_size = layout->dynamic.size,
            .word_size = space->arch->word_size,
            .mode_bits = space->arch->mode_bits,
        };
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

static int table_open(struct indexed_table *table, const struct origin *origin,
                      enum table_kind kind, const struct elf *elf)
{
    if (kind == TABLE_MINI_DEBUG_INFO)
        return mini_table_open(table, elf);
    if (kind == TABLE_DYNSYM && (!elf || elf->section_count == 0))
        return loaded_table_open(table, origin);
    uint32_t type = kind == TABLE_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB;
    return symbol_table_open(&table->index.table, elf, type, &table->arena);
}

static void table_release(struct indexed_table *table)
{
    if (table && table != &no_table)
        arena_release(&table->arena);
}

static int table_build(struct symbol_tables *tables, const struct origin *origin,
                       enum table_kind kind, struct indexed_table **built)
{
    static const char *const names[] = {".symtab", ".dynsym", ".symtab", ".gnu_debugdata"};
    const struct image *debug_file = NULL;
    int error = kind == TABLE_DEBUG_FILE ? tables_debug_file(tables, origin, &debug_file) : 0;
    if (error)
        return error;
    const struct elf *elf = debug_file ? &debug_file->elf : origin->elf;
    if (!elf && kind != TABLE_DYNSYM)
        return origin->error;

    struct arena arena = {0};
    struct indexed_table *table = arena_allocate(&arena, sizeof *table);
    if (!table)
        return UNSPOOL_ERROR_NO_MEMORY;
    table->arena = arena;
    error = table_open(table, origin, kind, elf);
    if (!error) {
        table->index.table.placement = kind == TABLE_SYMTAB ? tables->placement : NULL;
        error = symbol_index_build(&table->index, &table->arena);
    }
    if (error)
        table_release(table);
    else
        *built = table;
    if (error && elf && error != UNSPOOL_ERROR_NOT_FOUND && !error_is_transient(error))
        origin_warn(origin, debug_file ? debug_file->path : origin->path, names[kind], error);
    return error;
}

static struct indexed_table *table_known(struct symbol_tables *tables, enum table_kind kind)
{
    /* Acquire: pairs with the exchange in tables_index. */
    return atomic_load_explicit(&tables->indexes[kind], memory_order_acquire);
}

int tables_index(struct symbol_tables *tables, const struct origin *origin, enum table_kind kind,
                 const struct symbol_index **index)
{
    struct indexed_table *known = table_known(tables, kind);
    if (!known) {
        struct indexed_table *built = &no_table;
        int error = table_build(tables, origin, kind, &built);
        if (error_is_transient(error))
            return error;
        if (atomic_compare_exchange_strong(&tables->indexes[kind], &known, built))
            known = built;
        else
            table_release(built);
    }
    *index = &known->index;
    return known == &no_table ? UNSPOOL_ERROR_NOT_FOUND : 0;
}

int tables_find(struct symbol_tables *tables, const struct origin *origin, uint64_t address,
                struct function_symbol *found)
{
    int failure = UNSPOOL_ERROR_NOT_FOUND;
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        const struct symbol_index *index = NULL;
        int error = tables_index(tables, origin, kind, &index);
        if (!error && symbol_index_find(index, address, found))
            return 0;
        if (error_is_transient(error))
            failure = error;
    }
    return failure;
}

bool tables_find_quickly(struct symbol_tables *tables, uint64_t address,
                         struct function_symbol *found)
{
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++) {
        const struct indexed_table *table = table_known(tables, kind);
        if (!table)
            break;
        if (table != &no_table && symbol_index_find(&table->index, address, found))
            return true;
    }
    return false;
}

void tables_release(struct symbol_tables *tables)
{
    for (enum table_kind kind = 0; kind < TABLE_KINDS; kind++)
        table_release(table_known(tables, kind));
    struct image *debug_file = atomic_load(&tables->debug_file);
    if (debug_file != &no_image)
        image_close(debug_file);
}

struct attached_tables {
    struct module_attachment attachment;
    struct symbol_tables tables;
};

const unspool_symbolizer_options default_symbolizer_options = {
    .size = sizeof default_symbolizer_options};

static void attached_release(struct module_attachment *attachment)
{
    tables_release(&CONTAINER_OF(attachment, struct attached_tables, attachment)->tables);
}

struct symbol_tables *tables_of_module(struct module *module)
{
    struct module_attachment *attachment = module_attachment(module, MODULE_SYMBOLS);
    if (!attachment) {
        struct attached_tables *fresh = arena_allocate(&module->arena, sizeof *fresh);
        if (!fresh)
            return NULL;
        fresh->attachment.release = attached_release;
        attachment = module_attach(module, MODULE_SYMBOLS, &fresh->attachment);
    }
    return &CONTAINER_OF(attachment, struct attached_tables, attachment)->tables;
}

/* Its caller's reference is weak and brings in no object, so it is in one that all naming needs. */
int module_find_debug_frame(struct module *module, struct region *bytes)
{
    struct origin origin;
    origin_from_module(&origin, module, &default_symbolizer_options);
    int error = origin.elf ? section_load(origin.elf, ".debug_frame", bytes, &module->arena)
                           : UNSPOOL_ERROR_NOT_FOUND;
    if (error != UNSPOOL_ERROR_NOT_FOUND)
        return error;

    struct symbol_tables *tables = tables_of_module(module);
    const struct image *debug_file;
    error = tables ? tables_debug_file(tables, &origin, &debug_file) : UNSPOOL_ERROR_NO_MEMORY;
    return error ? error : section_load(&debug_file->elf, ".debug_frame", bytes, &module->arena);
}
