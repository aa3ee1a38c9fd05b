/* Lets a subject of `unspool record` spend CPU time, and prints how much it spent.
 *
 * Linux looks at CPU timers only on a tick, and a thread that shares a core can miss many ticks in
 * a row. Work that ended by the clock would leave an unknown tail unsampled. A budget ends by a CPU
 * timer, which the kernel looks at together with the profiler's. */
#ifndef TESTS_TRACE_BUDGET_H
#define TESTS_TRACE_BUDGET_H

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct budget {
    timer_t timer;
    sigset_t signal;
    long start;
};

static long cpu_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (long)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static struct budget budget_begin(long milliseconds)
{
    struct budget budget = {.start = cpu_microseconds()};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    struct itimerspec once = {.it_value = {milliseconds / 1000, milliseconds % 1000 * 1000000}};
    sigemptyset(&budget.signal);
    sigaddset(&budget.signal, SIGUSR1);
    if (pthread_sigmask(SIG_BLOCK, &budget.signal, NULL) != 0 ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &budget.timer) != 0 ||
        timer_settime(budget.timer, 0, &once, NULL) != 0)
        abort();
    return budget;
}

static bool budget_is_spent(const struct budget *budget)
{
    return sigtimedwait(&budget->signal, NULL, &(struct timespec){0}) == SIGUSR1;
}

/* Prints "NAME MICROSECONDS". */
static void budget_end(struct budget *budget, const char *name)
{
    dprintf(STDOUT_FILENO, "%s %ld\n", name, cpu_microseconds() - budget->start);
    timer_delete(budget->timer);
}

#endif
