/* The backend for a core file. Only the pages that walks need are ever read. */
#include "remote/core/core.h"

#include "base/options.h"
#include "os/clock.h"
#include "space/overwrite.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILES_NOTE_LIMIT = 256 << 20 /* The kernel's own limit is 16 MiB at most. */
};

/* The value of a range in `segments`. Bytes past `saved_size` were left out, or cut off. */
struct segment {
    uint64_t start;
    uint64_t offset;
    uint64_t saved_size;
    unsigned area_flags;
};

static struct core *as_core(unspool_space *space)
{
    return CONTAINER_OF(space, struct core, remote.space);
}

static size_t fetch_saved(void *data, uint64_t address, void *buffer, size_t size)
{
    const struct core *core = data;
    size_t done = 0;
    while (done < size) {
        const struct segment *segment = range_value(ranges_find(&core->segments, address + done));
        uint64_t skip = segment ? address + done - segment->start : 0;
        if (!segment || skip >= segment->saved_size)
            break;
        size_t count = (size_t)min_u64(size - done, segment->saved_size - skip);
        if (source_read(core->source, segment->offset + skip, (char *)buffer + done, count) != 0)
            break;
        done += count;
    }
    return done;
}

/* A core leaves out most of what is mapped from files and unchanged. */
static int read_core(unspool_space *space, uint64_t address, void *buffer, size_t size)
{
    struct core *core = as_core(space);
    if (page_cache_read(&core->pages, address, buffer, size) == 0)
        return 0;
    return remote_read_mapped(&core->remote, address, buffer, size);
}

static bool is_named_executable(const struct core *core, struct module *module)
{
    return core->executable && strcmp(module_path(module), core->recorded_executable) == 0;
}

/* With no build ID, the time is the only evidence. A rename or an upgrade can bring an old time of
 * modification, but not an old time of change. */
static bool has_changed_since_dump(const struct core *core, struct module *module)
{
    struct stat status;
    return module->layout.build_id.size == 0 && !module_origin(module)->is_deleted &&
           core->written != 0 && stat(module_path(module), &status) == 0 &&
           nanoseconds_of(status.st_ctim) > core->written;
}

/* An executable that the user names is the only one tried, so that a wrong one is reported. */
static bool locate_core_file(unspool_space *space, struct module *module, unsigned attempt,
                             struct text *path)
{
    const struct core *core = as_core(space);
    if (is_named_executable(core, module)) {
        text_add(path, core->executable);
        return attempt == 0;
    }
    if (attempt == LOCATE_AT_OWN_PATH && has_changed_since_dump(core, module))
        return false;
    return remote_locate_file(space, module, attempt, path);
}

/* The program and its loader may have crashed before they were relocated. A core that lacks the
 * data proves nothing. */
static bool is_overwritten_in_core(struct remote *remote, struct module *module)
{
    const struct core_notes *notes = &as_core(&remote->space)->notes;
    const struct area *data = areas_find(&remote->areas, module->layout.dynamic.address);
    uint8_t byte;
    return notes->loader && !module_holds(module, notes->entry) &&
           !module_holds(module, notes->loader) && !module_origin(module)->is_deleted &&
           !module_origin(module)->member && data && data->flags & AREA_FILE &&
           module_origin(module)->start == module->layout.start &&
           unspool_space_read(&remote->space, module->layout.dynamic.address, &byte, 1) == 0 &&
           module_seems_overwritten(module, notes->loader);
}

/* A core holds no unwind tables, so a missing file is worth a word. */
static int discover_in_core(unspool_space *space, uint64_t address, enum module_use use,
                            struct module *module)
{
    struct remote *remote = remote_of(space);
    int error = remote_discover(space, address, use, module);
    if (error)
        return error;
    const struct image *file;
    remote->is_discovering = true;
    error = module_open_file(module, &file);
    remote->is_discovering = false;
    const struct core *core = as_core(space);
    if (core->debug_file && module_holds(module, core->notes.entry) &&
        !build_id_equal(&core->debug_build_id, &module->layout.build_id))
        space_warn(space, core->debug_file, "its build ID is not the loaded module's; not used");
    const char *path = is_named_executable(core, module) ? core->executable : module_path(module);
    if (error == UNSPOOL_ERROR_NOT_FOUND && has_changed_since_dump(core, module))
        space_warn(space, path,
                   "changed after the core was written, and has no build ID to check; "
                   "not used, unless it is under the sysroot, which may be /");
    else if (error == UNSPOOL_ERROR_NOT_FOUND)
        space_warn(space, path, "not found, so walks through it may end early");
    else if (error && error != UNSPOOL_ERROR_MISMATCH) /* That has been reported. */
        space_warn(space, path, unspool_error_text(error));
    return 0;
}

