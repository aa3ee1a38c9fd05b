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

/* The most registers that a step hook can report. */
#define UNSPOOL_HOOK_REGISTERS_MAX 32

/* The source line of the code from `offset` up to the next entry's. Line 0 is unknown. */
typedef struct unspool_jit_line {
    uint32_t offset;
    uint32_t line;
} unspool_jit_line;

/* One register of the caller's frame, as a step hook reports it. */
typedef struct unspool_hook_register {
    int number;
    bool saved; /* `value` is the address of the slot that holds it, so that it can be rewritten. */
    uint64_t value;
} unspool_hook_register;

/* Steps a frame of the runtime's own kind. It reads `frame` and stores the caller's registers in
 * `caller`, which has room for UNSPOOL_HOOK_REGISTERS_MAX. They must include the pc, as a return
 * address, and the stack pointer. A callee-saved register that is left out keeps its value.
 *
 * It runs inside walks, so it must be as signal-safe as they are. It must not add or remove code.
 *
 * Returns how many registers it stored, 0 if the frame is the outermost, or a negative
 * unspool_error to stop the walk. */
typedef int unspool_step_hook(void *data, const unspool_cursor *frame,
                              unspool_hook_register *caller);

/* Flags for unspool_jit_code. */
enum {
    /* At each call that the code makes, the frame pointer leads to the platform's frame record, and
     * every other callee-saved register holds the caller's value. */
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
    /* CIEs and at least one FDE, all within the range, in the format of .eh_frame. */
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
