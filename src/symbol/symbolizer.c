/* The symbolizer: routes each address to generated code or to the module that holds it. */
#include "unspool/symbol.h"

#include "base/hash.h"
#include "base/options.h"
#include "space/code.h"
#include "symbol/binary.h"

enum {
    FIRST_SWEEP = 16
};

struct unspool_symbolizer {
    struct arena arena;
    unspool_space *space;
    unspool_symbolizer_options options;
    struct vector chain;   /* Of unspool_location. */
    struct vector strings; /* Of char: copies that last until the next call. */

    struct binary *files;
    struct map files_by_key;

    struct binary *modules;      /* Each holds a reference, which keeps its ID its own. */
    struct vector modules_by_id; /* Of struct binary *. */
    size_t module_count;
    size_t next_sweep;
};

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
    if (opened.options.flags &
        ~(unsigned)(UNSPOOL_SYMBOLIZER_NO_LINES | UNSPOOL_SYMBOLIZER_NO_SCOPES))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;

    *symbolizer = arena_allocate(&opened.arena, sizeof opened);
    if (!*symbolizer)
        return UNSPOOL_ERROR_NO_MEMORY;
    **symbolizer = opened;
    return 0;
}

static void binaries_close(struct binary *binary)
{
    for (struct binary *next; binary; binary = next) {
        next = binary->next;
        binary_close(binary);
    }
}

void unspool_symbolizer_close(unspool_symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    binaries_close(symbolizer->files);
    binaries_close(symbolizer->modules);
    arena_release(&symbolizer->arena);
}

static bool module_is_loaded(struct module *module)
{
    struct module *now;
    if (space_find_module(module->space, module->layout.start, USE_NAMES, &now) < 0)
        return false;
    module_release(now);
    return now == module;
}

/* Forgets modules that have been unloaded, so that dlopen and dlclose in a loop take no more and
 * more memory. */
static void modules_sweep(unspool_symbolizer *symbolizer)
{
    struct binary **by_id = symbolizer->modules_by_id.items;
    for (struct binary **link = &symbolizer->modules; *link;) {
        struct binary *binary = *link;
        if (module_is_loaded(binary->origin.module)) {
            link = &binary->next;
            continue;
        }
        *link = binary->next;
        by_id[binary->origin.module->id] = NULL;
        symbolizer->module_count--;
        binary_close(binary);
    }
    symbolizer->next_sweep = 2 * symbolizer->module_count + FIRST_SWEEP;
}

/* Takes over the reference to `module`. Returns NULL if there is no memory. */
static struct binary *binary_for_module(unspool_symbolizer *symbolizer, struct module *module)
{
    struct vector *by_id = &symbolizer->modules_by_id;
    struct binary **slot = NULL;
    if (vector_reserve(by_id, module->id + 1U, sizeof(struct binary *), &symbolizer->arena)) {
        by_id->count = by_id->capacity;
        slot = (struct binary **)by_id->items + module->id;
    }
    if (slot && !*slot) {
        if (symbolizer->module_count >= symbolizer->next_sweep)
            modules_sweep(symbolizer);
        *slot = binary_open_module(module, &symbolizer->options);
        if (*slot) {
            (*slot)->next = symbolizer->modules;
            symbolizer->modules = *slot;
            symbolizer->module_count++;
            return *slot;
        }
    }
    if (slot && *slot && error_is_transient((*slot)->origin.error))
        origin_from_module(&(*slot)->origin, module, &symbolizer->options);
    module_release(module);
    return slot ? *slot : NULL;
}

static int binary_for_file(unspool_symbolizer *symbolizer, const unspool_module *module,
                           struct binary **found)
{
    if (!symbolizer || !module || !module->path || module->build_id_size > UNSPOOL_BUILD_ID_MAX)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct build_id id = {.size = (uint8_t)module->build_id_size};
    memcpy(id.bytes, module->build_id, id.size);
    uint64_t key = hash_bytes(hash_bytes(0, id.bytes, id.size), module->path, strlen(module->path));

    struct binary *first = map_get(&symbolizer->files_by_key, key);
    for (*found = first; *found; *found = (*found)->same_key)
        if (build_id_equal(&(*found)->wanted_id, &id) &&
            strcmp((*found)->origin.path, module->path) == 0)
            return (*found)->error;

