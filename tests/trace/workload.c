/* A subject for `unspool record`. Its argument picks what it does. */
#include "budget.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void churn(void)
{
    for (int i = 0; i < 200000; i++)
        sink += (unsigned long)i;
}

#define BURNER(name, milliseconds)                                                                 \
    static KEEP void name(void)                                                                    \
    {                                                                                              \
        struct budget budget = budget_begin(milliseconds);                                         \
        while (!budget_is_spent(&budget))                                                          \
            churn();                                                                               \
        budget_end(&budget, #name);                                                                \
    }
BURNER(seventy, 350)
BURNER(thirty, 150)
BURNER(in_thread, 200)
BURNER(in_c11_thread, 200)
BURNER(in_child, 200)
BURNER(before_exec, 200)
BURNER(after_exec, 200)

static void *posix_thread(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    in_thread();
    pthread_exit(unused);
}

static int c11_thread(void *unused)
{
    (void)unused;
    in_c11_thread();
    return -7;
}

static int run_family(char *self)
{
    pthread_t posix;
    thrd_t c11;
    int result = 0;
    if (pthread_create(&posix, NULL, posix_thread, NULL) ||
        thrd_create(&c11, c11_thread, NULL) != thrd_success)
        return 1;
    if (fork() == 0) {
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        for (int descriptor = 3; descriptor < 1024; descriptor++)
            close(descriptor);
        in_child();
        _exit(0);
    }
    pthread_join(posix, NULL);
    thrd_join(c11, &result);
    wait(NULL);
    before_exec();
    return result == -7 ? execl(self, self, "killed", NULL) : 1;
}

static volatile sig_atomic_t urgent;

static void count_urgent(int number)
{
    (void)number;
    urgent++;
}

/* The program gets its own signals and none of ours, and its sleep is not cut short. */
static int run_with_own_handler(void)
{
    struct sigaction found;
    if (signal(SIGURG, count_urgent) != SIG_DFL || sigaction(SIGURG, NULL, &found) != 0)
        return 1;
    thirty();
    raise(SIGURG);
    return found.sa_handler != count_urgent || urgent != 1 || usleep(50000) != 0;
}

static KEEP void asleep(void)
{
    struct timespec left = {0, 300000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

static void *outlive(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    thirty();
    return NULL;
}

/* The first sample comes when there is no main thread, and so nothing in /proc/self. */
static int run_without_main_thread(void)
{
    static pthread_t self, other;
    self = pthread_self();
    if (pthread_create(&other, NULL, outlive, &self) != 0)
        return 1;
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "family") == 0)
        return run_family(argv[0]);
    if (strcmp(mode, "handler") == 0)
        return run_with_own_handler();
    if (strcmp(mode, "orphan") == 0)
        return run_without_main_thread();
    if (strcmp(mode, "sleep") == 0) {
        asleep();
    } else if (strcmp(mode, "killed") == 0) {
        after_exec();
        raise(SIGKILL);
    } else {
        for (int i = 0; i < 2; i++) {
            seventy();
            thirty();
        }
    }
    return 0;
}
