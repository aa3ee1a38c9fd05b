/* Keeps an entry for each path in a log: which build it is, and where its addresses start. */
#include "cli/fix/modules.h"

#include <glob.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/machine.h"
#include "cli/symbols.h"
#include "os/file.h"
#include "unspool/cursor.h"

struct fix_module {
    char *name;          /* As the log has it. */
    char *path;          /* Where else to look, if the name has no folder. */
    unspool_module file; /* With the build ID that the log gives, if any. */
    bool has_checksum;
    uint64_t checksum;
    uint64_t code_checksum; /* 0 unless the file was stripped. */
    bool is_loaded;
    bool warned;
    bool is_in_kernel_log;
    bool is_guessed; /* It is a file of this system with the same name. */
    int error;       /* Why the file cannot be read, or 0. */
    uint64_t start;
    uint64_t end;
    unspool_space *space; /* NULL unless the file is ELF. */
};

static int module_compare(const void *left, const void *right)
{
    return strcmp(((const struct fix_module *)left)->name,
                  ((const struct fix_module *)right)->name);
}

static void module_forget(struct fix_module *module)
{
    unspool_space_close(module->space);
    *module =
        (struct fix_module){.name = module->name, .path = module->path, .warned = module->warned};
}

static void module_free(void *data)
{
    struct fix_module *module = data;
    module_forget(module);
    free(module->name);
    free(module->path);
    free(module);
}

static void warn(void *data, const char *message)
{
    struct fix_modules *modules = data;
    modules->has_warned = true;
    cli_warn(NULL, message);
}

int fix_modules_open(struct fix_modules *modules, unsigned flags)
{
    unspool_symbolizer_options options;
    cli_symbolizer_options(flags, &options);
    options.warn = warn;
    options.data = modules;
    options.local_folders = modules->local.items;
    options.breakpad_folders = modules->breakpad.items;
    return unspool_symbolizer_open(NULL, &options, &modules->symbolizer);
}

void fix_modules_close(struct fix_modules *modules)
{
    tdestroy(modules->tree, module_free);
    unspool_symbolizer_close(modules->symbolizer);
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
        file.build_id[i] = (uint8_t)parse_digits(hex + 2 * i, 2, 16);
    if (module->file.build_id_size != file.build_id_size ||
        memcmp(module->file.build_id, file.build_id, file.build_id_size) != 0) {
        module_forget(module);
        module->file = file;
    }
}

void fix_module_expect_checksum(struct fix_module *module, const char *hex, size_t length)
{
    const size_t digits = 2 * sizeof module->checksum;
    if (length != digits && length != 2 * digits)
        return;
    const uint64_t checksum = parse_digits(hex, digits, 16);
    if (!module->has_checksum || module->checksum != checksum) {
        module_forget(module);
        module->has_checksum = true;
        module->checksum = checksum;
        module->code_checksum = parse_digits(hex + digits, length - digits, 16);
    }
}

void fix_module_set_path(struct fix_module *module, const char *path)
{
    if (module->path && strcmp(module->path, path) == 0)
        return;
    unspool_module file = module->file;
    module_forget(module);
    module->file = file;
    free(module->path);
    module->path = must_have(strdup(path));
}

/* The kernel and systemd name a module without its folder. A file of that name on this system is
 * worth trying, since its build ID or the size of its code will be checked. */
static int load_from_system(struct fix_modules *modules, struct fix_module *module, int error)
{
    static const char *const patterns[] = {"/usr/lib/*-linux-*", "/usr/lib64", "/usr/lib",
                                           "/usr/bin",           "/usr/sbin",  "/usr/local/lib",
                                           "/usr/local/*bin"};
    bool can_check = module->file.build_id_size > 0 || module->is_in_kernel_log;
    if (!can_check || module->path || strchr(module->name, '/'))
        return error;
    glob_t folders = {0};
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        glob(patterns[i], i > 0 ? GLOB_APPEND : 0, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc && !module->is_guessed; i++) {
        unspool_module file = module->file;
        char *path;
        must_have(asprintf(&path, "%s/%s", folders.gl_pathv[i], module->name) < 0 ? NULL : path);
        file.path = path;
        module->is_guessed =
            access(path, R_OK) == 0 && unspool_symbolizer_load(modules->symbolizer, &file) > 0;
        if (module->is_guessed)
            module->file.path = module->path = path;
        else
            free(path);
    }
    globfree(&folders);
    return module->is_guessed ? 0 : error;
}

/* Returns false if no folder of the user's has a file of the module's name. */
static bool choose_local_copy(const struct fix_modules *modules, struct fix_module *module)
{
    for (size_t i = 0; i < modules->local.count; i++) {
        char *path;
        int length =
            asprintf(&path, "%s/%s", modules->local.items[i], path_last_name(module->name));
        if (access(must_have(length < 0 ? NULL : path), R_OK) == 0) {
            free(module->path);
            module->file.path = module->path = path;
            return true;
        }
        free(path);
    }
    return false;
}

static bool has_same_code(const struct fix_modules *modules, const struct fix_module *module,
                          const char *path)
{
    unspool_segment segment = {0};
    for (unsigned i = 0; !segment.is_executable; i++) {
        if (unspool_symbolizer_segment(modules->symbolizer, &module->file, i, &segment) != 0)
            return false;
    }
    struct file file;
    if (file_open(&file, path) != 0)
        return false;
    const uint64_t checksum = file_checksum_code(&file, segment.offset, segment.file_size);
    file_close(&file);
    return checksum == module->code_checksum;
}

