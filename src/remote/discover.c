/* Works out which module holds an address, from the mappings around it. */
#include "remote/remote.h"

#include "os/system.h"
#include "remote/file_set.h"

enum {
    /* In a small file from lld, every segment is mapped from offset 0 and looks like the header. */
    HEADER_CANDIDATES = 6,
    /* How many areas above a header are searched for program headers that have moved. */
    MOVED_SEGMENTS_REACH = 256,
    /* How far below its code a library may start in an archive, if memory does not tell. */
    ARCHIVE_SEARCH_LIMIT = 64 << 20
};

static bool is_same_file(const struct area *a, const struct area *b)
{
    return a->inode == b->inode && strcmp(a->path, b->path) == 0;
}

/* Tells whether the program headers, read at `address`, say that they are loaded there. */
static bool place_themselves(const struct elf *elf, uint64_t offset, uint64_t address)
{
    struct elf_segment first, load;
    if (!elf_find_segment(elf, PT_LOAD, &first))
        return false;
    uint64_t inner = address - elf->base + (first.address - first.offset);
    return elf_find_load(elf, inner, &load) && load.offset + (inner - load.address) == offset;
}

/* patchelf moves the program headers to a new segment, whose address is not its offset. Only the
 * mappings say where that is, and more than one may have that page of the file. */
int remote_open_image(struct remote *remote, uint64_t header, struct elf *elf, uint64_t *segments,
                      struct arena *arena)
{
    *segments = 0;
    int error = elf_open_image(elf, &remote->space.memory, header, arena);
    const struct area *head = areas_header_at(&remote->areas, header);
    if (error || !head || head->flags & AREA_ADDED || elf->segments.offset < head->end)
        return error;
    const uint64_t offset = elf->segments.offset - header;
    struct range *range = ranges_find(&remote->areas.ranges, header);
    for (int i = 0;
         i < MOVED_SEGMENTS_REACH && (range = ranges_next(&remote->areas.ranges, range->end));
         i++) {
        const struct area *area = range_value(range);
        uint64_t address = area->start + (offset - area->offset);
        if (!is_same_file(head, area) || !range_holds(range->start, range->end, address))
            continue;
        const struct module_layout moved = {.header = header, .segments = address};
        error = module_open_image(&moved, elf, &remote->space.memory, arena);
        if (error || place_themselves(elf, offset, address)) {
            *segments = address;
            return error;
        }
    }
    return UNSPOOL_ERROR_BAD_ELF;
}

/* Gives the module the path of `area`, in place of any that it has. `member` is where its own file
 * starts in that one. */
static int record_origin(struct module *module, const struct area *area, uint64_t member)
{
    const size_t path_size = strlen(area->path) + FILE_MEMBER_SUFFIX_SIZE;
    struct module_origin *origin = arena_allocate(&module->arena, sizeof *origin);
    char *path = arena_allocate(&module->arena, path_size);
    if (!origin || !path)
        return UNSPOOL_ERROR_NO_MEMORY;
    struct text text = text_over(path, path_size);
    text_add(&text, area->path);
    text_add_file_member(&text, member);
    *origin = (struct module_origin){
        .start = area->start,
        .end = area->end,
        .offset = area->offset,
        .device = area->device,
        .inode = area->inode,
        .member = member,
        .is_deleted = area->flags & AREA_DELETED,
    };
    /* No other thread can see the module yet. */
    atomic_store_explicit(&module->attachments[MODULE_BACKEND], &origin->attachment,
                          memory_order_relaxed);
    atomic_store_explicit(&module->path, path, memory_order_relaxed);
    return 0;
}

/* Tells whether `area` maps a segment as a loader would have with this bias, from an ELF file
 * that starts at `member`. */
static bool maps_segment(const struct area *area, const struct elf_segment *segment, uint64_t bias,
                         uint64_t member)
{
    if (segment->flags & PF_X && area->flags & AREA_NOT_CODE)
        return false;
    /* Some programs move their code to anonymous huge pages. */
    return !(area->flags & AREA_FILE) ||
           area_offset_of(area, segment->address + bias) == member + segment->offset;
}

