/* Opens a core file, and copies it out first if it is compressed or cannot seek. */
#include "remote/core/core_file.h"

#include "base/text.h"
#include "compress/stream.h"
#include "elf/elf.h"
#include "os/system.h"
#include "space/space.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 << 10,
    /* This holds 65,535 program headers at the start of a core, or section headers at its end. */
    HEADERS_SIZE = 5 << 20,
    /* What the copy is stopped with, when it has all that the headers describe. */
    COPY_IS_COMPLETE = 1,
};

struct core_copy {
    struct core_file *file;
    const char *folder;
    uint64_t useful_size; /* 0 until the headers have been read. */
    uint64_t size_limit;  /* The kernel kills a process that writes past RLIMIT_FSIZE. */
    int write_errno;
};

static int read_core_file(const struct source *source, uint64_t offset, void *buffer, size_t size)
{
    const struct core_file *file = CONTAINER_OF(source, const struct core_file, source);
    long count = system_read_at(file->descriptor, offset, buffer, size);
    return count == (long)size ? 0 : UNSPOOL_ERROR_UNREADABLE;
}

/* /var/tmp comes before /tmp, which is often in memory. Returns a descriptor, or -1. */
static int temporary_file_open(const char **folder)
{
    const char *const folders[] = {secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        if (!folders[i] || !folders[i][0])
            continue;
        char path[PATH_MAX];
        struct text text = text_over(path, sizeof path);
        text_add(&text, *folder = folders[i]);
        text_add(&text, "/unspool-core-XXXXXX");
        int descriptor = mkostemp(path, O_CLOEXEC);
        if (descriptor >= 0) {
            unlink(path);
            return descriptor;
        }
    }
    return -1;
}

