/* Reads the small text files of /proc/ID, as proc(5) describes them. */
#include "os/proc/procfs.h"

#include "base/number.h"
#include "base/reader.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/directory.h"
#include "os/system.h"
#include "unspool/base.h"

#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    STATUS_SIZE = 16 << 10, /* The list of groups comes before NStgid, and can be long. */
    SYSCALL_SIZE = 256,
    STAT_SIZE = 1024,
    ENTRIES_SIZE = 1024, /* A crash handler lists threads too, on a small stack. */
    /* Fields of "stat". User time is followed by system time, then by both for the children. */
    USER_TIME_FIELD = 14,
    PARENT_FIELD = 4,
    FLAGS_FIELD = 9,
    FORKED_WITHOUT_EXEC = 0x40, /* PF_FORKNOEXEC, in that field. */
    START_TIME_FIELD = 22
};

static int missing_is_gone(int error)
{
    return error == UNSPOOL_ERROR_NOT_FOUND ? UNSPOOL_ERROR_NO_PROCESS : error;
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

struct procfs_path procfs_descriptor_path(int id, uint64_t descriptor)
{
    char entry[sizeof "fd/4294967295"];
    struct text text = text_over(entry, sizeof entry);
    text_add(&text, "fd/");
    text_add_decimal(&text, (uint32_t)descriptor, 1);
    return procfs_path(id, entry);
}

int procfs_read_text(int id, const char *entry, char *text, size_t size)
{
    long count = procfs_read(id, entry, text, size - 1);
    text[count > 0 ? count : 0] = '\0';
    return count < 0 ? (int)count : 0;
}

static uint64_t parse_number(const char *text, unsigned base)
{
    return parse_digits(text, strlen(text), base);
}

/* Returns the last number on the line that starts with `key`, or 0. */
static uint64_t last_number(const char *text, const char *key, unsigned base)
{
    const char *line = strstr(text, key);
    const char *tab = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;
    return tab ? parse_number(tab + 1, base) : 0;
}

int procfs_read_status(int id, struct task_status *status)
{
    char text[STATUS_SIZE];
    int error = procfs_read_text(id, "status", text, sizeof text);
    if (error)
        return error;
    /* The kernel escapes newlines in the name, so a key after one cannot be forged. */
    *status = (struct task_status){
        .process = (int)last_number(text, "\nTgid:", 10),
        .inner_process = (int)last_number(text, "\nNStgid:", 10),
        .tracer = (int)last_number(text, "\nTracerPid:", 10),
        .user = (unsigned)last_number(text, "\nUid:", 10),
        .thread_count = (unsigned)last_number(text, "\nThreads:", 10),
        .seccomp_filters = (unsigned)max_u64(last_number(text, "\nSeccomp_filters:", 10),
                                             last_number(text, "\nSeccomp:", 10) != 0),
        .sleep_count = last_number(text, "\nvoluntary_ctxt_switches:", 10),
        .preemption_count = last_number(text, "\nnonvoluntary_ctxt_switches:", 10),
        .blocked_signals = last_number(text, "\nSigBlk:", 16),
        .pending_signals = last_number(text, "\nSigPnd:", 16),
        .has_memory = strstr(text, "\nVmSize:") != NULL,
        .is_running = strstr(text, "\nState:\tR") != NULL,
        .is_stopped = strstr(text, "\nState:\tT") != NULL,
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

int procfs_read_wait(int id, struct task_wait *wait)
{
    char text[SYSCALL_SIZE];
    int error = procfs_read_text(id, "syscall", text, sizeof text);
    if (error)
        return error;
    /* "NUMBER ARGUMENT... SP PC", "-1 SP PC" or "running". All but the first start with 0x. */
    const char *last = strrchr(text, 'x');
    const char *before = last ? memrchr(text, 'x', (size_t)(last - text)) : NULL;
    if (!before)
        return UNSPOOL_ERROR_BUSY;
    *wait = (struct task_wait){
        .sp = parse_number(before + 1, 16),
        .pc = parse_number(last + 1, 16),
        .is_in_call = text[0] != '-',
        .number = parse_number(text, 10),
    };
    const char *field = text;
    for (size_t i = 0; i < sizeof wait->arguments / sizeof *wait->arguments; i++)
        if (field && (field = strchr(field + 1, 'x')))
            wait->arguments[i] = parse_number(field + 1, 16);
    return wait->sp || wait->pc ? 0 : UNSPOOL_ERROR_NO_PROCESS;
}

/* Returns a number in "stat", or 0. */
static uint64_t stat_field(const char *text, int wanted)
{
    const char *field = strrchr(text, ')'); /* It ends the second, a name that may hold anything. */
    for (int number = 2; field && number < wanted; number++)
        field = strchr(field + 1, ' ');
    return field ? parse_number(field + 1, 10) : 0;
}

/* Returns one that counts clock ticks, in nanoseconds. */
static uint64_t time_field(const char *text, int wanted)
{
    const uint64_t tick = NANOSECONDS_PER_SECOND / max_u64(system_auxiliary(AT_CLKTCK), 1);
    return stat_field(text, wanted) * tick;
}

uint64_t procfs_read_start_time(int process)
{
    char text[STAT_SIZE];
    const uint64_t uptime = clock_time(CLOCK_BOOTTIME);
    const uint64_t boot = clock_time(CLOCK_REALTIME) - uptime;
    procfs_read_text(process, "stat", text, sizeof text);
    return text[0] && uptime ? boot + time_field(text, START_TIME_FIELD) : 0;
}

/* An orphan's new parent is one of its ancestors, and so is older still. */
uint64_t procfs_read_exec_time(int process)
{
    char text[STAT_SIZE];
    while (procfs_read_text(process, "stat", text, sizeof text) == 0) {
        if (!(stat_field(text, FLAGS_FIELD) & FORKED_WITHOUT_EXEC))
            return procfs_read_start_time(process);
        process = (int)stat_field(text, PARENT_FIELD);
    }
    return 0;
}

struct cpu_usage procfs_read_times(int process)
{
    char text[STAT_SIZE];
    procfs_read_text(process, "stat", text, sizeof text);
    return (struct cpu_usage){
        .user = time_field(text, USER_TIME_FIELD) + time_field(text, USER_TIME_FIELD + 2),
        .system = time_field(text, USER_TIME_FIELD + 1) + time_field(text, USER_TIME_FIELD + 3)};
}

static bool is_same_object(const char *a, const char *b)
{
    struct stat first, second;
    return system_status(a, -1, 0, &first) == 0 && system_status(b, -1, 0, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool procfs_shares_our_root(int id)
{
    return is_same_object(procfs_path(id, "root").text, "/") &&
           is_same_object(procfs_path(id, "ns/mnt").text, "/proc/self/ns/mnt");
}

bool procfs_is_ours(int process)
{
    char link[sizeof "4294967295"];
    return system_read_link("/proc/self", link, sizeof link) == 0 &&
           parse_number(link, 10) == (uint64_t)process;
}

size_t procfs_count_threads(int process)
{
    /* The folder has a link for each thread, and the usual two. */
    struct stat status;
    bool is_known = system_status(procfs_path(process, "task").text, -1, 0, &status) == 0 &&
                    status.st_nlink > 2;
    return is_known ? (size_t)status.st_nlink - 2 : 0;
}

struct thread_search {
    procfs_thread_visitor *visitor;
    void *data;
};

static int visit_thread(void *data, const char *name)
{
    const struct thread_search *search = data;
    int id = (int)parse_number(name, 10);
    return id != 0 ? search->visitor(search->data, id) : 0;
}

int procfs_list_threads(int process, procfs_thread_visitor *visitor, void *data)
{
    uint64_t entries[ENTRIES_SIZE / sizeof(uint64_t)] = {0};
    return missing_is_gone(directory_list(procfs_path(process, "task").text, entries,
                                          sizeof entries, visit_thread,
                                          &(struct thread_search){visitor, data}));
}
