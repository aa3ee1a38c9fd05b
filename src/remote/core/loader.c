/* Finds the modules of a core that does not list its mapped files, as those of qemu and of old
 * kernels do not. The auxiliary vector places the executable, whose DT_DEBUG entry leads to the
 * loader's list of libraries (<link.h>). */
#include "remote/core/core.h"

enum {
    LOADED_FILES_LIMIT = 4096,
    DYNAMIC_ENTRIES_LIMIT = 1024,
    /* Fields, in words. */
    DEBUG_FIRST_MAP = 1,
    MAP_BIAS = 0,
    MAP_NAME = 1,
    MAP_DYNAMIC = 2,
    MAP_NEXT = 3
};

/* Returns the file, or NULL after a warning. */
static struct image *open_loaded_file(struct core *core, const char *path, const char *sysroot)
{
    char buffer[AREA_PATH_LIMIT];
    struct text rooted = text_over(buffer, sizeof buffer);
    text_add(&rooted, sysroot ? sysroot : "");
    text_add(&rooted, "/");
    text_add(&rooted, path);
    struct image *file = NULL;
    int error = sysroot && image_open(buffer, &file) == 0 ? 0 : image_open(path, &file);
    if (!error && file->elf.machine != core->remote.space.arch->machine)
        error = UNSPOOL_ERROR_MISMATCH;
    if (!error)
        return file;
    space_warn(&core->remote.space, path, unspool_error_text(error));
    image_close(file);
    return NULL;
}

static int add_loaded_areas(struct core *core, const char *path, const struct elf *elf,
                            uint64_t bias)
{
    struct elf_segment segment;
    for (uint32_t i = 0; elf_segment_at(elf, i, &segment); i++) {
        uint64_t start = segment.address + bias;
        const struct area area = {
            .start = align_down(start, SMALLEST_PAGE_SIZE),
            .end = align_up(start + segment.file_size, SMALLEST_PAGE_SIZE),
            .offset = align_down(segment.offset, SMALLEST_PAGE_SIZE),
            .flags = AREA_FILE | (segment.flags & PF_X ? 0U : AREA_NOT_CODE),
        };
        if (segment.type != PT_LOAD || area.start >= area.end)
            continue;
        int error = areas_add(&core->remote.areas, &area, path, strlen(path), NULL);
        if (error)
            return error;
    }
    return 0;
}

static uint64_t dynamic_address(const struct elf *elf, uint64_t bias)
{
    struct elf_segment segment;
    return elf_find_segment(elf, PT_DYNAMIC, &segment) ? segment.address + bias : 0;
}

static uint64_t read_field(struct core *core, uint64_t address, unsigned index)
{
    unspool_space *space = &core->remote.space;
    return remote_read_word(space, address + (uint64_t)index * space->arch->word_size);
}

static uint64_t find_first_map(struct core *core, uint64_t dynamic)
{
    for (unsigned i = 0; dynamic && i < DYNAMIC_ENTRIES_LIMIT; i++) {
        uint64_t tag = read_field(core, dynamic, 2 * i);
        if (tag == DT_NULL)
            break;
        if (tag == DT_DEBUG)
            return read_field(core, read_field(core, dynamic, 2 * i + 1), DEBUG_FIRST_MAP);
    }
    return 0;
}

static int add_library(struct core *core, uint64_t map)
{
    unspool_space *space = &core->remote.space;
    const uint64_t bias = read_field(core, map, MAP_BIAS);
    const uint64_t dynamic = read_field(core, map, MAP_DYNAMIC);
    char path[AREA_PATH_LIMIT];
    /* The executable is placed already, and the vDSO has a bare name. */
    if (areas_find(&core->remote.areas, dynamic) ||
        unspool_space_read_string(space, read_field(core, map, MAP_NAME), path, sizeof path) < 0 ||
        !strchr(path, '/'))
        return 0;
    struct image *file = open_loaded_file(core, path, core->remote.sysroot);
    int error = 0;
    if (file) {
        if ((dynamic_address(&file->elf, bias) & arch_address_mask(space->arch)) == dynamic)
            error = add_loaded_areas(core, path, &file->elf, bias);
        else
            space_warn(space, path, unspool_error_text(UNSPOOL_ERROR_MISMATCH));
    }
    image_close(file);
    return error;
}

/* Sets `*dynamic` if the executable can be placed. */
static int add_executable(struct core *core, const char *path, const char *sysroot,
                          uint64_t *dynamic)
{
    struct image *file = open_loaded_file(core, path, sysroot);
    int error = 0;
    if (file) {
        uint64_t bias = core->notes.entry - file->elf.entry;
        if (file->elf.type == ET_EXEC ? bias == 0 : bias % SMALLEST_PAGE_SIZE == 0) {
            error = add_loaded_areas(core, path, &file->elf, bias);
            *dynamic = dynamic_address(&file->elf, bias);
        } else {
            space_warn(&core->remote.space, path, unspool_error_text(UNSPOOL_ERROR_MISMATCH));
        }
    }
    image_close(file);
    return error;
}

int core_find_loaded_files(struct core *core, const char *executable)
{
    unspool_space *space = &core->remote.space;
    char recorded[AREA_PATH_LIMIT];
    if (!core->notes.entry)
        return 0;
    if (!executable && unspool_space_read_string(space, core->notes.executable_name, recorded,
                                                 sizeof recorded) < 0) {
        space_warn(space, "the core file", "it does not say where its executable is");
        return 0;
    }
    uint64_t dynamic = 0;
    int error = executable ? add_executable(core, executable, NULL, &dynamic)
                           : add_executable(core, recorded, core->remote.sysroot, &dynamic);
    uint64_t map = find_first_map(core, dynamic);
    for (int i = 0; map && !error && i < LOADED_FILES_LIMIT; i++) {
        error = add_library(core, map);
        map = read_field(core, map, MAP_NEXT);
    }
    return error;
}