static void close_core(unspool_space *space)
{
    struct core *core = as_core(space);
    generated_free(&core->generated);
    areas_clear(&core->remote.areas);
    ranges_clear(&core->segments);
    arena_release(&core->notes.arena);
    core_file_close(&core->file);
}

static const struct space_backend core_backend = {
    .read = read_core,
    .discover = discover_in_core,
    .locate_file = locate_core_file,
    .is_code = remote_is_code,
    .are_anonymous_code = remote_are_anonymous_code,
    .close = close_core,
};

struct core *core_of(unspool_space *space)
{
    return space && space->backend == &core_backend ? as_core(space) : NULL;
}

static int add_segment(struct core *core, const struct elf_segment *header)
{
    uint64_t end = header->address + header->memory_size;
    if (end <= header->address)
        return 0;
    struct segment *segment = ranges_put(&core->segments, header->address, end, sizeof *segment);
    if (!segment)
        return UNSPOOL_ERROR_NO_MEMORY;
    uint64_t present = core->source->size - min_u64(header->offset, core->source->size);
    *segment = (struct segment){
        .start = header->address,
        .offset = header->offset,
        .saved_size = min_u64(min_u64(header->file_size, header->memory_size), present),
        .area_flags = (header->flags & PF_W ? AREA_WRITABLE : 0U) |
                      (header->flags & PF_X ? 0U : AREA_NOT_CODE),
    };
    return 0;
}

static void warn_of_truncation(const struct core *core, const char *path, uint64_t full_size)
{
    char buffer[128];
    struct text text = text_over(buffer, sizeof buffer);
    text_add(&text, "truncated at ");
    text_add_decimal(&text, core->source->size, 0);
    text_add(&text, " of ");
    text_add_decimal(&text, full_size, 0);
    text_add(&text, " bytes, so stacks may end early");
    space_warn(&core->remote.space, path, buffer);
}

static int read_segments(struct core *core, const struct elf *elf, const char *path)
{
    uint64_t full_size = 0;
    uint64_t notes_end = 0;
    struct elf_segment segment;
    for (uint32_t i = 0; elf_segment_at(elf, i, &segment); i++) {
        int error = segment.type == PT_LOAD ? add_segment(core, &segment) : 0;
        uint64_t end = segment.offset + min_u64(segment.file_size, UINT64_MAX - segment.offset);
        /* No note is read twice, however many headers point to it. */
        if (segment.type == PT_NOTE && segment.offset >= notes_end) {
            error = core_read_notes(&core->notes, core->remote.space.arch, core->source,
                                    segment.offset, segment.file_size);
            notes_end = end;
        }
        if (error)
            return error;
        full_size = max_u64(full_size, segment.file_size ? end : 0);
    }
    if (core->file.has_warned)
        return 0;
    if (full_size > core->source->size)
        warn_of_truncation(core, path, full_size);
    else if (core->notes.is_damaged)
        space_warn(&core->remote.space, path, "damaged notes, so threads may be missing");
    return 0;
}

/* gcore writes no segment for a mapping that it leaves out, so its permissions stay unknown. */
static int add_file_area(void *data, const struct area *listed, const char *path, size_t length)
{
    struct core *core = data;
    const struct segment *segment = range_value(ranges_find(&core->segments, listed->start));
    struct area area = *listed;
    area.flags |= segment ? segment->area_flags : 0;
    return areas_add(&core->remote.areas, &area, path, length, NULL);
}

static int add_file_areas(struct core *core, const char *path)
{
    const struct extent files = core->notes.files;
    if (files.size > FILES_NOTE_LIMIT)
        return UNSPOOL_ERROR_LIMIT;
    void *bytes = malloc((size_t)files.size);
    if (!bytes)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = source_read(core->source, files.address, bytes, (size_t)files.size);
    if (!error)
        error =
            core_list_files(reader_over(bytes, (size_t)files.size, core->remote.space.arch->order),
                            core->remote.space.arch, add_file_area, core);
    free(bytes);
    if (error && error != UNSPOOL_ERROR_NO_MEMORY)
        space_warn(&core->remote.space, path, "the list of mapped files is damaged");
    return error == UNSPOOL_ERROR_NO_MEMORY ? error : 0;
}

/* Every segment that is not from a file is the vDSO or anonymous. */
static int add_other_areas(struct core *core, const struct elf *elf)
{
    struct areas *areas = &core->remote.areas;
    struct elf_segment header;
    for (uint32_t i = 0; elf_segment_at(elf, i, &header); i++) {
        struct area area = {.start = header.address, .end = header.address + header.memory_size};
        const struct segment *segment = range_value(ranges_find(&core->segments, area.start));
        if (header.type != PT_LOAD || !segment || area.end <= area.start ||
            ranges_overlap(&areas->ranges, area.start, area.end))
            continue;
        bool is_vdso = area.start == core->notes.vdso;
        area.flags = segment->area_flags | (is_vdso ? AREA_VDSO : 0U);
        const char *name = is_vdso ? "[vdso]" : "";
        int error = areas_add(areas, &area, name, strlen(name), NULL);
        if (error)
            return error;
    }
    return 0;
}

