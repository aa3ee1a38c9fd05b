/* A program that installs the crash handler itself, in the way that its argument names. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unspool/crash.h"
#include "unspool/exception.h"
#include "unspool/ring.h"
#include "unspool/script.h"

/* NOLINTBEGIN(misc-no-recursion,bugprone-signal-handler,cert-sig30-c) */
static int *volatile page;
static volatile int forever = 1;
static _Thread_local const char *note = "the wrong thread\n";

static __attribute__((noinline)) void fault(void)
{
    *(volatile int *)page = 1; /* @fault */
}

static __attribute__((noinline)) void recurse(void)
{
    if (forever)
        recurse();
    __asm__ volatile("");
}

static void *attach_and_overflow(void *unused)
{
    if (unspool_crash_attach_thread() == 0)
        recurse();
    return unused;
}

static void *spin(void *unused)
{
    while (forever)
        continue;
    return unused;
}

static void start_deaf_worker(void)
{
    pthread_t thread;
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &old);
    pthread_create(&thread, NULL, spin, NULL);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

/* Recovers, if it was called as the kernel would have called it. */
static void earlier_handler(int number, siginfo_t *info, void *context)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    if (!context || info->si_addr != page || !sigismember(&mask, number) ||
        !sigismember(&mask, SIGUSR1) || sigismember(&mask, SIGUSR2) || errno != EDOM)
        _exit(92);
    mprotect(page, 1, PROT_WRITE);
}

static void hook(void *data, int descriptor, unspool_symbolizer *symbolizer)
{
    (void)symbolizer;
    if (strcmp(data, "hook_faults") == 0)
        fault();
    while (strcmp(data, "hook_hangs") == 0)
        pause();
    if (strcmp(data, "extras") == 0 && write(descriptor, note, strlen(note)) < 0)
        abort();
}

static int expand_badly(void *data, const unspool_cursor *cursor, unspool_script_walk *walk)
{
    (void)cursor;
    (void)walk;
    return write(STDERR_FILENO, "expanding\n", 10) < 0 ? 0 : *(volatile int *)data;
}

static void register_faulty_runtime(void *unused)
{
    (void)unused;
    const unspool_script_range everything = {0, UINTPTR_MAX};
    const unspool_script_runtime runtime = {.size = sizeof runtime,
                                            .language = "faulty",
                                            .ranges = &everything,
                                            .range_count = 1,
                                            .expand = expand_badly,
                                            .data = page};
    if (unspool_script_register(unspool_space_local(), &runtime) < 0)
        _exit(96);
}

int main(int argc, char **argv)
{
    char *way = argv[argc - 1];
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {.sa_sigaction = earlier_handler, .sa_flags = SA_SIGINFO};
    sigaddset(&action.sa_mask, SIGUSR1);
    if (strcmp(way, "one_shot") == 0)
        action.sa_flags |= (int)SA_RESETHAND;
    if (strstr(way, "chain") || strcmp(way, "one_shot") == 0 || strcmp(way, "uninstall") == 0)
        sigaction(SIGSEGV, &action, NULL);

    unspool_crash_options options = {.size = sizeof options, .hook = hook, .data = way};
    options.timeout_ms = strcmp(way, "hook_hangs") == 0 || strcmp(way, "impatient") == 0 ? 50 : 0;
    options.flags = strstr(way, "raw_") ? UNSPOOL_CRASH_RAW : 0;
    options.prepare = strstr(way, "walk_faults") ? register_faulty_runtime : NULL;
    options.path = strcmp(way, "wander") == 0 ? "report" : NULL;
    if (strstr(way, "deaf_worker")) {
        options.flags |= UNSPOOL_CRASH_ALL_THREADS;
        options.timeout_ms = UINT_MAX;
        start_deaf_worker();
    }
    if (unspool_crash_install(NULL) != 0 || unspool_crash_install(&options) != 0)
        return 93;
    options.flags = 1U << 20;
    if (unspool_crash_install(&options) != UNSPOOL_ERROR_INVALID_ARGUMENT)
        return 94;
    if (strcmp(way, "uninstall") == 0)
        unspool_crash_uninstall();
    if (strcmp(way, "wander") == 0 && chdir("elsewhere") != 0)
        return 95;

    pthread_t thread;
    if (strcmp(way, "attach") == 0 && pthread_create(&thread, NULL, attach_and_overflow, NULL) == 0)
        pthread_join(thread, NULL);
    note = "a note from the hook\n";
    unspool_ring_note("the last call");
    unspool_exception_raise(NULL); /* @raise */
    for (int round = 0; round < 2; round++) {
        mprotect(page, 1, PROT_NONE);
        errno = EDOM;
        fault();
    }
    return 0;
}
/* NOLINTEND(misc-no-recursion,bugprone-signal-handler,cert-sig30-c) */
