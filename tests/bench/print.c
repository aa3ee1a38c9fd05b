/* What it costs to print one's own stack again, beside naming it with a symbolizer that is kept. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "unspool.h"

enum {
    ROUNDS = 15,
    CALLS = 20
};

static int output;
static unspool_symbolizer *symbolizer;

static int print_with_kept_symbolizer(void)
{
    unspool_frame frames[64];
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    size_t count = unspool_cursor_backtrace(&cursor, frames, sizeof frames / sizeof *frames, NULL);
    return unspool_print_frames(output, unspool_space_local(), symbolizer, frames, count, 0);
}

static int print_stack(void)
{
    return unspool_print_stack(output, 0) < 0;
}

static int take_strings(void)
{
    char **lines = NULL;
    int count = unspool_stack_strings(0, &lines);
    free((void *)lines);
    return count <= 0;
}

static const struct {
    const char *name;
    int (*print)(void);
} methods[] = {
    {"a kept symbolizer", print_with_kept_symbolizer},
    {"unspool_print_stack", print_stack},
    {"unspool_stack_strings", take_strings},
};

static double least[] = {1e9, 1e9, 1e9};

static double microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void *run_round(void *unused)
{
    for (size_t method = 0; method < sizeof methods / sizeof *methods; method++) {
        double start = microseconds();
        for (int call = 0; call < CALLS; call++) {
            if (methods[method].print() != 0)
                exit(EXIT_FAILURE);
        }
        double each = (microseconds() - start) / CALLS;
        least[method] = each < least[method] ? each : least[method];
    }
    return unused;
}

/* Each round has a new thread, so nothing can be kept for one thread alone. */
int main(void)
{
    output = open("/dev/null", O_WRONLY);
    if (unspool_symbolizer_open(unspool_space_local(), NULL, &symbolizer) != 0)
        return EXIT_FAILURE;
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_round, NULL) != 0 || pthread_join(thread, NULL) != 0)
            return EXIT_FAILURE;
    }
    for (size_t method = 0; method < sizeof methods / sizeof *methods; method++)
        printf("%-24s %8.1f us %6.2f\n", methods[method].name, least[method],
               least[method] / least[0]);
    return EXIT_SUCCESS;
}
