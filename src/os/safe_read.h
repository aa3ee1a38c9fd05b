/* Access to this process's memory that cannot fault, because the kernel does it. All of it is
 * async-signal-safe. */
#ifndef UNSPOOL_OS_SAFE_READ_H
#define UNSPOOL_OS_SAFE_READ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies `size` bytes from `address`. Returns 0, UNSPOOL_ERROR_UNREADABLE, or UNSPOOL_ERROR_IO if
 * every means is refused.
 *
 * It takes one system call, process_vm_readv, unless some thread had a seccomp filter when it last
 * looked. Each looks before its first use. Filters often kill for that call. */
int safe_read(uint64_t address, void *buffer, size_t size);

/* Looks for a filter again. Work that is slow anyway should start so, which also keeps the look
 * from coming where that work is deepest in the stack. */
void safe_read_recheck_filter(void);

/* As safe_read, but it stops at the first unreadable page. `address` must start a page. Returns how
 * many bytes it copied. */
size_t safe_read_pages(uintptr_t address, void *buffer, size_t size);

/* As safe_read, but through a pipe if there can be one. That takes seven calls, all of which
 * libunwind makes too, so an ordinary walk survives a filter that is installed at any time. */
int safe_read_by_pipe(uint64_t address, void *buffer, size_t size);

enum {
    SAFE_READ_WORDS = 2
};

/* As safe_read_by_pipe, and then reads the word at each address that is not 0, for two calls more
 * each. */
int safe_read_with_words(uint64_t address, void *buffer, size_t size,
                         const uintptr_t addresses[SAFE_READ_WORDS],
                         uintptr_t words[SAFE_READ_WORDS]);

/* Copies `size` bytes to `address`. Returns 0 or UNSPOOL_ERROR_UNREADABLE. */
int safe_write(uint64_t address, const void *bytes, size_t size);

/* Tests the page that holds `address`, and returns as safe_read does. Another thread may unmap it
 * at once, so this suits only memory that is known to stay, such as one's own stack. */
int safe_probe(uintptr_t address);

/* Returns how many bytes from `address` on, up to `size`, pass safe_probe. */
size_t safe_read_extent(uintptr_t address, size_t size);

#endif
