/* Generated code. One registration serves walks, names and throws, in this process and for tools
 * that inspect it from outside. */
#ifndef UNSPOOL_JIT_H
#define UNSPOOL_JIT_H

#include "base.h"
#include "cursor.h"

UNSPOOL_BEGIN_DECLS

/* The most bytes of code, or of CFI, in one registration. */
#define UNSPOOL_JIT_SIZE_MAX 0x7fffffff

/* The longest name or file name, without its terminator. */
#define UNSPOOL_JIT_NAME_MAX 4095

/* The source line of the code from `offset` up to the next entry's. Line 0 is unknown. */
typedef struct unspool_jit_line {
    uint32_t offset;
    uint32_t line;
} unspool_jit_line;

/* Steps a frame of the runtime's own kind, by turning `cursor` into the caller's frame. It sets the
 * pc, as a return address, and the stack pointer with unspool_cursor_set_register, which here
 * changes the cursor alone. It gives saved registers with unspool_cursor_set_location.
 *
 * It runs inside walks, so it must be as signal-safe as they are. Removal does not wait for a call
 * that has begun, so `data` must outlive any walk that has reached the code.
 *
 * Returns 1 if it moved, 0 if the frame is the outermost, UNSPOOL_ERROR_NO_UNWIND_DATA to have the
 * frame stepped as if there were no hook, or another negative unspool_error to stop the walk. */
typedef int unspool_step_hook(void *data, unspool_cursor *cursor);

/* Flags for unspool_jit_code. */
enum {
    /* At each call that the code makes, the frame pointer leads to the platform's frame record, at
     * the top of the frame, and every other callee-saved register holds the caller's value. */
    UNSPOOL_JIT_FRAME_POINTER = 1 << 0
};

/* A range of code. Set at most one of `eh_frame`, UNSPOOL_JIT_FRAME_POINTER and `step`: with none,
 * the code has a name but is walked as if it were not registered. The name is copied. All else that
 * is pointed to is used in place, and must not change until the code is removed. */
typedef struct unspool_jit_code {
    size_t size; /* sizeof(unspool_jit_code) */
    unsigned flags;
    uint64_t start;
    uint64_t end;
    const char *name;              /* May be NULL. */
    const char *file;              /* May be NULL. */
    const unspool_jit_line *lines; /* By rising offset from `start`. */
    size_t line_count;
    /* Entries in the format of .eh_frame: at least one FDE, and none for code outside the range. If
     * the first entry is an FDE, CIEs may lie anywhere before it. */
    const void *eh_frame;
    size_t eh_frame_size;
    unspool_step_hook *step;
    void *data; /* Passed to `step`. */
} unspool_jit_code;

/* Registers code, in logarithmic time, while other threads and signal handlers walk. A registration
 * takes precedence over the tables of a module that holds the same addresses.
 *
 * Returns 0, UNSPOOL_ERROR_EXISTS if the range overlaps a registered one, UNSPOOL_ERROR_BAD_CFI,
 * UNSPOOL_ERROR_LIMIT, UNSPOOL_ERROR_INVALID_ARGUMENT or UNSPOOL_ERROR_NO_MEMORY. After an error
 * the registry is as it was.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_jit_add(const unspool_jit_code *code);

/* Removes the code that was registered at `start`, and waits for the look-ups that are reading its
 * data. When it returns, no walk uses the old rules, and the caller may free what it registered.
 *
 * Returns 0, or UNSPOOL_ERROR_NOT_FOUND if unspool_jit_add registered nothing that starts there.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_jit_remove(uint64_t start);

/* Registers every FDE of an .eh_frame section as a range of its own, with no name. The section ends
 * after `size` bytes or at an entry of length 0, so `size` may be SIZE_MAX if it has one. It is
 * used in place until it is removed.
 *
 * Returns as unspool_jit_add does. After an error none of the FDEs is registered.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_jit_add_eh_frame(const void *eh_frame, size_t size);

/* Removes what unspool_jit_add_eh_frame registered, as unspool_jit_remove does.
 *
 * Returns 0, or UNSPOOL_ERROR_NOT_FOUND if that section is not registered.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_jit_remove_eh_frame(const void *eh_frame);

UNSPOOL_END_DECLS

#endif
