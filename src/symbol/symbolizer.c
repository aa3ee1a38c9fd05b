/* The symbolizer: keeps what is known of each module, and routes each address to its own. */
#include "unspool/symbol.h"

#include "base/hash.h"
#include "base/options.h"
#include "debugfile/formats.h"
#include "space/space.h"
#include "symbol/sources.h"

enum {
    FIRST_SWEEP = 16,
    KNOWN_FLAGS = UNSPOOL_SYMBOLIZER_NO_LINES | UNSPOOL_SYMBOLIZER_NO_SCOPES |
                  UNSPOOL_SYMBOLIZER_VERBATIM_PATHS | UNSPOOL_SYMBOLIZER_ALL_PARAMETERS,
};

struct unspool_symbolizer {
    struct arena arena;
    unspool_space *space;
    unspool_symbolizer_options options;
    struct debug_folders folders; /* For want of a space. */

    struct module_names *files;
    struct map files_by_key;

    struct module_names *modules; /* Each holds a reference, which keeps its ID its own. */
    struct vector modules_by_id;  /* Of struct module_names *. ID 0 is for code in no module. */
    size_t module_count;
    size_t next_sweep;
};

int unspool_space_add_debug_folder(unspool_space *space, const char *path)
{
    if (!space || !path || !path[0])
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    return folders_add(&space->folders, path, strlen(path), &space->arena)
               ? 0
               : UNSPOOL_ERROR_NO_MEMORY;
}

/* Returns false if there is no memory. */
static bool folders_share(unspool_space *space, const unspool_symbolizer_options *options)
{
    bool has_room = true;
    for (const char *const *local = options->local_folders; has_room && local && *local; local++)
        has_room = folders_add(&space->folders, *local, strlen(*local), &space->arena);
    const char *list = options->debug_path;
    for (size_t length; has_room && list && *list; list += length + (list[length] == ':'))
        if ((length = strcspn(list, ":")) > 0)
            has_room = folders_add(&space->folders, list, length, &space->arena);
    return has_room;
}

int unspool_symbolizer_open(unspool_space *space, const unspool_symbolizer_options *options,
                            unspool_symbolizer **symbolizer)
{
    if (!symbolizer)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    *symbolizer = NULL;
    unspool_symbolizer opened = {.space = space, .next_sweep = FIRST_SWEEP};
    int error = options_copy(&opened.options, sizeof opened.options, options);
    if (error)
        return error;
    if (opened.options.flags & ~(unsigned)KNOWN_FLAGS)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;

    if (!space || folders_share(space, &opened.options))
        *symbolizer = arena_allocate(&opened.arena, sizeof opened);
    if (!*symbolizer)
        return UNSPOOL_ERROR_NO_MEMORY;
    **symbolizer = opened;
    return 0;
}

static void names_close(struct module_names *names)
{
    struct module *module = names->module;
    query_release(&names->query);
    if (module)
        module_release(module);
}

/* Closes each module that `is_kept` is false of, or all if it is NULL. */
static void modules_drop(unspool_symbolizer *symbolizer, bool (*is_kept)(struct module *module))
{
    struct module_names **by_id = symbolizer->modules_by_id.items;
    for (struct module_names **link = &symbolizer->modules; *link;) {
        struct module_names *names = *link;
        if (is_kept && is_kept(names->module)) {
            link = &names->next;
            continue;
        }
        *link = names->next;
        by_id[names->module ? names->module->id : 0] = NULL;
        symbolizer->module_count--;
        names_close(names);
    }
    symbolizer->next_sweep = 2 * symbolizer->module_count + FIRST_SWEEP;
}

static void symbolizer_forget(unspool_symbolizer *symbolizer)
{
    modules_drop(symbolizer, NULL);
    for (struct module_names *next; symbolizer->files; symbolizer->files = next) {
        next = symbolizer->files->next;
        names_close(symbolizer->files);
    }
    symbolizer->files_by_key = (struct map){0};
}

