/* Address spaces other than this process's: a live process, a core file, a snapshot, and one made
 * of the user's callbacks. Each is closed by unspool_space_close. */
#ifndef UNSPOOL_REMOTE_H
#define UNSPOOL_REMOTE_H

#include "arch.h"
#include "base.h"
#include "cursor.h"
#include "space.h"

UNSPOOL_BEGIN_DECLS

/* What is known of the files that many spaces map: their unwind tables, and their rules by offset.
 * A profiler of many processes reads each library once, wherever each process has it. */
typedef struct unspool_file_set unspool_file_set;

/* Zero is the default for every member. The strings are copied. */
typedef struct unspool_space_options {
    size_t size;
    /* A folder that stands for the target's root. Files are looked for under it first. */
    const char *sysroot;
    /* For a core file, where its executable is now. */
    const char *executable;
    /* The space's warning handler, which also hears of trouble met in opening it. */
    unspool_warning_handler *warn;
    void *data; /* Passed to `warn`. */
    /* Shares what the space learns of its files with the others that are given this set. */
    unspool_file_set *files;
} unspool_space_options;

/* Part of an ELF file in memory, as a line of /proc/PID/maps or a PERF_RECORD_MMAP2 gives it. A
 * module's executable mapping is enough. */
typedef struct unspool_mapping {
    size_t size; /* sizeof(unspool_mapping) */
    uint64_t start;
    uint64_t end;
    uint64_t offset;  /* In the file. */
    const char *path; /* NULL for code that has no file. */
    /* Optional. A file that has another build ID is not used. */
    const uint8_t *build_id;
    size_t build_id_size;
    /* Optional: the whole file in memory, as for the vDSO, in which case `path` only names it. */
    const void *image;
    size_t image_size;
} unspool_mapping;

/* Where the unwind data for one address is. Set either `fde` or `space`. */
typedef struct unspool_table {
    uint64_t fde;         /* The target address of its FDE, which is in .eh_frame's format. */
    unspool_space *space; /* Another space, whose tables cover the address less `bias`. */
    uint64_t bias;
    uint64_t reserved[3];
} unspool_table;

/* A target that the user reads. Each callback receives `data`, and the `argument` that
 * unspool_cursor_set_argument gave the cursor at work, or NULL if there is none. Each returns 0 or
 * a negative unspool_error, and may be NULL. */
typedef struct unspool_space_callbacks {
    size_t size;
    void *data;
    /* Copies all `size` bytes. It is asked for no more than a step needs. */
    int (*read)(void *data, void *argument, uint64_t address, void *buffer, size_t size);
    int (*write)(void *data, void *argument, uint64_t address, const void *bytes, size_t size);
    /* Describes the mapping that holds `address`, which no known mapping does. The answer is kept,
     * as if given to unspool_space_add_mapping. */
    int (*find_mapping)(void *data, void *argument, uint64_t address, unspool_mapping *mapping);
    /* Locates the unwind data for `address`, ahead of any module's. It may use other cursors of
     * this space. The rule is kept until unspool_cache_flush. */
    int (*find_table)(void *data, void *argument, uint64_t address, unspool_table *table);
} unspool_space_callbacks;

/* The registers and stacks of all the threads of a process, at one moment. */
typedef struct unspool_threads unspool_threads;

typedef struct unspool_thread {
    int tid;
    int signal; /* In a core file, the signal that the thread was taking; otherwise 0. */
    /* 0, or why it has no registers: UNSPOOL_ERROR_BUSY if it could not be stopped in time, or
     * UNSPOOL_ERROR_PERMISSION if the system allows no way to stop it. */
    int error;
    /* It was taken in its sleep, so only its pc and stack pointer are known. */
    bool partial;
    char name[16];       /* "" if unknown. */
    uint64_t stopped_ns; /* How long we kept it from running. */
    uint64_t reserved[2];
} unspool_thread;

/* Flags for unspool_threads_options. */
enum {
    /* Start no helper process, and so do without ptrace. It suits a sandbox that kills for either.
     */
    UNSPOOL_THREADS_NO_HELPER = 1 << 0,
    /* Without ptrace, send sleeping threads a signal too. That gives all their registers, but their
     * waits may fail with EINTR. With ptrace, stop even a wait that this disturbs, and under Yama
     * replace the process's PR_SET_PTRACER. */
    UNSPOOL_THREADS_MAY_INTERRUPT = 1 << 1,
    /* The caller knows that another process has mapped and unmapped no code since the last call.
     * Its mappings are then not listed again, which is most of the cost of taking one thread. */
    UNSPOOL_THREADS_SAME_CODE = 1 << 2
};

/* Zero is the default for every member. Core files ignore them all. */
typedef struct unspool_threads_options {
    size_t size;
    unsigned timeout_ms; /* How long to wait for a thread to stop. The default is 2000. */
    int only_thread;     /* Leave every thread but this one alone. */
    unsigned flags;
} unspool_threads_options;

/* Opens an empty set of files. Spaces that share it may be used on different threads. A file is
 * known by its inode, size and time, so one that has been replaced or rewritten is another.
 *
 * Returns 0 and sets `*set`, or UNSPOOL_ERROR_NO_MEMORY.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_file_set_open(unspool_file_set **set);

/* Frees a set, after every space that was given it has been closed. Ignores NULL.
 *
 * Not async-signal-safe. */
UNSPOOL_API void unspool_file_set_close(unspool_file_set *set);

