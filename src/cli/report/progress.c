/* A line of progress on the terminal, for work that takes long enough to need one. */
#include "cli/report/profile.h"

#include <time.h>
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
    static int64_t due;
    if (calls++ % CALLS_PER_LOOK != 0 || total == 0 || (due && !is_terminal))
        return;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    int64_t now = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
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