void unspool_symbolizer_close(unspool_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    symbolizer_forget(symbolizer);
    arena_release(&symbolizer->arena);
}

/* Puts the symbolizer's options and handler in the place of the defaults. */
static void files_adapt(unspool_symbolizer *symbolizer, struct module_files *files)
{
    unspool_space *space = symbolizer->space;
    const unspool_symbolizer_options *options = &symbolizer->options;
    files->options = options;
    files->folders = space ? &space->folders : &symbolizer->folders;
    files->lasting = space ? &space->arena : &symbolizer->arena;
    files->warn = options->warn || !space ? options->warn : space->warning_handler;
    files->warn_data = options->warn || !space ? options->data : space->warning_data;
}

static struct module_names *names_open(unspool_symbolizer *symbolizer)
{
    struct module_names *names = names_create();
    if (names) {
        names->query.files =
            (struct module_files){.path = "", .root = "", .build_id = &names->build_id};
        files_adapt(symbolizer, &names->query.files);
    }
    return names;
}

/* Modules that have been unloaded are forgotten, so that dlopen and dlclose in a loop take no more
 * and more memory. */
static bool module_is_loaded(struct module *module)
{
    struct module *now;
    if (!module || space_find_module(module->space, module->layout.start, USE_NAMES, &now) < 0)
        return !module;
    module_release(now);
    return now == module;
}

/* Takes over the reference to `module`, which may be NULL. Returns NULL if there is no memory. */
static struct module_names *names_for_module(unspool_symbolizer *symbolizer, struct module *module)
{
    struct vector *by_id = &symbolizer->modules_by_id;
    size_t id = module ? module->id : 0;
    struct module_names *names = NULL;
    bool is_new = false;
    if (vector_reserve(by_id, id + 1, sizeof(struct module_names *), &symbolizer->arena)) {
        by_id->count = by_id->capacity;
        struct module_names **slot = (struct module_names **)by_id->items + id;
        if (!*slot && symbolizer->module_count >= symbolizer->next_sweep)
            modules_drop(symbolizer, module_is_loaded);
        is_new = !*slot && (*slot = names_open(symbolizer));
        names = *slot;
    }
    if (is_new && !module)
        query_skip_debug_file(&names->query);
    if (is_new) {
        names->module = module;
        names->is_overwritten = module && module_is_overwritten(module);
        names->query.space = symbolizer->space;
        names->query.is_identified = true;
        names->next = symbolizer->modules;
        symbolizer->modules = names;
        symbolizer->module_count++;
    }
    if (module && names && (is_new || error_is_transient(names->query.files.error))) {
        module_describe_files(module, &names->query.files);
        files_adapt(symbolizer, &names->query.files);
    }
    if (module && !is_new)
        module_release(module);
    return names;
}

/* Opens the file at the module's path, or failing that a copy, its debug file or its symbols. */
static int file_open_any(struct module_names *names)
{
    struct name_query *query = &names->query;
    struct module_files *files = &query->files;
    struct image *image = NULL;
    files->error = image_open_any(files->path, files->build_id, &image);
    if (image && names->build_id.size && !build_id_equal(&names->build_id, &image->build_id)) {
        image_close(image);
        image = NULL;
        files->error = UNSPOOL_ERROR_MISMATCH;
    }
    int error =
        image || error_is_transient(files->error) ? files->error : files_find_module(files, &image);
    if (error_is_transient(error))
        return error;
    query->is_identified = names->build_id.size > 0;
    files->image = query_keep(query, error, image);
    if (files->image) {
        names->build_id = files->image->build_id;
        return files->error = 0;
    }
    query_skip_debug_file(query);
    error = names_open_any(names);
    return error == UNSPOOL_ERROR_NOT_FOUND ? files->error : error;
}

