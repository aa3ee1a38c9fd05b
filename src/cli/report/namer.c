/* Names places by their module's debug data, by the log's names of generated code, or by address.
 */
#include "cli/report/namer.h"

#include "base/container/sort.h"
#include "base/hash.h"
#include "cli/machine.h"
#include "cli/report/progress.h"
#include "os/file.h"
#include "unspool/cursor.h"
#include "unspool/demangle.h"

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
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

void namer_init(struct namer *namer, struct profile *profile, unspool_symbolizer *symbolizer,
                bool keeps_full_names)
{
    *namer = (struct namer){
        .profile = profile, .symbolizer = symbolizer, .keeps_full_names = keeps_full_names};
    struct code *codes = profile->codes.items;
    if (profile->codes.count > 0)
        qsort(codes, profile->codes.count, sizeof *codes, compare_codes);
    for (size_t i = 0; i < profile->codes.count; i++) {
        uint64_t reach = i > 0 && codes[i - 1].pid == codes[i].pid ? codes[i - 1].reach : 0;
        codes[i].reach = max_u64(codes[i].end, reach);
    }
}

struct code_search {
    const struct code *codes;
    struct code key;
};

/* The order has five parts, so keys_rank is given 0 up to the sought entry and 1 after it. */
static uint64_t sorts_later(const void *data, size_t index)
{
    const struct code_search *search = data;
    return compare_codes(&search->codes[index], &search->key) > 0;
}

/* Returns the process's last entry that sorts no later than `start` at `time`, or NULL. */
static const struct code *last_code(const struct profile *profile, uint32_t pid, uint64_t start,
                                    uint64_t time)
{
    const struct code_search search = {
        profile->codes.items, {.pid = pid, .start = start, .time = time, .end = UINT64_MAX}};
    const size_t rank = keys_rank(&search, profile->codes.count, sorts_later, 0);
    const struct code *code = rank > 0 ? &search.codes[rank - 1] : NULL;
    return code && code->pid == pid ? code : NULL;
}

/* Returns the name of the code that was at a frame's address when the frame was logged, or NULL. */
static const char *code_name(const struct profile *profile, const struct frame *frame)
{
    const struct code *code = last_code(profile, frame->pid, frame->offset, UINT64_MAX);
    for (unsigned i = 0; i < CODE_OVERLAPS_MAX && code && code->reach > frame->offset; i++) {
        uint64_t start = code->start;
        code = last_code(profile, frame->pid, start, frame->time);
        if (code && code->start == start && frame->offset < code->end && code->name[0])
            return code->name;
        code = start > 0 ? last_code(profile, frame->pid, start - 1, UINT64_MAX) : NULL;
    }
    return NULL;
}

static const char *intern(const struct namer *namer, const char *text)
{
    return profile_intern(namer->profile, text, text ? strlen(text) : 0);
}

static const char *label_of(const struct namer *namer, const char *name)
{
    char brief[UNSPOOL_SHORT_NAME_SIZE];
    if (!namer->keeps_full_names)
        unspool_shorten_name(name, brief, sizeof brief);
    return profile_escape(namer->profile, namer->keeps_full_names ? name : brief);
}

/* An entry that ends in '*' stands for every name that begins so. */
static bool is_start_up_name(const char *name)
{
    static const char *const names[] = {"_start",
                                        "_start_c",
                                        "_dl_start_user",
                                        "__libc_start_*",
                                        "libc_start_main_stage2",
                                        "start_thread",
                                        "thread_start",
                                        "__clone*",
                                        "__GI___clone*",
                                        "clone3",
                                        "runtime.goexit*",
                                        "runtime.main",
                                        "std::rt::lang_start*",
                                        "execute_native_thread_routine"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const size_t length = strcspn(names[i], "*");
        if (strncmp(name, names[i], length) == 0 && (names[i][length] || !name[length]))
            return true;
    }
    return false;
}

/* Two functions are one if they agree in all that `key` has set: the name, the module, and the file
 * or the start. */
