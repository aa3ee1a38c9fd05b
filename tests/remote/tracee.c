/* Runs the children that the tests of the remote spaces read. */
#include "remote/tracee.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t *recorded; /* Shared with the child, innermost first. */
static int child;

static __attribute__((noinline)) void descend(int depth, void (*leaf)(void))
{
    recorded[depth] = (uintptr_t)__builtin_return_address(0);
    if (depth > 0)
        descend(depth - 1, leaf);
    else
        leaf();
    __asm__ volatile("");
}

void tracee_descend(void (*leaf)(void))
{
    descend(TRACEE_DEPTH - 1, leaf);
}

void tracee_stop(void)
{
    raise(SIGSTOP);
}

static int wait_for_stop(int id)
{
    int status;
    assert_int_equal(waitpid(id, &status, 0), id);
    assert_true(WIFSTOPPED(status));
    return WSTOPSIG(status);
}

int tracee_start(void (*body)(void))
{
    if (!recorded)
        recorded = mmap(NULL, TRACEE_DEPTH * sizeof *recorded, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        body();
        _exit(0);
    }
    wait_for_stop(child);
    return child;
}

void tracee_continue(int id)
{
    do
        assert_int_equal(ptrace(PTRACE_CONT, id, NULL, NULL), 0);
    while (wait_for_stop(id) == SIGTRAP);
}

int tracee_end(void **state)
{
    (void)state;
    if (child > 0 && waitpid(child, NULL, WNOHANG) == 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    child = 0;
    return 0;
}

void expect_recorded_frames(unspool_cursor *cursor)
{
    unspool_frame frames[TRACEE_FRAMES_LIMIT];
    int stop;
    size_t count = unspool_cursor_backtrace(cursor, frames, TRACEE_FRAMES_LIMIT, &stop);
    assert_string_equal(unspool_stop_text(stop), "outermost frame");
    size_t first = 0;
    while (first < count && frames[first].pc != recorded[0])
        first++;
    assert_true(first + TRACEE_DEPTH <= count);
    for (size_t i = 0; i < TRACEE_DEPTH; i++)
        assert_int_equal(frames[first + i].pc, recorded[i]);
    for (size_t i = 1; i < count; i++)
        assert_int_equal(frames[i].method, UNSPOOL_METHOD_CFI);
}
