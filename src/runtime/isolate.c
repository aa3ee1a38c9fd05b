/* Starts the helper process, and turns whatever goes wrong in it into a quiet exit. */
#include "runtime/isolate.h"

#include "base/system.h"
#include "runtime/signal_stack.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

enum {
    FREED_DESCRIPTORS = 16,
    FAULT_STACK_SIZE = SIGNAL_STACK_SIZE / 4
};

struct assignment {
    const struct isolation *isolation;
    void (*job)(void *);
    void *data;
};

static void give_up(int number)
{
    system_call(SYS_exit_group, number);
}

static void catch_faults(char *stack) /* NOLINT(readability-non-const-parameter) */
{
    static const int faults[] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                 SIGABRT, SIGTRAP, SIGSYS, SIGALRM};
    /* The alternate stack that we inherited holds the crashed thread's live frames. */
    stack_t own = {.ss_sp = stack, .ss_size = FAULT_STACK_SIZE};
    system_call(SYS_sigaltstack, &own, NULL);
    struct sigaction action = {.sa_handler = give_up, .sa_flags = SA_ONSTACK};
    uint64_t blocked = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sigaction(faults[i], &action, NULL);
        blocked &= ~(UINT64_C(1) << (faults[i] - 1));
    }
    system_restore_signals(blocked);
}

static void free_descriptors(int kept)
{
    struct {
        uint64_t soft;
        uint64_t hard;
    } limit = {0};
    if (system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) == 0) {
        limit.soft = limit.hard;
        system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    }
    for (int descriptor = 0; descriptor < FREED_DESCRIPTORS; descriptor++) {
        if (descriptor != kept)
            system_close(descriptor);
    }
}

void isolate_limit_time(unsigned milliseconds)
{
    /* The kernel's struct itimerval, which has longs whatever the size of time_t. */
    long timer[4] = {0, 0, (long)(milliseconds / 1000), (long)(milliseconds % 1000) * 1000};
    system_call(SYS_setitimer, ITIMER_REAL, timer, NULL);
}

static int helper_main(void *data)
{
    const struct assignment *assignment = data;
    const struct isolation *isolation = assignment->isolation;
    catch_faults(isolation->stack + SIGNAL_STACK_SIZE - FAULT_STACK_SIZE);
    free_descriptors(isolation->kept_descriptor);
    assignment->job(assignment->data);
    return 0;
}

enum isolated_outcome isolate_run(const struct isolation *isolation, void (*job)(void *),
                                  void *data)
{
    struct assignment assignment = {isolation, job, data};
    char *top = isolation->stack + SIGNAL_STACK_SIZE - FAULT_STACK_SIZE;
    /* With no exit signal, the program's SIGCHLD handler and its waits never see the helper.
     * Emulators insist on one. */
    int helper = clone(helper_main, top, CLONE_VM | CLONE_VFORK, &assignment);
    if (helper < 0 && errno == EINVAL)
        helper = clone(helper_main, top, CLONE_VM | CLONE_VFORK | SIGCHLD, &assignment);
    if (helper < 0)
        return ISOLATED_UNSTARTED;
    int status = -1;
    while (system_call(SYS_wait4, helper, &status, __WALL, NULL) == -EINTR)
        continue;
    return status == 0 ? ISOLATED_FINISHED : ISOLATED_FAILED;
}
