/* Maps a stack with inaccessible pages below it. */
#include "os/guarded_stack.h"

#include "os/system.h"

#include <sys/mman.h>

enum {
    GUARD_SIZE = 64 * 1024 /* A multiple of every page size. */
};

char *guarded_stack_map(void)
{
    char *pages = pages_map(GUARD_SIZE + GUARDED_STACK_SIZE);
    if (!pages)
        return NULL;
    system_call(SYS_mprotect, pages, GUARD_SIZE, PROT_NONE);
    return pages + GUARD_SIZE;
}

void guarded_stack_unmap(char *stack)
{
    pages_unmap(stack - GUARD_SIZE, GUARD_SIZE + GUARDED_STACK_SIZE);
}
