/* The heart of a profiler: a timer's signal handler records stacks, and they are named later. */
#define _XOPEN_SOURCE 700
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>
#include <unspool.h>

enum {
    SAMPLES = 3,
    DEPTH = 64
};

static struct sample {
    unspool_frame frames[DEPTH];
    size_t count;
} samples[SAMPLES];
static volatile sig_atomic_t taken;

/* This may interrupt malloc or the dynamic linker, and may be the process's first walk. */
static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    unspool_cursor cursor;
    if (taken == SAMPLES || unspool_cursor_init_context(&cursor, context, 0) < 0)
        return;
    samples[taken].count = unspool_cursor_backtrace(&cursor, samples[taken].frames, DEPTH, NULL);
    taken++;
}

static double round_trip(double number)
{
    char text[32];
    snprintf(text, sizeof text, "%.17g", number);
    return strtod(text, NULL);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct itimerval every_10_ms = {{0, 10000}, {0, 10000}};
    if (sigaction(SIGPROF, &action, NULL) < 0 || setitimer(ITIMER_PROF, &every_10_ms, NULL) < 0)
        return 1;
    for (double number = 1; taken < SAMPLES;)
        number = round_trip(number * 1.0000001);

    unspool_space *space = unspool_space_local();
    unspool_symbolizer *symbolizer;
    if (unspool_symbolizer_open(space, NULL, &symbolizer) < 0)
        return 1;
    int result = 0;
    for (int i = 0; i < SAMPLES && result == 0; i++) {
        dprintf(STDOUT_FILENO, "Sample %d:\n", i + 1);
        result = unspool_print_frames(STDOUT_FILENO, space, symbolizer, samples[i].frames,
                                      samples[i].count, 0);
    }
    unspool_symbolizer_close(symbolizer);
    return result < 0;
}
