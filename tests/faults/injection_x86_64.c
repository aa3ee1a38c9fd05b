/* Fails each system call of a job in turn, by tracing a child. The job must give an error or the
 * right answer, leak nothing, and give the right answer once the failures stop. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/survey.h"
#include "support/live.h"
#include "unspool/remote.h"
#include "unspool/symbol.h"

struct job {
    void (*prepare)(void); /* May be NULL. */
    bool (*run)(void);     /* Returns whether it found the whole answer. */
    bool keeps_memory;     /* It leaves what it has learned with this process's modules. */
};

/* Which calls fail. They are counted from 0. */
struct plan {
    long first;
    long last;
    int error;
    bool hides_proc; /* Instead, every call that names a file in /proc does. */
};

struct tally {
    long calls;
    long failed;
    long pages;
    long descriptors;
};

/* The library never makes this call, so it can mark where the job starts and ends. */
static void mark(void)
{
    syscall(SYS_getppid);
}

static _Noreturn void run_child(const struct job *job, const struct plan *plan)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (job->prepare)
        job->prepare();
    CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    raise(SIGSTOP);
    mark();
    bool is_whole = job->run();
    mark();
    CHECK(is_whole || !plan->hides_proc);
    if (!plan->hides_proc && !job->run())
        FAIL("the failure outlasted its cause");
    _exit(0);
}

static bool names_proc(pid_t child, const struct user_regs_struct *call)
{
    bool is_at = call->orig_rax == SYS_openat || call->orig_rax == SYS_readlinkat ||
                 call->orig_rax == SYS_newfstatat;
    if (!is_at && call->orig_rax != SYS_stat)
        return false;
    long start = ptrace(PTRACE_PEEKDATA, child, is_at ? call->rsi : call->rdi, NULL);
    return memcmp(&start, "/proc/", strlen("/proc/")) == 0;
}

/* Those that give something back are spared, as are the survey's own. */
static bool should_fail(pid_t child, const struct user_regs_struct *call, const struct plan *plan,
                        struct tally *tally)
{
    if (call->orig_rax == SYS_close || call->orig_rax == SYS_munmap || call->orig_rax == SYS_kill ||
        call->orig_rax == SYS_rt_sigreturn)
        return false;
    long index = tally->calls++;
    return plan->hides_proc ? names_proc(child, call) : index >= plan->first && index <= plan->last;
}

static void count_resources(const struct user_regs_struct *call, struct tally *tally)
{
    long pages = (long)((call->rsi + PAGE_SIZE - 1) / PAGE_SIZE);
    if ((long)call->rax < 0)
        return;
    tally->pages += call->orig_rax == SYS_mmap ? pages : call->orig_rax == SYS_munmap ? -pages : 0;
    tally->descriptors += (call->orig_rax == SYS_openat) + 2 * (call->orig_rax == SYS_pipe2) -
                          (call->orig_rax == SYS_close);
}

/* Runs to the child's next entry to a system call or exit from one. Returns false if it ends. */
static bool next_stop(pid_t child, struct user_regs_struct *call, int *status)
{
    for (long signal = 0;; signal = WSTOPSIG(*status)) {
        CHECK(ptrace(PTRACE_SYSCALL, child, NULL, signal) == 0);
        CHECK_EQUAL(waitpid(child, status, 0), child);
        if (!WIFSTOPPED(*status))
            return false;
        if (WSTOPSIG(*status) == (SIGTRAP | 0x80))
            return ptrace(PTRACE_GETREGS, child, NULL, call) == 0;
    }
}

static struct tally run_plan(const struct job *job, struct plan plan)
{
    pid_t child = fork();
    if (child == 0)
        run_child(job, &plan);
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    CHECK(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD) == 0);

    struct tally tally = {0};
    struct user_regs_struct call;
    long last_failed = -1;
    int marks = 0;
    while (marks < 2 && next_stop(child, &call, &status)) {
        marks += call.orig_rax == SYS_getppid;
        bool in_job = marks == 1 && call.orig_rax != SYS_getppid;
        bool fails = in_job && should_fail(child, &call, &plan, &tally);
        if (fails) {
            last_failed = (long)call.orig_rax;
            call.orig_rax = (unsigned long long)-1;
            ptrace(PTRACE_SETREGS, child, NULL, &call);
        }
        if (!next_stop(child, &call, &status))
            break;
        if (fails) {
            call.rax = (unsigned long long)-plan.error;
            ptrace(PTRACE_SETREGS, child, NULL, &call);
            tally.failed++;
        } else if (in_job) {
            count_resources(&call, &tally);
        }
    }
    if (WIFSTOPPED(status))
        CHECK(ptrace(PTRACE_DETACH, child, NULL, NULL) == 0 && waitpid(child, &status, 0) == child);

    if (status != 0 || tally.descriptors != 0 || (tally.pages != 0 && !job->keeps_memory))
        FAIL("failing calls %ld to %ld (the last was number %ld) with %s: status %#x, and %ld "
             "descriptors and %ld pages are left",
             plan.first, plan.last, last_failed, strerror(plan.error), status, tally.descriptors,
             tally.pages);
    return tally;
}

