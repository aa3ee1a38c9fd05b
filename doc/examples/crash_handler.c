/* Installs the crash handler, and shows what it reports when a worker thread follows a bad pointer.
 * The crash happens in a child, so that the example itself can check how that ended.
 *
 *     cc -g -O2 -pthread crash_handler.c $(pkg-config --cflags --libs unspool) */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unspool/crash.h>

struct order {
    int quantity;
    int price;
};

static inline int order_total(const struct order *order)
{
    return order->quantity * order->price;
}

static void *serve(void *order)
{
    /* Only the report of a stack overflow needs this. */
    unspool_crash_attach_thread();
    printf("%d\n", order_total(order));
    return NULL;
}

static void run_server(void)
{
    unspool_crash_options options = {.size = sizeof options, .flags = UNSPOOL_CRASH_ALL_THREADS};
    int error = unspool_crash_install(&options);
    if (error < 0) {
        fprintf(stderr, "cannot install the crash handler: %s\n", unspool_error_text(error));
        exit(EXIT_FAILURE);
    }
    pthread_t worker;
    if (pthread_create(&worker, NULL, serve, NULL) == 0)
        pthread_join(worker, NULL);
}

int main(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (fork() == 0) {
        run_server();
        return EXIT_SUCCESS;
    }
    int status = 0;
    if (wait(&status) < 0 || !WIFSIGNALED(status) || WTERMSIG(status) != SIGSEGV)
        return EXIT_FAILURE;
    puts("the server died of SIGSEGV, as it would have without the handler");
    return EXIT_SUCCESS;
}
