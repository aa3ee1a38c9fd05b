/* Implements injector.h, for the child and every thread and process that it starts. */
#include "faults/injector.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/allocator.h"
#include "support/live.h"

/* The library never makes these calls, so they can stand for other events. */
enum {
    CALL_MARK = SYS_getpgrp, /* The job starts or ends. */
    CALL_ALLOCATE = SYS_getegid
};

/* Which calls fail. They are counted from 0. */
struct plan {
    long first;
    long last;
    int error;
    bool hides_proc; /* Instead, every call that names a file in /proc does. */
    bool spares_getpid;
    long allowed_pages; /* How many the job may leave mapped. */
};

struct tally {
    int marks;
    long calls;
    long failed;
    long last_failed;
    long pages;
};

static bool is_in_job;

bool allocation_is_granted(void)
{
    return !is_in_job || syscall(CALL_ALLOCATE) != -1;
}

static long count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    long count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static bool check_run(const struct job *job, bool is_whole)
{
    if (job->check)
        job->check(is_whole);
    return is_whole;
}

static _Noreturn void run_child(const struct job *job, const struct plan *plan)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The allocator's own mappings would count as leaks. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    if (job->prepare)
        job->prepare();
    /* The first safe read maps a page that the process keeps, and that is no leak of the job's. */
    char byte;
    if (!job->keeps_memory)
        CHECK_EQUAL(unspool_space_read(unspool_space_local(), (uintptr_t)job, &byte, 1), 0);
    const long descriptors = count_descriptors();
    const long blocks = allocated_blocks;
    CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    raise(SIGSTOP);
    is_in_job = true;
    syscall(CALL_MARK);
    bool is_whole = job->run();
    syscall(CALL_MARK);
    is_in_job = false;

    CHECK(check_run(job, is_whole) || !plan->hides_proc);
    CHECK_EQUAL(allocated_blocks, blocks);
    CHECK(job->defers_closing || count_descriptors() == descriptors);
    if (!plan->hides_proc && !check_run(job, job->run()))
        FAIL("the failure outlasted its cause");
    CHECK_EQUAL(count_descriptors(), descriptors);
    _exit(0);
}

static bool names_proc(pid_t task, const struct user_regs_struct *call)
{
    bool is_at = call->orig_rax == SYS_openat || call->orig_rax == SYS_readlinkat ||
                 call->orig_rax == SYS_newfstatat;
    if (!is_at && call->orig_rax != SYS_stat)
        return false;
    long start = ptrace(PTRACE_PEEKDATA, task, is_at ? call->rsi : call->rdi, NULL);
    return memcmp(&start, "/proc/", strlen("/proc/")) == 0;
}

static bool is_spared(uint64_t number)
{
    static const uint64_t spared[] = {
        SYS_close, SYS_munmap,          SYS_exit, SYS_exit_group, /* They give something back. */
        SYS_kill,  SYS_rt_sigreturn,              /* The jobs raise signals by them. */
        SYS_futex, SYS_restart_syscall, SYS_rseq, /* glibc aborts if they fail. */
        SYS_brk,                                  /* It has no way to return an error number. */
        CALL_MARK};
    for (size_t i = 0; i < LENGTH(spared); i++) {
        if (number == spared[i])
            return true;
    }
    return false;
}

/* The kernel skips call number -1, and leaves the result as it finds it. */
static void enter_call(pid_t task, struct user_regs_struct *call, const struct plan *plan,
                       struct tally *tally)
{
    tally->marks += call->orig_rax == CALL_MARK;
    if (tally->marks != 1 || is_spared(call->orig_rax) ||
        (plan->spares_getpid && call->orig_rax == SYS_getpid))
        return;
    long index = tally->calls++;
    if (plan->hides_proc ? !names_proc(task, call) : index < plan->first || index > plan->last)
        return;
    tally->failed++;
    tally->last_failed = (long)call->orig_rax;
    call->orig_rax = (unsigned long long)-1;
    call->rax = (unsigned long long)-plan->error;
    CHECK(ptrace(PTRACE_SETREGS, task, NULL, call) == 0);
}

static void leave_call(const struct user_regs_struct *call, struct tally *tally)
{
    long pages = (long)((call->rsi + PAGE_SIZE - 1) / PAGE_SIZE);
    if (tally->marks != 1 || (long)call->rax < 0)
        return;
    tally->pages += call->orig_rax == SYS_mmap ? pages : call->orig_rax == SYS_munmap ? -pages : 0;
}

/* Returns the signal that the task is to take. */
static long handle_stop(pid_t task, int signal, const struct plan *plan, struct tally *tally)
{
    if (signal != (SIGTRAP | 0x80))
        return signal == SIGTRAP || signal == SIGSTOP ? 0 : signal; /* Those tell of a new task. */
    struct user_regs_struct call;
    CHECK(ptrace(PTRACE_GETREGS, task, NULL, &call) == 0);
    if ((long)call.rax == -ENOSYS)
        enter_call(task, &call, plan, tally);
    else
        leave_call(&call, tally);
    return 0;
}

static struct tally run_plan(const struct job *job, struct plan plan)
{
    plan.spares_getpid = job->needs_its_pid;
    pid_t child = fork();
    if (child == 0)
        run_child(job, &plan);
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    const long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEVFORK;
    CHECK(ptrace(PTRACE_SETOPTIONS, child, NULL, options) == 0);

    struct tally tally = {0};
    for (pid_t task = child; task != child || WIFSTOPPED(status);) {
        if (WIFSTOPPED(status)) {
            long signal = handle_stop(task, WSTOPSIG(status), &plan, &tally);
            ptrace(tally.marks < 2 ? PTRACE_SYSCALL : PTRACE_DETACH, task, NULL, signal);
        }
        CHECK((task = waitpid(-1, &status, __WALL)) > 0);
    }
    if (status != 0 || tally.pages > plan.allowed_pages)
        FAIL("failing calls %ld to %ld (the last was number %ld) with %s: status %#x, and %ld "
             "pages are left where %ld may be",
             plan.first, plan.last, tally.last_failed, strerror(plan.error), status, tally.pages,
             plan.allowed_pages);
    return tally;
}

void fail_in_turn(const struct job *job)
{
    const long most_pages = job->keeps_memory ? LONG_MAX : 0;
    const struct tally usual = run_plan(job, (struct plan){-1, -1, .allowed_pages = most_pages});
    CHECK(usual.calls >= 2);
    const long pages = usual.pages + job->spare_pages;
    for (long i = 0; i < usual.calls; i++) {
        run_plan(job, (struct plan){i, i, ENOMEM, .allowed_pages = pages});
        run_plan(job, (struct plan){i, LONG_MAX, EMFILE, .allowed_pages = pages});
    }
    dprintf(STDOUT_FILENO, "failed each of %ld calls\n", usual.calls);
}

long fail_calls_on_proc(const struct job *job)
{
    const struct plan plan = {.error = ENOENT, .hides_proc = true, .allowed_pages = LONG_MAX};
    return run_plan(job, plan).failed;
}
