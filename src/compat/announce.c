/* Says once that a program's walks of other processes, or of its own, go through unspool. */
#include "compat/announce.h"

#include "unspool/cache.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void announce(const char *what)
{
    const char *wish = secure_getenv("UNSPOOL_VERBOSE");
    if (wish && *wish)
        dprintf(STDERR_FILENO, "unspool %s: the libunwind drop-in serves %s walks in %s (%d)\n",
                unspool_version(), what, program_invocation_short_name, (int)getpid());
}

void announce_remote_walk(void)
{
    static atomic_uint is_announced;
    if (!atomic_load_explicit(&is_announced, memory_order_relaxed) &&
        !atomic_exchange(&is_announced, true))
        announce("remote");
}

void announce_local_walks(void)
{
    unspool_cache_counters counters;
    unspool_cache_get_counters(unspool_space_local(), &counters);
    if (counters.misses > 0)
        announce("local");
}
