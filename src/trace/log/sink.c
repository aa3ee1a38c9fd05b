/* Creates, joins and appends to the log's file, without ever writing into another. */
#include "trace/log/sink.h"

#include "base/compiler.h"
#include "base/error.h"
#include "base/text.h"
#include "os/file.h"
#include "os/system.h"
#include "trace/log/format.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/file.h>

enum {
    /* Above the descriptors that shells redirect and that programs expect open to return. */
    DESCRIPTOR_FLOOR = 900,
    /* With these, a descriptor of ours differs from one that the program opens to read the log. */
    STATUS_FLAGS = O_APPEND | O_NONBLOCK,
    NAME_ATTEMPTS_MAX = 10000
};

enum sink_state {
    SINK_FAILED,   /* Or closed. After a write that fell short, more could only mislead. */
    SINK_DEFERRED, /* The file is yet to be created. */
    SINK_CREATING,
    SINK_READY
};

static struct {
    /* A store of SINK_READY releases the members below to the load in sink_append. */
    _Atomic(enum sink_state) state;
    int descriptor;
    bool is_unreleased; /* The descriptor is that of a log that has ended. */
    struct file_stamp stamp;
    /* A mapping of the file. The program can close our descriptor and delete the file, but while
     * this lasts no other file can get its inode, so the stamp stays proof of identity. */
    void *pin;
    unsigned flags;
    /* Atomic only because a writer that has outlived its log may still read it. */
    _Atomic uint32_t process;
    char pattern[PATH_MAX];
    char path[PATH_MAX];
    uint8_t header[FORMAT_HEADER_MAX];
} sink;

_Atomic uint64_t sink_epoch;

uint32_t sink_process(void)
{
    return atomic_load_explicit(&sink.process, memory_order_relaxed);
}

const char *sink_path(void)
{
    return sink.path;
}

static bool is_our_stamp(const struct file_stamp *stamp)
{
    return stamp->device == sink.stamp.device && stamp->inode == sink.stamp.inode;
}

/* The program may have closed our descriptor, and opened a file of its own under that number.
 * Returns 0, UNSPOOL_ERROR_MISMATCH if it is not ours, or another error if that cannot be told. */
static int examine_descriptor(int descriptor)
{
    long flags = system_call(SYS_fcntl, descriptor, F_GETFL);
    if (flags < 0 && flags != -EBADF)
        return system_error(flags);
    if (flags < 0 || (flags & STATUS_FLAGS) != STATUS_FLAGS)
        return UNSPOOL_ERROR_MISMATCH;
    struct file_stamp stamp;
    int error = file_stamp_descriptor(descriptor, &stamp);
    if (error && error != UNSPOOL_ERROR_UNSUPPORTED)
        return error;
    return !error && is_our_stamp(&stamp) ? 0 : UNSPOOL_ERROR_MISMATCH;
}

static bool is_our_file(int descriptor)
{
    return examine_descriptor(descriptor) == 0;
}

static void release_pin(void)
{
    if (sink.pin)
        pages_unmap(sink.pin, SMALLEST_PAGE_SIZE);
    sink.pin = NULL;
}

/* A descriptor that is open but cannot be examined just now is left for the next log to close. */
static void release_descriptor(void)
{
    int error = examine_descriptor(sink.descriptor);
    if (!error)
        system_close(sink.descriptor);
    sink.is_unreleased = error && error != UNSPOOL_ERROR_MISMATCH;
    if (!sink.is_unreleased) {
        sink.descriptor = -1;
        release_pin();
    }
}

/* Returns a descriptor or a negative unspool_error. */
static int open_out_of_the_way(const char *path, int flags)
{
    int descriptor = system_open(path, flags | STATUS_FLAGS | O_NOCTTY, OWNER_ONLY_MODE);
    if (descriptor < 0)
        return descriptor;
    long moved = -EINVAL; /* As for a floor above the process's limit. */
    for (int floor = DESCRIPTOR_FLOOR; moved == -EINVAL && floor > descriptor;
         floor = floor * 3 / 4)
        moved = system_call(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, floor);
    if (moved < 0)
        return descriptor;
    system_close(descriptor);
    return (int)moved;
}

/* Takes back the signal that a write past RLIMIT_FSIZE raised, which would end the program. */
static void cancel_size_signal(void)
{
    const uint64_t set = UINT64_C(1) << (SIGXFSZ - 1);
    const long no_wait[2] = {0, 0};
    system_call(SYS_rt_sigtimedwait, &set, NULL, no_wait, sizeof set);
}

