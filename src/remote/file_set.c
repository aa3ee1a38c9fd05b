/* Keeps the files that spaces share, and a few that none has mapped just now. */
#include "remote/file_set.h"

#include "os/system.h"
#include "space/file_space.h"

enum {
    BUCKETS = 1024,
    /* Programs come back, as a compiler does in a build, but most files that a build runs do not.
     */
    IDLE_FILES_LIMIT = 128
};

/* It lives in its space's arena. */
struct shared_file {
    struct shared_file *next;          /* In its bucket. */
    struct shared_file *older, *newer; /* In the ring of idle files, while it has no users. */
    struct file_stamp stamp;
    unspool_space *space;
    size_t users;
};

struct unspool_file_set {
    atomic_int is_locked;
    size_t idle_count;
    struct shared_file idle; /* The head of the ring. */
    struct shared_file *buckets[BUCKETS];
};

/* A module's hold on its file. */
struct membership {
    struct module_attachment attachment;
    unspool_file_set *set;
    struct shared_file *file;
};

/* Spaces on several threads may share a set. They meet here only when a module comes or goes. */
static void lock(unspool_file_set *set)
{
    while (atomic_exchange(&set->is_locked, true))
        system_call(SYS_sched_yield);
}

static void unlock(unspool_file_set *set)
{
    atomic_store(&set->is_locked, false);
}

/* Returns the link to the file with that stamp, or the NULL at the end of its bucket. */
static struct shared_file **find_link(unspool_file_set *set, const struct file_stamp *stamp)
{
    struct shared_file **link = &set->buckets[hash_word(stamp->device, stamp->inode) % BUCKETS];
    while (*link && !file_stamp_equal(&(*link)->stamp, stamp))
        link = &(*link)->next;
    return link;
}

static void leave_idle(unspool_file_set *set, struct shared_file *file)
{
    file->older->newer = file->newer;
    file->newer->older = file->older;
    set->idle_count--;
}

static void drop_idle_files(unspool_file_set *set, size_t kept)
{
    while (set->idle_count > kept) {
        struct shared_file *oldest = set->idle.newer;
        leave_idle(set, oldest);
        *find_link(set, &oldest->stamp) = oldest->next;
        unspool_space_close(oldest->space);
    }
}

static void leave_set(struct module_attachment *attachment)
{
    const struct membership *membership = CONTAINER_OF(attachment, struct membership, attachment);
    unspool_file_set *set = membership->set;
    struct shared_file *file = membership->file;
    lock(set);
    if (--file->users == 0) {
        file->older = set->idle.older;
        file->newer = &set->idle;
        file->older->newer = set->idle.older = file;
        set->idle_count++;
        drop_idle_files(set, IDLE_FILES_LIMIT);
    }
    unlock(set);
}

/* The path that was opened may be under /proc, and go with its process. So the file is opened at
 * once, and from then on is known by the path that its target used. */
static struct shared_file *open_shared(struct module *module, const struct image *image)
{
    unspool_space *space;
    if (unspool_space_open_file(image->path, &space) != 0)
        return NULL;
    struct module *own = file_space_module(space);
    const char *path = module_path(module);
    struct shared_file *file = arena_allocate(&space->arena, sizeof *file);
    own->path = arena_copy_string(&space->arena, path, strlen(path));
    const char *root = module->space->root;
    space->root = root ? arena_copy_string(&space->arena, root, strlen(root)) : NULL;
    if (!file || !own->path || !file_stamp_equal(&own->file->file.stamp, &image->file.stamp)) {
        unspool_space_close(space);
        return NULL;
    }
    *file = (struct shared_file){.stamp = image->file.stamp, .space = space};
    return file;
}

/* Joins the file with that stamp. If the set lacks it, it is added from `image`, unless that is
 * NULL.
 */
static void join(unspool_file_set *set, struct module *module, const struct file_stamp *stamp,
                 const struct image *image, const struct build_id *build_id)
{
    struct membership *membership = arena_allocate(&module->arena, sizeof *membership);
    if (!membership)
        return;
    lock(set);
    struct shared_file **link = find_link(set, stamp), *file = *link;
    const struct image *known = file ? file_space_module(file->space)->file : NULL;
    if (known && (elf_arch(&known->elf) != module->space->arch ||
                  (build_id->size && !build_id_equal(build_id, &known->build_id))))
        file = NULL;
    else if (file && file->users == 0)
        leave_idle(set, file);
    else if (!file && image)
        file = *link = open_shared(module, image);
    if (file)
        file->users++;
    unlock(set);
    if (!file)
        return;
    *membership = (struct membership){{leave_set}, set, file};
    module_attach(module, MODULE_FILE_SET, &membership->attachment);
    module->shared = file_space_module(file->space);
}

void file_set_join(unspool_file_set *set, struct module *module)
{
    const struct image *image;
    if (!module->shared && module_open_file(module, &image) == 0 && image->path[0] &&
        image->elf.base == 0 && elf_arch(&image->elf) == module->space->arch)
        join(set, module, &image->file.stamp, image, &image->build_id);
}

const struct image *file_set_join_known(unspool_file_set *set, struct module *module,
                                        const char *path, const struct build_id *build_id)
{
    struct file_stamp stamp;
    if (file_stamp_path(path, &stamp) == 0)
        join(set, module, &stamp, NULL, build_id);
    return module->shared ? module->shared->file : NULL;
}

int unspool_file_set_open(unspool_file_set **set)
{
    *set = pages_map(sizeof **set);
    if (!*set)
        return UNSPOOL_ERROR_NO_MEMORY;
    (*set)->idle.older = (*set)->idle.newer = &(*set)->idle;
    return 0;
}

/* The spaces have closed, so every file is idle. */
void unspool_file_set_close(unspool_file_set *set)
{
    if (!set)
        return;
    drop_idle_files(set, 0);
    pages_unmap(set, sizeof *set);
}
