/* A recording under way: the processes and threads that it has met, and the log that their samples
 * go to. The samplers and the reader of perf.data all feed one of these. Times are nanoseconds on
 * the clock of whoever feeds it. */
#ifndef UNSPOOL_CLI_RECORD_RECORDING_RECORDING_H
#define UNSPOOL_CLI_RECORD_RECORDING_RECORDING_H

#include "base/container/map.h"
#include "base/container/vector.h"
#include "os/clock.h"
#include "unspool/log.h"
#include "unspool/remote.h"

#define MILLISECOND ((uint64_t)NANOSECONDS_PER_MILLISECOND)
#define SECOND ((uint64_t)NANOSECONDS_PER_SECOND)

enum {
    THREAD_NAME_SIZE = 16,
    PROGRAM_NAME_SIZE = 64
};

/* A file that some process has mapped. It lasts as long as the recording. */
struct mapped_file {
    uint8_t build_id[UNSPOOL_BUILD_ID_MAX];
    size_t build_id_size; /* 0 if it has none, or if the kernel did not say. */
    uint64_t inode;       /* 0 if the kernel did not say. */
    char path[];
};

/* Executable memory. */
struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    const struct mapped_file *file; /* NULL for generated code. */
    uint64_t module_number;         /* In the log, or 0 until a frame has been in it. */
    uint64_t bias;                  /* That module's. */
    bool is_read_from_file;         /* The snapshot space needs none of it from the process. */
};

/* Part of a thread's stack, as it was at one time. */
struct stack_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    uint64_t time;
    const uint64_t *chain; /* The pc, and then what the kernel found by frame pointers. */
    size_t chain_size;
};

/* The innermost frame of a stack in the log, or 0, and why its walk ended. */
struct logged_stack {
    uint64_t frame;
    int stop;
};

struct recorded_thread {
    int tid;
    struct recorded_process *process;
    struct recorded_thread *next; /* In its process. */
    char name[THREAD_NAME_SIZE];
    bool is_name_logged;
    uint64_t ended_round; /* 0 while it lives. */
    uint64_t last_time;
    struct logged_stack last_stack;
    uint64_t sampled_time;
    uint64_t counted_time; /* All its CPU time, which the kernel tells when it ends. */
    uint64_t longest_tail; /* The most of that which can have come after its last samples. */
    struct polled_thread *polled;
    struct deep_stack *deep; /* NULL unless its stack has come near the size of a copy. */
};

struct recorded_process {
    int pid;
    unspool_arch arch; /* That of `snapshot`. */
    char program[PROGRAM_NAME_SIZE];
    bool is_program_logged;
    bool awaits_executable;   /* It has called exec, and mapped no file since. */
    uint64_t executable_hash; /* Of the path that process_read_program last found. */
    bool has_ended_threads;
    struct recorded_thread *threads;
    struct recorded_process *next, *previous;

    /* An exec discards the rest. */
    struct arena arena;
    struct vector mappings;  /* Of struct code_mapping, by rising address. */
    unspool_space *snapshot; /* Opened for the first sample. */
    unspool_space *live;     /* Opened when something must be read from the process. */
    bool is_live_tried;
    bool has_other_root;  /* It is in a chroot or another mount namespace. */
    struct map checksums; /* Of its modules with no build ID, by their place and path. */
    uint64_t code_pages;  /* What the poller last knew its code to take, and when. */
    uint64_t code_pages_time;
    struct map frame_pointers; /* What the poller has learned of sleepers. */
    struct map code_sites;     /* See generated.h, for this and the rest. */
    struct code_site *newest_site;
    uint64_t code_epoch;
    uint64_t code_epoch_round;
    uint64_t next_code_check;
    bool names_code;
};

struct recording {
    unspool_log_writer *log;
    int error;      /* The first failure to write the log. */
    uint64_t epoch; /* The log's time 0. */
    unspool_clock clock;
    bool wants_ptrace; /* Even where there are perf events. */
    uint64_t period;
    /* Nanoseconds since 1970, or 0 if unknown. A file that is newer than the recording's end, or a
     * perf map that is older than its start, is not that of a recorded process. */
    uint64_t start_date;
    uint64_t end_date;
    bool is_live; /* The processes are running on this machine now. */
    /* Samples only set their thread's `last_stack`, for the poller to charge wall time to. */
    bool only_notes_stacks;
    /* Logs the time that a polled thread has yet to be charged, and frees its `polled`. */
    void (*end_polling)(struct recording *recording, struct recorded_thread *thread);
    uint64_t round; /* Counts the batches of samples, from 1. */
    uint64_t now;   /* The latest time that has been seen. */

    struct arena arena;
    struct map processes; /* By pid. */
    struct map threads;   /* By tid. */
    struct map files;     /* By a hash of all that a mapped_file holds. */
    struct recorded_process *first_process;
    struct map checksums; /* By a hash of the file's stamp. */
    unspool_file_set *file_set;
    struct memory_piece *memory_pieces; /* What has been read from processes in this epoch. */
    uint64_t memory_epoch;
    struct late_site *late_sites;
    uint64_t prompt_until; /* Until then, each sample is to be walked as soon as it is taken. */
    struct stack_log *stacks;
    bool has_deep_stacks; /* A sample in this round was deeper than its copy. */

    uint64_t samples;
    uint64_t lost_samples;
    uint64_t sampled_time;
    uint64_t stackless_time; /* Of threads that ended before their first sample. */
    uint64_t overcharge;     /* Time that ended threads were charged beyond what they used. */
};

/* Starts a recording that writes to `descriptor`. Returns 0 or a negative unspool_error. */
int recording_open(struct recording *recording, int descriptor, uint64_t epoch);

/* Ends every process and the log. Returns 0, or a negative unspool_error if it was cut short. */
int recording_close(struct recording *recording);

/* Writes an event, whose time is on the recording's clock. */
void recording_write(struct recording *recording, unspool_event *event);

/* Tells the user something on stderr, and keeps it in the log for every report to repeat. */
void recording_note(struct recording *recording, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Logs the arguments of a process: `size` bytes of strings that each end in NUL. */
void recording_log_arguments(struct recording *recording, int pid, const char *text, size_t size);

/* Logs that the log's time 0 was so many nanoseconds after 1970. */
void recording_log_date(struct recording *recording, int pid, uint64_t date);

/* Logs that the thread spent the `weight` before `time` in `stack`. */
void recording_add_sample(struct recording *recording, struct recorded_thread *thread,
                          struct logged_stack stack, uint64_t time, uint64_t weight);

/* Ends a batch of samples, and forgets the threads that ended before it began. */
void recording_end_round(struct recording *recording);

/* Finds a thread, and adds it and its process if they are new. */
struct recorded_thread *recording_thread(struct recording *recording, int pid, int tid);

/* Adds a thread that `parent` has started, which may be the first of a new process. */
void recording_fork(struct recording *recording, const struct recorded_thread *parent, int pid,
                    int tid);

/* Notes that a thread has called exec, and is now its process's only one. */
void recording_exec(struct recording *recording, struct recorded_thread *thread, const char *name);

void recording_end_thread(struct recording *recording, struct recorded_thread *thread);

void thread_set_name(struct recorded_thread *thread, const char *name);

/* Names a process's program. The kernel cuts names at 15 bytes, so `path`, the executable's, gives
 * the rest where it begins alike. */
void process_set_program(struct recorded_process *process, const char *name, const char *path);

/* Names the program of a running process, unless its executable is the one that it was. */
void process_read_program(struct recorded_process *process, int tid);

#endif
