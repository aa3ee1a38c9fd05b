/* The address space of a live process. */
#ifndef UNSPOOL_REMOTE_PROCESS_PROCESS_H
#define UNSPOOL_REMOTE_PROCESS_PROCESS_H

#include "os/file.h"
#include "remote/generated/generated.h"
#include "remote/pages.h"
#include "remote/process/tracee.h"
#include "remote/remote.h"

/* Reads and writes the target, by the best means that the system allows. */
struct process_memory {
    int process;
    int thread;     /* One that lives. After the main thread exits, its /proc entries are empty. */
    int tracee;     /* The last one that we knew to be in a ptrace stop, or 0. */
    int descriptor; /* Of /proc/ID/mem, or negative. */
};

/* An epoch is a span in which the target is taken not to have changed. Within one, the mappings are
 * read at most once, and each module is checked at most once. */
struct process {
    struct remote remote;
    struct process_memory memory;
    uint64_t start_time;       /* As procfs_read_start_time gives it. */
    uint64_t exec_time;        /* As procfs_read_exec_time does. */
    struct file_stamp program; /* Of the file that it ran when the space was opened. */
    uint64_t epoch;
    uint64_t areas_epoch;
    bool has_run_on;      /* The target has been let go since the areas were read. */
    bool switches_stacks; /* A plain copy has proved too little for one of its threads. */
    bool has_other_root;  /* It is in a chroot or another mount namespace. */
    size_t register_size; /* Of its NT_PRSTATUS, which changes if it execs another architecture. */
    struct unspool_threads *captures; /* All that are open. */
    struct generated generated;
    struct page_cache pages;
};

/* Returns NULL if the space is of another kind. */
struct process *process_of(unspool_space *space);

void process_begin_epoch(struct process *process);

/* Reads the mappings, unless this epoch has. Returns 0 or a negative unspool_error. */
int process_update_areas(struct process *process);

/* Reads a thread in a ptrace stop, which has those `general` registers. Returns 0 or a negative
 * unspool_error. */
int process_read_registers(struct process *process, int id, const struct register_set *general,
                           struct remote_thread *state);

/* Moves on to a thread that lives, if the one in use has exited. Returns true if it did. */
bool process_memory_switch_thread(struct process_memory *memory);

/* A page_fetcher for a process_memory. */
size_t process_memory_fetch(void *data, uint64_t address, void *buffer, size_t size);
int process_memory_write(struct process_memory *memory, uint64_t address, const void *bytes,
                         size_t size);

/* Closes the descriptor, which would go on reading the old image after an exec. */
void process_memory_reset(struct process_memory *memory);

#endif
