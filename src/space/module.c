/* What is learned of a module on first use: its path, its file, and the attachments. */
#include "base/error.h"
#include "os/safe_read.h"
#include "os/system.h"
#include "space/tables.h"

#include <limits.h>

/* See the note on it in debugfile/module_files.h. */
#pragma weak files_find_code

/* Too large for a signal stack, so it is mapped for the length of one search. */
struct search_room {
    char path[PATH_MAX];
    char mismatch[PATH_MAX]; /* The first candidate that was the wrong file. */
    uint8_t in_file[SMALLEST_PAGE_SIZE];
    uint8_t in_memory[SMALLEST_PAGE_SIZE];
};

const char *module_path(struct module *module)
{
    const char *path = atomic_load_explicit(&module->path, memory_order_acquire);
    const struct space_backend *backend = module->space->backend;
    if (path || !backend->find_path)
        return path ? path : "";
    const char *found = backend->find_path(module->space, module);
    if (!found)
        return "";
    return atomic_compare_exchange_strong(&module->path, &path, found) ? found : path;
}

struct module_attachment *module_attachment(const struct module *module, enum module_slot slot)
{
    return atomic_load_explicit(&module->attachments[slot], memory_order_acquire);
}

struct module_attachment *module_attach(struct module *module, enum module_slot slot,
                                        struct module_attachment *attachment)
{
    struct module_attachment *winner = NULL;
    bool has_won = atomic_compare_exchange_strong(&module->attachments[slot], &winner, attachment);
    return has_won ? attachment : winner;
}

/* Gives the module a file that opened with `error`, unless that is one or it has a file by now. */
static int adopt_file(struct module *module, struct image *file, int error)
{
    struct image *absent = NULL;
    if (error || !atomic_compare_exchange_strong(&module->file, &absent, file))
        image_close(file);
    return error;
}

void module_clear(struct module *module)
{
    for (unsigned slot = MODULE_SLOTS; slot-- > 0;) {
        struct module_attachment *attachment = module_attachment(module, slot);
        if (attachment && attachment->release)
            attachment->release(attachment);
    }
    module_free_tables(module);
    image_close(atomic_load(&module->file));
    arena_release(&module->arena);
    memset(&module->space, 0, sizeof *module - offsetof(struct module, space));
}

/* Compares the start of a range in the file and in memory. What memory lacks proves nothing. */
static bool bytes_agree(const struct module *module, const struct image *file, struct extent range,
                        struct search_room *room)
{
    size_t size = (size_t)min_u64(range.size, sizeof room->in_memory);
    if (size == 0 || source_read(&module->space->memory, range.address, room->in_memory, size) < 0)
        return true;
    uint64_t address =
        (range.address - module->layout.bias) & arch_address_mask(module->space->arch);
    return elf_read_loaded(&file->elf, address, room->in_file, size) == 0 &&
           memcmp(room->in_file, room->in_memory, size) == 0;
}

static bool is_loaded_file(const struct module *module, const struct image *file,
                           struct search_room *room)
{
    const struct module_layout *layout = &module->layout;
    if (layout->build_id.size != 0)
        return build_id_equal(&file->build_id, &layout->build_id);
    if (layout->header == 0)
        return true;
    /* The ELF header itself changes when a file is stripped. What follows it does not, unless it is
     * writable or code, which a debugger may patch. */
    struct elf_segment first;
    if (!elf_find_segment(&file->elf, PT_LOAD, &first))
        return false;
    uint64_t size = first.flags == PF_R ? first.file_size : file->elf.segments.size;
    struct extent headers = {layout->header + sizeof(Elf64_Ehdr),
                             size - min_u64(size, sizeof(Elf64_Ehdr))};
    return bytes_agree(module, file, headers, room) &&
           bytes_agree(module, file, layout->frame_header, room);
}

