/* Samples code that has no tables by a timer, and holds each walk to a shadow stack. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "infer/subject.h"
#include "support/live.h"

enum {
    SAMPLES = 3000,
    PERIOD_MICROSECONDS = 50,
    /* A function that is not yet on the shadow stack, and what the C library adds. */
    UNRECORDED_FRAMES_LIMIT = 2,
    FRAMES_LIMIT = 128
};

static volatile sig_atomic_t samples, right, complete;
static bool has_shadow;
static jmp_buf finish;

static bool matches_shadow(const unspool_frame *frames, size_t count)
{
    size_t unrecorded = 0;
    for (size_t i = 0, depth = shadow_depth; i + 1 < count; i++) {
        uintptr_t function = subject_function_at((uintptr_t)frames[i].lookup_address);
        if (function == shadow[depth - 1].function &&
            frames[i + 1].pc == shadow[depth - 1].return_address) {
            unrecorded = UNRECORDED_FRAMES_LIMIT;
            if (--depth == 0)
                return true;
        } else if (function != (uintptr_t)subject_tail_call &&
                   ++unrecorded > UNRECORDED_FRAMES_LIMIT) {
            break;
        }
    }
    return false;
}

/* The timer starts anew after each sample, so that the program runs however slow a walk is. */
static void start_timer(void)
{
    const struct itimerval once = {.it_value.tv_usec = PERIOD_MICROSECONDS + samples % 23};
    CHECK(setitimer(ITIMER_REAL, &once, NULL) == 0);
}

static HANDLER void on_timer(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    unspool_cursor cursor;
    unspool_frame frames[FRAMES_LIMIT];
    void *pcs[FRAMES_LIMIT];
    int stop;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    size_t count = unspool_cursor_backtrace(&cursor, frames, FRAMES_LIMIT, &stop);
    bool is_complete = stop == 0 && count > 2;
    complete += is_complete;
    bool is_right = !has_shadow || matches_shadow(frames, count);
    is_right &= unspool_backtrace_context(context, pcs, FRAMES_LIMIT, 0, NULL) == count;
    for (size_t i = 0; is_right && i < count; i++)
        is_right = (uintptr_t)pcs[i] == frames[i].pc;
    right += is_right;
    if ((!is_right || !is_complete) && getenv("VERBOSE"))
        dprintf(STDOUT_FILENO, "%#lx: %zu frames, to %#lx: %s\n", (long)frames[0].pc, count,
                (long)frames[count - 1].pc, unspool_stop_text(stop));
    if (++samples < SAMPLES)
        start_timer();
}

static void start_sampling(void)
{
    const struct sigaction action = {.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO | SA_RESTART};
    CHECK(sigaction(SIGALRM, &action, NULL) == 0);
    start_timer();
}

static void check_shares(void)
{
    dprintf(STDOUT_FILENO, "of %d samples, %.2f%% are right and %.2f%% reach the root\n", SAMPLES,
            100.0 * right / SAMPLES, 100.0 * complete / SAMPLES);
    CHECK(right >= SAMPLES * 99 / 100);
    CHECK(complete >= SAMPLES * 98 / 100);
}

static void between_rounds(void)
{
    if (!has_shadow) {
        has_shadow = true;
        start_sampling();
    }
    if (samples == SAMPLES)
        longjmp(finish, 1);
}

static void compiled_code_matches_its_shadow_stack(void)
{
    if (setjmp(finish) == 0)
        subject_run(between_rounds);
    check_shares();
}

static int compare_strings(const void *left, const void *right_one)
{
    return strcmp(*(char *const *)left, *(char *const *)right_one);
}

static KEEP void *use_the_c_library(void *argument)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    start_sampling();
    for (uint64_t state = 1; samples < SAMPLES;) {
        char *texts[32];
        for (size_t i = 0; i < LENGTH(texts); i++) {
            size_t size = 64 + live_random(&state) % 2000;
            CHECK((texts[i] = calloc(size, 1)) != NULL);
            snprintf(texts[i], size, "%g %zu %s", (double)(state % 9973) / 7, size, "text");
            CHECK(strtod(texts[i], NULL) >= 0);
        }
        qsort(texts, LENGTH(texts), sizeof *texts, compare_strings);
        for (size_t i = 0; i < LENGTH(texts); i++)
            free(texts[i]);
    }
    return argument;
}

/* musl has no tables, and glibc has few on ARM and RISC-V. */
static void a_storm_in_the_c_library_reaches_the_root(void)
{
    use_the_c_library(NULL);
    check_shares();
}

static void a_storm_in_a_thread_reaches_the_root(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, use_the_c_library, NULL), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
    check_shares();
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(compiled_code_matches_its_shadow_stack),
        LIVE_CASE(a_storm_in_the_c_library_reaches_the_root),
        LIVE_CASE(a_storm_in_a_thread_reaches_the_root),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
