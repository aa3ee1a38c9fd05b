/* libunwind-coredump: the accessors for a core file. */
#include "compat/target.h"
#include "compat/translate.h"
#include "unspool/remote.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

struct UCD_info {
    struct target target;
    unspool_threads *threads;
    size_t selected;
    /* For the program headers, which the space does not show. */
    int descriptor;
    uint64_t segments;
    uint32_t segment_count;
};

static int core_start(struct target *target, unspool_cursor *cursor)
{
    struct UCD_info *core = (struct UCD_info *)target;
    return unspool_cursor_init_thread(cursor, core->threads, core->selected);
}

static bool read_file(const struct UCD_info *core, uint64_t offset, void *buffer, size_t size)
{
    return pread(core->descriptor, buffer, size, (off_t)offset) == (ssize_t)size;
}

/* A count too large for the ELF header is in section 0 (elf(5)), which a truncated core has lost.
 */
static bool find_segments(struct UCD_info *core)
{
    ElfW(Ehdr) header;
    ElfW(Shdr) first;
    if (!read_file(core, 0, &header, sizeof(header)))
        return false;
    bool is_extended = header.e_phnum == PN_XNUM && header.e_shoff != 0 &&
                       read_file(core, header.e_shoff, &first, sizeof(first));
    core->segments = header.e_phoff;
    core->segment_count = is_extended ? first.sh_info : header.e_phnum;
    return true;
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

    core->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return core->descriptor >= 0 &&
           unspool_space_arch(space) == unspool_space_arch(unspool_space_local()) &&
           find_segments(core) && unspool_threads_open(space, NULL, &core->threads) == 0 &&
           unspool_threads_count(core->threads) > 0;
}

static void core_close(struct UCD_info *core)
{
    unspool_threads_close(core->threads);
    shared_space_release(core->target.shared);
    if (core->descriptor >= 0)
        close(core->descriptor);
    free(core);
}

struct UCD_info *_UCD_create(const char *path)
{
    struct UCD_info *core = malloc(sizeof(*core));
    if (!core)
        return NULL;
    *core = (struct UCD_info){.target.start = core_start, .descriptor = -1};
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

static bool read_segment(const struct UCD_info *core, int index, ElfW(Phdr) * segment)
{
    return index >= 0 && (uint32_t)index < core->segment_count &&
           read_file(core, core->segments + (uint64_t)index * sizeof(*segment), segment,
                     sizeof(*segment));
}

/* The file stands for the whole module that the segment is part of. If the core knows of none, the
 * segment is taken to be the file's first. */
static int add_backing_file(struct UCD_info *core, const ElfW(Phdr) * segment, const char *path)
{
    if (segment->p_type != PT_LOAD || access(path, R_OK) != 0 || target_lock(&core->target) < 0)
        return -1;

    unspool_space *space = core->target.shared->space;
    unspool_mapping mapping = {.size = sizeof(mapping),
                               .start = segment->p_vaddr,
                               .end = (uint64_t)segment->p_vaddr + segment->p_memsz,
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
    ElfW(Phdr) segment;
    return read_segment(core, index, &segment) ? add_backing_file(core, &segment, path) : -1;
}

int _UCD_add_backing_file_at_vaddr(struct UCD_info *core, unsigned long address, const char *path)
{
    ElfW(Phdr) segment;
    for (int index = 0; read_segment(core, index, &segment); index++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz)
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

unw_accessors_t _UCD_accessors = {
    .find_proc_info = _UCD_find_proc_info,
    .put_unwind_info = _UCD_put_unwind_info,
    .get_dyn_info_list_addr = _UCD_get_dyn_info_list_addr,
    .access_mem = _UCD_access_mem,
    .access_reg = _UCD_access_reg,
    .access_fpreg = _UCD_access_fpreg,
    .resume = _UCD_resume,
    .get_proc_name = _UCD_get_proc_name,
};
