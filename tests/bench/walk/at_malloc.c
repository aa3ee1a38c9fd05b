/* Preloaded into a real program, takes a backtrace at every malloc of its main thread, as a heap
 * profiler does. At exit it prints nanoseconds per walk, frames per walk, the number of walks and
 * the KiB of anonymous memory in use. With NO_WALKS set it only reads the clock, for a baseline. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "walker.h"

enum {
    CAPACITY = 256
};

void *__libc_malloc(size_t size);

static _Thread_local bool armed __attribute__((tls_model("initial-exec")));
static bool walking;
static int64_t elapsed, frames, walks;

void *malloc(size_t size)
{
    if (armed) {
        void *pcs[CAPACITY];
        armed = false;
        int64_t start = nanoseconds();
        frames += walking ? walker_backtrace(pcs, CAPACITY) : 0;
        elapsed += nanoseconds() - start;
        walks++;
        armed = true;
    }
    return __libc_malloc(size);
}

__attribute__((constructor)) static void start(void)
{
    walking = !getenv("NO_WALKS");
    armed = true;
}

__attribute__((destructor)) static void report(void)
{
    static const char label[] = "RssAnon:";
    char line[256];
    armed = false;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) {
        if (strncmp(line, label, strlen(label)) == 0)
            printf("%f %f %ld %ld\n", (double)elapsed / (double)walks,
                   (double)frames / (double)walks, (long)walks,
                   strtol(line + strlen(label), NULL, 10));
    }
    fflush(stdout);
}
