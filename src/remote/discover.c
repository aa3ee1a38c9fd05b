/* Works out which module holds an address, from the mappings around it. */
#include "remote/remote.h"

#include "base/system.h"

enum {
    /* In a small file from lld, every segment is mapped from offset 0 and looks like the header. */
    HEADER_CANDIDATES = 6
};

/* Gives the module the path of `area`, in place of any that it has. */
static int record_origin(struct module *module, const struct area *area)
{
    struct module_origin *origin = arena_allocate(&module->arena, sizeof *origin);
    const char *path = arena_copy_string(&module->arena, area->path, strlen(area->path));
    if (!origin || !path)
        return UNSPOOL_ERROR_NO_MEMORY;
    *origin = (struct module_origin){
        .start = area->start,
        .end = area->end,
        .offset = area->offset,
        .device = area->device,
        .inode = area->inode,
        .is_deleted = area->flags & AREA_DELETED,
    };
    /* No other thread can see the module yet. */
    atomic_store_explicit(&module->attachments[MODULE_BACKEND], &origin->attachment,
                          memory_order_relaxed);
    atomic_store_explicit(&module->path, path, memory_order_relaxed);
    return 0;
}

/* Tells whether `area` maps a segment as a loader would have with this bias. */
static bool maps_segment(const struct area *area, const struct elf_segment *segment, uint64_t bias)
{
    if (segment->flags & PF_X && area->flags & AREA_NOT_CODE)
        return false;
    /* Some programs move their code to anonymous huge pages. */
    return !(area->flags & AREA_FILE) ||
           area_offset_of(area, segment->address + bias) == segment->offset;
}

/* Tells whether the file is loaded with its header at `header`, and holds `address` if so. A user
 * may have described just the one area, so there it is the only witness. */
static bool is_loaded_at(const struct remote *remote, const struct elf *elf, uint64_t header,
                         uint64_t address, uint64_t *bias)
{
    const struct area *area = areas_find(&remote->areas, address);
    struct elf_segment segment;
    if (!elf_find_segment(elf, PT_LOAD, &segment))
        return false;
    *bias = header - (segment.address - segment.offset);
    bool holds = false;
    for (uint32_t i = 0; elf_segment_at(elf, i, &segment); i++) {
        if (segment.type != PT_LOAD)
            continue;
        uint64_t start = segment.address + *bias;
        bool is_here =
            range_holds(align_down(start, SMALLEST_PAGE_SIZE),
                        align_up(start + segment.memory_size, SMALLEST_PAGE_SIZE), address);
        holds |= is_here;
        if (area->flags & AREA_ADDED) {
            if (is_here)
                return maps_segment(area, &segment, *bias);
        } else if (segment.file_size > 0) {
            const struct area *witness = areas_find(&remote->areas, start);
            if (!witness || !maps_segment(witness, &segment, *bias))
                return false;
        }
    }
    return holds;
}

/* Gives the `index`th address where the header of the module around `area` may be, or 0. */
static uint64_t guess_header(struct areas *areas, const struct area *area, unsigned index)
{
    if (area->flags & AREA_ADDED) {
        uint64_t distance = area->offset + (uint64_t)index * SMALLEST_PAGE_SIZE;
        return area->flags & (AREA_FILE | AREA_VDSO) && distance < area->start
                   ? area->start - distance
                   : 0;
    }
    const struct area *head =
        area_is_header(area) ? area : areas_header_at(areas, areas_header_below(areas, area));
    for (; head && index > 0; index--)
        head = areas_header_at(areas, areas_header_below(areas, head));
    bool is_same_file = head && head->inode == area->inode && strcmp(head->path, area->path) == 0;
    return head && (is_same_file || !(area->flags & (AREA_FILE | AREA_VDSO))) ? head->start : 0;
}

/* A piece of a file that is mapped alone must not claim its neighbours' addresses. */
static void confine_to_mapping(const struct remote *remote, uint64_t address,
                               struct module_layout *layout)
{
    const struct range *range = ranges_find(&remote->areas.ranges, address);
    layout->start = range->start;
    layout->end = range->end;
}

