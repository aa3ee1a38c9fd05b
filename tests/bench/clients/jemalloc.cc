/* Allocates while jemalloc's profiler samples every allocation.
 *
 * Debian's jemalloc is built to unwind with libgcc. Its hook for backtraces is given the one call
 * that a build with --enable-prof-libunwind makes. */
#define UNW_LOCAL_ONLY
#include <jemalloc/jemalloc.h>
#include <libunwind.h>

#include "descend.h"

static int frames;

static void backtrace_hook(void **pcs, unsigned *count, unsigned capacity)
{
    frames = unw_backtrace(pcs, static_cast<int>(capacity));
    *count = static_cast<unsigned>(frames);
}

static int take_stack()
{
    dallocx(mallocx(1, 0), 0);
    return frames;
}

int main()
{
    auto *hook = backtrace_hook;
    if (mallctl("experimental.hooks.prof_backtrace", nullptr, nullptr, &hook, sizeof hook) != 0) {
        std::fputs("jemalloc refused the hook; set MALLOC_CONF=prof:true\n", stderr);
        return 1;
    }
    descend(20, take_stack);
}
