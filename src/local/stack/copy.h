/* Reads a stack that could go at any moment, such as a suspended fiber's, with one system call for
 * many frames. The kernel copies it into a shared buffer, to which a cursor keeps a ticket. */
#ifndef UNSPOOL_LOCAL_STACK_COPY_H
#define UNSPOOL_LOCAL_STACK_COPY_H

#include <stddef.h>
#include <stdint.h>

enum {
    STACK_COPY_LIMIT = 32 << 10
};

/* Reads from the copy that `*ticket` stands for. If that lacks the bytes, it copies `wanted` bytes
 * from their page on and renews the ticket, which starts as 0. Returns as safe_read does. */
int stack_copy_read(uint32_t *ticket, uintptr_t address, void *bytes, size_t size, size_t wanted);

/* Voids every ticket, after a write to memory. */
void stack_copy_discard(void);

#endif
