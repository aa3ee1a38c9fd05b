/* Reads the small text files of /proc/ID, as proc(5) describes them. */
#include "remote/procfs.h"

#include "base/reader.h"
#include "base/system.h"
#include "base/text.h"
#include "unspool/base.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    STATUS_SIZE = 16 << 10, /* The list of groups comes before NStgid, and can be long. */
    SYSCALL_SIZE = 256,
    STAT_SIZE = 1024,
    ENTRIES_SIZE = 1024, /* A crash handler lists threads too, on a small stack. */
    START_TIME_FIELD = 22
};

static int missing_is_gone(int error)
{
    return error == UNSPOOL_ERROR_NOT_FOUND ? UNSPOOL_ERROR_NO_PROCESS : error;
}

struct procfs_path procfs_path(int id, const char *entry)
{
    struct procfs_path path;
    struct text text = text_over(path.text, sizeof path.text);
    text_add(&text, "/proc/");
    text_add_decimal(&text, (unsigned)id, 0);
    text_add(&text, "/");
    text_add(&text, entry);
    return path;
}

struct procfs_path procfs_mapping_path(int id, uint64_t start, uint64_t end)
{
    char entry[sizeof(struct procfs_path)];
    struct text text = text_over(entry, sizeof entry);
    text_add(&text, "map_files/");
    text_add_hex(&text, start, 0);
    text_add(&text, "-");
    text_add_hex(&text, end, 0);
    return procfs_path(id, entry);
}

long procfs_read(int id, const char *entry, void *buffer, size_t size)
{
    int descriptor = system_open(procfs_path(id, entry).text, O_RDONLY, 0);
    if (descriptor < 0)
        return missing_is_gone(descriptor);
    long count = system_read(descriptor, buffer, size);
    system_close(descriptor);
    return count;
}

static int read_text(int id, const char *entry, char *text, size_t size)
{
    long count = procfs_read(id, entry, text, size - 1);
    text[count > 0 ? count : 0] = '\0';
    return count < 0 ? (int)count : 0;
}

/* Returns the last number on the line that starts with `key`, or 0. */
static unsigned long last_number(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    if (!at)
        return 0;
    at = strchrnul(at + 1, '\n');
    while (at[-1] >= '0' && at[-1] <= '9')
        at--;
    return strtoul(at, NULL, 10);
}

int procfs_read_status(int id, struct task_status *status)
{
    char text[STATUS_SIZE];
    int error = read_text(id, "status", text, sizeof text);
    if (error)
        return error;
    /* The kernel escapes newlines in the name, so a key after one cannot be forged. */
    *status = (struct task_status){
        .process = (int)last_number(text, "\nTgid:"),
        .inner_process = (int)last_number(text, "\nNStgid:"),
        .tracer = (int)last_number(text, "\nTracerPid:"),
        .user = (unsigned)last_number(text, "\nUid:"),
        .has_exited = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX"),
        .is_uninterruptible = strstr(text, "\nState:\tD") || strstr(text, "\nState:\tI"),
    };
    if (status->inner_process == 0)
        status->inner_process = status->process;
    return status->process > 0 ? 0 : UNSPOOL_ERROR_NO_PROCESS;
}

void procfs_read_name(int id, char *name, size_t size)
{
    long count = procfs_read(id, "comm", name, size);
    name[count > 0 ? count - 1 : 0] = '\0'; /* In place of the newline. */
}

int procfs_read_sleeper(int id, uint64_t *sp, uint64_t *pc)
{
    char text[SYSCALL_SIZE];
    int error = read_text(id, "syscall", text, sizeof text);
    if (error)
        return error;
    /* "NUMBER [ARGUMENT...] SP PC", or "running". */
    char *last = strrchr(text, ' ');
    char *before = last ? memrchr(text, ' ', (size_t)(last - text)) : NULL;
    if (!before)
        return UNSPOOL_ERROR_BUSY;
    *sp = strtoull(before, NULL, 16);
    *pc = strtoull(last, NULL, 16);
    return *sp || *pc ? 0 : UNSPOOL_ERROR_NO_PROCESS;
}

int64_t procfs_read_start_time(int process)
{
    char text[STAT_SIZE];
    read_text(process, "stat", text, sizeof text);
    const char *field = strrchr(text, ')'); /* It ends the second. */
    for (int number = 2; field && number < START_TIME_FIELD; number++)
        field = strchr(field + 1, ' ');
    struct timespec uptime;
    if (!field || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
        return 0;
    return time(NULL) - uptime.tv_sec + strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK);
}

static bool is_same_object(const char *a, const char *b)
{
    struct stat first, second;
    int saved = errno;
    bool is_same = stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
                   first.st_ino == second.st_ino;
    errno = saved;
    return is_same;
}

bool procfs_shares_our_root(int id)
{
    return is_same_object(procfs_path(id, "root").text, "/") &&
           is_same_object(procfs_path(id, "ns/mnt").text, "/proc/self/ns/mnt");
}

size_t procfs_count_threads(int process)
{
    /* The folder has a link for each thread, and the usual two. */
    struct stat status;
    int saved = errno;
    bool is_known = stat(procfs_path(process, "task").text, &status) == 0 && status.st_nlink > 2;
    errno = saved;
    return is_known ? (size_t)status.st_nlink - 2 : 0;
}

/* Takes what getdents64(2) returned. */
static int visit_entries(struct reader in, procfs_thread_visitor *visitor, void *data)
{
    int result = 0;
    while (result == 0 && reader_left(&in) > 0) {
        size_t start = reader_offset(&in);
        read_bytes(&in, 2 * sizeof(uint64_t)); /* d_ino, d_off */
        size_t length = read_u16(&in);
        read_u8(&in); /* d_type */
        int id = 0;
        for (const char *digit = read_string(&in); *digit >= '0' && *digit <= '9'; digit++)
            id = 10 * id + (*digit - '0');
        reader_seek(&in, start + length);
        if (id != 0)
            result = visitor(data, id);
    }
    return result;
}

int procfs_list_threads(int process, procfs_thread_visitor *visitor, void *data)
{
    int folder = system_open(procfs_path(process, "task").text, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0)
        return missing_is_gone(folder);
    uint64_t entries[ENTRIES_SIZE / sizeof(uint64_t)] = {0};
    int result = 0;
    for (long size;
         result == 0 && (size = system_call(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        result = visit_entries(reader_over(entries, (size_t)size), visitor, data);
    system_close(folder);
    return result;
}
