/* What is learned of a module on first use: its path, its file, and the attachments. */
#include "base/error.h"
#include "base/system.h"
#include "space/space.h"

#include <limits.h>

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

static struct module_file *create_file(void)
{
    struct arena arena = {0};
    struct module_file *file = arena_allocate(&arena, sizeof *file);
    if (file) {
        file->arena = arena;
        file->path = "";
    }
    return file;
}

static void destroy_file(struct module_file *file)
{
    file_close(&file->file);
    arena_release(&file->arena);
}

/* Gives the module a file that opened with `error`, unless that is one or it has a file by now. */
static int adopt_file(struct module *module, struct module_file *file, int error)
{
    struct module_file *absent = NULL;
    if (error || !atomic_compare_exchange_strong(&module->file, &absent, file))
        destroy_file(file);
    return error;
}

void module_clear(struct module *module)
{
    for (unsigned slot = MODULE_SLOTS; slot-- > 0;) {
        struct module_attachment *attachment = module_attachment(module, slot);
        if (attachment && attachment->release)
            attachment->release(attachment);
    }
    struct module_file *file = atomic_load(&module->file);
    if (file)
        destroy_file(file);
    arena_release(&module->arena);
    memset(&module->space, 0, sizeof *module - offsetof(struct module, space));
}

int module_file_read(const struct module_file *file, uint64_t address, void *buffer, size_t size)
{
    const struct elf *elf = &file->elf;
    struct elf_segment load;
    if (!elf_find_load(elf, address, &load) ||
        !range_fits(address - load.address, size, load.file_size))
        return UNSPOOL_ERROR_UNREADABLE;
    return source_read(elf->source, elf->base + load.offset + (address - load.address), buffer,
                       size);
}

/* Compares the start of a range in the file and in memory. What memory lacks proves nothing. */
static bool bytes_agree(const struct module *module, const struct module_file *file,
                        struct extent range, struct search_room *room)
{
    size_t size = (size_t)min_u64(range.size, sizeof room->in_memory);
    if (size == 0 || source_read(&module->space->memory, range.address, room->in_memory, size) < 0)
        return true;
    uint64_t address =
        (range.address - module->layout.bias) & arch_address_mask(module->space->arch);
    return module_file_read(file, address, room->in_file, size) == 0 &&
           memcmp(room->in_file, room->in_memory, size) == 0;
}

static bool is_loaded_file(const struct module *module, const struct module_file *file,
                           struct search_room *room)
{
    const struct module_layout *layout = &module->layout;
    if (layout->build_id.size != 0) {
        struct build_id id;
        elf_read_build_id(&file->elf, &id);
        return build_id_equal(&id, &layout->build_id);
    }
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
    struct module_file *file = create_file();
    if (!file)
        return UNSPOOL_ERROR_NO_MEMORY;
    file->path = arena_copy_string(&file->arena, room->path, strlen(room->path));
    int error = file->path ? file_open(&file->file, room->path) : UNSPOOL_ERROR_NO_MEMORY;
    if (!error)
        error = elf_open(&file->elf, &file->file.source, 0, &file->arena);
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
    if (!room->mismatch[0] || error_is_transient(reason))
        return reason;
    space_warn(module->space, room->mismatch,
               module->layout.build_id.size ? "its build ID is not the loaded module's; not used"
                                            : "it differs from the loaded module; not used");
    return UNSPOOL_ERROR_MISMATCH;
}

static int search_for_file(struct module *module)
{
    struct search_room *room = pages_map(sizeof *room);
    if (!room)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = try_candidates(module, room);
    pages_unmap(room, sizeof *room);
    return error;
}

static int open_loaded_image(struct module *module)
{
    struct module_file *file = create_file();
    if (!file)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = elf_open(&file->elf, &module->space->memory, module->layout.header, &file->arena);
    return adopt_file(module, file, error);
}

int module_use_image(struct module *module, const void *bytes, size_t size)
{
    struct module_file *file = create_file();
    struct source *source = file ? arena_allocate(&file->arena, sizeof *source) : NULL;
    if (!source)
        return file ? adopt_file(module, file, UNSPOOL_ERROR_NO_MEMORY) : UNSPOOL_ERROR_NO_MEMORY;
    *source = source_over(bytes, size);
    return adopt_file(module, file, elf_open(&file->elf, source, 0, &file->arena));
}

int module_open_file(struct module *module, const struct module_file **file)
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
