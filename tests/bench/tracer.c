/* Walks a traced child as py-spy does, with a new _UPT handle for each sample, and prints the least
 * microseconds for one. It is run on libunwind and on the drop-in. */
#include <libunwind-ptrace.h>

#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    DEPTH = 20,
    ROUNDS = 10,
    SAMPLES = 200
};

__attribute__((noinline)) static void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
    else
        raise(SIGSTOP);
    __asm__ volatile("");
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int count_frames(unw_addr_space_t space, pid_t child)
{
    void *thread = _UPT_create(child);
    unw_cursor_t cursor;
    int frames = 0;
    if (unw_init_remote(&cursor, space, thread) == 0)
        while (unw_step(&cursor) > 0)
            frames++;
    _UPT_destroy(thread);
    return frames;
}

int main(void)
{
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        descend(DEPTH);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    double least = 0;
    int is_whole = 1;
    for (int round = 0; round < ROUNDS; round++) {
        double start = microseconds();
        for (int sample = 0; sample < SAMPLES; sample++)
            is_whole &= count_frames(space, child) > DEPTH;
        double each = (microseconds() - start) / SAMPLES;
        least = round == 0 || each < least ? each : least;
    }
    kill(child, SIGKILL);
    printf("%.1f\n", least);
    return !is_whole;
}