    struct binary *binary =
        binary_open_file(module->path, &id, symbolizer->space, &symbolizer->options);
    int error = binary ? binary->error : UNSPOOL_ERROR_NO_MEMORY;
    if (!error_is_transient(error) &&
        !map_put(&symbolizer->files_by_key, key, binary, &symbolizer->arena))
        error = UNSPOOL_ERROR_NO_MEMORY;
    if (!binary || error_is_transient(error)) {
        binaries_close(binary);
        return error;
    }
    binary->same_key = first;
    binary->next = symbolizer->files;
    *found = symbolizer->files = binary;
    return error;
}

/* The code may be removed as soon as it is released, so its strings are copied. */
static int generated_describe(unspool_symbolizer *symbolizer, const struct generated_code *code)
{
    size_t name_size = code->name ? strlen(code->name) + 1 : 0;
    size_t file_size = code->file ? strlen(code->file) + 1 : 0;
    if (name_size + file_size == 0)
        return 0;
    symbolizer->chain.count = 0;
    unspool_location *location =
        vector_add(&symbolizer->chain, sizeof *location, &symbolizer->arena);
    if (!location ||
        !vector_reserve(&symbolizer->strings, name_size + file_size, 1, &symbolizer->arena))
        return UNSPOOL_ERROR_NO_MEMORY;

    char *strings = symbolizer->strings.items;
    *location = (unspool_location){.line = code->line, .column = code->column};
    if (code->name)
        location->function = location->linkage_name = memcpy(strings, code->name, name_size);
    if (code->file)
        location->file = memcpy(strings + name_size, code->file, file_size);
    return 1;
}

static NOINLINE int generated_symbolize(unspool_symbolizer *symbolizer, uint64_t address)
{
    struct generated_code code;
    if (space_find_code(symbolizer->space, address, &code) < 0)
        return 0;
    int count = generated_describe(symbolizer, &code);
    space_release_code(&code);
    return count;
}

static int binary_ask(unspool_symbolizer *symbolizer, struct binary *binary, uint64_t address)
{
    if (binary->word_size == sizeof(uint32_t))
        address &= UINT32_MAX;
    return binary_symbolize(binary, address, &symbolizer->chain, &symbolizer->arena);
}

static int module_symbolize(unspool_symbolizer *symbolizer, uint64_t address)
{
    struct module *module;
    int error = space_find_module(symbolizer->space, address, USE_NAMES, &module);
    if (error)
        return error == UNSPOOL_ERROR_NOT_FOUND ? 0 : error;
    uint64_t bias = module->layout.bias;
    struct binary *binary = binary_for_module(symbolizer, module);
    return binary ? binary_ask(symbolizer, binary, address - bias) : UNSPOOL_ERROR_NO_MEMORY;
}

int unspool_symbolize(unspool_symbolizer *symbolizer, uint64_t address,
                      const unspool_location **chain)
{
    if (!symbolizer || !symbolizer->space || !chain)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    int count = generated_symbolize(symbolizer, address);
    if (count == 0)
        count = module_symbolize(symbolizer, address);
    *chain = count > 0 ? symbolizer->chain.items : NULL;
    return count;
}

int unspool_symbolize_in_module(unspool_symbolizer *symbolizer, const unspool_module *module,
                                uint64_t address, const unspool_location **chain)
{
    if (!chain)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct binary *binary;
    int result = binary_for_file(symbolizer, module, &binary);
    if (result == 0)
        result = binary_ask(symbolizer, binary, address - module->bias);
    *chain = result > 0 ? symbolizer->chain.items : NULL;
    return result;
}

int unspool_symbolizer_load(unspool_symbolizer *symbolizer, const unspool_module *module)
{
    struct binary *binary;
    int error = binary_for_file(symbolizer, module, &binary);
    return error ? error : binary->word_size;
}

int unspool_symbolizer_find_function(unspool_symbolizer *symbolizer, const unspool_module *module,
                                     const char *name, uint64_t *address)
{
    if (!name || !address)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct binary *binary;
    int error = binary_for_file(symbolizer, module, &binary);
    if (!error)
        error = binary_find_function(binary, name, address);
    if (!error)
        *address += module->bias;
    return error;
}

int unspool_symbolizer_find_section(unspool_symbolizer *symbolizer, const unspool_module *module,
                                    const char *name, uint64_t *address, uint64_t *size)
{
    if (!name || !address || !size)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct binary *binary;
    int error = binary_for_file(symbolizer, module, &binary);
    if (!error)
        error = binary_find_section(binary, name, address, size);
    if (!error)
        *address += module->bias;
    return error;
}
