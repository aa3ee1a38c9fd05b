/* Pages, mapped by system calls of our own. */
#include "base/pages.h"

#include "base/number.h"
#include "base/system_call.h"

#include <sys/auxv.h>
#include <sys/mman.h>

/* The calls differ only in the unit of the offset, which is always 0 here. */
#ifdef SYS_mmap2
#define SYS_MAP SYS_mmap2
#else
#define SYS_MAP SYS_mmap
#endif

enum {
    LARGEST_ERRNO = 4095
};

static void *map(size_t size, int protection, int flags, int descriptor)
{
    unsigned long result =
        (unsigned long)system_call(SYS_MAP, NULL, size, protection, flags, descriptor, 0);
    return result >= (unsigned long)-LARGEST_ERRNO ? NULL : pointer_to(result);
}

void *pages_map(size_t size)
{
    return map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

void *pages_map_file(int descriptor, size_t size)
{
    return map(size, PROT_READ, MAP_PRIVATE, descriptor);
}

void *pages_map_file_to_write(int descriptor, size_t size)
{
    return map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor);
}

void pages_unmap(void *pages, size_t size)
{
    system_call(SYS_munmap, pages, size);
}

static void advise(void *start, size_t size, int advice)
{
    uint64_t page_size = getauxval(AT_PAGESZ);
    uint64_t first = align_up((uintptr_t)start, page_size);
    uint64_t end = align_down((uintptr_t)start + size, page_size);
    if (first < end)
        system_call(SYS_madvise, first, end - first, advice);
}

void pages_populate(void *start, size_t size)
{
    enum {
        POPULATE_WRITE = 23 /* From Linux 5.14, which older headers lack. */
    };
    advise(start, size, POPULATE_WRITE);
}

void pages_discard(void *start, size_t size)
{
    advise(start, size, MADV_DONTNEED);
}
