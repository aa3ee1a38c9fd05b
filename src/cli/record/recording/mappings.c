/* Keeps each process's mappings in a list of its own, because a child starts with its parent's and
 * most children are never sampled. A snapshot space is made from the list when one is needed. */
#include "cli/record/recording/mappings.h"

#include "base/container/sort.h"
#include "base/hash.h"
#include "cli/cli.h"
#include "os/file.h"
#include "os/proc/maps.h"
#include "os/proc/procfs.h"
#include "os/system.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    MEMORY_PIECE_SIZE = 1024,
    MEMORY_PIECES = 256,
    MAPS_BUFFER_SIZE = 16 << 10,
    /* A space looks for a file's ELF header at most this far below where its offset 0 would be. */
    HEADER_SEARCH_REACH = 64 << 10
};

/* Walks read generated code, and the stacks that a runtime has switched from, a few bytes at a
 * time. */
struct memory_piece {
    uint64_t epoch;
    uint64_t address;
    int pid;
    int error;
    uint8_t bytes[MEMORY_PIECE_SIZE];
};

static const char deleted_suffix[] = " (deleted)";

static struct code_mapping *mapping_at(const struct recorded_process *process, size_t index)
{
    return (struct code_mapping *)process->mappings.items + index;
}

static uint64_t end_at(const void *mappings, size_t index)
{
    return ((const struct code_mapping *)mappings)[index].end;
}

/* Returns the index of the first mapping that ends after `address`. */
static size_t first_ending_after(const struct recorded_process *process, uint64_t address)
{
    return keys_rank(process->mappings.items, process->mappings.count, end_at, address);
}

struct code_mapping *mappings_find(const struct recorded_process *process, uint64_t address)
{
    size_t index = first_ending_after(process, address);
    return index < process->mappings.count && mapping_at(process, index)->start <= address
               ? mapping_at(process, index)
               : NULL;
}

