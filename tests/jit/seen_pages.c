/* Takes the library's pages from the C library, in a program that is linked with --wrap.
 *
 * ThreadSanitizer does not see raw system calls. It would take a page that one thread has unmapped
 * and another has mapped for memory that the two share. */
#include <stddef.h>
#include <sys/mman.h>

void *__wrap_pages_map(size_t size);
void __wrap_pages_unmap(void *pages, size_t size);

void *__wrap_pages_map(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void __wrap_pages_unmap(void *pages, size_t size)
{
    munmap(pages, size);
}