/* Tells whether the file is loaded with its header at `header`, and holds `address` if so. A user
 * may have described just the one area, so there it is the only witness. */
static bool is_loaded_at(const struct remote *remote, const struct elf *elf, uint64_t header,
                         uint64_t member, uint64_t address, uint64_t *bias)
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
        bool is_here = elf_segment_maps(&segment, *bias, address);
        holds |= is_here;
        if (area->flags & AREA_ADDED) {
            if (is_here)
                return maps_segment(area, &segment, *bias, member);
        } else if (segment.file_size > 0) {
            const struct area *witness = areas_find(&remote->areas, start);
            if (!witness || !maps_segment(witness, &segment, *bias, member))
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
    return head && (is_same_file(head, area) || !(area->flags & (AREA_FILE | AREA_VDSO)))
               ? head->start
               : 0;
}

/* A piece of a file that is mapped alone must not claim its neighbours' addresses. */
static void confine_to_mapping(const struct remote *remote, uint64_t address,
                               struct module_layout *layout)
{
    const struct range *range = ranges_find(&remote->areas.ranges, address);
    layout->start = range->start;
    layout->end = range->end;
}

/* Tells whether `area` is another file, or generated code, in a gap between the file's segments. */
static bool is_intruder(const struct area *area, const struct area *head, const struct elf *elf,
                        uint64_t bias)
{
    if (area->flags & AREA_FILE ? is_same_file(area, head) : area->flags & AREA_NOT_CODE)
        return false;
    struct elf_segment segment;
    for (uint32_t i = 0; elf_segment_at(elf, i, &segment); i++)
        if (elf_segment_maps(&segment, bias, area->start))
            return false;
    return true;
}

/* The kernel leaves a program's gaps free for others. Where one is taken, the module is only the
 * part on the side that holds `address`. */
static void confine_between_intruders(const struct areas *areas, uint64_t header,
                                      const struct elf *elf, uint64_t address,
                                      struct module_layout *layout)
{
    const struct area *head = areas_header_at(areas, header);
    for (struct range *range = head ? ranges_next(&areas->ranges, head->end) : NULL;
         range && range->start < layout->end; range = ranges_next(&areas->ranges, range->end)) {
        if (range_holds(range->start, range->end, address) ||
            !is_intruder(range_value(range), head, elf, layout->bias))
            continue;
        if (range->start > address)
            layout->end = range->start;
        else
            layout->start = range->end;
    }
}

static bool read_loaded_layout(struct remote *remote, uint64_t header, uint64_t member,
                               uint64_t address, struct module *module)
{
    unspool_space *space = &remote->space;
    struct elf elf;
    uint64_t segments, bias;
    if (remote_open_image(remote, header, &elf, &segments, &module->arena) != 0 ||
        !is_loaded_at(remote, &elf, header, member, address, &bias) ||
        module_layout_from_image(&module->layout, space, &space->memory, header, segments) != 0)
        return false;
    confine_between_intruders(&remote->areas, header, &elf, address, &module->layout);
    return true;
}

static int discover_from_memory(struct remote *remote, uint64_t address, struct module *module)
{
    const struct area *area = areas_find(&remote->areas, address);
    for (unsigned i = 0; i < HEADER_CANDIDATES && !area->image_size; i++) {
        uint64_t header = guess_header(&remote->areas, area, i);
        if (!header || !read_loaded_layout(remote, header, 0, address, module))
            continue;
        if (area->build_id.size && !build_id_equal(&area->build_id, &module->layout.build_id))
            break;
        module->is_whole_image = area->flags & AREA_VDSO;
        const struct area *head = areas_header_at(&remote->areas, header);
        if (head && !(area->flags & AREA_ADDED))
            return record_origin(module, head, 0);
        confine_to_mapping(remote, address, &module->layout);
        return record_origin(module, area, 0);
    }
    return UNSPOOL_ERROR_NOT_FOUND;
}

