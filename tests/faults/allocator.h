/* Stands between a program and glibc's allocator, so that any allocation can be made to fail. */
#ifndef UNSPOOL_TESTS_ALLOCATOR_H
#define UNSPOOL_TESTS_ALLOCATOR_H

#include <stdbool.h>

/* The user defines this. It is asked before each allocation. */
bool allocation_is_granted(void);

/* How many blocks have been allocated and not freed. */
extern _Atomic long allocated_blocks;

#endif
