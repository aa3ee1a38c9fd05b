/* A function's name, which any thread may ask for with no set-up. */
#include "unspool/symbol.h"

#include "space/code.h"
#include "symbol/tables.h"

static int name_copy(const char *from, size_t length, char *to, size_t size)
{
    struct text text = text_over(to, size);
    text_add_bytes(&text, from, length);
    return text_is_truncated(&text) ? UNSPOOL_ERROR_TRUNCATED : 0;
}

static NOINLINE int generated_name(unspool_space *space, uint64_t address, char *name, size_t size,
                                   uint64_t *offset)
{
    struct generated_code code;
    int error = space_find_code(space, address, &code);
    if (error)
        return error;
    error = UNSPOOL_ERROR_NOT_FOUND;
    if (code.name) {
        error = name_copy(code.name, strlen(code.name), name, size);
        *offset = address - code.start;
    }
    space_release_code(&code);
    return error;
}

struct attached_files {
    struct module_attachment attachment;
    struct found_files found;
};

static void attached_release(struct module_attachment *attachment)
{
    found_release(&CONTAINER_OF(attachment, struct attached_files, attachment)->found);
}

/* Returns what has been found for a module without a symbolizer, or NULL for lack of memory. */
static struct found_files *found_files_of(struct module *module)
{
    struct module_attachment *attachment = module_attachment(module, MODULE_SYMBOLS);
    if (!attachment) {
        struct attached_files *fresh = arena_allocate(&module->arena, sizeof *fresh);
        if (!fresh)
            return NULL;
        fresh->attachment.release = attached_release;
        attachment = module_attach(module, MODULE_SYMBOLS, &fresh->attachment);
    }
    return &CONTAINER_OF(attachment, struct attached_files, attachment)->found;
}

static int module_name(struct module *module, uint64_t address, char *name, size_t size,
                       uint64_t *offset)
{
    /* module_is_overwritten is too slow for every call, so it is asked only until it says no. A
     * module that the loader has not finished with can look overwritten. */
    if (!module_attachment(module, MODULE_SYMBOLS) && module_is_overwritten(module))
        return UNSPOOL_ERROR_NOT_FOUND;
    struct module_files files;
    const struct symbol_tables tables = {&files, found_files_of(module), module};
    if (!tables.found)
        return UNSPOOL_ERROR_NO_MEMORY;
    module_describe_files(module, &files);
    address = (address - module->layout.bias) & arch_address_mask(module->space->arch);

    struct function_symbol found;
    int error = tables_find(&tables, address, &found);
    if (error)
        return error;
    *offset = address - found.start;
    return name_copy(found.name, found.length, name, size);
}

int unspool_function_name(unspool_space *space, uint64_t address, char *name, size_t size,
                          uint64_t *offset)
{
    if (!space || (!name && size > 0))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    uint64_t unwanted;
    offset = offset ? offset : &unwanted;
    if (size > 0)
        name[0] = '\0';

    int error = generated_name(space, address, name, size, offset);
    if (error == 0 || error == UNSPOOL_ERROR_TRUNCATED)
        return error;
    struct module *module;
    error = space_find_module(space, address, USE_NAMES, &module);
    if (error)
        return error;
    error = module_name(module, address, name, size, offset);
    module_release(module);
    return error;
}
