/* Prints the stack of every thread of another process.
 *
 * usage: remote_walk [PID]
 *
 * With no PID it starts a child to look at. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <unspool.h>
#include <unspool/print.h>
#include <unspool/remote.h>

enum {
    MAX_FRAMES = 256
};

static int print_thread(unspool_space *space, unspool_symbolizer *symbolizer,
                        const unspool_threads *threads, size_t index)
{
    const unspool_thread *thread = unspool_threads_get(threads, index);
    unspool_cursor cursor;
    unspool_frame frames[MAX_FRAMES];
    size_t count = 0;
    int stop = unspool_cursor_init_thread(&cursor, threads, index);
    if (stop == 0)
        count = unspool_cursor_backtrace(&cursor, frames, MAX_FRAMES, &stop);
    dprintf(STDOUT_FILENO, "Thread %d, up to: %s\n", thread->tid, unspool_stop_text(stop));
    return unspool_print_frames(STDOUT_FILENO, space, symbolizer, frames, count, 0);
}

static int print_process(int pid)
{
    unspool_space *space = NULL;
    unspool_threads *threads = NULL;
    unspool_symbolizer *symbolizer = NULL;
    int error = unspool_space_open_process(pid, NULL, &space);
    /* The process is stopped only inside this call. The walks read its copies. */
    if (!error)
        error = unspool_threads_open(space, NULL, &threads);
    if (!error)
        error = unspool_symbolizer_open(space, NULL, &symbolizer);
    for (size_t i = 0; !error && i < unspool_threads_count(threads); i++)
        error = print_thread(space, symbolizer, threads, i);
    unspool_symbolizer_close(symbolizer);
    unspool_threads_close(threads);
    unspool_space_close(space);
    if (error)
        fprintf(stderr, "remote_walk: %d: %s\n", pid, unspool_error_text(error));
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static __attribute__((noinline)) void wait_to_be_seen(int ready)
{
    close(ready);
    sleep(60);
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return print_process((int)strtol(argv[1], NULL, 10));

    int ready[2];
    int child = pipe(ready) == 0 ? fork() : -1;
    if (child < 0)
        return EXIT_FAILURE;
    if (child == 0)
        wait_to_be_seen(ready[1]);
    close(ready[1]);
    char byte;
    int status = read(ready[0], &byte, 1) == 0 ? print_process(child) : EXIT_FAILURE;
    kill(child, SIGKILL);
    return status;
}
