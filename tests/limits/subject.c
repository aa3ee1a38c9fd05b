/* Comes to rest at or past a limit. usage: subject loop|pile|deep|threads|crash [COUNT] */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static KEEP void rest(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
    pause();
    NO_TAIL_CALL();
}

/* The CFA is an expression that jumps to itself. */
static KEEP void endless_loop(void)
{
    __asm__ volatile(".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
    rest();
    NO_TAIL_CALL();
}

/* The CFA is an expression that pushes zero for ever. */
static KEEP void endless_pile(void)
{
    __asm__ volatile(".cfi_escape 0x0f, 4, 0x30, 0x2f, 0xfc, 0xff");
    rest();
    NO_TAIL_CALL();
}

static KEEP void recurse(long depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        rest();
    NO_TAIL_CALL();
}

static void *idle(void *forever)
{
    while (forever)
        pause();
    return NULL;
}

static void start_threads(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, (size_t)sysconf(_SC_THREAD_STACK_MIN) + 16384);
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, &small, idle, &small) != 0)
            exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    alarm(120);
    if (strcmp(mode, "loop") == 0)
        endless_loop();
    if (strcmp(mode, "pile") == 0)
        endless_pile();
    if (strcmp(mode, "deep") == 0)
        recurse(count);
    start_threads(count);
    if (strcmp(mode, "crash") == 0)
        abort();
    rest();
    return 0;
}