static struct function *find_function(struct namer *namer, const struct function *key)
{
    struct profile *profile = namer->profile;
    const uint64_t name_hash =
        hash_word(hash_word(0, (uintptr_t)key->name), (uintptr_t)key->module);
    const uint64_t hash = hash_word(
        hash_word(hash_word(name_hash, (uintptr_t)key->file), key->start), key->is_program);
    struct function *function = map_get(&namer->functions, hash);
    if (function)
        return function;
    function = profile_allocate(profile, sizeof *function);
    APPEND(profile, profile->functions) = function;
    profile_put(profile, &namer->functions, hash, function);
    *function = *key;
    function->id = (uint32_t)profile->functions.count;
    function->label = label_of(namer, key->name);
    function->is_start_up = is_start_up_name(key->name);
    struct function *namesake = map_get(&namer->namesakes, name_hash);
    if (namesake)
        function->has_namesake = namesake->has_namesake = key->module != NULL;
    else
        profile_put(profile, &namer->namesakes, name_hash, function);
    return function;
}

const struct function *namer_program(struct namer *namer, const char *name)
{
    return find_function(namer, &(struct function){.name = intern(namer, name),
                                                   .linkage_name = "",
                                                   .file = "",
                                                   .is_named = true,
                                                   .is_program = true});
}

/* The vDSO is no file, but ours is the same one if the kernel is. Returns false if it is not. */
static bool find_own_vdso(const unspool_module *module, unspool_module *vdso)
{
    return module->build_id_size > 0 &&
           unspool_space_module(unspool_space_local(), getauxval(AT_SYSINFO_EHDR), vdso) == 0 &&
           vdso->build_id_size == module->build_id_size &&
           memcmp(vdso->build_id, module->build_id, module->build_id_size) == 0;
}

/* Returns 0 or a negative unspool_error. */
static int module_load(const struct namer *namer, struct module *module)
{
    unspool_module found;
    int error = unspool_symbolizer_load(namer->symbolizer, &module->sought);
    if (error < 0 || unspool_symbolizer_describe(namer->symbolizer, &module->sought, &found) != 0)
        return error < 0 ? error : 0;
    if (module->has_checksum && !file_has_checksum(found.path, module->checksum))
        return UNSPOOL_ERROR_MISMATCH;
    unspool_space_open_file(found.path, &module->file);
    return 0;
}

static void module_prepare(const struct namer *namer, struct module *module)
{
    unspool_module vdso;
    module->is_prepared = true;
    module->sought = module->module;
    if (!namer->symbolizer || !module->is_defined || find_own_vdso(&module->module, &vdso))
        return;
    int error = module_load(namer, module);
    if (error == UNSPOOL_ERROR_MISMATCH && module->has_checksum) {
        /* Given a path where no file can be, the symbolizer looks in the local folders by name. */
        char nowhere[NAME_MAX + 16];
        snprintf(nowhere, sizeof nowhere, "/dev/null/%s", module->name);
        module->sought.path = intern(namer, nowhere);
        error = module_load(namer, module) == 0 ? 0 : error;
    }
    module->is_readable = error == 0;
    if (!module->is_readable) {
        progress_clear();
        cli_error("cannot name the frames in %s: %s; try --local or UNSPOOL_DEBUG_PATH",
                  module->module.path, cli_file_error_text(module->module.path, error));
    }
}

static int find_chain(const struct namer *namer, const struct module *module, uint64_t offset,
                      const unspool_location **chain)
{
    unspool_module vdso;
    if (module->is_readable)
        return unspool_symbolize_in_module(namer->symbolizer, &module->sought,
                                           module->module.bias + offset, chain);
    if (namer->symbolizer && find_own_vdso(&module->module, &vdso) && offset < vdso.end - vdso.bias)
        return unspool_symbolize(namer->symbolizer, vdso.bias + offset, chain);
    return 0;
}

static struct location *add_location(const struct namer *namer, const struct frame *frame,
                                     size_t count)
{
    struct profile *profile = namer->profile;
    struct location *location =
        profile_allocate(profile, sizeof *location + count * sizeof *location->lines);
    APPEND(profile, profile->locations) = location;
    *location = (struct location){(uint32_t)profile->locations.count, (uint32_t)count,
                                  frame->module, frame->offset};
    return location;
}

/* A function with no name goes by where the unwind tables say that it starts, so that a stripped
 * program is still counted by function. */
