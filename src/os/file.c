/* Opens regular files and reads them without faults. */
#include "os/file.h"

#include "base/compiler.h"
#include "base/reader.h"
#include "os/clock.h"
#include "os/safe_read.h"
#include "os/system.h"
#include "unspool/base.h"

#include <fcntl.h>
#include <sys/stat.h>

/* If a file this small cannot be mapped, memory is short for now. That is no reason to keep a
 * descriptor for as long as its module is loaded. */
enum {
    LARGEST_SMALL_FILE = 16 << 20
};

/* Stamps `path` or, if that is NULL, `descriptor`. */
static NOINLINE int take_stamp(const char *path, int descriptor, struct file_stamp *stamp)
{
    struct stat status;
    int result = system_status(path, descriptor, 0, &status);
    if (result < 0)
        return system_error(result);
    if (!S_ISREG(status.st_mode))
        return UNSPOOL_ERROR_UNSUPPORTED;
    stamp->device = status.st_dev;
    stamp->inode = status.st_ino;
    stamp->size = (uint64_t)status.st_size;
    stamp->modified = nanoseconds_of(status.st_mtim);
    return 0;
}

/* Returns the offset at the end of a path, and the length of the archive's own path. Or returns 0.
 */
static uint64_t split_member(const char *path, size_t *length)
{
    const char *suffix = strrchr(path, '!');
    if (!suffix || strncmp(suffix, "!0x", 3) != 0 || strlen(suffix) >= FILE_MEMBER_SUFFIX_SIZE)
        return 0;
    struct reader digits = reader_over(suffix + 3, strlen(suffix + 3), ORDER_HOST);
    uint64_t member = read_digits(&digits, 16);
    *length = (size_t)(suffix - path);
    return reader_left(&digits) == 0 ? member : 0;
}

typedef int path_user(struct file *file, const char *path);

/* Calls `use` with the path or, if that is not found and names a member, with its archive's. */
static int use_file_or_member(struct file *file, const char *path, path_user *use)
{
    size_t length = 0;
    int error = use(file, path);
    uint64_t member = error == UNSPOOL_ERROR_NOT_FOUND ? split_member(path, &length) : 0;
    if (member == 0)
        return error;
    char *archive = pages_map(length + 1);
    if (!archive)
        return UNSPOOL_ERROR_NO_MEMORY;
    error = use(file, memcpy(archive, path, length));
    pages_unmap(archive, length + 1);
    if (error)
        return error;
    /* The members of one archive then differ in their stamps. */
    file->member = min_u64(member, file->stamp.size);
    file->source.size = file->stamp.size -= file->member;
    return 0;
}

static int stamp_only(struct file *file, const char *path)
{
    return take_stamp(path, -1, &file->stamp);
}

int file_stamp_path(const char *path, struct file_stamp *stamp)
{
    struct file file = {0};
    int error = use_file_or_member(&file, path, stamp_only);
    if (!error)
        *stamp = file.stamp;
    return error;
}

int file_stamp_descriptor(int descriptor, struct file_stamp *stamp)
{
    return take_stamp(NULL, descriptor, stamp);
}

bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b)
{
    return a->device == b->device && a->inode == b->inode && a->size == b->size &&
           a->modified == b->modified;
}

/* `touch` changes a file's times and nothing else, so they serve only where there is no canary. */
static int check_intact(const struct file *file)
{
    uintptr_t mark = 0;
    struct file_stamp now = file->stamp;
    int error = file->canary    ? safe_read((uintptr_t)file->canary, &mark, sizeof mark)
                : file->mapping ? 0
                                : take_stamp(NULL, file->descriptor, &now);
    const bool is_intact = mark == (uintptr_t)file->canary && now.modified == file->stamp.modified;
    return error || is_intact ? error : UNSPOOL_ERROR_UNREADABLE;
}

static void plant_canary(struct file *file, int descriptor)
{
    file->canary = pages_map_file_to_write(descriptor, sizeof file->canary);
    if (file->canary &&
        safe_write((uintptr_t)file->canary, &file->canary, sizeof file->canary) < 0) {
        pages_unmap(file->canary, sizeof file->canary);
        file->canary = NULL;
    }
}

static int read_file(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
    const struct file *file = CONTAINER_OF(source, const struct file, source);
    offset += file->member;
    if (!file->mapping) {
        long count = system_read_at(file->descriptor, offset, buffer, size);
        return count == (long)size ? check_intact(file) : UNSPOOL_ERROR_UNREADABLE;
    }
    char *start = (char *)file->mapping + offset;
    int error = safe_read((uintptr_t)start, buffer, size);
    if (size > FILE_LONGEST_KEPT_READ)
        pages_discard(start, size);
    return error ? error : check_intact(file);
}

static int open_and_map(struct file *file, const char *path)
{
    int descriptor = system_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (descriptor < 0)
        return descriptor;
    int error = take_stamp(NULL, descriptor, &file->stamp);
    if (error) {
        system_close(descriptor);
        return error;
    }
    file->source = (struct source){.size = file->stamp.size, .read = read_file};
    if (file->stamp.size <= PTRDIFF_MAX / 8)
        file->mapping = pages_map_file(descriptor, (size_t)file->stamp.size);
    if (!file->mapping && (file->stamp.size == 0 || file->stamp.size > LARGEST_SMALL_FILE)) {
        file->descriptor = descriptor;
        return 0;
    }
    if (file->mapping)
        plant_canary(file, descriptor);
    system_close(descriptor);
    if (file->mapping)
        return 0;
    *file = (struct file){0};
    return UNSPOOL_ERROR_NO_MEMORY;
}

static int open_regular(struct file *file, const char *path)
{
    *file = (struct file){0};
    /* Paths come from cores and logs, and opening a device can have effects: look first. */
    int error = take_stamp(path, -1, &file->stamp);
    if (error)
        return error;
    /* A handler that jumped out would leak the descriptor. */
    uint64_t mask = system_defer_signals();
    error = open_and_map(file, path);
    system_restore_signals(mask);
    return error;
}

int file_open(struct file *file, const char *path)
{
    return use_file_or_member(file, path, open_regular);
}

void file_close(struct file *file)
{
    if (file->canary)
        pages_unmap(file->canary, sizeof file->canary);
    if (file->mapping)
        pages_unmap(file->mapping, (size_t)(file->member + file->source.size));
    else if (file->source.read)
        system_close(file->descriptor);
    *file = (struct file){0};
}