static bool is_zeros(const uint8_t *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static bool write_at(int descriptor, const uint8_t *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(descriptor, bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

/* Writes the runs between pages of zeros, and extends the file over the rest. */
static bool write_sparsely(int descriptor, const uint8_t *bytes, size_t size, uint64_t offset)
{
    size_t run = 0;
    for (size_t at = 0, length; at < size; at += length) {
        length =
            min_size(size - at, SMALLEST_PAGE_SIZE - (size_t)((offset + at) % SMALLEST_PAGE_SIZE));
        if (!is_zeros(bytes + at, length))
            continue;
        if (!write_at(descriptor, bytes + run, at - run, offset + run))
            return false;
        run = at + length;
    }
    return run < size ? write_at(descriptor, bytes + run, size - run, offset + run)
                      : ftruncate(descriptor, (off_t)(offset + size)) == 0;
}

/* Returns how much of a file is worth copying, so that what is no core, or never ends, is not. */
static uint64_t useful_size(const struct source *start)
{
    struct arena arena = {0};
    struct elf elf = {0};
    struct elf_segment segment;
    /* With over 65,534 segments, their number is in a section header at the end. */
    uint64_t size = elf_open(&elf, start, 0, &arena) == 0 ? 0 : UINT64_MAX;
    for (uint32_t i = 0; size < UINT64_MAX && elf_segment_at(&elf, i, &segment); i++)
        size = max_u64(size, segment.offset + segment.file_size + HEADERS_SIZE);
    arena_release(&arena);
    return elf.type != ET_CORE ? start->size : size > 0 ? size : UINT64_MAX;
}

static int copy_append(void *data, const uint8_t *bytes, size_t size)
{
    struct core_copy *copy = data;
    struct source *source = &copy->file->source;
    errno = EFBIG;
    if (source->size + size > copy->size_limit ||
        !write_sparsely(copy->file->descriptor, bytes, size, source->size)) {
        copy->write_errno = errno;
        return UNSPOOL_ERROR_IO;
    }
    source->size += size;
    if (copy->useful_size == 0 && source->size >= HEADERS_SIZE)
        copy->useful_size = useful_size(source);
    return copy->useful_size > 0 && source->size >= copy->useful_size ? COPY_IS_COMPLETE : 0;
}

/* Reads at least `least` bytes unless the input ends. Returns the count or an unspool_error. */
static long read_at_least(int input, uint8_t *buffer, size_t least)
{
    size_t size = 0;
    for (long count = 1; size < least && count != 0; size += (size_t)count) {
        count = system_read(input, buffer + size, READ_SIZE - size);
        if (count < 0)
            return count;
    }
    return (long)size;
}

static int copy_all(struct core_copy *copy, int input, uint8_t *buffer)
{
    struct decoder_stream stream = {0};
    enum compression format;
    long count = read_at_least(input, buffer, COMPRESSION_MAGIC_SIZE);
    bool is_compressed = count > 0 && compression_detect(buffer, (size_t)count, &format);
    int result = is_compressed ? decoder_stream_open(&stream, format, copy_append, copy) : 0;
    while (result == 0 && count > 0) {
        result = is_compressed ? decoder_stream_feed(&stream, buffer, (size_t)count)
                               : copy_append(copy, buffer, (size_t)count);
        if (result == 0)
            count = read_at_least(input, buffer, 1);
    }
    if (result == 0)
        result = count < 0 ? (int)count : is_compressed ? decoder_stream_finish(&stream) : 0;
    decoder_stream_close(&stream);
    return result == COPY_IS_COMPLETE ? 0 : result;
}

/* Warns of why the copy stopped. Returns the error, or 0 if what came before it is to be read. */
static int copy_explain(const struct core_copy *copy, int error, const char *path,
                        const unspool_space *space)
{
    char message[PATH_MAX];
    if (copy->write_errno != 0)
        snprintf(message, sizeof message,
                 "cannot unpack it in %s: %s; set TMPDIR to a folder with room for it",
                 copy->folder, strerror(copy->write_errno));
    else if (error == UNSPOOL_ERROR_LIMIT || error == UNSPOOL_ERROR_UNSUPPORTED)
        snprintf(message, sizeof message, "compressed with %s; decompress it first",
                 error == UNSPOOL_ERROR_LIMIT ? "a window of over 128 MiB"
                                              : "a dictionary or a filter");
    else if (error == UNSPOOL_ERROR_BAD_DATA)
        snprintf(message, sizeof message,
                 "the compressed data is cut short or damaged, so stacks may be wrong or missing");
    else
        return error;
    space_warn(space, path, message);
    copy->file->has_warned = true;
    return error == UNSPOOL_ERROR_BAD_DATA ? 0 : error;
}

static int copy_out(struct core_file *file, int input, const char *path, const unspool_space *space)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    struct core_copy copy = {.file = file, .size_limit = limit.rlim_cur};
    uint8_t *buffer = malloc(READ_SIZE);
    if (!buffer)
        return UNSPOOL_ERROR_NO_MEMORY;
    file->descriptor = temporary_file_open(&copy.folder);
    copy.write_errno = file->descriptor < 0 ? errno : 0;
    int error = file->descriptor < 0 ? UNSPOOL_ERROR_IO : copy_all(&copy, input, buffer);
    free(buffer);
    return copy_explain(&copy, error, path, space);
}

static bool is_compressed_file(int descriptor)
{
    uint8_t magic[COMPRESSION_MAGIC_SIZE];
    enum compression format;
    long count = system_read_at(descriptor, 0, magic, sizeof magic);
    return count > 0 && compression_detect(magic, (size_t)count, &format);
}

/* A core is not mapped as other files are: each thread's stack would bring in all the pages around
 * it, and those would count as our memory. */
int core_file_open(struct core_file *file, const char *path, const unspool_space *space)
{
    *file = (struct core_file){.source.read = read_core_file, .descriptor = -1};
    /* Opening a device can have effects, so look first. */
    struct stat status;
    if (stat(path, &status) != 0)
        return system_error(-errno);
    /* A socket cannot be opened by name, and ssh may give a command one as its input. */
    bool is_input =
        strcmp(path, "/dev/stdin") == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
    if (is_input)
        return copy_out(file, STDIN_FILENO, path, space);
    if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
        return UNSPOOL_ERROR_UNSUPPORTED;
    int input = system_open(path, O_RDONLY | O_NOCTTY, 0);
    if (input < 0)
        return input;
    if (S_ISREG(status.st_mode) && !is_compressed_file(input)) {
        file->descriptor = input;
        file->source.size = (uint64_t)status.st_size;
        return 0;
    }
    int error = copy_out(file, input, path, space);
    system_close(input);
    return error;
}

void core_file_close(struct core_file *file)
{
    if (file->descriptor >= 0)
        system_close(file->descriptor);
    file->descriptor = -1;
}
