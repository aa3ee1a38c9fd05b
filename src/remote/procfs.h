/* What /proc says of another process and its threads. Each call that can fail returns 0 or a
 * negative unspool_error, which is UNSPOOL_ERROR_NO_PROCESS if the thread is gone. */
#ifndef UNSPOOL_REMOTE_PROCFS_H
#define UNSPOOL_REMOTE_PROCFS_H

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
    bool has_exited;
    bool is_uninterruptible;
};

/* Gives "/proc/ID/ENTRY". The ID may be any thread's. */
struct procfs_path procfs_path(int id, const char *entry);

/* Gives the link to the file that is mapped at exactly these bounds. */
struct procfs_path procfs_mapping_path(int id, uint64_t start, uint64_t end);

/* Reads up to `size` bytes of an entry. Returns the count or an error. */
long procfs_read(int id, const char *entry, void *buffer, size_t size);

int procfs_read_status(int id, struct task_status *status);

/* Leaves `name` empty if the thread is gone. */
void procfs_read_name(int id, char *name, size_t size);

/* Finds where a thread entered the kernel, without stopping it. Fails unless it is asleep. */
int procfs_read_sleeper(int id, uint64_t *sp, uint64_t *pc);

/* Returns when a process began, in seconds since 1970, or 0. */
int64_t procfs_read_start_time(int process);

/* Tells whether paths mean the same to the thread as to us. */
bool procfs_shares_our_root(int id);

/* Counts a process's threads, those that await reaping too. Returns 0 if it cannot. */
size_t procfs_count_threads(int process);

/* A result other than 0 ends the listing, and is returned. Async-signal-safe. */
typedef int procfs_thread_visitor(void *data, int id);
int procfs_list_threads(int process, procfs_thread_visitor *visitor, void *data);

#endif
