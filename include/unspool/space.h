/* Address spaces: the memory and modules that a walk reads. */
#ifndef UNSPOOL_SPACE_H
#define UNSPOOL_SPACE_H

#include "arch.h"
#include "base.h"

UNSPOOL_BEGIN_DECLS

/* This process, another one, a core file, a snapshot or a bare file. Any number of threads may use
 * the local space at once. Any other space serves one thread at a time. */
typedef struct unspool_space unspool_space;

#define UNSPOOL_BUILD_ID_MAX 64

/* An executable or shared library in an address space. */
typedef struct unspool_module {
    /* "" if unknown. Valid while the module stays loaded and, if it has no build ID, while its file
     * stays unchanged. */
    const char *path;
    uint64_t start; /* Where its first segment starts, rounded down to 4 KiB. */
    uint64_t end;   /* One past its last segment. Gaps between segments may hold other modules. */
    uint64_t bias;  /* An address less the bias is the address in the file. */
    size_t build_id_size; /* 0 if it has none. */
    uint8_t build_id[UNSPOOL_BUILD_ID_MAX];
    uint64_t reserved[2];
} unspool_module;

/* Ways to step where no table covers the frame. All are on by default. */
enum {
    /* A signal trampoline is recognized by its instructions. */
    UNSPOOL_FALLBACK_TRAMPOLINE = 1 << 0,
    /* The frame pointer is followed, if it leads to a plausible return address. */
    UNSPOOL_FALLBACK_FRAME_POINTER = 1 << 1,
    /* An interrupted function is taken to have built no frame. */
    UNSPOOL_FALLBACK_LEAF = 1 << 2,
    /* A fault at an address outside any code is taken to come from a call. */
    UNSPOOL_FALLBACK_WILD_CALL = 1 << 3,
    /* A rule is inferred from the instructions, and used if it leads to an address after a call. */
    UNSPOOL_FALLBACK_INFERENCE = 1 << 4,
    UNSPOOL_FALLBACK_ALL = 0xff
};

/* Receives one line, with no newline, about trouble that the library worked around. The line may
 * hold any bytes from a file name. */
typedef void unspool_warning_handler(void *data, const char *message);

/* Gives this process's address space. It needs no set-up and is never closed.
 *
 * Returns the space, never NULL.
 *
 * Async-signal-safe. */
UNSPOOL_API unspool_space *unspool_space_local(void);

/* Opens one ELF file as an address space, with the file's own addresses.
 *
 * Returns 0 and sets `*space`, or a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_space_open_file(const char *path, unspool_space **space);

/* Frees a space, which ends the life of its cursors and modules. Ignores NULL and the local space.
 *
 * Not async-signal-safe. */
UNSPOOL_API void unspool_space_close(unspool_space *space);

/* Tells what the space's code runs on.
 *
 * Returns the architecture.
 *
 * Async-signal-safe. */
UNSPOOL_API unspool_arch unspool_space_arch(const unspool_space *space);

/* Copies `size` bytes at `address` into `buffer`. It never faults.
 *
 * Returns 0, or a negative unspool_error if any of them cannot be read.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_space_read(unspool_space *space, uint64_t address, void *buffer,
                                   size_t size);

/* Copies the NUL-terminated string at `address` into the `size` bytes at `string`, cut short if it
 * does not fit. The copy is terminated, unless `size` is 0. It never faults.
 *
 * Returns the length of the copy, or a negative unspool_error if the string cannot be read.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API long unspool_space_read_string(unspool_space *space, uint64_t address, char *string,
                                           size_t size);

/* Describes the module that holds `address`.
 *
 * Returns 0, UNSPOOL_ERROR_NOT_FOUND if there is none, or another negative unspool_error.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_space_module(unspool_space *space, uint64_t address,
                                     unspool_module *module);

/* Chooses the UNSPOOL_FALLBACK_* flags that later walks of this space start with.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_space_set_fallbacks(unspool_space *space, unsigned fallbacks);

/* Sends the space's warnings to `handler`, or drops them, as by default, if it is NULL. Set it
 * before other threads use the space. It runs inside the call that met the trouble, so on the local
 * space it must be as signal-safe as that call needs to be.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_space_set_warning_handler(unspool_space *space,
                                                   unspool_warning_handler *handler, void *data);

UNSPOOL_END_DECLS

#endif
