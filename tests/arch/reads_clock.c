/* A program to be profiled. It spends a second of CPU time, nearly all of it in the vDSO. */
#include <time.h>

#include "support/live.h"

enum {
    READS_BETWEEN_CHECKS = 1000
};

static KEEP void read_clock(void)
{
    struct timespec now;
    for (int i = 0; i < READS_BETWEEN_CHECKS; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static KEEP void watch_clock(void)
{
    while (clock() < CLOCKS_PER_SEC)
        read_clock();
}

int main(void)
{
    watch_clock();
    return 0;
}
