/* The cursor: one frame of a stack, its registers, and the step to its caller. */
#ifndef UNSPOOL_CURSOR_H
#define UNSPOOL_CURSOR_H

#include "arch.h"
#include "base.h"
#include "space.h"

UNSPOOL_BEGIN_DECLS

/* A plain value: the caller owns it, may copy it, and need not destroy it. It is good for as long
 * as the frames that it has passed are still on the stack. */
typedef struct unspool_cursor {
    uint64_t opaque[sizeof(void *) == 8 ? 80 : 61];
} unspool_cursor;

/* How a frame was found. */
typedef enum unspool_method {
    UNSPOOL_METHOD_START,         /* The walk began here. */
    UNSPOOL_METHOD_CFI,           /* By the unwind tables. */
    UNSPOOL_METHOD_SIGNAL_FRAME,  /* From the registers that the kernel saved. */
    UNSPOOL_METHOD_FRAME_POINTER, /* By the chain of frame pointers. */
    UNSPOOL_METHOD_GUESS,         /* By taking the callee to have built no frame. */
    UNSPOOL_METHOD_HOOK,          /* By a runtime's step hook. */
    UNSPOOL_METHOD_INFERRED,      /* By a rule inferred from the callee's instructions. */
    UNSPOOL_METHOD_SCRIPT         /* It is a script frame, which a runtime added: see script.h. */
} unspool_method;

/* Where a frame is, and how it was found. */
typedef struct unspool_frame {
    uint64_t pc; /* Unadjusted: a return address, unless the frame was interrupted. */
    /* The address to name: the pc if interrupted, else one less, which is inside the call. It is
     * also one less where the CPU reports a fault at the next instruction, as s390x may. */
    uint64_t lookup_address;
    uint64_t sp;
    unspool_method method;
    unsigned fallback; /* The UNSPOOL_FALLBACK_* flag that found it, or 0 if it took none. */
    bool interrupted;  /* The pc is the next instruction to run, not a return address. */
    /* This frame, or one inside it, rests on a guess that nothing has proved since. It may be a
     * call that has already returned, or a real frame may be missing before it. */
    bool doubtful;
    bool plumbing; /* A runtime says that this native frame only serves its script frames. */
    /* A script frame has no pc or lookup address. These two are for unspool_script_location, and
     * are good for as long as the space is. */
    uint64_t token;
    uint32_t script;
    uint32_t reserved[1];
} unspool_frame;

/* What the unwind tables say of the function that a frame runs. */
typedef struct unspool_procedure {
    uint64_t start;
    uint64_t end;
    uint64_t personality;    /* The personality routine, or 0. */
    uint64_t lsda;           /* The language-specific data area, or 0. */
    uint64_t arguments_size; /* Bytes of arguments pushed at this pc (DW_CFA_GNU_args_size). */
    uint64_t fde; /* Where its FDE is loaded, or 0. Only unspool_space_procedure looks for it. */
    uint64_t reserved[3];
} unspool_procedure;

/* Flags for starting a cursor. */
enum {
    /* The pc is a return address, as getcontext, swapcontext and fiber switches save it. Without
     * this flag it is the next instruction to run, as a signal handler or a tracer sees it. */
    UNSPOOL_START_SUSPENDED = 1 << 0
};

/* Flags for unspool_cursor_resume. */
enum {
    /* Jump straight there, as a C++ throw does, and leave the signal mask as it is now. */
    UNSPOOL_RESUME_KEEP_SIGNAL_MASK = 1 << 0
};

/* Starts a cursor at the frame of the function that calls this.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cursor_init(unspool_cursor *cursor);

/* Starts a cursor in this process from a ucontext_t: a signal handler's third argument or, with
 * UNSPOOL_START_SUSPENDED, a saved context. The registers are copied, but their home is still the
 * context: unspool_cursor_set_register writes through to it, but for the pc and the stack pointer.
 *
 * Returns 0, or UNSPOOL_ERROR_INVALID_ARGUMENT.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cursor_init_context(unspool_cursor *cursor, void *context, unsigned flags);

/* Starts a cursor in any space from `count` registers, which must include the pc and the stack
 * pointer. Registers that the library does not track are ignored.
 *
 * Returns 0, or UNSPOOL_ERROR_INVALID_ARGUMENT.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cursor_init_registers(unspool_cursor *cursor, unspool_space *space,
                                              const unspool_register *registers, size_t count,
                                              unsigned flags);

/* Makes the cursor read its stack from a copy of the `size` bytes that were at `address`. The copy
 * must outlive the cursor. A step that needs more stops with UNSPOOL_ERROR_END_OF_SNAPSHOT.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cursor_set_stack(unspool_cursor *cursor, uint64_t address,
                                          const void *copy, size_t size);

/* Chooses the UNSPOOL_FALLBACK_* flags for this cursor alone.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cursor_set_fallbacks(unspool_cursor *cursor, unsigned fallbacks);

/* Sets the pointer that a space's callbacks receive when they work for this cursor. In a space
 * that has no callbacks it does nothing.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_cursor_set_argument(unspool_cursor *cursor, void *argument);

/* Moves the cursor to its caller's frame.
 *
 * Returns 1 if it moved, 0 at the outermost frame, or a negative unspool_error. Unless it moved,
 * the cursor still describes the last good frame.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_step(unspool_cursor *cursor);

/* Describes the cursor's frame. Pass `lookup_address` to unspool_space_module for its module, build
 * ID and offset.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API void unspool_cursor_frame(const unspool_cursor *cursor, unspool_frame *frame);

/* Gives the frame's program counter alone.
 *
 * Returns it unadjusted.
 *
 * Async-signal-safe. */