static int open_area_file(const struct area *area, uint64_t member, struct module *module,
                          const struct image **file)
{
    module->layout = (struct module_layout){.build_id = area->build_id};
    int error = record_origin(module, area, member);
    if (!error && area->image_size) {
        void *image = arena_allocate(&module->arena, area->image_size);
        if (!image)
            return UNSPOOL_ERROR_NO_MEMORY;
        memcpy(image, area_image(area), area->image_size);
        error = module_use_image(module, image, area->image_size);
    }
    return error ? error : module_open_file(module, file);
}

/* Fills in the layout from the open file. Where the mappings show all of it loaded, it is all the
 * module's, whether or not its ELF header is among them. */
static int place_file(struct remote *remote, const struct elf *elf, uint64_t member,
                      uint64_t address, struct module *module)
{
    const struct area *area = areas_find(&remote->areas, address);
    const bool has_neighbours = !(area->flags & AREA_ADDED);
    uint64_t bias;
    for (unsigned i = 0; i < HEADER_CANDIDATES && has_neighbours && !member; i++) {
        uint64_t header = guess_header(&remote->areas, area, i);
        if (!header || !is_loaded_at(remote, elf, header, 0, address, &bias))
            continue;
        int error = module_layout_from_file(&module->layout, &remote->space, elf, bias);
        confine_between_intruders(&remote->areas, header, elf, address, &module->layout);
        return error;
    }
    struct elf_segment first;
    if (area->flags & AREA_NOT_CODE || !elf_find_segment(elf, PT_LOAD, &first) ||
        !module_bias_from_mapping(elf, area->start, area->offset - member, &bias))
        return UNSPOOL_ERROR_NOT_FOUND;
    int error = module_layout_from_file(&module->layout, &remote->space, elf, bias);
    const uint64_t header = bias + (first.address - first.offset);
    if (has_neighbours && is_loaded_at(remote, elf, header, member, address, &bias))
        confine_between_intruders(&remote->areas, module->layout.start, elf, address,
                                  &module->layout);
    else
        confine_to_mapping(remote, address, &module->layout);
    return error;
}

static int discover_in_file(struct remote *remote, uint64_t member, uint64_t address,
                            struct module *module)
{
    const struct area *area = areas_find(&remote->areas, address);
    const struct image *file;
    int error = open_area_file(area, member, module, &file);
    if (!error)
        return place_file(remote, &file->elf, member, address, module);
    if (error == UNSPOOL_ERROR_NO_MEMORY)
        return error;
    if (error == UNSPOOL_ERROR_BAD_ELF || area->flags & AREA_NOT_CODE)
        return UNSPOOL_ERROR_NOT_FOUND;
    /* With no file and no header, the path and the file offset are still worth telling. */
    module->layout.bias = area->start - (area->offset - member);
    confine_to_mapping(remote, address, &module->layout);
    return 0;
}

/* Finds the next mapping of the same file below `area`, past a few others. Returns NULL if there is
 * none. */
static const struct area *same_file_below(const struct areas *areas, const struct area *area)
{
    const struct area *below = area;
    for (unsigned step = 0; step < HEADER_CANDIDATES && below; step++) {
        below = range_value(ranges_previous(&areas->ranges, below->start));
        if (below && is_same_file(below, area))
            return below;
    }
    return NULL;
}

/* Looks in memory for the header of a library that is mapped from inside an archive. */
static int discover_member_from_memory(struct remote *remote, uint64_t address,
                                       struct module *module)
{
    const struct area *head = areas_find(&remote->areas, address);
    if (!(head->flags & AREA_FILE) || head->flags & AREA_ADDED)
        return UNSPOOL_ERROR_NOT_FOUND;
    for (unsigned i = 0; head && head->offset > 0 && i < HEADER_CANDIDATES; i++) {
        if (read_loaded_layout(remote, head->start, head->offset, address, module))
            return record_origin(module, head, head->offset);
        head = same_file_below(&remote->areas, head);
    }
    return UNSPOOL_ERROR_NOT_FOUND;
}