static int write_whole(int descriptor, const struct iovec *pieces, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += pieces[i].iov_len;
    long written = system_call(SYS_writev, descriptor, pieces, count);
    if (written == -EFBIG)
        cancel_size_signal();
    return written >= 0 && (size_t)written == size ? 0 : UNSPOOL_ERROR_IO;
}

/* The names are PATH, PATH.PID, PATH.PID.2 and so on. Returns false if one is too long. */
static bool choose_name(unsigned attempt)
{
    struct text name = text_over(sink.path, sizeof sink.path);
    for (const char *at = sink.pattern; *at; at++) {
        if (at[0] == '%' && at[1] == 'p') {
            text_add_decimal(&name, sink_process(), 0);
            at++;
        } else {
            text_add_bytes(&name, at, 1);
            at += at[0] == '%' && at[1] == '%';
        }
    }
    if (attempt > 0) {
        text_add(&name, ".");
        text_add_decimal(&name, sink_process(), 0);
    }
    if (attempt > 1) {
        text_add(&name, ".");
        text_add_decimal(&name, attempt, 0);
    }
    return !text_is_truncated(&name);
}

static int write_header(void)
{
    uint64_t epoch = atomic_load_explicit(&sink_epoch, memory_order_relaxed);
    struct iovec header = {sink.header, format_put_header(sink.header, epoch)};
    if (sink.flags & UNSPOOL_TRACE_SHARE)
        system_call(SYS_flock, sink.descriptor, LOCK_EX | LOCK_NB);
    return write_whole(sink.descriptor, &header, 1);
}

/* The owner of a shared log holds a lock on it, which even SIGKILL releases. */
static bool owner_has_gone(int descriptor)
{
    if (system_call(SYS_flock, descriptor, LOCK_SH | LOCK_NB) != 0)
        return false;
    system_call(SYS_flock, descriptor, LOCK_UN);
    return true;
}

static int read_header(void)
{
    uint64_t epoch;
    long size = system_read_at(sink.descriptor, 0, sink.header, sizeof sink.header);
    if (size < 0 || !format_match_header(sink.header, (size_t)size, &epoch))
        return UNSPOOL_ERROR_BAD_DATA;
    atomic_store_explicit(&sink_epoch, epoch, memory_order_relaxed);
    return owner_has_gone(sink.descriptor) ? UNSPOOL_ERROR_NO_PROCESS : 0;
}

/* The file is opened anew. A mapping of our own descriptor would hold on to the owner's lock, in
 * every child too. */
static int pin_file(void)
{
    release_pin();
    int descriptor = system_open(sink.path, O_RDONLY | STATUS_FLAGS | O_NOCTTY, 0);
    if (descriptor < 0)
        return descriptor;
    int error = is_our_file(descriptor) ? 0 : UNSPOOL_ERROR_IO;
    if (!error && !(sink.pin = pages_map_file(descriptor, SMALLEST_PAGE_SIZE)))
        error = UNSPOOL_ERROR_NO_MEMORY;
    system_close(descriptor);
    return error;
}

/* Takes the result of an open, and leaves the sink ready or failed. */
static int adopt_file(int descriptor, int (*prepare)(void))
{
    sink.descriptor = descriptor;
    int error = descriptor < 0 ? descriptor : file_stamp_descriptor(descriptor, &sink.stamp);
    if (!error)
        error = pin_file();
    if (!error)
        error = prepare();
    if (error) {
        release_pin();
        if (descriptor >= 0)
            system_close(descriptor);
        /* Left empty, the file would keep the next log from its name. */
        if (descriptor >= 0 && !(sink.flags & UNSPOOL_TRACE_JOIN))
            system_call(SYS_unlinkat, AT_FDCWD, sink.path, 0);
        sink.descriptor = -1;
        sink.path[0] = '\0';
    }
    atomic_store_explicit(&sink.state, error ? SINK_FAILED : SINK_READY, memory_order_release);
    return error;
}

static NOINLINE int create_file(void)
{
    int descriptor = UNSPOOL_ERROR_EXISTS;
    for (unsigned i = 0; i < NAME_ATTEMPTS_MAX && descriptor == UNSPOOL_ERROR_EXISTS; i++) {
        descriptor = choose_name(i) ? open_out_of_the_way(sink.path, O_WRONLY | O_CREAT | O_EXCL)
                                    : UNSPOOL_ERROR_LIMIT;
    }
    return adopt_file(descriptor, write_header);
}

