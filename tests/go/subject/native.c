// go:build cgo

/* The C half of the subject. A count after each call keeps it from becoming a jump. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

void calledBack(int depth);

static volatile int count;

__attribute__((noinline)) void wait_in_c(int unused)
{
    for (count = unused; count >= 0;)
        pause();
}

__attribute__((noinline)) void call_back(int depth)
{
    calledBack(depth);
    count++;
}

static void *thread_main(void *unused)
{
    call_back(-1);
    count++;
    return unused;
}

void start_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
}

static void on_fault(int signal)
{
    wait_in_c(signal);
    count++;
}

/* Go's own handler passes a fault in C on to the one that was there before it. */
__attribute__((constructor)) static void install_handler(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
}

int *volatile null_pointer;

__attribute__((noinline)) void fault_in_c(int value)
{
    *null_pointer = value;
}

void spin_in_c(void)
{
    for (int i = 0; i < 5000; i++)
        count = i;
}
