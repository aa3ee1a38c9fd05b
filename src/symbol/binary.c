/* Opens a module for a symbolizer, and looks up its functions and sections by name. */
#include "symbol/binary.h"

#include "base/hash.h"
#include "space/space.h"
#include "symbol/object_file.h"

struct named_start {
    const char *name;
    size_t length;
    uint64_t address;
    bool is_obsolete;
};

struct start_listing {
    struct binary *binary;
    const struct symbol_table *table;
};

static struct binary *binary_create(void)
{
    struct arena arena = {0};
    struct binary *binary = arena_allocate(&arena, sizeof *binary);
    if (binary) {
        binary->arena = arena;
        binary->context.arena = &binary->arena;
    }
    return binary;
}

struct binary *binary_open_module(struct module *module, const unspool_symbolizer_options *options)
{
    struct binary *binary = binary_create();
    if (binary) {
        origin_from_module(&binary->origin, module, options);
        binary->word_size = module->space->arch->word_size;
    }
    return binary;
}

/* Opens the module's own file, or failing that makes do with its debug file. */
static int files_open(struct binary *binary)
{
    struct origin *origin = &binary->origin;
    struct image *image = NULL;
    origin->error = image_open(origin->path, &image);
    if (image && binary->build_id.size && !build_id_equal(&binary->build_id, &image->build_id)) {
        image_close(image);
        image = NULL;
        origin->error = UNSPOOL_ERROR_MISMATCH;
    }
    if (!image) {
        const struct image *debug_file;
        int error = tables_debug_file(&binary->tables, origin, &debug_file);
        if (!error)
            binary->word_size = debug_file->elf.word_size;
        return error == UNSPOOL_ERROR_NOT_FOUND ? origin->error : error;
    }

    binary->images = image;
    binary->build_id = image->build_id;
    binary->word_size = image->elf.word_size;
    origin->elf = &image->elf;
    origin->opened = origin->path;
    if (image->elf.type != ET_REL)
        return 0;
    binary->tables.placement = object_place(&image->elf, &binary->arena);
    return binary->tables.placement ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

struct binary *binary_open_file(const char *path, const struct build_id *id,
                                const unspool_space *space,
                                const unspool_symbolizer_options *options)
{
    struct binary *binary = binary_create();
    if (!binary)
        return NULL;
    binary->build_id = binary->wanted_id = *id;
    binary->origin = (struct origin){
        .path = arena_copy_string(&binary->arena, path, strlen(path)),
        .opened = "",
        .root = "",
        .build_id = &binary->build_id,
        .space = space,
        .options = options,
    };
    binary->error = binary->origin.path ? files_open(binary) : UNSPOOL_ERROR_NO_MEMORY;
    if (binary->error != UNSPOOL_ERROR_NO_MEMORY)
        return binary;
    binary_close(binary);
    return NULL;
}

void binary_close(struct binary *binary)
{
    tables_release(&binary->tables);
    for (struct image *image = binary->images, *next; image; image = next) {
        next = image->next;
        image_close(image);
    }
    if (binary->origin.module)
        module_release(binary->origin.module);
    arena_release(&binary->arena);
}

/* Of several functions with one name, the first that is not an old version is the one. */
static int start_add(void *data, const struct symbol *symbol)
{
    const struct start_listing *listing = data;
    struct binary *binary = listing->binary;
    struct named_start start = {.address = symbol->value};
    start.name = symbol_name(listing->table, symbol->name, &start.length);
    if (!start.name)
        return 0;

    uint64_t key = hash_bytes(0, start.name, start.length);
    struct named_start *known = map_get(&binary->starts, key);
    if (known && !known->is_obsolete)
        return 0;
    start.is_obsolete = symbol_is_obsolete(listing->table, symbol);
    known = arena_allocate(&binary->arena, sizeof *known);
    if (!known || !map_put(&binary->starts, key, known, &binary->arena))
        return UNSPOOL_ERROR_NO_MEMORY;
    *known = start;
    return 0;
}

int binary_find_function(struct binary *binary, const char *name, uint64_t *address)
{
    /* Exported names come first: they are the ones that dladdr and backtrace_symbols print. */
    static const enum table_kind order[TABLE_KINDS] = {TABLE_DYNSYM, TABLE_SYMTAB, TABLE_DEBUG_FILE,
                                                       TABLE_MINI_DEBUG_INFO};
    size_t length = strlen(name);
    for (;; binary->listed_tables++) {
        const struct named_start *start = map_get(&binary->starts, hash_bytes(0, name, length));
        if (start && start->length == length && memcmp(start->name, name, length) == 0) {
            *address = start->address;
            return 0;
        }
        if (binary->listed_tables == TABLE_KINDS)
            return UNSPOOL_ERROR_NOT_FOUND;

        const struct symbol_index *index;
        int error =
            tables_index(&binary->tables, &binary->origin, order[binary->listed_tables], &index);
        if (!error)
            error = symbol_table_visit(&index->table, start_add,
                                       &(struct start_listing){binary, &index->table});
        if (error_is_transient(error))
            return error;
    }
}

int binary_find_section(struct binary *binary, const char *name, uint64_t *address, uint64_t *size)
{
    const struct elf *elf = binary->origin.elf;
    if (!elf) {
        const struct image *debug_file;
        int error = tables_debug_file(&binary->tables, &binary->origin, &debug_file);
        if (error)
            return error;
        elf = &debug_file->elf;
    }
    struct elf_section section;
    for (uint32_t i = 1; elf_section_at(elf, i, &section); i++) {
        if (strcmp(section.name, name) == 0 && (section.flags & SHF_ALLOC)) {
            *address = binary->tables.placement ? binary->tables.placement[i] : section.address;
            *size = section.size;
            return 0;
        }
    }
    return UNSPOOL_ERROR_NOT_FOUND;
}
