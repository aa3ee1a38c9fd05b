/* Decodes the kernel's register sets, which ptrace and core files share. */
#ifndef UNSPOOL_REMOTE_REGISTERS_H
#define UNSPOOL_REMOTE_REGISTERS_H

#include "walk/cursor.h"

/* A zeroed struct knows no register. */
struct thread_state {
    struct registers registers;
    uint64_t signature_bits; /* Those of a return address, or 0 if the target did not say. */
};

/* Takes in the register set with this note type. Returns false if it is too short, or of no use. */
bool thread_state_decode(struct thread_state *state, const struct arch *arch, uint32_t type,
                         const void *bytes, size_t size);

/* The state must have a pc and a stack pointer. */
void thread_state_start(const struct thread_state *state, unspool_space *space,
                        unspool_cursor *cursor);

#endif