static void name_by_address(const struct namer *namer, struct function *key, uint64_t address)
{
    char text[NAME_MAX + 32];
    if (key->module)
        snprintf(text, sizeof text, "???[%.*s +0x%" PRIx64 "]", NAME_MAX, key->module->name,
                 address);
    else
        snprintf(text, sizeof text, "???[0x%" PRIx64 "]", address);
    key->name = intern(namer, text);
}

static const struct location *locate_in_script(struct namer *namer, const struct frame *frame)
{
    const struct module *script = frame->module;
    struct function key = {.name = script->script_function[0] ? script->script_function
                                                              : intern(namer, "???"),
                           .linkage_name = "",
                           .file = script->script_file,
                           .language = script->name,
                           .is_named = true,
                           .has_frames = true};
    struct location *location = add_location(namer, frame, 1);
    location->module = NULL;
    location->lines[0] =
        (struct line){find_function(namer, &key), key.file, (uint32_t)frame->offset};
    return location;
}

static const struct location *locate_in_module(struct namer *namer, const struct frame *frame)
{
    struct module *module = frame->module;
    if (module->script_function)
        return locate_in_script(namer, frame);
    if (!module->is_prepared)
        module_prepare(namer, module);
    unspool_procedure procedure = {0};
    const bool has_start =
        module->file && unspool_space_procedure(module->file, frame->offset, &procedure) == 0;

    /* A function's lines may be in several files, as in a parser that bison wrote. */
    const unspool_location unknown = {0}, *chain;
    int count = has_start ? find_chain(namer, module, procedure.start, &chain) : 0;
    const char *first_name = count > 0 ? intern(namer, chain[count - 1].function) : NULL;
    const char *first_file = count > 0 ? intern(namer, chain[count - 1].file) : "";

    if ((count = find_chain(namer, module, frame->offset, &chain)) <= 0) {
        chain = &unknown;
        count = 1;
    }
    struct location *location = add_location(namer, frame, (size_t)count);
    for (int i = 0; i < count; i++) {
        const char *file = intern(namer, chain[i].file);
        struct function key = {.name = intern(namer, chain[i].function),
                               .linkage_name = intern(namer, chain[i].linkage_name),
                               .file = file,
                               .module = module};
        key.is_named = key.name[0] != '\0';
        if (!chain[i].inlined && key.name == first_name && first_file[0])
            key.file = first_file;
        if (!key.file[0] && has_start)
            key.start = procedure.start;
        if (!key.is_named)
            name_by_address(namer, &key, has_start ? procedure.start : frame->offset);
        location->lines[i] = (struct line){find_function(namer, &key), file, chain[i].line};
        location->lines[i].function->has_frames |= !chain[i].inlined;
        module->has_unnamed_code |= !key.is_named;
        module->has_lines |= chain[i].line != 0;
    }
    return location;
}

static const char *name_outside_modules(const struct namer *namer, const struct frame *frame)
{
    if (!frame->is_defined)
        return intern(namer, "[lost]");
    if (frame->offset == UNSPOOL_FRAME_LEFT_OUT)
        return intern(namer, "[frames left out]");
    if (frame->offset == UNSPOOL_FRAME_NOT_SAMPLED)
        return intern(namer, "[not sampled]");
    if (frame->offset == UNSPOOL_FRAME_KERNEL)
        return intern(namer, "[kernel]");
    return code_name(namer->profile, frame);
}

static const struct location *locate_by_name(struct namer *namer, const struct frame *frame,
                                             const char *name)
{
    struct function key = {.name = name, .linkage_name = "", .file = "", .is_named = name != NULL};
    if (!name)
        name_by_address(namer, &key, frame->offset);
    struct location *location = add_location(namer, frame, 1);
    location->lines[0] = (struct line){find_function(namer, &key), "", 0};
    location->lines[0].function->has_frames = true;
    return location;
}

const struct location *namer_locate(struct namer *namer, const struct frame *frame)
{
    const char *name = frame->module ? NULL : name_outside_modules(namer, frame);
    struct map *known = frame->module ? &frame->module->locations : &namer->locations;
    const uint64_t key = hash_word(0, (uintptr_t)name) ^ frame->offset;
    const struct location *location = map_get(known, key);
    if (!location) {
        location =
            frame->module ? locate_in_module(namer, frame) : locate_by_name(namer, frame, name);
        profile_put(namer->profile, known, key, location);
    }
    return location;
}
