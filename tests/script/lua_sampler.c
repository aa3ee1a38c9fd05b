/* Linked into the Lua example, it walks the stack from a timer's signal until it has SAMPLES, and
 * then prints how many of them ended in the script's main chunk. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "unspool.h"

static long samples_left, whole_samples;

static int note_main_chunk(void *is_main, const unspool_frame *frame)
{
    unspool_location location;
    if (unspool_script_location(unspool_space_local(), frame, &location, NULL) == 0)
        *(bool *)is_main = location.function && strcmp(location.function, "main chunk") == 0;
    return 0;
}

/* Each sample sets the timer anew, so that the script runs however slow the samples are. */
static void set_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30}, NULL);
}

static void take_sample(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    unspool_cursor cursor;
    bool is_main = false;
    unspool_cursor_init_context(&cursor, context, 0);
    unspool_walk(&cursor, 0, note_main_chunk, &is_main);
    whole_samples += is_main;
    if (--samples_left == 0)
        _exit(dprintf(STDOUT_FILENO, "%ld\n", whole_samples) < 0);
    set_timer();
}

__attribute__((constructor)) static void start_sampling(void)
{
    const char *samples = getenv("SAMPLES");
    if (!samples)
        return;
    samples_left = strtol(samples, NULL, 10);
    const struct sigaction action = {.sa_sigaction = take_sample,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    set_timer();
}
