/* Reads the build ID of every file in a tree of folders. */
#include "debugfile/folders.h"

#include "base/container/map.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "debugfile/formats.h"
#include "os/directory.h"
#include "os/system.h"

#include <sys/stat.h>

enum {
    LISTING_BUFFER_SIZE = 16 << 10
};

struct folder_index {
    struct folder_index *next;
    uint64_t stamp;   /* A hash of the folder's path, identity and time. */
    struct map files; /* Lists of paths, by the hash of a build ID. */
};

struct folder_scan {
    struct arena scratch;
    struct vector queue; /* Of const char *: each path that has been met. */
    struct map visited;  /* Folders by their identity, since links can lead in a circle. */
    char *buffer;
};

bool folders_add(struct debug_folders *folders, const char *path, size_t length,
                 struct arena *arena)
{
    struct listed_path *added = NULL;
    for (_Atomic(struct listed_path *) *link = &folders->named;;) {
        struct listed_path *known = atomic_load(link);
        if (known && strncmp(known->path, path, length) == 0 && known->path[length] == '\0')
            return true;
        if (known) {
            link = &known->next;
            continue;
        }
        if (!added && (added = arena_allocate(arena, sizeof *added)))
            added->path = arena_copy_string(arena, path, length);
        if (!added || !added->path)
            return false;
        if (atomic_compare_exchange_strong(link, &known, added))
            return true;
    }
}

static bool entry_add(const char *folder, const char *name, struct vector *paths,
                      struct arena *arena)
{
    size_t size = strlen(folder) + strlen(name) + sizeof "/";
    char *path = arena_allocate(arena, size);
    const char **slot = path ? vector_add(paths, sizeof *slot, arena) : NULL;
    if (!slot)
        return false;
    struct text text = text_over(path, size);
    text_add(&text, folder);
    text_add(&text, "/");
    text_add(&text, name);
    *slot = path;
    return true;
}

/* A ".debug" folder holds debug files. The files in ".build-id" are found by their names. */
static bool is_hidden(const char *name)
{
    return name[0] == '.' && strcmp(name, ".debug") != 0 && strcmp(name, ".libs") != 0;
}

struct folder_entries {
    const char *folder;
    struct vector *paths;
    struct arena *arena;
};

static int entry_visit(void *data, const char *name)
{
    const struct folder_entries *entries = data;
    if (is_hidden(name))
        return 0;
    if (entries->paths->count > FOLDER_ENTRIES_MAX)
        return UNSPOOL_ERROR_LIMIT;
    return entry_add(entries->folder, name, entries->paths, entries->arena)
               ? 0
               : UNSPOOL_ERROR_NO_MEMORY;
}

static int entries_read(const char *folder, char *buffer, struct vector *paths, struct arena *arena)
{
    /* Signals wait, because a handler that jumped out would leak the descriptor. */
    uint64_t mask = system_defer_signals();
    int error = directory_list(folder, buffer, LISTING_BUFFER_SIZE, entry_visit,
                               &(struct folder_entries){folder, paths, arena});
    system_restore_signals(mask);
    return error;
}

int folder_list(const char *folder, struct vector *paths, struct arena *arena)
{
    char *buffer = arena_allocate(arena, LISTING_BUFFER_SIZE);
    return buffer ? entries_read(folder, buffer, paths, arena) : UNSPOOL_ERROR_NO_MEMORY;
}

/* Returns a hash that changes when the path leads elsewhere or its entries change, or 0 if nothing
 * is there. */
static NOINLINE uint64_t path_stamp(const char *path, bool *is_folder)
{
    struct stat status;
    if (system_status(path, -1, 0, &status) < 0)
        return 0;
    *is_folder = S_ISDIR(status.st_mode);
    uint64_t hash = hash_word(hash_word(0, status.st_dev), status.st_ino);
    return hash_word(hash_word(hash, (uint64_t)status.st_mtim.tv_sec),
                     (uint64_t)status.st_mtim.tv_nsec) |
           1;
}

static uint64_t id_key(const struct build_id *id)
{
    return hash_bytes(0, id->bytes, id->size);
}

static int file_index(struct folder_index *index, const char *path, struct arena *arena)
{
    struct image *image = NULL;
    int error = image_open_file(path, &image);
    for (uint32_t slice = 0; !error && !(error = image_read_slice(image, slice)); slice++) {
        if (image->build_id.size == 0)
            continue;
        uint64_t key = id_key(&image->build_id);
        struct listed_path *file = arena_allocate(arena, sizeof *file);
        if (file) {
            file->path = arena_copy_string(arena, path, strlen(path));
            atomic_init(&file->next, map_get(&index->files, key));
        }
        if (!file || !file->path || !map_put(&index->files, key, file, arena))
            error = UNSPOOL_ERROR_NO_MEMORY;
    }
    image_close(image);
    return error == UNSPOOL_ERROR_NO_MEMORY ? error : 0;
}

static int tree_index(struct folder_index *index, const char *top, struct folder_scan *scan,
                      struct arena *arena)
{
    scan->buffer = arena_allocate(&scan->scratch, LISTING_BUFFER_SIZE);
    const char **first = vector_add(&scan->queue, sizeof *first, &scan->scratch);
    if (!scan->buffer || !first)
        return UNSPOOL_ERROR_NO_MEMORY;
    *first = top;
    int result = 0;
    for (size_t i = 0; i < scan->queue.count && result != UNSPOOL_ERROR_NO_MEMORY; i++) {
        const char *path = ((const char **)scan->queue.items)[i];
        bool is_folder = false;
        uint64_t stamp = path_stamp(path, &is_folder);
        int error = 0;
        if (stamp && !is_folder)
            error = file_index(index, path, arena);
        else if (stamp && result == 0 && !map_get(&scan->visited, stamp))
            error = map_put(&scan->visited, stamp, scan, &scan->scratch)
                        ? entries_read(path, scan->buffer, &scan->queue, &scan->scratch)
                        : UNSPOOL_ERROR_NO_MEMORY;
        if (error == UNSPOOL_ERROR_NO_MEMORY || error == UNSPOOL_ERROR_LIMIT)
            result = error;
    }
    return result;
}

int folders_find(struct debug_folders *folders, const char *folder, const struct build_id *id,
                 const struct listed_path **files, struct arena *arena)
{
    *files = NULL;
    bool is_folder;
    uint64_t stamp = path_stamp(folder, &is_folder);
    if (!stamp)
        return 0;
    stamp = hash_bytes(stamp, folder, strlen(folder));
    struct folder_index *index = atomic_load(&folders->indexes);
    while (index && index->stamp != stamp)
        index = index->next;

    int error = 0;
    if (!index) {
        index = arena_allocate(arena, sizeof *index);
        struct folder_scan scan = {0};
        error = index ? tree_index(index, folder, &scan, arena) : UNSPOOL_ERROR_NO_MEMORY;
        arena_release(&scan.scratch);
        if (error_is_transient(error))
            return error;
        index->stamp = stamp;
        while (!atomic_compare_exchange_weak(&folders->indexes, &index->next, index))
            continue;
    }
    *files = map_get(&index->files, id_key(id));
    return error;
}
