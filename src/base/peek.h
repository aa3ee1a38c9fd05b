/* Access to this process's memory that cannot fault, because the kernel does it. Async-signal-safe.
 */
#ifndef UNSPOOL_BASE_PEEK_H
#define UNSPOOL_BASE_PEEK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies `size` bytes from `address`. Returns 0, UNSPOOL_ERROR_UNREADABLE, or UNSPOOL_ERROR_IO if
 * every means is refused. */
int peek_read(uint64_t address, void *buffer, size_t size);

/* Copies `size` bytes to `address`. Returns 0 or UNSPOOL_ERROR_UNREADABLE. */
int peek_write(uint64_t address, const void *bytes, size_t size);

/* Returns how many bytes from `address` on, up to `size`, are readable now. Another thread may
 * unmap them at once, so this suits only memory that is known to stay, such as one's own stack. */
size_t peek_extent(uintptr_t address, size_t size);

#endif
