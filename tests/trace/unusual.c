/* A subject for `unspool record` that its timer must not upset. Its argument picks what it does. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <unspool/jit.h>

static volatile sig_atomic_t has_run, runs_between_walks;

/* Makes every walk last several periods of the timer. */
static int step_slowly(void *data, unspool_cursor *cursor)
{
    (void)data;
    (void)cursor;
    nanosleep(&(struct timespec){0, 3000000}, NULL);
    runs_between_walks += has_run;
    has_run = 0;
    return 0;
}

extern const char __start_slow[], __stop_slow[];

static __attribute__((noinline, section("slow"))) void run_between_slow_walks(void)
{
    while (runs_between_walks < 5)
        has_run = 1;
}

static int be_slow_to_walk(void)
{
    unspool_jit_code code = {.size = sizeof code,
                             .start = (uintptr_t)__start_slow,
                             .end = (uintptr_t)__stop_slow,
                             .step = step_slowly};
    if (unspool_jit_add(&code) != 0)
        return 1;
    run_between_slow_walks();
    return 0;
}

static int wait_for_any_signal(void)
{
    sigset_t all;
    int first = 0, second;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    ualarm(20000, 20000);
    sigwait(&all, &first);
    while ((second = sigwaitinfo(&all, NULL)) < 0 && errno == EINTR)
        continue;
    return first != SIGALRM || second != SIGALRM;
}

/* The signal keeps coming, since one that arrives before the wait is ignored. */
static int wait_for_the_timers_number(void)
{
    sigset_t urgent;
    siginfo_t info;
    timer_t timer;
    struct sigevent event = {
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG, .sigev_value.sival_int = 7};
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 20000000}, {0, 20000000}}, NULL);
    while (sigwaitinfo(&urgent, &info) < 0)
        continue;
    return info.si_value.sival_int != 7;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "slow") == 0)
        return be_slow_to_walk();
    return strcmp(mode, "urgent") == 0 ? wait_for_the_timers_number() : wait_for_any_signal();
}
