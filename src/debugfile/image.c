/* Opens and closes images. The other formats are in formats.c, which a walk does not link. */
#include "debugfile/image.h"

static struct image *image_create(const char *path)
{
    struct arena arena = {0};
    struct image *image = arena_allocate(&arena, sizeof *image);
    const char *copy = image ? arena_copy_string(&arena, path, strlen(path)) : NULL;
    if (!copy) {
        arena_release(&arena);
        return NULL;
    }
    image->path = copy;
    image->arena = arena;
    return image;
}

/* Hands over an image, or closes it if reading it met `error`. */
static int image_finish(struct image *opened, int error, struct image **image)
{
    if (error)
        image_close(opened);
    else
        *image = opened;
    return error;
}

int image_read_elf(struct image *image, const struct source *source, uint64_t base)
{
    int error = elf_open(&image->elf, source, base, &image->arena);
    if (error)
        return error;
    image->word_size = image->elf.word_size;
    elf_read_build_id(&image->elf, &image->build_id);
    return 0;
}

int image_open_file(const char *path, struct image **image)
{
    /* Most paths that a search tries do not exist, so no memory is mapped until the file has
     * opened. */
    struct file file;
    int error = file_open(&file, path);
    if (error)
        return error;
    struct image *opened = image_create(path);
    if (!opened) {
        file_close(&file);
        return UNSPOOL_ERROR_NO_MEMORY;
    }
    opened->file = file;
    *image = opened;
    return 0;
}

int image_open(const char *path, struct image **image)
{
    struct image *opened = NULL;
    int error = image_open_file(path, &opened);
    if (opened)
        error = image_read_elf(opened, &opened->file.source, 0);
    return image_finish(opened, error, image);
}

int image_open_source(const struct source *source, uint64_t base, struct image **image)
{
    struct image *opened = image_create("");
    int error = opened ? image_read_elf(opened, source, base) : UNSPOOL_ERROR_NO_MEMORY;
    return image_finish(opened, error, image);
}

int image_open_bytes(const void *bytes, size_t size, struct image **image)
{
    struct image *opened = image_create("");
    if (!opened)
        return UNSPOOL_ERROR_NO_MEMORY;
    opened->file.source = source_over(bytes, size);
    return image_finish(opened, image_read_elf(opened, &opened->file.source, 0), image);
}

void image_close(struct image *image)
{
    if (!image)
        return;
    for (size_t table = 0; table < IMAGE_TABLES; table++) {
        struct arena *index = atomic_load(&image->indexes[table]);
        if (index)
            arena_release(index);
    }
    file_close(&image->file);
    arena_release(&image->arena);
}