int sink_open(const char *pattern, unsigned flags)
{
    if (sink.is_unreleased)
        release_descriptor();
    struct text copy = text_over(sink.pattern, sizeof sink.pattern);
    text_add(&copy, pattern);
    sink.flags = flags;
    atomic_store_explicit(&sink.process, (uint32_t)system_process_id(), memory_order_relaxed);
    atomic_store_explicit(&sink_epoch, monotonic_time(), memory_order_relaxed);
    if (!(flags & UNSPOOL_TRACE_JOIN))
        return create_file();
    memcpy(sink.path, sink.pattern, sizeof sink.path);
    return adopt_file(open_out_of_the_way(sink.path, O_RDWR), read_header);
}

/* Merely to open and close a file of the program's would release its record locks. */
static bool is_at_its_path(void)
{
    struct file_stamp stamp;
    int error = file_stamp_path(sink.path, &stamp);
    return error ? error_is_transient(error) : is_our_stamp(&stamp);
}

void sink_after_fork(void)
{
    atomic_store_explicit(&sink.process, (uint32_t)system_process_id(), memory_order_relaxed);
    if (sink.flags & UNSPOOL_TRACE_JOIN)
        return;
    if (is_our_file(sink.descriptor))
        system_close(sink.descriptor);
    if (sink.flags & UNSPOOL_TRACE_SHARE) {
        /* The inherited descriptor shared the owner's lock. */
        sink.flags = UNSPOOL_TRACE_JOIN;
        sink.descriptor = is_at_its_path() ? open_out_of_the_way(sink.path, O_WRONLY) : -1;
        return;
    }
    release_pin();
    sink.descriptor = -1;
    sink.path[0] = '\0';
    atomic_store_explicit(&sink.state, SINK_DEFERRED, memory_order_relaxed);
}

static int append_through(int descriptor, const struct iovec *pieces, int count)
{
    if ((sink.flags & UNSPOOL_TRACE_JOIN) && owner_has_gone(descriptor))
        return UNSPOOL_ERROR_IO;
    return write_whole(descriptor, pieces, count);
}

static int append_by_path(const struct iovec *pieces, int count)
{
    if (!is_at_its_path())
        return UNSPOOL_ERROR_IO;
    int descriptor = system_open(sink.path, O_WRONLY | STATUS_FLAGS | O_NOCTTY, 0);
    if (descriptor < 0) /* The program may be out of descriptors only for now. */
        return descriptor == UNSPOOL_ERROR_NOT_FOUND ? UNSPOOL_ERROR_IO : UNSPOOL_ERROR_BUSY;
    int error =
        is_our_file(descriptor) ? append_through(descriptor, pieces, count) : UNSPOOL_ERROR_IO;
    system_close(descriptor);
    return error;
}

int sink_append(const struct iovec *pieces, int count)
{
    if ((uint32_t)system_process_id() != sink_process())
        return UNSPOOL_ERROR_BUSY;
    enum sink_state state = atomic_load_explicit(&sink.state, memory_order_acquire);
    if (state == SINK_DEFERRED &&
        atomic_compare_exchange_strong(&sink.state, &state, SINK_CREATING))
        state = create_file() == 0 ? SINK_READY : SINK_FAILED;
    if (state != SINK_READY)
        return state == SINK_CREATING ? UNSPOOL_ERROR_BUSY : UNSPOOL_ERROR_IO;

    int error = is_our_file(sink.descriptor) ? append_through(sink.descriptor, pieces, count)
                                             : append_by_path(pieces, count);
    if (error == UNSPOOL_ERROR_IO)
        atomic_store_explicit(&sink.state, SINK_FAILED, memory_order_relaxed);
    return error;
}

int sink_close(bool whole)
{
    uint8_t marker[FORMAT_SLACK];
    struct iovec end = {marker, (size_t)(format_put(marker, EVENT_END, 2) - marker)};
    /* Unlocking turns the other processes away, before the marker that should come last. */
    if ((sink.flags & UNSPOOL_TRACE_SHARE) && is_our_file(sink.descriptor))
        system_call(SYS_flock, sink.descriptor, LOCK_UN);
    if (whole && !(sink.flags & UNSPOOL_TRACE_JOIN))
        whole = sink_append(&end, 1) == 0;
    release_descriptor();
    atomic_store_explicit(&sink.state, SINK_FAILED, memory_order_relaxed);
    return whole ? 0 : UNSPOOL_ERROR_IO;
}
