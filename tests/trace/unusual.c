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

int main(int argc, char **argv)
{
    return argc > 1 && strcmp(argv[1], "slow") == 0 ? be_slow_to_walk() : wait_for_any_signal();
}
