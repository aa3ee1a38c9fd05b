/* System calls that leave errno alone, are not cancellation points, and cannot be interposed. All
 * are async-signal-safe. */
#ifndef UNSPOOL_OS_SYSTEM_H
#define UNSPOOL_OS_SYSTEM_H

#include "base/pages.h"
#include "base/system_call.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Logs and reports hold command lines and addresses, so we create files for their owner alone. */
#define OWNER_ONLY_MODE 0600

/* Turns a negative errno into an unspool_error. */
int system_error(long result);

/* Opens a file with O_CLOEXEC added. Returns a descriptor or a negative unspool_error. */
int system_open(const char *path, int flags, unsigned mode);
void system_close(int descriptor);

/* Reads once, again if interrupted. Returns the count or a negative unspool_error. */
long system_read(int descriptor, void *buffer, size_t size);

/* Reads at `offset` until `size` bytes or the end of the file. Returns as system_read does. */
long system_read_at(int descriptor, uint64_t offset, void *buffer, size_t size);

/* Writes every byte. Returns 0 or a negative unspool_error. */
int system_write(int descriptor, const void *bytes, size_t size);

/* Reads a symbolic link into a NUL-terminated string. Returns 0 or a negative unspool_error. */
int system_read_link(const char *path, char *buffer, size_t size);

/* Examines `path`, with AT_ flags, or `descriptor` if that is NULL. Returns 0 or a negative errno.
 */
struct stat;
int system_status(const char *path, int descriptor, int flags, struct stat *status);

/* Returns an entry of the auxiliary vector, or 0. */
uintptr_t system_auxiliary(unsigned long type);

int system_process_id(void);
int system_thread_id(void);

/* A helper process works in another process's memory. It calls the first with that process's ID,
 * which the second then gives it. Any other caller of the second gets its own. */
void system_act_for(int process);
int system_program_id(void);

/* Blocks every signal for this thread. Returns the mask to give to system_restore_signals. */
uint64_t system_block_signals(void);

/* Does that, but for the signals that an instruction raises, such as a sandbox's SIGSYS for an open
 * that it will serve itself. The kernel kills a thread that raises one while blocking it. */
uint64_t system_defer_signals(void);
void system_restore_signals(uint64_t mask);

#endif
