/* Runs the cases of a live test, each in a child with a watchdog. */
#include "support/live.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CASE_SECONDS = 120
};

static const char *program;

void live_fail(const char *file, int line, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: %s\n", file, line, message);
    _exit(1);
}

void live_check_equal(const char *file, int line, const char *what, uint64_t actual,
                      uint64_t expected)
{
    if (actual != expected)
        live_fail(file, line, "%s is %" PRId64 " (%#" PRIx64 "), want %" PRId64 " (%#" PRIx64 ")",
                  what, (int64_t)actual, actual, (int64_t)expected, expected);
}

/* In a build for coverage, this writes the counts that _exit would lose. */
void __gcov_dump(void) __attribute__((weak));

void live_pass(void)
{
    if (__gcov_dump)
        __gcov_dump();
    _exit(0);
}

void live_handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler};
    action.sa_flags = SA_SIGINFO | SA_NODEFER | flags;
    CHECK(sigaction(signal, &action, NULL) == 0);
}

static void *run_function(void *function)
{
    ((void (*)(uintptr_t))function)(0);
    return NULL;
}

void live_run_in_thread(void (*function)(uintptr_t))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_function, (void *)function) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

const char *live_plugin_path(int number)
{
    static char path[PATH_MAX];
    const char *slash = strrchr(program, '/');
    int folder = slash ? (int)(slash + 1 - program) : 0;
    snprintf(path, sizeof path, "%.*s../support/.libs/plugin%d.so", folder, program, number);
    return path;
}

/* SplitMix64. */
uint64_t live_random(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static void on_alarm(int signal)
{
    (void)signal;
}

/* The watchdog is the parent, because a walk can hang with every signal blocked. */
static bool case_passes(const struct live_case *test)
{
    fflush(stdout);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        test->run();
        live_pass();
    }

    int status = 0;
    alarm(CASE_SECONDS);
    bool hung = waitpid(child, &status, 0) != child;
    alarm(0);
    if (hung) {
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
    }
    const char *cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "a check failed";
    if (status == 0)
        printf("ok     %s\n", test->name);
    else
        printf("FAILED %s: %s\n", test->name, hung ? "it hung" : cause);
    return status == 0;
}

int live_main(int argc, char **argv, const struct live_case *cases, size_t count)
{
    program = argv[0];
    if (argc > 1) {
        for (size_t i = 0; i < count; i++) {
            if (strcmp(cases[i].name, argv[1]) == 0) {
                cases[i].run();
                return 0;
            }
        }
        FAIL("no case named %s", argv[1]);
    }

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    bool passed = true;
    for (size_t i = 0; i < count; i++)
        passed &= case_passes(&cases[i]);
    return !passed;
}