static int try_path(struct module *module, struct search_room *room)
{
    struct image *file = NULL;
    int error = image_open(room->path, &file);
    if (!error && !is_loaded_file(module, file, room))
        error = UNSPOOL_ERROR_MISMATCH;
    if (error == UNSPOOL_ERROR_MISMATCH && !room->mismatch[0])
        memcpy(room->mismatch, room->path, sizeof room->path);
    return adopt_file(module, file, error);
}

static bool locate_file(struct module *module, unsigned attempt, struct text *path)
{
    unspool_space *space = module->space;
    if (space->backend->locate_file)
        return space->backend->locate_file(space, module, attempt, path);
    text_add(path, module_path(module));
    return attempt == 0;
}

/* Describes a module whose file is not open. */
static struct module_files files_of(struct module *module)
{
    static const unspool_symbolizer_options defaults = {.size = sizeof defaults};
    unspool_space *space = module->space;
    return (struct module_files){
        .path = module_path(module),
        .root = space->root ? space->root : "",
        .build_id = &module->layout.build_id,
        .folders = &space->folders,
        .lasting = &space->arena,
        .options = &defaults,
        .warn = space->warning_handler,
        .warn_data = space->warning_data,
    };
}

static NOINLINE int try_build_id(struct module *module)
{
    if (!files_find_code || module->layout.build_id.size == 0)
        return UNSPOOL_ERROR_NOT_FOUND;
    const struct module_files files = files_of(module);
    struct image *file = NULL;
    int error = files_find_code(&files, &file);
    return adopt_file(module, file,
                      !error && !image_is_elf(file) ? UNSPOOL_ERROR_NOT_FOUND : error);
}

static int try_candidates(struct module *module, struct search_room *room)
{
    int reason = UNSPOOL_ERROR_NOT_FOUND;
    for (unsigned attempt = 0;; attempt++) {
        struct text path = text_over(room->path, sizeof room->path);
        if (!locate_file(module, attempt, &path))
            break;
        if (path.length == 0 || text_is_truncated(&path))
            continue;
        int error = try_path(module, room);
        if (!error)
            return 0;
        if (reason == UNSPOOL_ERROR_NOT_FOUND || error_is_transient(error))
            reason = error;
    }
    if (!error_is_transient(reason) && try_build_id(module) == 0)
        return 0;
    if (!room->mismatch[0] || error_is_transient(reason))
        return reason;
    space_warn(module->space, room->mismatch,
               module->layout.build_id.size ? "its build ID is not the loaded module's; not used"
                                            : "it differs from the loaded module; not used");
    return UNSPOOL_ERROR_MISMATCH;
}

static int search_for_file(struct module *module)
{
    /* If the path has yet to be found, that will do the same. */
    if (atomic_load(&module->path) || !module->space->is_local)
        safe_read_recheck_filter();
    struct search_room *room = pages_map(sizeof *room);
    if (!room)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = try_candidates(module, room);
    pages_unmap(room, sizeof *room);
    return error;
}

static int open_loaded_image(struct module *module)
{
    struct image *file = NULL;
    int error = image_open_source(&module->space->memory, module->layout.header, &file);
    return adopt_file(module, file, error);
}

int module_use_image(struct module *module, const void *bytes, size_t size)
{
    struct image *file = NULL;
    int error = image_open_bytes(bytes, size, &file);
    return adopt_file(module, file, error);
}

int module_open_file(struct module *module, const struct image **file)
{
    *file = atomic_load_explicit(&module->file, memory_order_acquire);
    if (*file)
        return 0;
    int error = atomic_load_explicit(&module->file_error, memory_order_relaxed);
    if (!error)
        error = module->is_whole_image ? open_loaded_image(module) : search_for_file(module);
    if (error && !error_is_transient(error))
        atomic_store_explicit(&module->file_error, error, memory_order_relaxed);
    *file = atomic_load_explicit(&module->file, memory_order_acquire);
    return *file ? 0 : error;
}

void module_describe_files(struct module *module, struct module_files *files)
{
    *files = files_of(module);
    files->error = module_open_file(module->shared ? module->shared : module, &files->image);
}
