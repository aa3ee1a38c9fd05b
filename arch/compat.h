/* What each port supplies to the libunwind drop-in, in its compat.c. Its compat_entry.S has
 * unw_getcontext and unw_backtrace, which must see their caller's registers. */
#ifndef UNSPOOL_ARCH_COMPAT_H
#define UNSPOOL_ARCH_COMPAT_H

#include "unspool/cursor.h"

/* Whatever libunwind's headers declare is an export. */
#pragma GCC visibility push(default)
#include "compat/libunwind-coredump.h"
#include "compat/libunwind-ptrace.h"

/* Where each integer register is in the kernel's NT_PRSTATUS register set. */
extern const int _UPT_reg_offset[UNW_REG_LAST + 1];
#pragma GCC visibility pop

enum {
    /* Some ports number the CFA after UNW_REG_LAST. */
    COMPAT_REGISTER_LIMIT = UNW_REG_LAST + 2,
    /* The most registers that a cursor starts with. */
    COMPAT_START_LIMIT = 48,
    /* As a `number`, one that no target tracks. */
    COMPAT_UNTRACKED = INT16_MAX
};

enum compat_register_kind {
    COMPAT_ABSENT,  /* At most a name. */
    COMPAT_INTEGER, /* In a unw_context_t and in NT_PRSTATUS. */
    COMPAT_FLOAT,
    COMPAT_CFA /* libunwind's CFA is the callee's, which is this frame's stack pointer. */
};

struct compat_register {
    char name[14];
    uint8_t kind;
    int16_t number;          /* As unspool/arch.h names it. */
    uint16_t context_offset; /* For COMPAT_INTEGER. */
};

/* By libunwind's register number. */
extern const struct compat_register compat_registers[COMPAT_REGISTER_LIMIT];

/* Where libunwind's ports differ from each other, and programs have come to rely on it. */
struct compat_habits {
    /* unw_is_signal_frame marks the frame after the trampoline, until unw_get_proc_info. */
    bool marks_interrupted_frame;
    /* unw_get_proc_info calls code without tables a function of one byte. */
    bool describes_unknown_code;
    /* Where there are two instruction sets, NT_PRSTATUS and a signal frame both have a status word
     * after the pc. These are its flag for the set whose addresses are odd, and the bits that a
     * jump clears. */
    uint32_t odd_set_flag;
    uint32_t sequence_bits;
};

extern const struct compat_habits compat_habits;

/* Starts a cursor in this process. `interrupted` means that the caller said that the context is a
 * signal handler's. Returns 0 or a negative unspool_error. */
int compat_start_cursor(unspool_cursor *cursor, unw_context_t *context, bool interrupted);

/* Expands `each` for the numbers from 0 up to 8, 16 or 32, or from 8 up to 16. */
#define EACH_OF_8(each) each(0), each(1), each(2), each(3), each(4), each(5), each(6), each(7)
#define EACH_OF_SECOND_8(each)                                                                     \
    each(8), each(9), each(10), each(11), each(12), each(13), each(14), each(15)
#define EACH_OF_16(each) EACH_OF_8(each), EACH_OF_SECOND_8(each)
#define EACH_OF_32(each)                                                                           \
    EACH_OF_16(each), each(16), each(17), each(18), each(19), each(20), each(21), each(22),        \
        each(23), each(24), each(25), each(26), each(27), each(28), each(29), each(30), each(31)

#endif