static int names_for_file(unspool_symbolizer *symbolizer, const unspool_module *module,
                          struct module_names **found)
{
    if (!symbolizer || !module || !module->path || module->build_id_size > UNSPOOL_BUILD_ID_MAX)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct build_id id = {.size = (uint8_t)module->build_id_size};
    memcpy(id.bytes, module->build_id, id.size);
    size_t length = strlen(module->path);
    uint64_t key = hash_bytes(hash_bytes(0, id.bytes, id.size), module->path, length);

    struct module_names *first = map_get(&symbolizer->files_by_key, key);
    for (*found = first; *found; *found = (*found)->same_key)
        if (build_id_equal(&(*found)->wanted_id, &id) &&
            strcmp((*found)->query.files.path, module->path) == 0)
            return (*found)->error;

    struct module_names *names = names_open(symbolizer);
    if (!names)
        return UNSPOOL_ERROR_NO_MEMORY;
    names->build_id = names->wanted_id = id;
    names->query.files.path = arena_copy_string(&names->query.arena, module->path, length);
    int error = names->query.files.path ? file_open_any(names) : UNSPOOL_ERROR_NO_MEMORY;
    if (!error_is_transient(error) &&
        !map_put(&symbolizer->files_by_key, key, names, &symbolizer->arena))
        error = UNSPOOL_ERROR_NO_MEMORY;
    if (error_is_transient(error)) {
        names_close(names);
        return error;
    }
    names->same_key = first;
    names->next = symbolizer->files;
    *found = symbolizer->files = names;
    return names->error = error;
}

static uint8_t word_size_of(const struct module_names *names)
{
    const struct name_query *query = &names->query;
    return query->space         ? query->space->arch->word_size
           : query->files.image ? query->files.image->word_size
                                : sizeof(uint64_t);
}

/* Asks about an address of the space or, if `file` is not NULL, of that module. Clears
 * `*wants_lines` if there was no memory for them and a name. */
static int chain_find(unspool_symbolizer *symbolizer, const unspool_module *file, uint64_t address,
                      bool *wants_lines, const unspool_location **chain)
{
    struct module_names *names = NULL;
    struct module *module = NULL;
    int error = file ? names_for_file(symbolizer, file, &names)
                     : space_find_module(symbolizer->space, address, USE_NAMES, &module);
    if (file && error)
        return error;
    module = error ? NULL : module;
    uint64_t offset = address - (file ? file->bias : module ? module->layout.bias : 0);
    if (!file && !(names = names_for_module(symbolizer, module)))
        return UNSPOOL_ERROR_NO_MEMORY;

    names->query.space_address = address;
    offset &= word_size_of(names) == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
    int count = names->is_overwritten ? 0 : names_find_chain(names, offset, *wants_lines);
    *wants_lines &= count != UNSPOOL_ERROR_NO_MEMORY;
    *chain = count > 0 ? names->query.chain.items : NULL;
    return count == 0 && error != UNSPOOL_ERROR_NOT_FOUND ? error : count;
}

/* Debug data may have taken the memory that a name needs, and a name matters more than lines. */
static int chain_find_surely(unspool_symbolizer *symbolizer, const unspool_module *file,
                             uint64_t address, const unspool_location **chain)
{
    bool wants_lines = !(symbolizer->options.flags & UNSPOOL_SYMBOLIZER_NO_LINES);
    *chain = NULL;
    int count = chain_find(symbolizer, file, address, &wants_lines, chain);
    /* One more try may be spent on opening the module, and one on its lines. */
    for (int tries = 0; count == UNSPOOL_ERROR_NO_MEMORY && tries < 2; tries++) {
        symbolizer_forget(symbolizer);
        count = chain_find(symbolizer, file, address, &wants_lines, chain);
        if (count == 0 && !wants_lines)
            return UNSPOOL_ERROR_NO_MEMORY;
    }
    return count;
}

int unspool_symbolize(unspool_symbolizer *symbolizer, uint64_t address,
                      const unspool_location **chain)
{
    if (!symbolizer || !symbolizer->space || !chain)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    return chain_find_surely(symbolizer, NULL, address, chain);
}

