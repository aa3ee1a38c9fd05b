/* Lets a subject of `unspool record` spend CPU time, and prints how much it spent. */
#ifndef TESTS_RECORD_BUDGET_H
#define TESTS_RECORD_BUDGET_H

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

struct budget {
    long start;
    long end;
};

static long cpu_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (long)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static struct budget budget_begin(long milliseconds)
{
    const long now = cpu_microseconds();
    return (struct budget){now, now + 1000 * milliseconds};
}

static bool budget_is_spent(const struct budget *budget)
{
    return cpu_microseconds() >= budget->end;
}

/* Prints "NAME MICROSECONDS". */
static void budget_end(const struct budget *budget, const char *name)
{
    dprintf(STDOUT_FILENO, "%s %ld\n", name, cpu_microseconds() - budget->start);
}

#endif
