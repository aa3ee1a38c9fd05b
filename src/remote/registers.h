/* Decodes the kernel's register sets, which ptrace and core files share. */
#ifndef UNSPOOL_REMOTE_REGISTERS_H
#define UNSPOOL_REMOTE_REGISTERS_H

#include "os/proc/procfs.h"
#include "walk/cursor.h"

/* A zeroed struct knows no register. */
struct remote_thread {
    struct registers registers;
    uint64_t signature_bits; /* Those of a return address, or 0 if the target did not say. */
    bool is_past_fault;
};

/* Takes in the register set with this note type. Returns false if it is too short, or of no use. */
bool thread_state_decode(struct remote_thread *state, const struct arch *arch, uint32_t type,
                         const void *bytes, size_t size);

/* Makes the state of a thread from the little that /proc tells of a sleeping one. */
void thread_state_from_wait(struct remote_thread *state, const struct arch *arch,
                            const struct task_wait *wait);

/* The state must have a pc and a stack pointer. */
void thread_state_start(const struct remote_thread *state, unspool_space *space,
                        unspool_cursor *cursor);

#endif