/* Opens the live process that the thread `tid` belongs to. It neither attaches to the process nor
 * stops it. One space serves all its threads, and follows it through dlopen, dlclose and exec.
 * `options` may be NULL.
 *
 * Returns 0 and sets `*space`, UNSPOOL_ERROR_NO_PROCESS if it is gone, a zombie or a kernel thread,
 * UNSPOOL_ERROR_PERMISSION, or another negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_space_open_process(int tid, const unspool_space_options *options,
                                           unspool_space **space);

/* Opens a core file, from the kernel or from gcore. A truncated one gives what it holds, with a
 * warning. A file whose build ID is not the one in the core gives a warning, and is not used.
 * `options` may be NULL.
 *
 * The core may be compressed with zstd, xz, gzip or LZ4, and `path` may be a pipe. It is then
 * unpacked into a sparse file with no name, in TMPDIR, /var/tmp or /tmp, which goes with the space.
 *
 * Returns 0 and sets `*space`, UNSPOOL_ERROR_BAD_ELF if it is no ELF file, UNSPOOL_ERROR_BAD_DATA
 * if it is one but no core, or another negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_space_open_core(const char *path, const unspool_space_options *options,
                                        unspool_space **space);

/* Opens an empty space for a profiler's samples. Give it modules with unspool_space_add_mapping,
 * and give each cursor a sample's registers and, by unspool_cursor_set_stack, its stack. `options`
 * may be NULL.
 *
 * Returns 0 and sets `*space`, or a negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_space_open_snapshot(unspool_arch arch, const unspool_space_options *options,
                                            unspool_space **space);

/* Opens a space that is served by a copy of `*callbacks`. `options` may be NULL.
 *
 * Returns 0 and sets `*space`, or a negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_space_open_callbacks(unspool_arch arch,
                                             const unspool_space_callbacks *callbacks,
                                             const unspool_space_options *options,
                                             unspool_space **space);

/* Adds a mapping to a snapshot, callbacks or core space. As with mmap, it replaces whatever it
 * overlaps, and no rule of the old code survives. All that it points to is copied. Its file is not
 * opened until a walk reaches it.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_space_add_mapping(unspool_space *space, const unspool_mapping *mapping);

/* Removes all that is mapped from `start` up to `end` in a snapshot, callbacks or core space.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_space_remove_mappings(unspool_space *space, uint64_t start, uint64_t end);

/* Tells a live process's space that the process has run: it drops the memory that it holds, and
 * checks its modules again. What it knows of unchanged files stays. unspool_cursor_init_traced and
 * unspool_threads_open do this too, so only other uses need it. Other spaces ignore it.
 *
 * Not async-signal-safe. */
UNSPOOL_API void unspool_space_refresh(unspool_space *space);

/* Starts a cursor at the thread `tid` of a live process. The calling thread must be its tracer, and
 * must keep it in a ptrace stop for as long as the cursor is used.
 *
 * Returns 0, UNSPOOL_ERROR_NO_PROCESS if it is not our stopped tracee, or another negative
 * unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_cursor_init_traced(unspool_cursor *cursor, unspool_space *space, int tid);

/* Starts a cursor from the target's general registers as its kernel lays them out for NT_PRSTATUS:
 * struct user_regs_struct, which is also how an eBPF program's struct pt_regs begins on 64-bit
 * targets.
 *
 * Returns 0, or UNSPOOL_ERROR_INVALID_ARGUMENT if `size` is too small.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cursor_init_user_registers(unspool_cursor *cursor, unspool_space *space,
                                                   const void *registers, size_t size);

/* Takes the threads of a core file or a live process. A live process is stopped only while
 * registers and stacks are copied, and runs again before this returns. It loses no signal, and if
 * it was stopped it stays so, even if the caller is killed halfway. The tracer is a short-lived
 * thread, so the caller may see SIGCHLD. `options` may be NULL. Close the threads before the space.
 *
 * On the local space it takes every thread of this process, with the calling one at the function
 * that calls this. It then calls no allocator, and makes no system call of another thread fail.
 * Where ptrace is forbidden, some threads may be `partial` or have an `error`.
 *
 * Returns 0 and sets `*threads`, UNSPOOL_ERROR_BUSY if the process already has a tracer,
 * UNSPOOL_ERROR_PERMISSION, UNSPOOL_ERROR_NO_PROCESS, or another negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_threads_open(unspool_space *space, const unspool_threads_options *options,
                                     unspool_threads **threads);

/* Frees the copies, which ends the life of their cursors. Ignores NULL.
 *
 * Not async-signal-safe. */
UNSPOOL_API void unspool_threads_close(unspool_threads *threads);

/* Counts the threads. A live process's come by rising ID after the main one, and a core's in the
 * file's order, where the one that crashed is first.
 *
 * Returns how many there are.
 *
 * Async-signal-safe. */
UNSPOOL_API size_t unspool_threads_count(const unspool_threads *threads);

/* Describes one thread.
 *
 * Returns a description that lasts as long as `threads`, or NULL if `index` is past the last.
 *
 * Async-signal-safe. */
UNSPOOL_API const unspool_thread *unspool_threads_get(const unspool_threads *threads, size_t index);

/* Starts a cursor at the innermost frame of one thread.
 *
 * Returns 0, the thread's `error`, or UNSPOOL_ERROR_INVALID_ARGUMENT.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_cursor_init_thread(unspool_cursor *cursor, const unspool_threads *threads,
                                           size_t index);

UNSPOOL_END_DECLS

#endif