static bool read_loaded_layout(struct remote *remote, uint64_t header, uint64_t address,
                               struct module *module)
{
    const struct source *memory = &remote->space.memory;
    struct elf elf;
    uint64_t bias;
    return elf_open_image(&elf, memory, header, &module->arena) == 0 &&
           is_loaded_at(remote, &elf, header, address, &bias) &&
           module_layout_from_memory(&module->layout, &remote->space, memory, header) == 0;
}

static int discover_from_memory(struct remote *remote, uint64_t address, struct module *module)
{
    const struct area *area = areas_find(&remote->areas, address);
    for (unsigned i = 0; i < HEADER_CANDIDATES && !area->image_size; i++) {
        uint64_t header = guess_header(&remote->areas, area, i);
        if (!header || !read_loaded_layout(remote, header, address, module))
            continue;
        if (area->build_id.size && !build_id_equal(&area->build_id, &module->layout.build_id))
            break;
        module->is_whole_image = area->flags & AREA_VDSO;
        const struct area *head = areas_header_at(&remote->areas, header);
        if (head && !(area->flags & AREA_ADDED))
            return record_origin(module, head);
        confine_to_mapping(remote, address, &module->layout);
        return record_origin(module, area);
    }
    return UNSPOOL_ERROR_NOT_FOUND;
}

static int open_area_file(const struct area *area, struct module *module,
                          const struct module_file **file)
{
    module->layout = (struct module_layout){.build_id = area->build_id};
    int error = record_origin(module, area);
    if (!error && area->image_size) {
        void *image = arena_allocate(&module->arena, area->image_size);
        if (!image)
            return UNSPOOL_ERROR_NO_MEMORY;
        memcpy(image, area_image(area), area->image_size);
        error = module_use_image(module, image, area->image_size);
    }
    return error ? error : module_open_file(module, file);
}

int remote_discover_from_file(struct remote *remote, uint64_t address, struct module *module)
{
    const struct area *area = areas_find(&remote->areas, address);
    if (!area || !(area->flags & AREA_FILE))
        return UNSPOOL_ERROR_NOT_FOUND;
    const struct module_file *file;
    int error = open_area_file(area, module, &file);
    if (error == UNSPOOL_ERROR_NO_MEMORY)
        return error;
    if (error && (error == UNSPOOL_ERROR_BAD_ELF || area->flags & AREA_NOT_CODE))
        return UNSPOOL_ERROR_NOT_FOUND;
    if (error) {
        /* With no file and no header, the path and the file offset are still worth telling. */
        module->layout.bias = area->start - area->offset;
        confine_to_mapping(remote, address, &module->layout);
        return 0;
    }
    uint64_t bias;
    for (unsigned i = 0; i < HEADER_CANDIDATES && !(area->flags & AREA_ADDED); i++) {
        uint64_t header = guess_header(&remote->areas, area, i);
        if (header && is_loaded_at(remote, &file->elf, header, address, &bias))
            return module_layout_from_file(&module->layout, &remote->space, &file->elf, bias);
    }
    if (area->flags & AREA_NOT_CODE ||
        !module_bias_from_mapping(&file->elf, area->start, area->offset, &bias))
        return UNSPOOL_ERROR_NOT_FOUND;
    error = module_layout_from_file(&module->layout, &remote->space, &file->elf, bias);
    confine_to_mapping(remote, address, &module->layout);
    return error;
}

int remote_discover(unspool_space *space, uint64_t address, enum module_use use,
                    struct module *module)
{
    (void)use;
    struct remote *remote = remote_of(space);
    struct area *area = areas_find(&remote->areas, address);
    if (!area || area->flags & AREA_NO_MODULE || remote->is_discovering)
        return UNSPOOL_ERROR_NOT_FOUND;
    remote->is_discovering = true;
    int error = discover_from_memory(remote, address, module);
    if (error == UNSPOOL_ERROR_NOT_FOUND)
        error = remote_discover_from_file(remote, address, module);
    remote->is_discovering = false;
    /* An anonymous area can begin as a module's zeroed data, and go on as something else. */
    bool may_be_mixed = !(area->flags & AREA_FILE) && area->flags & AREA_NOT_CODE;
    if (error == UNSPOOL_ERROR_NOT_FOUND && !may_be_mixed)
        area->flags |= AREA_NO_MODULE;
    return error;
}
