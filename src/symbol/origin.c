/* Describes modules, opens ELF files, and words warnings about them. */
#include "symbol/origin.h"

#include "base/system.h"
#include "space/space.h"

enum {
    WARNING_SIZE = 2 * SMALLEST_PAGE_SIZE
};

void origin_from_module(struct origin *origin, struct module *module,
                        const unspool_symbolizer_options *options)
{
    const struct module_file *file = NULL;
    int error = module_open_file(module, &file);
    *origin = (struct origin){
        .elf = error ? NULL : &file->elf,
        .error = error,
        .path = module_path(module),
        .opened = error ? "" : file->path,
        .root = module->space->root ? module->space->root : "",
        .build_id = &module->layout.build_id,
        .module = module,
        .space = module->space,
        .options = options,
    };
}

static const char *problem_text(int error)
{
    switch (error) {
    case UNSPOOL_ERROR_NOT_FOUND:
        return "is missing, or from another build";
    case UNSPOOL_ERROR_MISMATCH:
        return "is from another build, and is ignored";
    case UNSPOOL_ERROR_LIMIT:
        return "is past a limit, and is ignored";
    case UNSPOOL_ERROR_UNREADABLE:
        return "is damaged: the file is cut short";
    case UNSPOOL_ERROR_UNSUPPORTED:
        return "is in a format that is not supported";
    case UNSPOOL_ERROR_NO_MEMORY:
        return "needs more memory than there is";
    case UNSPOOL_ERROR_IO:
        return "cannot be opened";
    default:
        return "is damaged";
    }
}

void origin_warn(const struct origin *origin, const char *path, const char *part, int error)
{
    unspool_warning_handler *handler = origin->options->warn;
    void *data = origin->options->data;
    if (!handler && origin->space) {
        handler = origin->space->warning_handler;
        data = origin->space->warning_data;
    }
    char *message = handler ? pages_map(WARNING_SIZE) : NULL;
    if (!message)
        return;

    struct text text = text_over(message, WARNING_SIZE);
    text_add(&text, path[0] ? path : "a module");
    text_add(&text, ": ");
    text_add(&text, part ? part : "the file");
    text_add(&text, " ");
    text_add(&text, problem_text(error));
    text_add(&text, "; some names or lines may be missing");
    handler(data, message);
    pages_unmap(message, WARNING_SIZE);
}

static int image_read(struct image *image, const char *path)
{
    image->path = arena_copy_string(&image->arena, path, strlen(path));
    if (!image->path)
        return UNSPOOL_ERROR_NO_MEMORY;
    int error = elf_open(&image->elf, &image->file.source, 0, &image->arena);
    if (!error)
        elf_read_build_id(&image->elf, &image->build_id);
    return error;
}

int image_open(const char *path, struct image **image)
{
    /* Most paths are guesses, so the file comes before the memory. */
    struct file file;
    int error = file_open(&file, path);
    if (error)
        return error;
    struct arena arena = {0};
    struct image *opened = arena_allocate(&arena, sizeof *opened);
    if (!opened) {
        file_close(&file);
        return UNSPOOL_ERROR_NO_MEMORY;
    }
    opened->file = file;
    opened->arena = arena;
    error = image_read(opened, path);
    if (error)
        image_close(opened);
    else
        *image = opened;
    return error;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    file_close(&image->file);
    arena_release(&image->arena);
}
