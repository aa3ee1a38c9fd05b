/* System calls that leave errno alone, are not cancellation points, and cannot be interposed. All
 * are async-signal-safe. */
#ifndef UNSPOOL_BASE_SYSTEM_H
#define UNSPOOL_BASE_SYSTEM_H

#include "host.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* system_call(SYS_name, arguments...) returns the result, or a negative errno. */
#define system_call(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(number, a, b, c, d, e, f, ...)                                          \
    host_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* No port has a smaller page, so memory is readable or not in units of at least this. */
enum {
    SMALLEST_PAGE_SIZE = 4096
};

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

/* Returns an entry of the auxiliary vector, or 0. */
uintptr_t system_auxiliary(unsigned long type);

int system_process_id(void);
int system_thread_id(void);

/* Blocks every signal for this thread. Returns the mask to give to system_restore_signals. */
uint64_t system_block_signals(void);
void system_restore_signals(uint64_t mask);

/* Maps zeroed pages, which cost nothing until they are touched. Returns NULL on failure. */
void *pages_map(size_t size);

/* Maps the start of a file for reading. Returns NULL on failure. */
void *pages_map_file(int descriptor, size_t size);
void pages_unmap(void *pages, size_t size);

/* Gives back the memory behind the whole pages of a range. The addresses stay valid: anonymous ones
 * then read as zero. */
void pages_discard(void *start, size_t size);

#endif
