/* Implements allocator.h. glibc's own calls, as in strdup and fopen, come here too. */
#include "faults/allocator.h"

#include <errno.h>
#include <stddef.h>

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size),
    *__libc_realloc(void *block, size_t size), __libc_free(void *block);

_Atomic long allocated_blocks;

static void *refuse(void)
{
    errno = ENOMEM;
    return NULL;
}

static void *count_new(void *block)
{
    allocated_blocks += block != NULL;
    return block;
}

void *malloc(size_t size)
{
    return allocation_is_granted() ? count_new(__libc_malloc(size)) : refuse();
}

void *calloc(size_t count, size_t size)
{
    return allocation_is_granted() ? count_new(__libc_calloc(count, size)) : refuse();
}

void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    return allocation_is_granted() ? __libc_realloc(block, size) : refuse();
}

void free(void *block)
{
    allocated_blocks -= block != NULL;
    __libc_free(block);
}
