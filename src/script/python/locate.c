/* Finds CPython's state by its section or, without one, by its symbol. */
#include "script/python/locate.h"

#include "base/path.h"
#include "elf/symbols.h"

uint64_t python_find_variable(struct module *module, const char *name)
{
    const struct module_layout *layout = &module->layout;
    const struct loaded_image loaded =
        loaded_image_of(layout, &module->space->memory, module->space->arch);
    struct arena scratch = {0};
    struct symbol_table table;
    const struct image *file;
    bool has_file = module_open_file(module, &file) == 0;
    uint64_t value = 0;
    if ((has_file && symbol_table_open(&table, &file->elf, SHT_DYNSYM, &scratch) == 0) ||
        symbol_table_open_loaded(&table, &loaded, &scratch) == 0)
        value = symbol_table_find_variable(&table, name, (struct variable_shape){0}, &scratch);
    if (!value && has_file && symbol_table_open(&table, &file->elf, SHT_SYMTAB, &scratch) == 0)
        value = symbol_table_find_variable(&table, name, (struct variable_shape){0}, &scratch);
    arena_release(&scratch);
    return value ? value + layout->bias : 0;
}

bool python_is_whole_module(struct module *module)
{
    const char *path = module_path(module);
    const char *name = path_last_name(path);
    if (strncmp(name, "lib", 3) == 0)
        name += 3;
    return strncmp(name, "python", 6) == 0 && (name[6] == '\0' || name[6] == '3');
}

/* A search of the symbols is too slow to try on every module. */
uint64_t python_find_runtime(struct module *module)
{
    const struct image *file;
    struct elf_section section;
    if (module_open_file(module, &file) == 0 &&
        elf_find_section(&file->elf, ".PyRuntime", &section))
        return section.address + module->layout.bias;
    return python_is_whole_module(module) ? python_find_variable(module, "_PyRuntime") : 0;
}
