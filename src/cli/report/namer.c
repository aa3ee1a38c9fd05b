/* Names places by their module's debug data, by a registration of generated code, or by address. */
#include "cli/report/namer.h"

#include "cli/cli.h"
#include "cli/machine.h"
#include "unspool/cfi.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* Lower start addresses that a search of generated code tries, where ranges overlap over time. */
enum {
    CODE_OVERLAPS_MAX = 256
};

static int compare_codes(const void *left, const void *right)
{
    const struct code *a = left, *b = right;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

void namer_init(struct namer *namer, struct profile *profile, unspool_symbolizer *symbolizer,
                const char *local_folder)
{
    *namer = (struct namer){profile, symbolizer, local_folder, {0}, {0}};
    struct code *codes = profile->codes.items;
    if (profile->codes.count > 0)
        qsort(codes, profile->codes.count, sizeof *codes, compare_codes);
    for (uint32_t i = 0; i < profile->codes.count; i++) {
        uint64_t reach = i > 0 && codes[i - 1].pid == codes[i].pid ? codes[i - 1].reach : 0;
        codes[i].reach = codes[i].end > reach ? codes[i].end : reach;
    }
}

void namer_free(struct namer *namer)
{
    table_free(&namer->locations);
    table_free(&namer->functions);
}

/* Returns the process's last entry that sorts no later than `start` at `time`, or NULL. */
static const struct code *last_code(const struct profile *profile, uint32_t pid, uint64_t start,
                                    uint64_t time)
{
    const struct code key = {.pid = pid, .start = start, .time = time, .end = UINT64_MAX};
    uint32_t low = 0;
    for (uint32_t high = profile->codes.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (compare_codes(&profile->codes.items[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct code *code = low > 0 ? &profile->codes.items[low - 1] : NULL;
    return code && code->pid == pid ? code : NULL;
}

/* Returns the name of the code that was at a frame's address when the frame was logged, or 0. */
static uint32_t code_name(const struct profile *profile, const struct frame *frame)
{
    const struct code *code = last_code(profile, frame->pid, frame->offset, UINT64_MAX);
    for (unsigned i = 0; i < CODE_OVERLAPS_MAX && code && code->reach > frame->offset; i++) {
        uint64_t start = code->start;
        code = last_code(profile, frame->pid, start, frame->time);
        if (code && code->start == start && frame->offset < code->end)
            return code->name;
        code = start > 0 ? last_code(profile, frame->pid, start - 1, UINT64_MAX) : NULL;
    }
    return 0;
}

static uint32_t number_of(struct profile *profile, const char *text)
{
    return strings_number(&profile->strings, text, text ? strlen(text) : 0);
}

static uint32_t label_of(struct profile *profile, const char *name)
{
    char *label = text_label(name);
    uint32_t number = number_of(profile, label);
    free(label);
    return number;
}

static void add_line(struct namer *namer, uint32_t module, const unspool_location *call)
{
    struct profile *profile = namer->profile;
    uint32_t name = number_of(profile, call->function);
    uint32_t *index = table_slot(&namer->functions, name, module);
    if (!*index) {
        *index = profile->functions.count;
        *array_add(&profile->functions) =
            (struct function){.name = name,
                              .linkage_name = number_of(profile, call->linkage_name),
                              .label = label_of(profile, call->function),
                              .module = module};
    }
    profile->functions.items[*index].has_frames |= !call->inlined;
    *array_add(&profile->lines) = (struct line){*index, number_of(profile, call->file), call->line};
}

static bool same_build(const unspool_module *a, const unspool_module *b)
{
    return a->build_id_size == b->build_id_size &&
           memcmp(a->build_id, b->build_id, a->build_id_size) == 0;
}

/* The vDSO is no file, but ours is the same one if the kernel is. Returns false if it is not. */
static bool find_own_vdso(const struct module *module, unspool_module *vdso)
{
    return module->module.build_id_size > 0 &&
           unspool_space_module(unspool_space_local(), getauxval(AT_SYSINFO_EHDR), vdso) == 0 &&
           same_build(vdso, &module->module);
}

static void module_prepare(struct namer *namer, struct module *module)
{
    struct profile *profile = namer->profile;
    unspool_module vdso;
    module->is_prepared = true;
    if (!namer->symbolizer || !module->is_defined || find_own_vdso(module, &vdso))
        return;
    int error = UNSPOOL_ERROR_NOT_FOUND;
    if (namer->local_folder) {
        char path[PATH_MAX];
        unspool_module moved = module->module;
        snprintf(path, sizeof path, "%s/%s", namer->local_folder,
                 profile_string(profile, module->name));
        uint32_t number = number_of(profile, path);
        moved.path = profile_string(profile, number);
        if ((error = unspool_symbolizer_load(namer->symbolizer, &moved)) >= 0)
            module->module = moved;
    }
    if (error < 0)
        error = unspool_symbolizer_load(namer->symbolizer, &module->module);
    module->is_readable = error >= 0;
    if (!module->is_readable) {
        progress_clear();
        cli_error("cannot name the frames in %s: %s; try --local or UNSPOOL_DEBUG_PATH",
                  module->module.path, cli_file_error_text(module->module.path, error));
    }
}

/* Opens the module's own file, if that is still the one that ran. */
static void module_open_file(struct module *module, uint64_t offset)
{
    unspool_module found;
    module->is_file_tried = true;
    if (unspool_space_open_file(module->module.path, &module->file) != 0) {
        module->file = NULL;
    } else if (unspool_space_module(module->file, offset, &found) != 0 ||
               !same_build(&found, &module->module)) {
        unspool_space_close(module->file);
        module->file = NULL;
    }
}

static int take_procedure_start(void *data, const unspool_cfi_row *row)
{
    *(uint64_t *)data = row->procedure_start;
    return 0;
}

/* A function with no name goes by where the unwind tables say that it starts, so that a stripped
 * program is still counted by function. */
static void describe_address(struct namer *namer, const struct frame *frame, char *text,
                             size_t size)
{
    struct module *module = &namer->profile->modules.items[frame->module];
    uint64_t offset = frame->offset;
    if (module->is_readable && !module->is_file_tried)
        module_open_file(module, offset);
    if (module->file)
        unspool_cfi_find(module->file, offset, take_procedure_start, &offset);
    if (frame->module)
        snprintf(text, size, "???[%.*s +0x%" PRIx64 "]", NAME_MAX,
                 profile_string(namer->profile, module->name), offset);
    else
        snprintf(text, size, "???[0x%" PRIx64 "]", offset);
}

static int find_chain(struct namer *namer, const struct frame *frame,
                      const unspool_location **chain)
{
    struct module *module = &namer->profile->modules.items[frame->module];
    unspool_module vdso;
    if (!module->is_prepared)
        module_prepare(namer, module);
    if (module->is_readable)
        return unspool_symbolize_in_module(namer->symbolizer, &module->module,
                                           module->module.bias + frame->offset, chain);
    if (namer->symbolizer && find_own_vdso(module, &vdso) && frame->offset < vdso.end - vdso.bias)
        return unspool_symbolize(namer->symbolizer, vdso.bias + frame->offset, chain);
    return 0;
}

static void add_lines(struct namer *namer, const struct frame *frame)
{
    const unspool_location unknown = {0};
    const unspool_location *chain;
    int count = find_chain(namer, frame, &chain);
    if (count <= 0) {
        chain = &unknown;
        count = 1;
    }
    for (int i = 0; i < count; i++) {
        char address[NAME_MAX + 32];
        unspool_location call = chain[i];
        if (!call.function || !call.function[0]) {
            describe_address(namer, frame, address, sizeof address);
            call.function = address;
        }
        add_line(namer, frame->module, &call);
    }
}

uint32_t namer_locate(struct namer *namer, const struct frame *frame)
{
    struct profile *profile = namer->profile;
    uint32_t name = 0;
    if (!frame->is_defined)
        name = number_of(profile, "[lost]");
    else if (!frame->module)
        name = code_name(profile, frame);
    uint32_t *index =
        table_slot(&namer->locations, (uint64_t)name << 32 | frame->module, frame->offset);
    if (*index)
        return *index;
    uint32_t first = profile->lines.count;
    if (name)
        add_line(namer, 0, &(unspool_location){.function = profile_string(profile, name)});
    else
        add_lines(namer, frame);
    *index = profile->locations.count;
    *array_add(&profile->locations) =
        (struct location){frame->offset, frame->module, first, profile->lines.count - first};
    return *index;
}
