/* The backend for a bare file: one module, at the file's own addresses. */
#include "space/file_space.h"

#include "host.h"

struct file_space {
    unspool_space space;
    const char *path;
    struct module *module;
};

static struct file_space *file_space_of(unspool_space *space)
{
    return CONTAINER_OF(space, struct file_space, space);
}

static int read_loaded_bytes(unspool_space *space, uint64_t address, void *buffer, size_t size)
{
    struct module *module = file_space_of(space)->module;
    const struct image *file;
    if (!module || module_open_file(module, &file) < 0)
        return UNSPOOL_ERROR_UNREADABLE;
    return elf_read_loaded(&file->elf, address, buffer, size);
}

/* A relocatable object has no segments, and no addresses but those within each section. */
static int describe_file(unspool_space *space, const struct elf *elf, struct module_layout *layout)
{
    if (elf->segment_count != 0 && elf->type != ET_CORE)
        return module_layout_from_file(layout, space, elf, 0);
    if (elf->type != ET_REL)
        return UNSPOOL_ERROR_UNSUPPORTED;
    layout->end = UINT64_MAX;
    elf_read_build_id(elf, &layout->build_id);
    return 0;
}

static int discover_file(unspool_space *space, uint64_t address, enum module_use use,
                         struct module *module)
{
    (void)address, (void)use;
    struct file_space *own = file_space_of(space);
    if (own->module)
        return UNSPOOL_ERROR_NOT_FOUND;
    module->path = own->path;
    const struct image *file;
    int error = module_open_file(module, &file);
    if (error)
        return error;
    const struct arch *arch = elf_arch(&file->elf);
    if (!arch)
        return UNSPOOL_ERROR_UNSUPPORTED_MACHINE;
    space->arch = arch;
    space->return_address_mask = arch->return_address_mask;
    return describe_file(space, &file->elf, &module->layout);
}

static const struct space_backend file_backend = {.read = read_loaded_bytes,
                                                  .discover = discover_file};

struct module *file_space_module(unspool_space *space)
{
    return space->backend == &file_backend ? file_space_of(space)->module : NULL;
}

int unspool_space_open_file(const char *path, unspool_space **space)
{
    *space = NULL;
    if (!path)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    /* Any description will do until the file says which it needs. */
    *space = space_create(&file_backend, &HOST_ARCH, sizeof(struct file_space));
    if (!*space)
        return UNSPOOL_ERROR_NO_MEMORY;
    struct file_space *own = file_space_of(*space);
    own->path = arena_copy_string(&own->space.arena, path, strlen(path));
    struct module *module;
    int error = own->path ? space_add_module(*space, &module) : UNSPOOL_ERROR_NO_MEMORY;
    if (error) {
        unspool_space_close(*space);
        *space = NULL;
        return error;
    }
    own->module = module;
    return 0;
}