int unspool_symbolize_in_module(unspool_symbolizer *symbolizer, const unspool_module *module,
                                uint64_t address, const unspool_location **chain)
{
    if (!symbolizer || !module || !chain)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    return chain_find_surely(symbolizer, module, address, chain);
}

/* As names_for_file, but makes room if there is none. */
static int names_for_file_surely(unspool_symbolizer *symbolizer, const unspool_module *module,
                                 struct module_names **names)
{
    int error = names_for_file(symbolizer, module, names);
    if (error != UNSPOOL_ERROR_NO_MEMORY)
        return error;
    symbolizer_forget(symbolizer);
    return names_for_file(symbolizer, module, names);
}

int unspool_symbolizer_load(unspool_symbolizer *symbolizer, const unspool_module *module)
{
    struct module_names *names;
    int error = names_for_file_surely(symbolizer, module, &names);
    return error ? error : word_size_of(names);
}

static int image_for_file(unspool_symbolizer *symbolizer, const unspool_module *module,
                          const struct image **image)
{
    struct module_names *names;
    int error = names_for_file_surely(symbolizer, module, &names);
    *image = error ? NULL : names->query.files.image;
    return error || *image ? error : UNSPOOL_ERROR_NOT_FOUND;
}

int unspool_symbolizer_describe(unspool_symbolizer *symbolizer, const unspool_module *module,
                                unspool_module *file)
{
    const struct image *image;
    int error = file ? image_for_file(symbolizer, module, &image) : UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (error)
        return error;
    *file = (unspool_module){.path = image->path, .build_id_size = image->build_id.size};
    memcpy(file->build_id, image->build_id.bytes, file->build_id_size);
    image_extent(image, &file->start, &file->end);
    return 0;
}

static int function_find(unspool_symbolizer *symbolizer, const unspool_module *module,
                         const char *name, uint64_t *address)
{
    struct module_names *names;
    int error = names_for_file(symbolizer, module, &names);
    return error ? error : names_find_function(names, name, address);
}

int unspool_symbolizer_find_function(unspool_symbolizer *symbolizer, const unspool_module *module,
                                     const char *name, uint64_t *address)
{
    if (!name || !address)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    int error = function_find(symbolizer, module, name, address);
    if (error == UNSPOOL_ERROR_NO_MEMORY) {
        symbolizer_forget(symbolizer);
        error = function_find(symbolizer, module, name, address);
    }
    if (!error)
        *address += module->bias;
    return error;
}

int unspool_symbolizer_segment(unspool_symbolizer *symbolizer, const unspool_module *module,
                               unsigned index, unspool_segment *segment)
{
    const struct image *image;
    int error =
        segment ? image_for_file(symbolizer, module, &image) : UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct elf_segment header;
    for (uint32_t i = 0; !error && elf_segment_at(&image->elf, i, &header); i++) {
        if (header.type != PT_LOAD || index-- > 0)
            continue;
        *segment = (unspool_segment){
            .address = header.address + module->bias,
            .size = header.memory_size,
            .offset = header.offset,
            .file_size = header.file_size,
            .is_executable = header.flags & PF_X,
        };
        return 0;
    }
    return error ? error : UNSPOOL_ERROR_NOT_FOUND;
}

int unspool_symbolizer_find_section(unspool_symbolizer *symbolizer, const unspool_module *module,
                                    const char *name, uint64_t *address, uint64_t *size)
{
    if (!name || !address || !size)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    const struct image *image;
    int error = image_for_file(symbolizer, module, &image);
    struct object_section section;
    for (uint32_t i = 0; !error && image_section_at(image, i, &section); i++) {
        if (!section.is_unloaded && strcmp(section.name, name) == 0) {
            *address = section.address + module->bias;
            *size = section.size;
            return 0;
        }
    }
    return error ? error : UNSPOOL_ERROR_NOT_FOUND;
}
