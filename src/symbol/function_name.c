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

static int module_name(struct module *module, uint64_t address, char *name, size_t size,
                       uint64_t *offset)
{
    struct symbol_tables *tables = tables_of_module(module);
    if (!tables)
        return UNSPOOL_ERROR_NO_MEMORY;
    address = (address - module->layout.bias) & arch_address_mask(module->space->arch);

    struct function_symbol found;
    if (!tables_find_quickly(tables, address, &found)) {
        struct origin origin;
        origin_from_module(&origin, module, &default_symbolizer_options);
        int error = tables_find(tables, &origin, address, &found);
        if (error)
            return error;
    }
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
