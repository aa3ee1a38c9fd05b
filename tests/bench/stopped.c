/* Prints how long the threads of a process stay stopped, in ms: the mean, then the longest.
 * usage: stopped PID */
#include "unspool/remote.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    unspool_space *space;
    unspool_threads *threads;
    if (argc != 2 ||
        unspool_space_open_process((int)strtol(argv[1], NULL, 10), NULL, &space) != 0 ||
        unspool_threads_open(space, NULL, &threads) != 0)
        return 1;
    size_t count = unspool_threads_count(threads);
    double total = 0, longest = 0;
    for (size_t i = 0; i < count; i++) {
        double time = (double)unspool_threads_get(threads, i)->stopped_ns / 1e6;
        total += time;
        longest = time > longest ? time : longest;
    }
    printf("%f %f\n", total / (double)count, longest);
    unspool_threads_close(threads);
    unspool_space_close(space);
    return 0;
}
