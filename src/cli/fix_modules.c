/* Keeps an entry for each path in a log: where its file really is, and its Breakpad symbols. */
#include "cli/fix_modules.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/breakpad.h"
#include "cli/cli.h"
#include "cli/fix_frame.h"
#include "cli/machine.h"
#include "unspool/cursor.h"

struct fix_module {
    char *name;          /* As the log has it. */
    char *moved;         /* Its path under --local, if that is the one in use. */
    unspool_module file; /* With the build ID that the log gives, if any. */
    bool searched;
    bool warned;
    int error; /* Why the file cannot be read, or 0. */
    struct breakpad *breakpad;
    unspool_space *space; /* The file, opened when its layout or tables are needed. */
};

static int module_compare(const void *left, const void *right)
{
    return strcmp(((const struct fix_module *)left)->name,
                  ((const struct fix_module *)right)->name);
}

static void module_forget(struct fix_module *module)
{
    breakpad_close(module->breakpad);
    unspool_space_close(module->space);
    free(module->moved);
    *module = (struct fix_module){.name = module->name, .warned = module->warned};
}

static void module_free(void *data)
{
    struct fix_module *module = data;
    module_forget(module);
    free(module->name);
    free(module);
}

void fix_modules_close(struct fix_modules *modules)
{
    tdestroy(modules->tree, module_free);
}

struct fix_module *fix_module_get(struct fix_modules *modules, const char *path)
{
    struct fix_module key = {.name = (char *)path};
    void *node = tfind(&key, &modules->tree, module_compare);
    if (node)
        return *(struct fix_module **)node;
    struct fix_module *module = must_have(calloc(1, sizeof *module));
    module->name = must_have(strdup(path));
    must_have(tsearch(module, &modules->tree, module_compare));
    return module;
}

void fix_module_identify(struct fix_module *module, const char *hex, size_t length)
{
    unspool_module file = {.build_id_size = length / 2};
    if (length == 0 || length % 2 != 0 || file.build_id_size > sizeof file.build_id)
        return;
    for (size_t i = 0; i < file.build_id_size; i++)
        file.build_id[i] = (uint8_t)(16 * hex_digit(hex[2 * i]) + hex_digit(hex[2 * i + 1]));
    if (module->file.build_id_size != file.build_id_size ||
        memcmp(module->file.build_id, file.build_id, file.build_id_size) != 0) {
        module_forget(module);
        module->file = file;
    }
}

/* Returns FOLDER/NAME, for the caller to free. */
static char *path_in(const char *folder, const struct fix_module *module)
{
    char *path;
    return must_have(asprintf(&path, "%s/%s", folder, basename(module->name)) < 0 ? NULL : path);
}

/* Tries the path that the log gives, and then a file of that name in each --local folder. */
static void find_file(struct fix_modules *modules, struct fix_module *module)
{
    module->file.path = module->name;
    int result = unspool_symbolizer_load(modules->symbolizer, &module->file);
    for (size_t i = 0; result < 0 && i < modules->local.count; i++) {
        unspool_module moved = module->file;
        char *path = path_in(modules->local.paths[i], module);
        moved.path = path;
        int found = unspool_symbolizer_load(modules->symbolizer, &moved);
        if (found != UNSPOOL_ERROR_NOT_FOUND)
            result = found;
        if (found < 0) {
            free(path);
            continue;
        }
        module->moved = path;
        module->file = moved;
    }
    module->error = result < 0 ? result : 0;
}

static unspool_space *module_space(struct fix_module *module)
{
    if (!module->space && module->error == 0)
        unspool_space_open_file(module->file.path, &module->space);
    return module->space;
}

static bool describe_file(struct fix_module *module, uint64_t address, unspool_module *described)
{
    return module_space(module) && unspool_space_module(module->space, address, described) == 0;
}

static int read_whole(int descriptor, char **text, size_t *size)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return UNSPOOL_ERROR_UNSUPPORTED;
    *text = (uint64_t)status.st_size < SSIZE_MAX ? malloc((size_t)status.st_size + 1) : NULL;
    if (!*text)
        return UNSPOOL_ERROR_NO_MEMORY;
    *size = 0;
    for (ssize_t got; (got = read(descriptor, *text + *size, (size_t)status.st_size - *size)) > 0;)
        *size += (size_t)got;
    return 0;
}

