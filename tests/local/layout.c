/* Three frames and their names, for layouts.sh to build in every way that a toolchain can. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/live.h"

static const char *outer_name = "outer";

KEEP void exported_neighbour(void)
{
    NO_TAIL_CALL();
}

/* The process's first walk has to find and open the tables, which takes the most stack. */
static KEEP void check_stack_of_first_walk(void)
{
    enum {
        PAINTED = 8192,
        PAINT = 0xa5
    };
    static void *pcs[16];
    volatile uint8_t *sp;
    __asm__ volatile("mov %%rsp, %0" : "=r"(sp));
    for (size_t i = 1; i <= PAINTED; i++)
        sp[-i] = PAINT;
    CHECK(unspool_backtrace(pcs, LENGTH(pcs), 0, NULL) > 3);
    size_t used = PAINTED;
    while (sp[-used] == PAINT)
        used--;
    if (used >= 4096)
        FAIL("the walk took %zu bytes of stack", used);
}

static KEEP void inner(void)
{
    check_stack_of_first_walk();
    expect_found_by(RETURN_ADDRESS(), UNSPOOL_METHOD_CFI)->name = outer_name;
    check_walk();
    NO_TAIL_CALL();
}

static KEEP void outer(void)
{
    char block[100];
    ESCAPE(block);
    expect_found_by(RETURN_ADDRESS(), UNSPOOL_METHOD_CFI);
    inner();
    NO_TAIL_CALL();
}

static void named(void)
{
    outer();
}

/* A stripped function has no name, and must not be given its neighbour's. */
static void nameless(void)
{
    outer_name = "";
    outer();
}

/* As huge-page loaders do, which leaves no file for the text in /proc/self/maps. */
static void remapped(void)
{
    extern char _init[], etext[];
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    char *start = (char *)((uintptr_t)_init & -page);
    size_t size = ((size_t)(etext - start) + page - 1) & -page;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(copy != MAP_FAILED);
    memcpy(copy, start, size);
    CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
    outer();
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {LIVE_CASE(named), LIVE_CASE(nameless),
                                             LIVE_CASE(remapped)};
    return live_main(argc, argv, cases, LENGTH(cases));
}
