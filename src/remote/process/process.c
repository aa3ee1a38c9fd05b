/* The backend for a live process: its mappings, its files, and how it is followed as it changes. */
#include "remote/process/process.h"

#include "base/error.h"
#include "os/clock.h"
#include "os/proc/maps.h"
#include "os/proc/procfs.h"
#include "remote/frame_search.h"
#include "remote/threads.h"
#include "space/overwrite.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    MAPS_BUFFER_SIZE = 16 << 10,
    AUXILIARY_VECTOR_SIZE = 1024,
    START_TIME_TICK = 10 * NANOSECONDS_PER_MILLISECOND,

    CHECKED_EPOCH = 0 /* The index in a module's `identity`. */
};

/* The places where a module's file may be, in the order tried. */
enum {
    UNDER_SYSROOT,
    UNDER_TARGET_ROOT,
    UNDER_OUR_ROOT, /* The kernel gives the paths of a process in a chroot as we see them. */
    BY_MAPPING,     /* Serves a deleted file, but takes CAP_CHECKPOINT_RESTORE. */
    AS_EXECUTABLE,
    PLACES
};

static struct process *as_process(unspool_space *space)
{
    return CONTAINER_OF(space, struct process, remote.space);
}

static bool is_named(const struct mapping *mapping, const char *name)
{
    return mapping->path_length == strlen(name) && memcmp(mapping->path, name, strlen(name)) == 0;
}

/* On overlayfs and btrfs, stat and the list of mappings disagree about the device. */
static bool has_inode(const char *path, uint64_t inode)
{
    struct file_stamp stamp;
    return file_stamp_path(path, &stamp) == 0 && stamp.inode == inode;
}

/* The list writes a newline as \012 and marks a deleted file with a suffix, and a name may hold
 * either text itself (proc(5)). The link escapes nothing, and reading it takes no privilege. */
static void settle_path(int thread, struct mapping *mapping, char buffer[AREA_PATH_LIMIT])
{
    /* Shared memory is listed as deleted, may come by the thousand, and the target is waiting. */
    bool may_be_named_so = mapping->deleted && !mapping->shared;
    if (!may_be_named_so && !memchr(mapping->path, '\\', mapping->path_length))
        return;
    const struct procfs_path link = procfs_mapping_path(thread, mapping->start, mapping->end);
    if (system_read_link(link.text, buffer, AREA_PATH_LIMIT) != 0)
        return;
    maps_set_path(mapping, buffer, strlen(buffer));
    if (mapping->deleted && has_inode(buffer, mapping->inode)) {
        mapping->deleted = false;
        mapping->path_length = strlen(buffer);
    }
}

struct area_listing {
    int thread;
    struct areas *areas;
};

static int add_listed_area(void *data, const struct mapping *listed)
{
    const struct area_listing *listing = data;
    struct areas *areas = listing->areas;
    struct mapping mapping = *listed;
    char path[AREA_PATH_LIMIT];
    settle_path(listing->thread, &mapping, path);
    areas->has_executable_stack |= mapping.executable && is_named(&mapping, "[stack]");
    bool is_file = mapping.path_length > 0 && mapping.path[0] == '/';
    bool is_vdso = is_named(&mapping, "[vdso]");
    const struct area area = {
        .start = mapping.start,
        .end = mapping.end,
        .offset = mapping.offset,
        .device = mapping.device,
        .inode = mapping.inode,
        .flags = (mapping.writable ? AREA_WRITABLE : 0U) |
                 (mapping.executable ? 0U : AREA_NOT_CODE) | (is_file ? AREA_FILE : 0U) |
                 (mapping.deleted ? AREA_DELETED : 0U) | (is_vdso ? AREA_VDSO : 0U),
    };
    return areas_add(areas, &area, mapping.path, min_size(mapping.path_length, AREA_PATH_LIMIT - 1),
                     NULL);
}

