/* The registers of a thread that the calling thread has in a ptrace stop. Async-signal-safe. */
#ifndef UNSPOOL_REMOTE_PROCESS_TRACEE_H
#define UNSPOOL_REMOTE_PROCESS_TRACEE_H

#include "os/proc/procfs.h"
#include "remote/registers.h"

/* One of the kernel's register sets, as PTRACE_GETREGSET gives it. */
struct register_set {
    size_t size;
    _Alignas(16) uint8_t bytes[1024];
};

/* These two return 0 or a negative unspool_error. */
int tracee_read_set(int id, uint32_t type, struct register_set *set);

/* Fills in `state` from the thread's `general` registers and from its other sets. */
int tracee_decode_registers(int id, const struct arch *arch, const struct register_set *general,
                            struct remote_thread *state);

/* Call it just before the thread is interrupted. On some ports the stop destroys what a restart
 * needs, and there this notes it in `wait`. */
void tracee_note_wait(int id, const struct arch *arch, struct task_wait *wait);

/* Tells whether the general registers in `set` are those of a wait that has failed with EINTR, and
 * if so leaves them changed to restart it. `noted_call` is the machine's `number_note`, if it has
 * one. */
bool tracee_plan_restart(const struct arch *arch, const struct task_wait *wait, uint32_t noted_call,
                         struct register_set *set);

/* If the stop has made a wait fail with EINTR, has the thread go back into it once it runs. If it
 * has cut short a read of zeros or of random bytes, supplies the rest. It may change `general`. */
void tracee_mend_call(int id, const struct arch *arch, const struct task_wait *wait,
                      struct register_set *general);

#endif