static struct code_mapping *insert_mapping(struct recorded_process *process,
                                           const struct code_mapping *added)
{
    struct vector *all = &process->mappings;
    size_t first = first_ending_after(process, added->start), last = first, count = 0;
    while (last < all->count && mapping_at(process, last)->start < added->end)
        last++;
    struct code_mapping pieces[3];
    if (first < last && mapping_at(process, first)->start < added->start) {
        pieces[count] = *mapping_at(process, first);
        pieces[count++].end = added->start;
    }
    const size_t place = first + count;
    pieces[count++] = *added;
    if (first < last && mapping_at(process, last - 1)->end > added->end) {
        struct code_mapping *rest = &pieces[count++];
        *rest = *mapping_at(process, last - 1);
        rest->offset += added->end - rest->start;
        rest->start = added->end;
    }
    must_succeed(vector_reserve(all, all->count + count, sizeof *added, &process->arena));
    memmove(mapping_at(process, first + count), mapping_at(process, last),
            (all->count - last) * sizeof *added);
    memcpy(mapping_at(process, first), pieces, count * sizeof *added);
    all->count += count - (last - first);
    return mapping_at(process, place);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The kernel gives some anonymous memory a name that looks like a path. */
static bool is_anonymous(const char *path)
{
    if (path[0] != '/')
        return strcmp(path, "[vdso]") != 0;
    return starts_with(path, "//anon") || starts_with(path, "/dev/zero") ||
           starts_with(path, "/anon_hugepage") || starts_with(path, "/SYSV");
}

static const struct mapped_file *intern_file(struct recording *recording,
                                             const unspool_mapping *mapping, uint64_t inode)
{
    size_t length = strlen(mapping->path), suffix = sizeof deleted_suffix - 1;
    struct file_stamp stamp;
    if (length > suffix && strcmp(mapping->path + length - suffix, deleted_suffix) == 0 &&
        file_stamp_path(mapping->path, &stamp) != 0)
        length -= suffix;
    uint64_t key = hash_bytes(inode, mapping->path, length);
    key = hash_bytes(key, mapping->build_id, mapping->build_id_size);
    struct mapped_file *file = map_get(&recording->files, key);
    if (file)
        return file;
    file = must_have(arena_allocate(&recording->arena, sizeof *file + length + 1));
    memcpy(file->path, mapping->path, length);
    file->inode = inode;
    file->build_id_size = mapping->build_id_size;
    if (mapping->build_id_size)
        memcpy(file->build_id, mapping->build_id, mapping->build_id_size);
    must_succeed(map_put(&recording->files, key, file, &recording->arena));
    return file;
}

/* The vDSO is no file, but on one kernel all processes of an architecture have the same. */
static void offer_own_vdso(const struct recorded_process *process, unspool_mapping *mapping)
{
    unspool_module own;
    if (process->arch != unspool_space_arch(unspool_space_local()) ||
        unspool_space_module(unspool_space_local(), getauxval(AT_SYSINFO_EHDR), &own) != 0)
        return;
    mapping->image = pointer_to(own.start);
    mapping->image_size = (size_t)(align_up(own.end, getauxval(AT_PAGESZ)) - own.start);
}

struct rooted_path {
    char text[sizeof(struct procfs_path) + PATH_MAX];
};

/* Finds the file that a process knows by `file`'s path. Returns false if there is none, or if it
 * cannot be the one that was mapped. */
static bool find_in_place(const struct recording *recording, const struct recorded_process *process,
                          const struct mapped_file *file, struct rooted_path *path,
                          struct file_stamp *stamp)
{
    snprintf(path->text, sizeof path->text, "%s%s",
             process->has_other_root ? procfs_path(process->pid, "root").text : "", file->path);
    return file_stamp_path(path->text, stamp) == 0 &&
           (!file->inode || stamp->inode == file->inode) &&
           (!recording->end_date || stamp->modified <= recording->end_date);
}

/* Returns a sum that lasts as long as the recording. */
static uint64_t *sum_mapped_file(struct recording *recording,
                                 const struct recorded_process *process,
                                 const struct code_mapping *code)
{
    struct rooted_path path;
    struct file_stamp stamp;
    const bool is_found =
        code && code->file && find_in_place(recording, process, code->file, &path, &stamp);
    const uint64_t key = is_found ? hash_bytes(0, &stamp, sizeof stamp) : 0;
    uint64_t *sum = map_get(&recording->checksums, key);
    if (sum)
        return sum;
    sum = must_have(arena_allocate(&recording->arena, sizeof *sum));
    must_succeed(map_put(&recording->checksums, key, sum, &recording->arena));
    struct file file;
    if (is_found && file_open(&file, path.text) == 0) {
        if (file_checksum(&file, sum) != 0)
            *sum = 0;
        file_close(&file);
    }
    return sum;
}

uint64_t mappings_checksum(struct recording *recording, struct recorded_process *process,
                           const unspool_module *module, uint64_t address)
{
    const uint64_t key = hash_bytes(module->start, module->path, strlen(module->path));
    uint64_t *sum = map_get(&process->checksums, key);
    if (sum)
        return *sum;
    if (!process->snapshot)
        mappings_read(recording, process, process->threads->tid);
    sum = sum_mapped_file(recording, process, mappings_find(process, address));
    must_succeed(map_put(&process->checksums, key, sum, &process->arena));
    return *sum;
}

static void add_to_snapshot(const struct recording *recording, struct recorded_process *process,
                            struct code_mapping *code)
{
    const struct mapped_file *file = code->file;
    char replaced[PATH_MAX + sizeof deleted_suffix];
    unspool_mapping mapping = {
        .size = sizeof mapping, .start = code->start, .end = code->end, .offset = code->offset};
    if (file) {
        mapping.path = file->path;
        mapping.build_id = file->build_id;
        mapping.build_id_size = file->build_id_size;
        if (file->path[0] == '[')
            offer_own_vdso(process, &mapping);
        struct rooted_path path;
        struct file_stamp stamp;
        code->is_read_from_file =
            mapping.image || find_in_place(recording, process, file, &path, &stamp);
    }
    /* No build ID would show that the file which has taken its place is another. */
    if (file && file->path[0] == '/' && !file->build_id_size && !code->is_read_from_file) {
        snprintf(replaced, sizeof replaced, "%s%s", file->path, deleted_suffix);
        mapping.path = replaced;
    }
    unspool_space_add_mapping(process->snapshot, &mapping);
}

void mappings_add(struct recording *recording, struct recorded_process *process,
                  const unspool_mapping *mapping, uint64_t inode)
{
    if (mapping->start >= mapping->end)
        return;
    struct code_mapping code = {
        .start = mapping->start, .end = mapping->end, .offset = mapping->offset};
    if (!is_anonymous(mapping->path))
        code.file = intern_file(recording, mapping, inode);
    if (code.file && process->awaits_executable) {
        process_set_program(process, process->program, code.file->path);
        process->awaits_executable = false;
    }
    /* A JIT that switches its pages between writable and executable reports them each time. */
    const struct code_mapping *known = mappings_find(process, code.start);
    if (known && known->end >= code.end && known->file == code.file &&
        (!code.file || known->start - known->offset == code.start - code.offset))
        return;
    if (known && code.file) /* A rebuilt plug-in may have taken its predecessor's place. */
        process->checksums = (struct map){0};
    struct code_mapping *added = insert_mapping(process, &code);
    if (process->snapshot)
        add_to_snapshot(recording, process, added);
}

struct mapping_listing {
    struct recording *recording;
    struct recorded_process *process;
    int tid;
};

/* After `cp` the inode is the same, and only the process's memory shows that the build is not. */
static bool is_overwritten(const struct mapping_listing *listing, uint64_t address)
{
    unspool_space *live = process_live_space(listing->recording, listing->process);
    unspool_module module;
    char byte;
    return live && unspool_space_module(live, address, &module) == 0 &&
           unspool_space_read(live, address, &byte, 1) == UNSPOOL_ERROR_MISMATCH;
}

static int add_listed(void *data, const struct mapping *listed)
{
    const struct mapping_listing *listing = data;
    char path[PATH_MAX];
    if (!listed->executable)
        return 0;
    /* The list writes a newline as \012, and the link does not. */
    const struct procfs_path link = procfs_mapping_path(listing->tid, listed->start, listed->end);
    if (!memchr(listed->path, '\\', listed->path_length) ||
        system_read_link(link.text, path, sizeof path) != 0)
        snprintf(path, sizeof path, "%.*s", (int)listed->path_length, listed->path);
    const unspool_mapping mapping = {
        .start = listed->start, .end = listed->end, .offset = listed->offset, .path = path};
    mappings_add(listing->recording, listing->process, &mapping,
                 listed->inode && is_overwritten(listing, listed->start) ? UINT64_MAX
                                                                         : listed->inode);
    return 0;
}

int mappings_read(struct recording *recording, struct recorded_process *process, int tid)
{
    char buffer[MAPS_BUFFER_SIZE];
    process->awaits_executable = false;
    return maps_list(procfs_path(tid, "maps").text, buffer, sizeof buffer, add_listed,
                     &(struct mapping_listing){recording, process, tid});
}

void mappings_inherit(struct recorded_process *child, const struct recorded_process *parent)
{
    const struct vector *all = &parent->mappings;
    if (all->count > 0)
        child->mappings =
            (struct vector){must_have(vector_copy(all, sizeof(struct code_mapping), &child->arena)),
                            all->count, all->count};
}

/* A process that has ended has no root to compare. */
static void notice_other_root(const struct recording *recording, struct recorded_process *process)
{
    struct file_stamp stamp;
    process->has_other_root = recording->is_live &&
                              file_stamp_path(procfs_path(process->pid, "exe").text, &stamp) == 0 &&
                              !procfs_shares_our_root(process->pid);
}

unspool_space *process_live_space(struct recording *recording, struct recorded_process *process)
{
    const unspool_space_options options = {.size = sizeof options, .files = recording->file_set};
    if (!process->is_live_tried && recording->is_live &&
        unspool_space_open_process(process->pid, &options, &process->live) == 0)
        notice_other_root(recording, process);
    process->is_live_tried = true;
    return process->live;
}

static int read_by_pieces(struct recording *recording, const struct recorded_process *process,
                          uint64_t address, uint8_t *buffer, size_t size)
{
    if (!recording->memory_pieces)
        recording->memory_pieces = must_have(arena_allocate_array(
            &recording->arena, MEMORY_PIECES, sizeof *recording->memory_pieces));
    for (size_t count; size > 0; address += count, buffer += count, size -= count) {
        const uint64_t start = align_down(address, MEMORY_PIECE_SIZE);
        struct memory_piece *piece = &recording->memory_pieces[hash_word(0, start) % MEMORY_PIECES];
        if (piece->epoch != recording->memory_epoch || piece->address != start ||
            piece->pid != process->pid) {
            piece->epoch = recording->memory_epoch;
            piece->address = start;
            piece->pid = process->pid;
            piece->error =
                unspool_space_read(process->live, start, piece->bytes, MEMORY_PIECE_SIZE);
        }
        if (piece->error)
            return piece->error;
        count = min_size(size, (size_t)(start + MEMORY_PIECE_SIZE - address));
        memcpy(buffer, piece->bytes + (address - start), count);
    }
    return 0;
}

/* The process has run on since the sample, so it is asked only for what no file can give: generated
 * code, deleted libraries, and the stacks that a runtime has switched from. */
static int read_process(void *data, void *recording, uint64_t address, void *buffer, size_t size)
{
    struct recorded_process *process = data;
    size_t index = first_ending_after(process, address);
    if (index < process->mappings.count) {
        const struct code_mapping *next = mapping_at(process, index);
        if (next->is_read_from_file && address + next->offset + HEADER_SEARCH_REACH >= next->start)
            return UNSPOOL_ERROR_UNREADABLE;
    }
    unspool_space *live = recording ? process_live_space(recording, process) : process->live;
    if (!live)
        return UNSPOOL_ERROR_UNREADABLE;
    return recording ? read_by_pieces(recording, process, address, buffer, size)
                     : unspool_space_read(live, address, buffer, size);
}

unspool_space *process_snapshot_space(struct recording *recording, struct recorded_process *process,
                                      unspool_arch arch)
{
    if (process->snapshot && process->arch == arch)
        return process->snapshot;
    unspool_space_close(process->snapshot);
    process->arch = arch;
    const struct procfs_path root = procfs_path(process->pid, "root");
    notice_other_root(recording, process);
    const unspool_space_options options = {.size = sizeof options,
                                           .files = recording->file_set,
                                           .sysroot = process->has_other_root ? root.text : NULL};
    const unspool_space_callbacks callbacks = {
        .size = sizeof callbacks, .data = process, .read = read_process};
    if (unspool_space_open_callbacks(arch, &callbacks, &options, &process->snapshot) != 0)
        return NULL;
    for (size_t i = 0; i < process->mappings.count; i++)
        add_to_snapshot(recording, process, mapping_at(process, i));
    return process->snapshot;
}
