/* How a tracer makes a thread go back into a system call that a ptrace stop has made fail.
 *
 * Linux restarts most calls by itself. A few waits, such as epoll_wait and sigtimedwait, return
 * EINTR instead, although no handler ran (signal(7)). */
#ifndef UNSPOOL_ARCH_RESTART_H
#define UNSPOOL_ARCH_RESTART_H

#include <stdint.h>

/* The positions count words of the NT_PRSTATUS register set. */
struct call_restart {
    uint16_t machine;
    uint8_t close_number; /* close may fail with EINTR after it has done its work. */
    uint8_t result_position;

    /* Some kernels decide on a restart after the stop, by the result that they then find. They keep
     * the call's number here, or -1 if the thread is in no call. */
    uint8_t number_position;
    /* Or they keep it in the low half of this 32-bit register set, which is 0 in no call. */
    uint16_t number_note;

    /* Or the number stays in its register, and a word that is not the first tells how the kernel
     * was entered. One kind of call fails with a negative result. The other fails with a positive
     * one, and sets `error_flag` in the word at `flags_position`. */
    uint8_t entry_position;
    uint16_t negating_entry;
    uint16_t flagging_entry;
    uint8_t flags_position;
    uint32_t error_flag;

    /* The others have decided before the stop, so the tracer must put the first argument back in
     * place of the result, and move the pc back by this many bytes. It is 0 for the first kind. */
    uint8_t instruction_size;
    uint8_t pc_position;
    /* The instruction has half that size if the word at `mode_position` has any of these bits. */
    uint8_t short_mode_bits;
    uint8_t mode_position;

    /* PRESENT(DWARF number) of the registers of a call's first arguments, which /proc shows for a
     * sleeping thread. Where calls push, vfork keeps its return address in one of them. */
    uint8_t argument_columns[5];
};

/* Returns NULL for a machine that is not described. */
const struct call_restart *arch_call_restart(unsigned machine);

#endif