static int adopt_executable(struct core *core, const char *executable)
{
    struct arena *arena = &core->remote.space.arena;
    const struct area *area = areas_find(&core->remote.areas, core->notes.entry);
    if (!executable || !area)
        return 0;
    core->executable = arena_copy_string(arena, executable, strlen(executable));
    core->recorded_executable = arena_copy_string(arena, area->path, strlen(area->path));
    return core->executable && core->recorded_executable ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

/* A core names the process, which is the name of its main thread alone. */
static void name_main_thread(struct core_notes *notes)
{
    for (size_t i = 0; i < notes->threads.count; i++) {
        unspool_thread *thread = &thread_at(&notes->threads, i)->description;
        if (thread->tid == notes->process)
            memcpy(thread->name, notes->name, sizeof thread->name);
    }
}

static int read_header(struct core *core, const char *path, struct arena *arena, struct elf *elf)
{
    unspool_space *space = &core->remote.space;
    int error = elf_open(elf, core->source, 0, arena);
    if (error == UNSPOOL_ERROR_BAD_ELF && elf->type == ET_CORE && !core->file.has_warned)
        space_warn(space, path, "a core file, but truncated or damaged within its headers");
    if (error)
        return error;
    if (elf->type != ET_CORE)
        return UNSPOOL_ERROR_BAD_DATA;
    const struct arch *arch;
    error = remote_find_arch(elf, &arch);
    if (!error)
        remote_set_arch(&core->remote, arch);
    return error;
}

/* A debug file has names but no unwind tables, so it serves beside the executable and not in its
 * place. Clears `*executable` if it is one. */
static int adopt_debug_file(struct core *core, const char **executable)
{
    unspool_space *space = &core->remote.space;
    const char *path = *executable;
    struct image *image = NULL;
    bool is_debug_file = path && image_open(path, &image) == 0 && image_is_debug_file(image);
    if (is_debug_file)
        core->debug_build_id = image->build_id;
    image_close(image);
    if (!is_debug_file)
        return 0;
    *executable = NULL;
    core->debug_file = arena_copy_string(&space->arena, path, strlen(path));
    return core->debug_file && folders_add(&space->folders, path, strlen(path), &space->arena)
               ? 0
               : UNSPOOL_ERROR_NO_MEMORY;
}

static int load_core(struct core *core, const char *path, const char *executable,
                     struct arena *scratch)
{
    struct elf elf;
    int error = read_header(core, path, scratch, &elf);
    if (!error)
        error = adopt_debug_file(core, &executable);
    if (!error)
        error = read_segments(core, &elf, path);
    if (!error)
        error = core->notes.files.size ? add_file_areas(core, path)
                                       : core_find_loaded_files(core, executable);
    if (!error)
        error = add_other_areas(core, &elf);
    if (!error && core->notes.files.size)
        error = adopt_executable(core, executable);
    name_main_thread(&core->notes);
    core->generated.perf_map.owner = geteuid();
    return error ? error
                 : perf_map_locate(&core->generated.perf_map, core->remote.sysroot,
                                   core->notes.process);
}

int core_open(const char *path, const struct source *source, const unspool_space_options *options,
              unspool_space **space)
{
    unspool_space_options ours;
    struct remote *remote;
    int error = options_copy(&ours, sizeof ours, options);
    if (!error)
        error = remote_create(&core_backend, &HOST_ARCH, sizeof(struct core), options, &remote);
    if (error)
        return error;
    struct core *core = as_core(&remote->space);
    core->file.descriptor = -1;
    core->source = source ? source : &core->file.source;
    remote->is_overwritten = is_overwritten_in_core;
    core->pages.fetch = fetch_saved;
    core->pages.data = core;
    generated_init(&core->generated, remote);
    struct arena scratch = {0};
    struct file_stamp stamp;
    if (!source && file_stamp_path(path, &stamp) == 0)
        core->written = stamp.modified;
    error = source ? 0 : core_file_open(&core->file, path, &remote->space);
    if (!error)
        error = load_core(core, path, ours.executable, &scratch);
    arena_release(&scratch);
    if (error) {
        unspool_space_close(&remote->space);
        return error;
    }
    *space = &remote->space;
    return 0;
}

int unspool_space_open_core(const char *path, const unspool_space_options *options,
                            unspool_space **space)
{
    *space = NULL;
    return path ? core_open(path, NULL, options, space) : UNSPOOL_ERROR_INVALID_ARGUMENT;
}
