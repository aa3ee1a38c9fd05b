/* Redraws the line a few times a second, once the work has taken a while. */
#include "cli/report/progress.h"
#include "os/clock.h"

#include <stdio.h>
#include <unistd.h>

enum {
    CALLS_PER_LOOK = 64,
    FIRST_DELAY_MILLISECONDS = 300,
    DELAY_MILLISECONDS = 100
};

static bool is_shown;

void progress_show(const char *task, uint64_t done, uint64_t total)
{
    static unsigned calls;
    static bool is_terminal;
    static uint64_t due;
    if (calls++ % CALLS_PER_LOOK != 0 || total == 0 || (due && !is_terminal))
        return;
    const uint64_t now = monotonic_time() / NANOSECONDS_PER_MILLISECOND;
    if (!due) {
        is_terminal = isatty(STDERR_FILENO);
        due = now + FIRST_DELAY_MILLISECONDS;
    } else if (now >= due) {
        due = now + DELAY_MILLISECONDS;
        is_shown = true;
        fprintf(stderr, "\runspool: %-8s%3.0f%%", task, 100.0 * (double)done / (double)total);
    }
}

void progress_clear(void)
{
    if (is_shown)
        fprintf(stderr, "\r%24s\r", "");
    is_shown = false;
}