static int list_areas(int thread, struct areas *areas)
{
    char buffer[MAPS_BUFFER_SIZE];
    int error = maps_list(procfs_path(thread, "maps").text, buffer, sizeof buffer, add_listed_area,
                          &(struct area_listing){thread, areas});
    bool is_gone = error == UNSPOOL_ERROR_NOT_FOUND || (!error && !areas->ranges.root);
    return is_gone ? UNSPOOL_ERROR_NO_PROCESS : error;
}

int process_update_areas(struct process *process)
{
    if (process->areas_epoch == process->epoch)
        return 0;
    struct areas areas = {0};
    int error = list_areas(process->memory.thread, &areas);
    if (error == UNSPOOL_ERROR_NO_PROCESS && process_memory_switch_thread(&process->memory))
        error = list_areas(process->memory.thread, &areas);
    if (!error_is_transient(error))
        process->areas_epoch = process->epoch;
    if (error) {
        areas_clear(&areas); /* The old ones still serve for a process that has just ended. */
        return error;
    }
    areas_clear(&process->remote.areas);
    process->remote.areas = areas;
    process->generated.areas_changed = true;
    return 0;
}

/* Memory that is also executable is a JIT's code, which need not be copied, unless the program's
 * stacks are executable. */
static bool may_be_stack(const struct process *process, const struct thread *thread,
                         uint64_t address)
{
    if (thread_stack_holds(thread, address))
        return true;
    const struct area *area = areas_find(&process->remote.areas, address);
    return area && area->flags & AREA_WRITABLE &&
           (area->flags & AREA_NOT_CODE || process->remote.areas.has_executable_stack);
}

/* No walk may use another build's instructions or tables. */
static bool is_in_overwritten_module(struct remote *remote, uint64_t address)
{
    struct module *module = remote->has_overwritten_modules && !remote->is_discovering
                                ? space_find_known_module(&remote->space, address)
                                : NULL;
    if (!module)
        return false;
    const bool is_overwritten = module_origin(module)->is_overwritten;
    module_release(module);
    return is_overwritten;
}