static bool open_archive(struct module *module, struct file *archive)
{
    char buffer[AREA_PATH_LIMIT];
    for (unsigned attempt = 0;; attempt++) {
        struct text path = text_over(buffer, sizeof buffer);
        if (!module->space->backend->locate_file(module->space, module, attempt, &path))
            return false;
        if (path.length > 0 && !text_is_truncated(&path) && file_open(archive, buffer) == 0)
            return true;
    }
}

/* A core or a profile has no header in memory, so the archive itself is searched, page by page down
 * from the mapped code. Returns where the nearest ELF file starts, or 0. */
static uint64_t search_archive(const struct area *area, struct module *module)
{
    /* A JIT's shared memory is listed as deleted, and reading its holes would fill them. */
    struct file archive;
    if (area->flags & (AREA_NOT_CODE | AREA_DELETED) || area->image_size || area->offset == 0 ||
        !open_archive(module, &archive))
        return 0;
    uint64_t start = align_down(area->offset, SMALLEST_PAGE_SIZE);
    for (char magic[SELFMAG]; start > 0; start -= SMALLEST_PAGE_SIZE) {
        bool is_in_reach = area->offset - start <= ARCHIVE_SEARCH_LIMIT &&
                           source_read(&archive.source, start, magic, sizeof magic) == 0;
        if (!is_in_reach)
            start = 0;
        if (!is_in_reach || memcmp(magic, ELFMAG, sizeof magic) == 0)
            break;
    }
    file_close(&archive);
    return start;
}

int remote_discover_from_file(struct remote *remote, uint64_t address, struct module *module)
{
    const struct area *area = areas_find(&remote->areas, address);
    if (!area || !(area->flags & AREA_FILE))
        return UNSPOOL_ERROR_NOT_FOUND;
    /* A profiler meets the same few libraries in thousands of short processes. */
    const struct image *known =
        remote->files && area->flags & AREA_ADDED && !area->image_size && !remote->sysroot
            ? file_set_join_known(remote->files, module, area->path, &area->build_id)
            : NULL;
    if (known) {
        module->layout = (struct module_layout){0};
        int error = record_origin(module, area, 0);
        return error ? error : place_file(remote, &known->elf, 0, address, module);
    }
    int error = discover_in_file(remote, 0, address, module);
    const bool is_misfit = error == UNSPOOL_ERROR_NOT_FOUND ||
                           (!error && module->file_error == UNSPOOL_ERROR_MISMATCH);
    const uint64_t member = is_misfit ? search_archive(area, module) : 0;
    if (!member)
        return error;
    /* No other thread can see the module yet. */
    image_close(atomic_exchange(&module->file, NULL));
    module->file_error = 0;
    return discover_in_file(remote, member, address, module);
}

/* Its ID, its tables and its code are all those of a build that has never run. */
static void disown_contents(struct remote *remote, struct module *module)
{
    const struct module_layout *layout = &module->layout;
    module->layout = (struct module_layout){
        .start = layout->start, .end = layout->end, .bias = layout->bias, .code = layout->code};
    image_close(atomic_exchange(&module->file, NULL));
    module->file_error = UNSPOOL_ERROR_MISMATCH;
    ((struct module_origin *)module_origin(module))->is_overwritten = true;
    if (!remote->has_overwritten_modules)
        space_warn(&remote->space, module_path(module),
                   "another file was copied over it after it was loaded; not used");
    remote->has_overwritten_modules = true;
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
        error = discover_member_from_memory(remote, address, module);
    if (error == UNSPOOL_ERROR_NOT_FOUND)
        error = remote_discover_from_file(remote, address, module);
    if (!error && remote->is_overwritten && remote->is_overwritten(remote, module))
        disown_contents(remote, module);
    else if (!error && remote->files)
        file_set_join(remote->files, module);
    remote->is_discovering = false;
    /* An anonymous area can begin as a module's zeroed data, and go on as something else. */
    bool may_be_mixed = !(area->flags & AREA_FILE) && area->flags & AREA_NOT_CODE;
    if (error == UNSPOOL_ERROR_NOT_FOUND && !may_be_mixed)
        area->flags |= AREA_NO_MODULE;
    return error;
}
