/* Opens regular files and reads them without faults. */
#include "base/file.h"

#include "base/compiler.h"
#include "base/peek.h"
#include "base/system.h"
#include "unspool/base.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* A longer read gives its mapped pages back, so that they do not count twice in our memory. */
enum {
    LONGEST_KEPT_READ = 64 << 10
};

/* If a file this small cannot be mapped, memory is short for now. That is no reason to keep a
 * descriptor for as long as its module is loaded. */
enum {
    LARGEST_SMALL_FILE = 16 << 20
};

enum {
    NANOSECONDS_PER_SECOND = 1000000000
};

/* Stamps `path` or, if that is NULL, `descriptor`. The layout of stat differs by port, so this one
 * call goes through libc. */
static NOINLINE int take_stamp(const char *path, int descriptor, struct file_stamp *stamp)
{
    struct stat status;
    int saved = errno;
    int result = path ? stat(path, &status) : fstat(descriptor, &status);
    int error = system_error(-errno);
    errno = saved;
    if (result < 0)
        return error;
    if (!S_ISREG(status.st_mode))
        return UNSPOOL_ERROR_UNSUPPORTED;
    stamp->device = status.st_dev;
    stamp->inode = status.st_ino;
    stamp->size = (uint64_t)status.st_size;
    stamp->modified =
        (uint64_t)status.st_mtim.tv_sec * NANOSECONDS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    return 0;
}

int file_stamp_path(const char *path, struct file_stamp *stamp)
{
    return take_stamp(path, -1, stamp);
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

static int read_file(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
    const struct file *file = CONTAINER_OF(source, const struct file, source);
    if (!file->mapping) {
        long count = system_read_at(file->descriptor, offset, buffer, size);
        return count == (long)size ? 0 : UNSPOOL_ERROR_UNREADABLE;
    }
    char *start = (char *)file->mapping + offset;
    int error = peek_read((uintptr_t)start, buffer, size);
    if (size > LONGEST_KEPT_READ)
        pages_discard(start, size);
    return error;
}

int file_open(struct file *file, const char *path)
{
    *file = (struct file){0};
    /* Paths come from cores and logs, and opening a device can have effects: look first. */
    int error = take_stamp(path, -1, &file->stamp);
    if (error)
        return error;
    int descriptor = system_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (descriptor < 0)
        return descriptor;
    error = take_stamp(NULL, descriptor, &file->stamp);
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
    system_close(descriptor);
    if (file->mapping)
        return 0;
    *file = (struct file){0};
    return UNSPOOL_ERROR_NO_MEMORY;
}

void file_close(struct file *file)
{
    if (file->mapping)
        pages_unmap(file->mapping, (size_t)file->source.size);
    else if (file->source.read)
        system_close(file->descriptor);
    *file = (struct file){0};
}
