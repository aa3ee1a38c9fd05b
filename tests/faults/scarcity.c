/* Preloaded into a command, this fails the allocations whose numbers, counted from 0, lie in
 * REFUSED="FIRST LAST". With no such variable it writes how many there were to standard error. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "faults/allocator.h"

static _Atomic long count;

bool allocation_is_granted(void)
{
    long number = count++;
    char *range = getenv("REFUSED");
    return !range || number < strtol(range, &range, 10) || number > strtol(range, NULL, 10);
}

__attribute__((destructor)) static void tell_count(void)
{
    if (!getenv("REFUSED"))
        dprintf(STDERR_FILENO, "%ld\n", (long)count);
}
