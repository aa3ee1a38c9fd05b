/* What /proc says of a process and its threads. Each call that can fail returns 0 or a
 * negative unspool_error, which is UNSPOOL_ERROR_NO_PROCESS if the thread is gone. */
#ifndef UNSPOOL_OS_PROC_PROCFS_H
#define UNSPOOL_OS_PROC_PROCFS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Long enough for "/proc/ID/map_files/START-END". */
struct procfs_path {
    char text[80];
};

struct task_status {
    int process;
    int inner_process; /* Its ID in its own PID namespace. */
    int tracer;
    unsigned user;
    unsigned thread_count;
    unsigned seccomp_filters; /* Before Linux 5.9, any number counts as 1. */
    uint64_t sleep_count;
    uint64_t preemption_count;
    uint64_t blocked_signals;
    uint64_t pending_signals; /* Those sent to this very thread. */
    bool has_exited;
    bool has_memory; /* A kernel thread has none. */
    bool is_running; /* Or ready to. */
    bool is_uninterruptible;
    bool is_stopped; /* By job control. */
};

/* Where a sleeping thread entered the kernel. */
struct task_wait {
    uint64_t sp;
    uint64_t pc;
    bool is_in_call; /* As opposed to a page fault. The rest is known only if it is. */
    uint64_t number;
    uint64_t arguments[5];
};

/* In nanoseconds. */
struct cpu_usage {
    uint64_t user;
    uint64_t system;
};

/* Gives "/proc/ID/ENTRY". The ID may be any thread's. */
struct procfs_path procfs_path(int id, const char *entry);

/* Gives the link to the file that is mapped at exactly these bounds. */
struct procfs_path procfs_mapping_path(int id, uint64_t start, uint64_t end);

/* Gives the link to the file that is open as `descriptor`. */
struct procfs_path procfs_descriptor_path(int id, uint64_t descriptor);

/* Reads up to `size` bytes of an entry. Returns the count or an error. */
long procfs_read(int id, const char *entry, void *buffer, size_t size);

/* Reads the start of an entry as a string, which is empty after an error. */
int procfs_read_text(int id, const char *entry, char *text, size_t size);

int procfs_read_status(int id, struct task_status *status);

/* Leaves `name` empty if the thread is gone. */
void procfs_read_name(int id, char *name, size_t size);

/* Finds where a thread entered the kernel, without stopping it. Fails unless it is asleep. */
int procfs_read_wait(int id, struct task_wait *wait);

/* Returns when a process began, in nanoseconds since 1970, or 0. It is up to a tick early. */
uint64_t procfs_read_start_time(int process);

/* Likewise gives a time before it loaded any library. A child of fork has those of its parent. */
uint64_t procfs_read_exec_time(int process);

/* Returns the CPU time of a process and of the children that it has reaped, or zeros. */
struct cpu_usage procfs_read_times(int process);

/* Tells whether paths mean the same to the thread as to us. */
bool procfs_shares_our_root(int id);

/* Tells whether /proc is mounted and knows the calling `process` by that ID. Async-signal-safe. */
bool procfs_is_ours(int process);

/* Counts a process's threads, those that await reaping too. Returns 0 if it cannot. */
size_t procfs_count_threads(int process);

/* A result other than 0 ends the listing, and is returned. Async-signal-safe. */
typedef int procfs_thread_visitor(void *data, int id);
int procfs_list_threads(int process, procfs_thread_visitor *visitor, void *data);

#endif
