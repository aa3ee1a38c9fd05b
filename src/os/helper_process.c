/* Starts the helper process, and turns whatever goes wrong in it into a quiet exit. */
#include "os/helper_process.h"

#include "os/guarded_stack.h"
#include "os/system.h"
#include "os/valgrind.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FREED_DESCRIPTORS = 16,
    FAULT_STACK_SIZE = GUARDED_STACK_SIZE / 4
};

struct assignment {
    const struct helper_process *helper;
    void (*job)(void *);
    void *data;
    int process;
};

static void give_up(int number)
{
    system_call(SYS_exit_group, number);
}

static void catch_faults(char *stack) /* NOLINT(readability-non-const-parameter) */
{
    static const int faults[] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                 SIGABRT, SIGTRAP, SIGSYS, SIGALRM};
    /* The alternate stack that we inherited holds the waiting thread's live frames. */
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
    for (int descriptor = STDERR_FILENO + 1; descriptor < FREED_DESCRIPTORS; descriptor++) {
        if (descriptor != kept)
            system_close(descriptor);
    }
}

void helper_process_limit_time(unsigned milliseconds)
{
    /* The kernel's struct itimerval, which has longs whatever the size of time_t. */
    long timer[4] = {0, 0, (long)(milliseconds / 1000), (long)(milliseconds % 1000) * 1000};
    system_call(SYS_setitimer, ITIMER_REAL, timer, NULL);
}

static int helper_main(void *data)
{
    const struct assignment *assignment = data;
    const struct helper_process *helper = assignment->helper;
    catch_faults(helper->stack + GUARDED_STACK_SIZE - FAULT_STACK_SIZE);
    /* If a seccomp filter kills the helper, that is no crash of the program's. */
    const uint64_t no_core[2] = {0, 0};
    system_call(SYS_prlimit64, 0, RLIMIT_CORE, no_core, NULL);
    free_descriptors(helper->kept_descriptor);
    system_act_for(assignment->process);
    assignment->job(assignment->data);
    return 0;
}

enum helper_outcome helper_process_run(const struct helper_process *helper, void (*job)(void *),
                                       void *data)
{
    struct assignment assignment = {helper, job, data, system_process_id()};
    char *top = helper->stack + GUARDED_STACK_SIZE - FAULT_STACK_SIZE;
    /* With no exit signal, the program's SIGCHLD handler and its waits never see the helper.
     * Emulators insist on one. */
    int id = clone(helper_main, top, CLONE_VM | CLONE_VFORK, &assignment);
    if (id < 0 && errno == EINVAL)
        id = clone(helper_main, top, CLONE_VM | CLONE_VFORK | SIGCHLD, &assignment);
    if (id < 0)
        return HELPER_UNSTARTED;
    int status = -1;
    while (system_call(SYS_wait4, id, &status, __WALL, NULL) == -EINTR)
        continue;
    return status == 0 ? HELPER_FINISHED : HELPER_FAILED;
}

bool helper_process_is_emulated(void)
{
    if (valgrind_tool() == VALGRIND_MEMCHECK || valgrind_tool() == VALGRIND_OTHER)
        return true;
    /* Any real kernel has this call. */
    void *head;
    size_t size;
    return system_call(SYS_get_robust_list, 0, &head, &size) == -ENOSYS;
}
