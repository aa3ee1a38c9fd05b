/* Preloaded into a real program, takes backtraces of its main thread where a profiler would.
 *
 *   WALK_AT=malloc  At every malloc, as a heap profiler does.
 *   WALK_AT=timer   In the handler of a 1 kHz timer, when little is left in the CPU's caches.
 *   WALK_AT=nothing Nowhere, for a baseline of memory.
 *
 * At exit it prints nanoseconds per frame, frames per walk and the KiB of anonymous memory in use.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "walker.h"

enum {
    CAPACITY = 256,
    PERIOD = 1000000 /* In nanoseconds. A walk that takes longer has lost its CPU. */
};

void *__libc_malloc(size_t size);

static _Thread_local bool walks_at_malloc __attribute__((tls_model("initial-exec")));
static int64_t elapsed, frames, walks;

static void walk(int signal)
{
    (void)signal;
    void *pcs[CAPACITY];
    nanoseconds(); /* The clock's own code may be cold. */
    int64_t before = nanoseconds();
    int64_t start = nanoseconds();
    int count = walker_backtrace(pcs, CAPACITY);
    int64_t end = nanoseconds();
    if (end - before > PERIOD)
        return;
    elapsed += (end - start) - (start - before);
    frames += count;
    walks++;
}

void *malloc(size_t size)
{
    if (walks_at_malloc) {
        walks_at_malloc = false;
        walk(0);
        walks_at_malloc = true;
    }
    return __libc_malloc(size);
}

__attribute__((constructor)) static void start(void)
{
    const char *place = getenv("WALK_AT");
    walks_at_malloc = place && strcmp(place, "malloc") == 0;
    if (!place || strcmp(place, "timer") != 0)
        return;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = gettid();
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = walk, .sa_flags = SA_RESTART}, NULL);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, PERIOD}, {0, PERIOD}}, NULL);
}

__attribute__((destructor)) static void report(void)
{
    static const char label[] = "RssAnon:";
    char line[256];
    walks_at_malloc = false;
    signal(SIGPROF, SIG_IGN);
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, label, strlen(label)) == 0)
            printf("%f %f %ld\n", walks ? (double)elapsed / (double)frames : 0,
                   walks ? (double)frames / (double)walks : 0,
                   strtol(line + strlen(label), NULL, 10));
    }
    fflush(stdout);
}