/* Tries FOLDER/ID/NAME.sym. */
static void try_breakpad(struct fix_module *module, const char *folder, const char *id)
{
    if (module->breakpad)
        return;
    char *path;
    int length = asprintf(&path, "%s/%s/%s.sym", folder, id, basename(module->name));
    must_have(length < 0 ? NULL : path);
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor >= 0) {
        char *text = NULL;
        size_t size = 0;
        int error = read_whole(descriptor, &text, &size);
        if (error == 0)
            error = breakpad_open(text, size, &module->breakpad);
        if (error != 0)
            cli_error("cannot read %s as Breakpad symbols: %s", path, unspool_error_text(error));
        close(descriptor);
    }
    free(path);
}

/* With no ID to go by, the only build that has symbols is taken to be the one meant. */
static void try_only_build(struct fix_module *module, const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing && errno != ENOMEM)
        return;
    listing = must_have(listing);
    char id[NAME_MAX + 1];
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_name[0] != '.' && count++ == 0)
            snprintf(id, sizeof id, "%s", entry->d_name);
    }
    closedir(listing);
    if (count == 1)
        try_breakpad(module, folder, id);
    else if (count > 1 && !module->breakpad && !module->warned)
        module->warned = cli_error("cannot tell which of the %zu builds in %s is %s; give its "
                                   "folder with --local",
                                   count, folder, module->name) != 0;
}

static void find_breakpad(const char *root, struct fix_module *module, uint64_t address)
{
    bool stated = module->file.build_id_size > 0;
    unspool_module known = module->file;
    char *folder = path_in(root, module);
    if (stated || describe_file(module, address, &known)) {
        char id[BREAKPAD_ID_SIZE];
        breakpad_identify(&known, id);
        try_breakpad(module, folder, id);
    }
    if (!stated)
        try_only_build(module, folder);
    try_breakpad(module, root, ".");
    free(folder);
}

/* `address` is any in the module. */
static void module_search(struct fix_modules *modules, struct fix_module *module, uint64_t address)
{
    if (module->searched)
        return;
    module->searched = true;
    find_file(modules, module);
    for (size_t i = 0; i < modules->breakpad.count && !module->breakpad; i++)
        find_breakpad(modules->breakpad.paths[i], module, address);
    if (module->error != 0 && !module->breakpad && !module->warned) {
        module->warned = true;
        cli_error("cannot read %s: %s; its frames stay raw (see --local)", module->name,
                  cli_file_error_text(module->name, module->error));
    }
}

bool fix_module_locate(struct fix_modules *modules, struct fix_module *module, const char *function,
                       uint64_t *offset)
{
    uint64_t start;
    module_search(modules, module, *offset);
    if (module->error != 0 ||
        unspool_symbolizer_find_function(modules->symbolizer, &module->file, function, &start) != 0)
        return false;
    *offset += start;
    return true;
}

int fix_module_symbolize(struct fix_modules *modules, struct fix_module *module, uint64_t address,
                         const unspool_location **chain)
{
    module_search(modules, module, address);
    if (module->breakpad) {
        /* Breakpad counts from the lowest address, which is 0 in all but a fixed executable. */
        unspool_module file;
        uint64_t lowest = describe_file(module, address, &file) ? file.start : 0;
        return breakpad_symbolize(module->breakpad, address - lowest, chain);
    }
    if (module->error != 0)
        return 0;
    int calls = unspool_symbolize_in_module(modules->symbolizer, &module->file, address, chain);
    return calls > 0 ? calls : 0;
}

bool fix_module_is_trampoline(struct fix_modules *modules, struct fix_module *module,
                              uint64_t address)
{
    const unspool_register registers[] = {{UNSPOOL_REGISTER_PC, address}, {UNSPOOL_REGISTER_SP, 0}};
    unspool_cursor cursor;
    module_search(modules, module, address);
    return module_space(module) &&
           unspool_cursor_init_registers(&cursor, module->space, registers, 2,
                                         UNSPOOL_START_SUSPENDED) == 0 &&
           unspool_cursor_is_trampoline(&cursor);
}
