/* Times unspool_demangle beside libstdc++'s __cxa_demangle, on the symbols of standard input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "unspool/demangle.h"

enum {
    NAMES_MAX = 1 << 18,
    ROUNDS = 5,
    BUFFER_SIZE = 1 << 16,
};

char *__cxa_demangle(const char *mangled, char *buffer, size_t *size, int *status);

static char *names[NAMES_MAX];

static void ours(const char *name)
{
    static char buffer[BUFFER_SIZE];
    unspool_demangle(NULL, name, buffer, sizeof buffer);
}

static void theirs(const char *name)
{
    free(__cxa_demangle(name, NULL, NULL, NULL));
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Returns the nanoseconds for one name, in the best round. */
static double measure(void (*demangle)(const char *), size_t count)
{
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (size_t i = 0; i < count; i++)
            demangle(names[i]);
        double spent = now() - start;
        best = round == 0 || spent < best ? spent : best;
    }
    return best / (double)count;
}

int main(void)
{
    size_t count = 0;
    while (count < NAMES_MAX && scanf("%ms", &names[count]) == 1)
        count++;
    if (count == 0)
        return 1;
    double our_time = measure(ours, count), their_time = measure(theirs, count);
    printf("%zu names, %.0f ns each, __cxa_demangle %.0f ns, ratio %.2f\n", count, our_time,
           their_time, their_time / our_time);
    return 0;
}