UNSPOOL_API uint64_t unspool_cursor_pc(const unspool_cursor *cursor);

/* Gives the frame's stack pointer alone.
 *
 * Returns it. After a step by the tables, it is the canonical frame address of the callee, unless
 * they give it a rule of its own. Where a frame record does not tell it, as on AArch64, it is only
 * a lower bound.
 *
 * Async-signal-safe. */
UNSPOOL_API uint64_t unspool_cursor_sp(const unspool_cursor *cursor);

/* Tells which address space the cursor walks.
 *
 * Returns the space.
 *
 * Async-signal-safe. */
UNSPOOL_API unspool_space *unspool_cursor_space(const unspool_cursor *cursor);

/* Tells where a step last failed to read the stack. After UNSPOOL_ERROR_UNREADABLE or
 * UNSPOOL_ERROR_END_OF_SNAPSHOT that is the cause. Otherwise it may be a fallback's failed try.
 *
 * Returns the address, or 0 if no read has failed.
 *
 * Async-signal-safe. */
UNSPOOL_API uint64_t unspool_cursor_fault_address(const unspool_cursor *cursor);

/* Reads the value that a register has in this frame. A call keeps only callee-saved registers; an
 * interrupted frame has all the integer ones.
 *
 * Returns 0, UNSPOOL_ERROR_UNKNOWN_REGISTER if the value is lost, UNSPOOL_ERROR_INVALID_ARGUMENT if
 * the register is not tracked, or another negative unspool_error.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_cursor_get_register(const unspool_cursor *cursor, int number,
                                            uint64_t *value);

/* Changes a register in this frame. If it is saved in memory, that memory is rewritten, so the
 * frame sees the new value when its callees return. Otherwise only the cursor changes, and
 * unspool_cursor_resume delivers the value. The pc and the stack pointer change in the cursor
 * alone.
 *
 * Returns 0, UNSPOOL_ERROR_UNSUPPORTED if it is saved in a copy of the stack or in a space that
 * cannot be written, or another negative unspool_error.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_cursor_set_register(unspool_cursor *cursor, int number, uint64_t value);

/* Says that this frame's value of a register is saved at `address`, for a cursor started from a
 * fiber's saved registers. It must not be the pc or the stack pointer.
 *
 * Returns 0, or UNSPOOL_ERROR_INVALID_ARGUMENT.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cursor_set_location(unspool_cursor *cursor, int number, uint64_t address);

/* Finds where this frame's value of a register is saved.
 *
 * Returns 1 and sets `*address`, 0 if the value is known but not in memory, or a negative
 * unspool_error as unspool_cursor_get_register does.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cursor_locate_register(const unspool_cursor *cursor, int number,
                                               uint64_t *address);

/* Computes the frame's canonical frame address: its caller's stack pointer at the call.
 *
 * Returns 0, or a negative unspool_error.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_cursor_cfa(const unspool_cursor *cursor, uint64_t *cfa);

/* Describes the function that the frame runs.
 *
 * Returns 0, UNSPOOL_ERROR_NO_UNWIND_DATA, or another negative unspool_error.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_cursor_procedure(const unspool_cursor *cursor,
                                         unspool_procedure *procedure);

/* Describes the function that holds `address`, and finds its FDE.
 *
 * Returns as unspool_cursor_procedure does.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API int unspool_space_procedure(unspool_space *space, uint64_t address,
                                        unspool_procedure *procedure);

/* Tells whether the frame is a signal trampoline, so that the next one was interrupted.
 *
 * Returns true if it is.
 *
 * Async-signal-safe on the local address space. */
UNSPOOL_API bool unspool_cursor_is_trampoline(const unspool_cursor *cursor);

/* Abandons the frames inside the cursor's, and goes on running there with its registers. No
 * destructor runs. If the walk left a signal handler, the signal mask and the interrupted frame's
 * other state come back as when the handler returns. The cursor must be in this process, not on a
 * copy of the stack, and it must have come here without a guess, an inferred rule or an undeclared
 * frame pointer.
 *
 * Returns only on failure, with a negative unspool_error.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_cursor_resume(const unspool_cursor *cursor, unsigned flags);

/* Names a method: "start", "cfi", "signal frame", "frame pointer", "guess", "hook", "inferred" or
 * "script".
 *
 * Returns a static string, which is "unknown" for any other value.
 *
 * Async-signal-safe. */
UNSPOOL_API const char *unspool_method_name(unspool_method method);

UNSPOOL_END_DECLS

#endif