static int read_process(unspool_space *space, uint64_t address, void *buffer, size_t size)
{
    struct process *process = as_process(space);
    struct thread *thread = threads_find_captured(process, space->argument);
    if (thread && may_be_stack(process, thread, address))
        return thread_read_captured(process, thread, address, buffer, size);
    if (is_in_overwritten_module(&process->remote, address))
        return UNSPOOL_ERROR_MISMATCH;
    /* Outside a walk nothing says that the target is at rest, so nothing is cached. */
    bool is_read = space->argument
                       ? page_cache_read(&process->pages, address, buffer, size) == 0
                       : process_memory_fetch(&process->memory, address, buffer, size) == size;
    return is_read ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

static bool find_process_window(unspool_space *space, uint64_t address, struct window *window)
{
    const struct thread *thread = threads_find_captured(as_process(space), space->argument);
    if (!thread || !thread_stack_holds(thread, address))
        return false;
    *window = thread->stack;
    return true;
}

static int write_process(unspool_space *space, uint64_t address, const void *bytes, size_t size)
{
    struct process *process = as_process(space);
    if (threads_find_captured(process, space->argument))
        return UNSPOOL_ERROR_UNSUPPORTED; /* The thread has moved on since it was copied. */
    page_cache_drop(&process->pages);
    return process_memory_write(&process->memory, address, bytes, size);
}

static void write_place(const struct process *process, struct module *module, unsigned place,
                        struct text *path)
{
    const struct module_origin *origin = module_origin(module);
    const char *sysroot = process->remote.sysroot;
    const int thread = process->memory.thread;
    if (place == BY_MAPPING) {
        text_add(path, procfs_mapping_path(thread, origin->start, origin->end).text);
        text_add_file_member(path, origin->member);
    } else if (place == AS_EXECUTABLE) {
        text_add(path, procfs_path(thread, "exe").text);
        text_add_file_member(path, origin->member);
    } else if (place == UNDER_OUR_ROOT) {
        text_add(path, module_path(module));
    } else if (place == UNDER_SYSROOT ? sysroot != NULL : process->has_other_root) {
        text_add(path, place == UNDER_SYSROOT ? sysroot : procfs_path(thread, "root").text);
        text_add(path, module_path(module));
    }
}

static bool locate_process_file(unspool_space *space, struct module *module, unsigned attempt,
                                struct text *path)
{
    if (attempt >= PLACES)
        return false;
    char buffer[AREA_PATH_LIMIT];
    struct text place = text_over(buffer, sizeof buffer);
    write_place(as_process(space), module, attempt, &place);
    /* With no build ID to check, a file that has taken the place of ours must not be offered. Only
     * the user can vouch for one under the sysroot. */
    bool is_checked = module->layout.build_id.size > 0 && attempt != AS_EXECUTABLE;
    bool is_vouched_for =
        attempt == UNDER_SYSROOT || (attempt == BY_MAPPING && !as_process(space)->has_run_on);
    if (place.length > 0 && !text_is_truncated(&place) &&
        (is_checked || is_vouched_for || has_inode(buffer, module_origin(module)->inode)))
        text_add(path, buffer);
    return true;
}

/* Tells whether the memory that a layout came from is no longer the file that the areas name. That
 * happens when the target, let go after its stacks were copied, swaps one library for another. */
static bool is_replaced(struct process *process, struct module *module)
{
    char path[AREA_PATH_LIMIT];
    struct text text = text_over(path, sizeof path);
    write_place(process, module, process->has_other_root ? UNDER_TARGET_ROOT : UNDER_OUR_ROOT,
                &text);
    if (process->remote.sysroot || !has_inode(path, module_origin(module)->inode))
        return false;
    /* With no layout to match, the file is chosen by its inode alone. */
    const struct module_layout layout = module->layout;
    struct build_id id = layout.build_id;
    const struct image *file;
    module->layout = (struct module_layout){0};
    if (module_open_file(module, &file) == 0)
        elf_read_build_id(&file->elf, &id);
    module->layout = layout;
    return !build_id_equal(&id, &layout.build_id);
}

static uint64_t find_loader(const struct process *process)
{
    uint8_t vector[AUXILIARY_VECTOR_SIZE];
    const struct arch *arch = process->remote.space.arch;
    const long size = procfs_read(process->memory.thread, "auxv", vector, sizeof vector);
    return remote_find_auxiliary(
        arch, reader_over(vector, size > 0 ? (size_t)size : 0, arch->order), AT_BASE);
}

/* Memory is searched only if the mapped file may have been written since the program began. */
static bool is_overwritten_in_process(struct remote *remote, struct module *module)
{
    const struct process *process = as_process(&remote->space);
    char path[AREA_PATH_LIMIT];
    struct text text = text_over(path, sizeof path);
    write_place(process, module, process->has_other_root ? UNDER_TARGET_ROOT : UNDER_OUR_ROOT,
                &text);
    const uint64_t inode = module_origin(module)->inode;
    struct stat status;
    /* `cp -p` sets the other times back. The kernel keeps writers from the file that it ran. */
    return system_status(path, -1, 0, &status) == 0 && status.st_ino == inode &&
           nanoseconds_of(status.st_ctim) > process->exec_time + START_TIME_TICK &&
           !has_inode(procfs_path(process->memory.thread, "exe").text, inode) &&
           module_seems_overwritten(module, find_loader(process));
}

static int discover_in_process(unspool_space *space, uint64_t address, enum module_use use,
                               struct module *module)
{
    struct process *process = as_process(space);
    int error = process_update_areas(process);
    if (error_is_transient(error))
        return error;
    void *argument = space->argument;
    space->argument = process; /* Headers come from the target, not from a thread's copies. */
    error = remote_discover(space, address, use, module);
    if (!error && process->has_run_on && module->layout.header && is_replaced(process, module))
        error = remote_discover_from_file(&process->remote, address, module);
    space->argument = argument;
    module->lifetime = MODULE_CHECKED;
    atomic_store_explicit(&module->identity[CHECKED_EPOCH], process->epoch, memory_order_relaxed);
    return error;
}

static bool is_still_mapped(const struct process *process, struct module *module)
{
    const struct module_origin *origin = module_origin(module);
    const struct area *area = areas_find(&process->remote.areas, origin->start);
    return area && area->inode == origin->inode && area->device == origin->device &&
           area_offset_of(area, origin->start) == origin->offset &&
           (origin->member || strcmp(area->path, module_path(module)) == 0);
}

/* A file that is rewritten in place keeps its inode. */
static bool is_rewritten(const struct module *module)
{
    const struct image *file = atomic_load_explicit(&module->file, memory_order_relaxed);
    struct file_stamp stamp;
    return file && file_stamp_path(file->path, &stamp) == 0 &&
           stamp.inode == file->file.stamp.inode && !file_stamp_equal(&stamp, &file->file.stamp);
}

static bool runs_same_program(const struct process *process)
{
    struct file_stamp stamp;
    return file_stamp_path(procfs_path(process->memory.thread, "exe").text, &stamp) == 0 &&
           file_stamp_equal(&stamp, &process->program);
}

/* A build ID can be fixed by hand, so the file is checked too. */
static bool has_same_file(const struct process *process, struct module *module)
{
    const struct module_origin *origin = module_origin(module);
    if (origin->inode == process->program.inode && origin->device == process->program.device &&
        runs_same_program(process))
        return true;
    char path[AREA_PATH_LIMIT];
    const struct procfs_path link =
        procfs_mapping_path(process->memory.thread, origin->start, origin->end);
    return origin->inode == 0 || (system_read_link(link.text, path, sizeof path) == 0 &&
                                  strcmp(path, module_path(module)) == 0 && !is_rewritten(module));
}

static bool check_module(struct process *process, struct module *module)
{
    /* It may only have been waiting for the loader, or may have been loaded anew. */
    if (module_origin(module)->is_overwritten)
        return false;
    /* These small reads are far cheaper than listing the mappings. */
    const struct module_layout *layout = &module->layout;
    struct build_id id = {.size = layout->header ? layout->build_id.size : 0};
    bool has_id = id.size > 0 && process_memory_fetch(&process->memory, layout->build_id_address,
                                                      id.bytes, id.size) == id.size;
    bool is_same = has_id && build_id_equal(&id, &layout->build_id);
    if (has_id && process->areas_epoch != process->epoch &&
        (!is_same || has_same_file(process, module)))
        return is_same;
    process_update_areas(process);
    bool is_in_doubt = !has_id || process->has_run_on;
    return is_still_mapped(process, module) && (is_same || is_in_doubt) && !is_rewritten(module);
}

static bool is_current_in_process(unspool_space *space, struct module *module, enum module_use use)
{
    (void)use;
    struct process *process = as_process(space);
    _Atomic uint64_t *checked = &module->identity[CHECKED_EPOCH];
    if (atomic_load_explicit(checked, memory_order_relaxed) == process->epoch)
        return true;
    if (!check_module(process, module))
        return false;
    atomic_store_explicit(checked, process->epoch, memory_order_relaxed);
    return true;
}

static int is_code_in_process(unspool_space *space, uint64_t address)
{
    process_update_areas(as_process(space));
    return remote_is_code(space, address) > 0;
}

static void close_process(unspool_space *space)
{
    struct process *process = as_process(space);
    process_memory_reset(&process->memory);
    generated_free(&process->generated);
    areas_clear(&process->remote.areas);
}

static const struct space_backend process_backend = {
    .read = read_process,
    .write = write_process,
    .find_window = find_process_window,
    .discover = discover_in_process,
    .is_current = is_current_in_process,
    .locate_file = locate_process_file,
    .is_code = is_code_in_process,
    .are_anonymous_code = remote_are_anonymous_code,
    .close = close_process,
};

struct process *process_of(unspool_space *space)
{
    return space && space->backend == &process_backend ? as_process(space) : NULL;
}

void process_begin_epoch(struct process *process)
{
    process->epoch++;
    process->has_run_on = false;
    page_cache_drop(&process->pages);
    process_memory_reset(&process->memory);
    generated_refresh(&process->generated);
}

static int read_architecture(int thread, const struct arch **arch)
{
    uint8_t header[sizeof(Elf64_Ehdr)];
    long size = procfs_read(thread, "exe", header, sizeof header);
    if (size < 0)
        return (int)size;
    struct reader in = reader_over(header, (size_t)size, ORDER_HOST);
    struct elf elf = {0};
    int error = elf_read_identity(&in, &elf);
    return error && !elf.word_size ? error : remote_find_arch(&elf, arch);
}

/* Looks again at what an exec can change besides the mappings. */
static int follow_exec(struct process *process, int thread)
{
    const struct arch *arch;
    int error = read_architecture(thread, &arch);
    if (!error && arch != process->remote.space.arch)
        remote_set_arch(&process->remote, arch);
    return error;
}

int process_read_registers(struct process *process, int id, const struct register_set *general,
                           struct remote_thread *state)
{
    int error = general->size == process->register_size ? 0 : follow_exec(process, id);
    if (error)
        return error;
    process->register_size = general->size;
    process->memory.tracee = id;
    return tracee_decode_registers(id, process->remote.space.arch, general, state);
}

/* Debug files are looked for under the target's root too, unless it is ours. */
static int adopt_root(struct process *process)
{
    unspool_space *space = &process->remote.space;
    process->has_other_root = !procfs_shares_our_root(process->memory.thread);
    if (!process->has_other_root || space->root)
        return 0;
    const struct procfs_path root = procfs_path(process->memory.thread, "root");
    space->root = arena_copy_string(&space->arena, root.text, strlen(root.text));
    return space->root ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

static int locate_perf_map(struct process *process, const struct task_status *status)
{
    struct perf_map *map = &process->generated.perf_map;
    const struct procfs_path root = procfs_path(process->memory.thread, "root");
    map->owner = status->user;
    map->not_before = (int64_t)(process->start_time / NANOSECONDS_PER_SECOND) - PERF_MAP_TIME_SLACK;
    return perf_map_locate(map, process->has_other_root ? root.text : NULL, status->inner_process);
}

int unspool_space_open_process(int tid, const unspool_space_options *options, unspool_space **space)
{
    *space = NULL;
    struct task_status status;
    int error = tid > 0 ? procfs_read_status(tid, &status) : UNSPOOL_ERROR_NO_PROCESS;
    if (error)
        return error;
    struct process_memory memory = {status.process, status.process, .descriptor = -1};
    const struct arch *arch;
    error = read_architecture(memory.thread, &arch);
    if (error && process_memory_switch_thread(&memory))
        error = read_architecture(memory.thread, &arch);
    if (error)
        return status.has_exited && memory.thread == tid ? UNSPOOL_ERROR_NO_PROCESS : error;
    struct remote *remote;
    error = remote_create(&process_backend, arch, sizeof(struct process), options, &remote);
    if (error)
        return error;
    struct process *process = as_process(&remote->space);
    process->memory = memory;
    process->start_time = procfs_read_start_time(status.process);
    process->exec_time = procfs_read_exec_time(status.process);
    file_stamp_path(procfs_path(memory.thread, "exe").text, &process->program);
    remote->is_overwritten = is_overwritten_in_process;
    process->epoch = 1;
    remote->space.search_for_caller = frame_search;
    process->pages.fetch = process_memory_fetch;
    process->pages.data = &process->memory;
    generated_init(&process->generated, remote);
    error = adopt_root(process);
    if (!error)
        error = locate_perf_map(process, &status);
    if (error) {
        unspool_space_close(&remote->space);
        return error;
    }
    *space = &remote->space;
    return 0;
}

void unspool_space_refresh(unspool_space *space)
{
    struct process *process = process_of(space);
    if (process)
        process_begin_epoch(process);
}

int unspool_cursor_init_traced(unspool_cursor *cursor, unspool_space *space, int tid)
{
    struct process *process = process_of(space);
    if (!process)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct remote_thread state;
    struct register_set general;
    int error = tracee_read_set(tid, NT_PRSTATUS, &general);
    if (!error)
        error = process_read_registers(process, tid, &general, &state);
    if (error)
        return error;
    process_begin_epoch(process);
    thread_state_start(&state, space, cursor);
    cursor_of(cursor)->memory.argument = process;
    return 0;
}
