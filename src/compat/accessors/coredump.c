/* libunwind-coredump: the accessors for a core file. */
#include "compat/target.h"
#include "compat/translate.h"
#include "elf/elf.h"
#include "os/file.h"
#include "unspool/remote.h"

#include <stdlib.h>
#include <unistd.h>

struct UCD_info {
    struct target target;
    unspool_threads *threads;
    size_t selected;
    /* For the program headers, which the space does not show. */
    struct file file;
    struct arena arena;
    struct elf elf;
};

static int core_start(struct target *target, unspool_cursor *cursor)
{
    struct UCD_info *core = (struct UCD_info *)target;
    return unspool_cursor_init_thread(cursor, core->threads, core->selected);
}

static bool core_open(struct UCD_info *core, const char *path)
{
    unspool_space *space;
    if (unspool_space_open_core(path, NULL, &space) < 0)
        return false;
    struct shared_space *shared = shared_space_add(space, shared_space_file_key(path));
    if (!shared)
        return false;
    target_adopt(&core->target, shared);

    /* A compressed core has no program headers to be read in place. */
    if (file_open(&core->file, path) == 0)
        elf_open(&core->elf, &core->file.source, 0, &core->arena);
    return unspool_space_arch(space) == unspool_space_arch(unspool_space_local()) &&
           unspool_threads_open(space, NULL, &core->threads) == 0 &&
           unspool_threads_count(core->threads) > 0;
}

static void core_close(struct UCD_info *core)
{
    unspool_threads_close(core->threads);
    shared_space_release(core->target.shared);
    arena_release(&core->arena);
    file_close(&core->file);
    free(core);
}

struct UCD_info *_UCD_create(const char *path)
{
    struct UCD_info *core = malloc(sizeof(*core));
    if (!core)
        return NULL;
    *core = (struct UCD_info){.target.start = core_start};
    if (core_open(core, path))
        return core;
    core_close(core);
    return NULL;
}

void _UCD_destroy(struct UCD_info *core)
{
    if (core)
        core_close(core);
}

int _UCD_get_num_threads(struct UCD_info *core)
{
    return (int)unspool_threads_count(core->threads);
}

void _UCD_select_thread(struct UCD_info *core, int index)
{
    if (index >= 0 && (size_t)index < unspool_threads_count(core->threads))
        core->selected = (size_t)index;
}

pid_t _UCD_get_pid(struct UCD_info *core)
{
    return unspool_threads_get(core->threads, core->selected)->tid;
}

int _UCD_get_cursig(struct UCD_info *core)
{
    return unspool_threads_get(core->threads, core->selected)->signal;
}

/* The file stands for the whole module that the segment is part of. If the core knows of none, the
 * segment is taken to be the file's first. */
static int add_backing_file(struct UCD_info *core, const struct elf_segment *segment,
                            const char *path)
{
    if (segment->type != PT_LOAD || access(path, R_OK) != 0 || target_lock(&core->target) < 0)
        return -1;

    unspool_space *space = core->target.shared->space;
    unspool_mapping mapping = {.size = sizeof(mapping),
                               .start = segment->address,
                               .end = segment->address + segment->memory_size,
                               .path = path};
    unspool_module module;
    if (unspool_space_module(space, mapping.start, &module) == 0) {
        mapping.start = module.start;
        mapping.end = module.end;
        mapping.build_id = module.build_id;
        mapping.build_id_size = module.build_id_size;
    }
    int result = unspool_space_add_mapping(space, &mapping);
    target_unlock(&core->target);
    return result < 0 ? -1 : 0;
}

int _UCD_add_backing_file_at_segment(struct UCD_info *core, int index, const char *path)
{
    struct elf_segment segment;
    if (!elf_segment_at(&core->elf, (uint32_t)index, &segment))
        return -1;
    return add_backing_file(core, &segment, path);
}

int _UCD_add_backing_file_at_vaddr(struct UCD_info *core, unsigned long address, const char *path)
{
    struct elf_segment segment;
    for (uint32_t index = 0; elf_segment_at(&core->elf, index, &segment); index++)
        if (segment.type == PT_LOAD && address - segment.address < segment.memory_size)
            return add_backing_file(core, &segment, path);
    return -1;
}

int _UCD_access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                    void *core)
{
    (void)space;
    struct target *target = core;
    if (write || target_lock(target) < 0)
        return -UNW_EINVAL;
    int result = unspool_space_read(target->shared->space, address, value, sizeof(*value));
    target_unlock(target);
    return result < 0 ? -UNW_EINVAL : 0;
}

int _UCD_access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                    void *core)
{
    (void)space;
    unspool_cursor cursor;
    if (write || target_start(core, &cursor) < 0)
        return -UNW_EINVAL;
    return translate_integer(&cursor, number, value);
}

int _UCD_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *core)
{
    (void)space, (void)cursor, (void)core;
    return -UNW_EINVAL;
}

/* Two steps of libunwind's _UCD_create, which it exports by accident. They take its own types. */
UNSPOOL_API int _UCD_get_mapinfo(struct UCD_info *core, void *segments, unsigned count);
UNSPOOL_API int _UCD_get_threadinfo(struct UCD_info *core, void *segments, unsigned count)
    __attribute__((alias("_UCD_get_mapinfo")));

int _UCD_get_mapinfo(struct UCD_info *core, void *segments, unsigned count)
{
    (void)core, (void)segments, (void)count;
    return -UNW_EINVAL;
}

/* Only the assembly in EXPORT_ACCESSORS may refer to this, which link-time optimization does not
 * see. */
__attribute__((used)) static unw_accessors_t core_accessors = {
    .find_proc_info = _UCD_find_proc_info,
    .put_unwind_info = _UCD_put_unwind_info,
    .get_dyn_info_list_addr = _UCD_get_dyn_info_list_addr,
    .access_mem = _UCD_access_mem,
    .access_reg = _UCD_access_reg,
    .access_fpreg = _UCD_access_fpreg,
    .resume = _UCD_resume,
    .get_proc_name = _UCD_get_proc_name,
    .get_elf_filename = _UCD_get_elf_filename,
};
EXPORT_ACCESSORS(_UCD_accessors, core_accessors);

__attribute__((constructor)) static void complete_accessors(void)
{
    accessors_complete_copy(&_UCD_accessors, &core_accessors);
}