/* Tells whether the file that the symbolizer chose is the log's, or is that before it was stripped.
 */
static bool passes_checksum(const struct fix_modules *modules, const struct fix_module *module)
{
    unspool_module found;
    return !module->has_checksum ||
           unspool_symbolizer_describe(modules->symbolizer, &module->file, &found) != 0 ||
           file_has_checksum(found.path, module->checksum) ||
           (module->code_checksum && has_same_code(modules, module, found.path));
}

static void module_load(struct fix_modules *modules, struct fix_module *module)
{
    if (module->is_loaded)
        return;
    module->is_loaded = true;
    module->file.path = module->path ? module->path : module->name;
    modules->has_warned = false;
    struct file_stamp stamp;
    bool is_another_build = module->has_checksum && file_stamp_path(module->name, &stamp) == 0 &&
                            !file_has_checksum(module->name, module->checksum) &&
                            !choose_local_copy(modules, module);
    int result = is_another_build ? UNSPOOL_ERROR_MISMATCH
                                  : unspool_symbolizer_load(modules->symbolizer, &module->file);
    if (result < 0)
        result = load_from_system(modules, module, result);
    if (result >= 0 && !passes_checksum(modules, module))
        result = UNSPOOL_ERROR_MISMATCH;
    module->error = result < 0 ? result : 0;
    if (module->error != 0 && !module->warned && !modules->has_warned)
        cli_error("cannot read %s: %s; its frames stay raw (see --local)", module->name,
                  cli_file_error_text(module->name, module->error));
    module->warned |= module->error != 0;

    unspool_module found;
    if (result < 0 || unspool_symbolizer_describe(modules->symbolizer, &module->file, &found) != 0)
        return;
    module->start = found.start;
    module->end = found.end;
    unspool_space_open_file(found.path, &module->space);
}

/* An offset counts either from the file's address 0, as ours do, or from where the module is
 * loaded. Those differ in a program with fixed addresses, where mostly only one of them is in the
 * module. */
static uint64_t offset_resolve(const struct fix_modules *modules, const struct fix_module *module,
                               uint64_t offset)
{
    bool is_address = range_holds(module->start, module->end, offset);
    bool is_from_base = offset < module->end - module->start;
    bool prefers_base = modules->counts_from_base || !module->space;
    return is_from_base && (prefers_base || !is_address) ? module->start + offset : offset;
}

uint64_t fix_module_start(struct fix_modules *modules, struct fix_module *module)
{
    module_load(modules, module);
    return module->start;
}

/* Returns where the mapping of a segment starts, if a mapping of `size` bytes can be the whole of
 * it with some size of page, or else UINT64_MAX. */
static uint64_t mapping_start(const unspool_segment *segment, uint64_t size)
{
    for (uint64_t page = 4 << 10; page <= 64 << 10; page *= 4) {
        uint64_t start = align_down(segment->address, page);
        if (align_up(segment->address + segment->size, page) - start == size)
            return start;
    }
    return UINT64_MAX;
}

bool fix_module_find_fault(struct fix_modules *modules, struct fix_module *module,
                           const struct faulting_mapping *mapping, uint64_t *address)
{
    module->is_in_kernel_log = true;
    module_load(modules, module);
    unspool_segment segment;
    for (unsigned i = 0;
         module->error == 0 &&
         unspool_symbolizer_segment(modules->symbolizer, &module->file, i, &segment) == 0;
         i++) {
        uint64_t start = mapping_start(&segment, mapping->size);
        if (!segment.is_executable || (module->is_guessed && start == UINT64_MAX))
            continue;
        if (mapping->file_offset - segment.offset < segment.file_size) {
            *address = segment.address + (mapping->file_offset - segment.offset);
            return true;
        }
        /* A debug file has lost the offsets of its segments. */
        bool has_only_distance = mapping->file_offset == UINT64_MAX || segment.file_size == 0;
        if (has_only_distance && start != UINT64_MAX && mapping->distance != UINT64_MAX) {
            *address = start + mapping->distance;
            return true;
        }
    }
    if (!module->warned)
        cli_error("%s has no code where the kernel saw the fault, so it may be another build; "
                  "give the right one's folder with --local",
                  module->file.path);
    module->warned = true;
    return false;
}

bool fix_module_locate(struct fix_modules *modules, struct fix_module *module, const char *function,
                       uint64_t *offset)
{
    uint64_t start;
    module_load(modules, module);
    if (module->error != 0 ||
        unspool_symbolizer_find_function(modules->symbolizer, &module->file, function, &start) != 0)
        return false;
    *offset += start;
    return true;
}

int fix_module_symbolize(struct fix_modules *modules, struct fix_module *module, uint64_t address,
                         const unspool_location **chain)
{
    module_load(modules, module);
    if (module->error != 0)
        return 0;
    int calls = unspool_symbolize_in_module(modules->symbolizer, &module->file,
                                            offset_resolve(modules, module, address), chain);
    return calls > 0 ? calls : 0;
}

bool fix_module_is_trampoline(struct fix_modules *modules, struct fix_module *module,
                              uint64_t address)
{
    const unspool_register registers[] = {{UNSPOOL_REGISTER_PC, address}, {UNSPOOL_REGISTER_SP, 0}};
    unspool_cursor cursor;
    module_load(modules, module);
    return module->space &&
           unspool_cursor_init_registers(&cursor, module->space, registers, 2,
                                         UNSPOOL_START_SUSPENDED) == 0 &&
           unspool_cursor_is_trampoline(&cursor);
}