/* Fails each call alone, and then each with all that follow it. */
static void fail_in_turn(const struct job *job)
{
    long calls = run_plan(job, (struct plan){.first = -1, .last = -1}).calls;
    CHECK(calls >= 3);
    for (long i = 0; i < calls; i++) {
        run_plan(job, (struct plan){.first = i, .last = i, .error = ENOMEM});
        run_plan(job, (struct plan){.first = i, .last = INT32_MAX, .error = EMFILE});
    }
}

static void load_with_build_id(void)
{
    survey_prepare(1);
}

static void load_without_build_id(void)
{
    survey_prepare(3);
}

static bool walk_and_name(void)
{
    struct survey survey = survey_run();
    return survey.has_frames && survey.has_names;
}

static void a_walk_through_a_plugin(void)
{
    fail_in_turn(&(struct job){load_with_build_id, walk_and_name, .keeps_memory = true});
}

static void a_walk_through_a_plugin_with_no_build_id(void)
{
    fail_in_turn(&(struct job){load_without_build_id, walk_and_name, .keeps_memory = true});
}

static void a_walk_has_every_frame_and_name_without_proc(void)
{
    const struct plan plan = {.error = ENOENT, .hides_proc = true};
    long failed = run_plan(&(struct job){load_with_build_id, walk_and_name, true}, plan).failed;
    failed += run_plan(&(struct job){load_without_build_id, walk_and_name, true}, plan).failed;
    CHECK(failed > 0);
}

static KEEP uintptr_t caller_address(void)
{
    return RETURN_ADDRESS() - 1;
}

static uintptr_t known_address;
static uint32_t known_line;
static unspool_module own_module;

static KEEP void note_a_place(void)
{
    known_line = __LINE__, known_address = caller_address();
    CHECK_EQUAL(unspool_space_module(unspool_space_local(), known_address, &own_module), 0);
}

static bool has_known_name(unspool_space *space, uint64_t address)
{
    char name[32];
    int result = unspool_function_name(space, address, name, sizeof name, NULL);
    CHECK(result < 0 || strcmp(name, "note_a_place") == 0);
    return result == 0;
}

static bool read_lines(void)
{
    unspool_symbolizer *symbolizer;
    if (unspool_symbolizer_open(NULL, NULL, &symbolizer) < 0)
        return false;
    const unspool_location *chain;
    bool is_whole = unspool_symbolize_in_module(symbolizer, &own_module, known_address, &chain) > 0;
    if (is_whole) {
        CHECK(!chain->function || strcmp(chain->function, "note_a_place") == 0);
        CHECK(chain->line == 0 || chain->line == known_line);
        is_whole = chain->function && chain->line;
    }
    unspool_symbolizer_close(symbolizer);
    return is_whole;
}

static bool read_space(unspool_space *space, uint64_t bias)
{
    uint64_t shift = bias - own_module.bias;
    unspool_procedure procedure;
    bool is_whole = unspool_space_procedure(space, known_address + shift, &procedure) == 0;
    CHECK(!is_whole || procedure.start == (uintptr_t)note_a_place + shift);
    is_whole &= has_known_name(space, known_address + shift);
    unspool_space_close(space);
    return is_whole;
}

static bool read_file(void)
{
    unspool_space *space;
    return unspool_space_open_file(own_module.path, &space) == 0 && read_space(space, 0);
}

static pid_t own_id;

static void note_own_id(void)
{
    note_a_place();
    own_id = getpid();
}

static bool read_process(void)
{
    unspool_space *space;
    return unspool_space_open_process(own_id, NULL, &space) == 0 &&
           read_space(space, own_module.bias);
}

static bool resize_cache(void)
{
    bool is_whole = unspool_cache_resize(unspool_space_local(), UNSPOOL_CACHE_ENTRIES_MAX) > 0;
    is_whole &= survey_run().has_frames;
    is_whole &= unspool_cache_resize(unspool_space_local(), 16) > 0;
    return is_whole & survey_run().has_frames;
}

static void a_symbolizer(void)
{
    fail_in_turn(&(struct job){.prepare = note_a_place, .run = read_lines});
}

static void a_file_as_a_space(void)
{
    fail_in_turn(&(struct job){.prepare = note_a_place, .run = read_file});
}

static void a_live_process(void)
{
    fail_in_turn(&(struct job){.prepare = note_own_id, .run = read_process});
}

static void a_resize_of_the_cache(void)
{
    fail_in_turn(&(struct job){load_with_build_id, resize_cache, .keeps_memory = true});
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_walk_through_a_plugin),
        LIVE_CASE(a_walk_through_a_plugin_with_no_build_id),
        LIVE_CASE(a_walk_has_every_frame_and_name_without_proc),
        LIVE_CASE(a_symbolizer),
        LIVE_CASE(a_file_as_a_space),
        LIVE_CASE(a_live_process),
        LIVE_CASE(a_resize_of_the_cache),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
