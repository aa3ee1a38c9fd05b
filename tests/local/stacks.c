/* Walks the kinds of stack that portable C can build: plain, resized, signalled and switched. */
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "arch/cpu.h"
#include "support/live.h"

static volatile size_t run_time_size = 200;
static volatile bool always = true;

static KEEP void inner(void)
{
    expect_named(RETURN_ADDRESS(), "outer");
    check_walk();
    NO_TAIL_CALL();
}

static KEEP void outer(void)
{
    expect_found_by(RETURN_ADDRESS(), UNSPOOL_METHOD_CFI);
    inner();
    NO_TAIL_CALL();
}

static void plain_calls(void)
{
    outer();
}

static KEEP void with_alloca(void (*next)(void))
{
    expect(RETURN_ADDRESS());
    ESCAPE(alloca(run_time_size));
    next();
    NO_TAIL_CALL();
}

static KEEP void over_aligned(void)
{
    _Alignas(128) char block[256];
    ESCAPE(block);
    expect(RETURN_ADDRESS());
    with_alloca(outer);
    NO_TAIL_CALL();
}

/* On x86, gcc describes this frame with DWARF expressions. */
static KEEP void over_aligned_with_alloca(void)
{
    _Alignas(128) char block[256];
    ESCAPE(block);
    ESCAPE(alloca(run_time_size));
    expect(RETURN_ADDRESS());
    over_aligned();
    NO_TAIL_CALL();
}

static void frames_of_run_time_size_and_alignment(void)
{
    for (int i = 0; i < 4; i++) {
        expect_only(0);
        with_alloca(over_aligned_with_alloca);
        run_time_size += 72;
    }
}

static KEEP void a_frame_of_megabytes(void)
{
    char block[3 << 20];
    ESCAPE(block);
    expect(RETURN_ADDRESS());
    outer();
    NO_TAIL_CALL();
}

static KEEP _Noreturn void never_returns(void)
{
    expect_named(RETURN_ADDRESS(), "a_call_as_the_last_instruction");
    check_walk();
    live_pass();
}

static KEEP void a_call_as_the_last_instruction(void)
{
    expect(RETURN_ADDRESS());
    never_returns();
}

enum {
    DEEP = 20000,
    DEEPEST = 100000,
    LARGE_STACK_SIZE = 32 << 20
};

static size_t full_depth;

static KEEP void recurse(size_t depth)
{
    static void *pcs[DEEPEST + 16];
    if (depth > 0) {
        recurse(depth - 1);
        NO_TAIL_CALL();
        return;
    }
    for (int round = 0; round < 2 * WALK_API_COUNT; round++) {
        size_t count = live_walk(round % WALK_API_COUNT, pcs, LENGTH(pcs), NULL);
        CHECK(count > full_depth + 1);
        for (size_t i = 1; i <= full_depth; i++)
            CHECK_EQUAL((uintptr_t)pcs[i], RETURN_ADDRESS());
        CHECK((uintptr_t)pcs[full_depth + 1] != RETURN_ADDRESS());
    }
}

static void deep_recursion(void)
{
    recurse(full_depth = DEEP);
}

static void *recurse_deepest(void *unused)
{
    recurse(full_depth = DEEPEST);
    return unused;
}

static void a_hundred_thousand_frames(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, LARGE_STACK_SIZE);
    CHECK_EQUAL(pthread_create(&thread, &attributes, recurse_deepest, NULL), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static void *thread_main(void *unused)
{
    outer();
    return unused;
}

static void threads_that_reuse_one_stack(void)
{
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, thread_main, NULL) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    }
}

static void *fork_and_walk(void *unused)
{
    outer();
    expect_only(0);
    pid_t child = fork();
    if (child == 0) {
        outer();
        live_pass();
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return unused;
}

static void a_child_forked_from_a_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, fork_and_walk, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

static KEEP void trap(void)
{
    expect(RETURN_ADDRESS());
    if (always)
        __builtin_trap();
}

#ifdef __s390x__
#define TRAPS_ARE_REPORTED_LATE true
#else
#define TRAPS_ARE_REPORTED_LATE false
#endif

static int nested_traps;

static HANDLER void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    uintptr_t pc = (uintptr_t)CONTEXT_PC(((ucontext_t *)context)->uc_mcontext);
    expect_signal(pc, RETURN_ADDRESS())->is_past_fault = TRAPS_ARE_REPORTED_LATE;
    check_walk();
    if (nested_traps-- > 0)
        trap();
    live_pass();
}

static void trap_into(void (*handler)(int, siginfo_t *, void *), int flags)
{
    live_handle(SIGILL, handler, flags);
    live_handle(SIGTRAP, handler, flags);
    live_handle(SIGFPE, handler, flags);
    expect_only(0);
    trap();
    FAIL("no trap");
}

static void a_signal_handler(void)
{
    trap_into(on_trap, 0);
}

static void nested_signal_handlers(void)
{
    nested_traps = 3;
    trap_into(on_trap, 0);
}

/* The stack pointer goes down where the walk crosses the signal frame. */
static void an_alternate_stack_above_the_interrupted_frames(void)
{
    char above[1 << 18];
    CHECK(sigaltstack(&(stack_t){.ss_sp = above, .ss_size = sizeof above}, NULL) == 0);
    nested_traps = 1;
    trap_into(on_trap, SA_ONSTACK);
}

static void an_alternate_stack_on_the_heap(void)
{
    static stack_t stack = {.ss_size = 1 << 18};
    stack.ss_sp = malloc(stack.ss_size);
    CHECK(sigaltstack(&stack, NULL) == 0);
    trap_into(on_trap, SA_ONSTACK);
}

static uintptr_t caller_of_trap;

static HANDLER void on_trap_from_context(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    void *pcs[4];
    int stop;
    CHECK_EQUAL(unspool_backtrace_context(context, pcs, 3, 0, &stop), 3);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_TRUNCATED);
    CHECK_EQUAL(live_find(pcs, 3, (uintptr_t)CONTEXT_PC(((ucontext_t *)context)->uc_mcontext)), 0);
    size_t caller = live_find(pcs, 3, caller_of_trap);
    CHECK(caller == 1);

    CHECK_EQUAL(unspool_backtrace_context(context, pcs + 3, 1, 1, NULL), 1);
    CHECK(pcs[3] == pcs[1]);

    unspool_cursor cursor;
    unspool_frame frame;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    unspool_cursor_frame(&cursor, &frame);
    CHECK(frame.pc == (uintptr_t)pcs[0] && frame.interrupted);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(unspool_cursor_pc(&cursor), caller_of_trap);

    unspool_cursor_init(&cursor);
    CHECK(!unspool_cursor_is_trampoline(&cursor));
    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK(unspool_cursor_is_trampoline(&cursor));
    live_pass();
}

static KEEP void note_caller_and_trap(void)
{
    caller_of_trap = RETURN_ADDRESS();
    live_handle(SIGILL, on_trap_from_context, 0);
    live_handle(SIGTRAP, on_trap_from_context, 0);
    live_handle(SIGFPE, on_trap_from_context, 0);
    if (always)
        __builtin_trap();
}

static void a_walk_from_a_signal_context(void)
{
    note_caller_and_trap();
    FAIL("no trap");
}

static void (*volatile wild_target)(void);
static uintptr_t beyond_wild_call;

static HANDLER void on_wild_call(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    unspool_cursor cursor;
    unspool_frame frames[3];
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    CHECK_EQUAL(unspool_cursor_backtrace(&cursor, frames, 3, NULL), 3);
    CHECK_EQUAL(frames[0].pc, (uintptr_t)wild_target);
    CHECK_EQUAL(frames[1].fallback, UNSPOOL_FALLBACK_WILD_CALL);

    expect(beyond_wild_call);
    expect_found_by(frames[1].pc, UNSPOOL_METHOD_GUESS)->name = "call_wild_target";
    expect_signal((uintptr_t)wild_target, RETURN_ADDRESS());
    check_walk();
    live_pass();
}

static KEEP void call_wild_target(void)
{
    beyond_wild_call = RETURN_ADDRESS();
    live_handle(SIGSEGV, on_wild_call, 0);
    wild_target();
    FAIL("no fault");
}

static void a_call_through_a_null_pointer(void)
{
    call_wild_target();
}

static void a_call_through_a_wild_pointer(void)
{
    wild_target = (void (*)(void))0x1230;
    call_wild_target();
}

static jmp_buf jump;

static KEEP void walk_and_jump(void)
{
    expect(RETURN_ADDRESS());
    check_walk();
    longjmp(jump, 1);
}

static void frames_left_behind_by_longjmp(void)
{
    if (!setjmp(jump))
        with_alloca(walk_and_jump);
    expect_only(0);
    if (!setjmp(jump))
        with_alloca(walk_and_jump);
}

#ifdef __GLIBC__
static int cloned_main(void *unused)
{
    void *pcs[4];
    int stop;
    CHECK_EQUAL(unspool_backtrace(pcs, LENGTH(pcs), 0, &stop), 2);
    CHECK_EQUAL(stop, 0);
    return unused != NULL;
}

static void a_stack_that_clone_began(void)
{
    static _Alignas(16) char stack[1 << 16];
    int status;
    pid_t child = clone(cloned_main, stack + sizeof stack, SIGCHLD, NULL);
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static uintptr_t beyond_qsort;

static int compare_and_walk(const void *left, const void *right)
{
    for (int api = 0; api < WALK_API_COUNT; api++) {
        void *pcs[32];
        size_t count = live_walk(api, pcs, LENGTH(pcs), NULL);
        CHECK(live_find(pcs, count, beyond_qsort) < count);
    }
    return *(const int *)left - *(const int *)right;
}

static KEEP void a_callback_from_the_c_library(void)
{
    int numbers[] = {5, 3, 8, 1, 9, 2};
    beyond_qsort = RETURN_ADDRESS();
    qsort(numbers, LENGTH(numbers), sizeof numbers[0], compare_and_walk);
    CHECK_EQUAL(numbers[0], 1);
}

static ucontext_t scheduler, fiber;
static uintptr_t in_fiber;

static KEEP void fiber_yield(void)
{
    in_fiber = RETURN_ADDRESS();
    CHECK(swapcontext(&fiber, &scheduler) == 0);
}

static KEEP void fiber_main(void)
{
    expect(RETURN_ADDRESS());
    expect_nothing_beyond();
    outer();
    fiber_yield();
    NO_TAIL_CALL();
}

/* The stack is not zeroed, and the walk must invent no frame from what is on it. */
static void a_fiber_running_and_suspended(void)
{
    static _Alignas(16) char stack[1 << 18];
    memset(stack, 0x5a, sizeof stack);
    CHECK(getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, fiber_main, 0);
    CHECK(swapcontext(&scheduler, &fiber) == 0);

    unspool_cursor cursor;
    unspool_frame frames[8];
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, &fiber, UNSPOOL_START_SUSPENDED), 0);
    CHECK_EQUAL(unspool_cursor_backtrace(&cursor, frames, LENGTH(frames), NULL), 3);
    CHECK(!frames[0].interrupted);
    CHECK_EQUAL(frames[1].pc, in_fiber);
}
#endif

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(plain_calls),
        LIVE_CASE(frames_of_run_time_size_and_alignment),
        LIVE_CASE(a_frame_of_megabytes),
        LIVE_CASE(a_call_as_the_last_instruction),
        LIVE_CASE(deep_recursion),
        LIVE_CASE(a_hundred_thousand_frames),
        LIVE_CASE(threads_that_reuse_one_stack),
        LIVE_CASE(a_child_forked_from_a_thread),
        LIVE_CASE(a_signal_handler),
        LIVE_CASE(nested_signal_handlers),
        LIVE_CASE(an_alternate_stack_above_the_interrupted_frames),
        LIVE_CASE(an_alternate_stack_on_the_heap),
        LIVE_CASE(a_walk_from_a_signal_context),
        LIVE_CASE(a_call_through_a_null_pointer),
        LIVE_CASE(a_call_through_a_wild_pointer),
        LIVE_CASE(frames_left_behind_by_longjmp),
#ifdef __GLIBC__
        LIVE_CASE(a_stack_that_clone_began),
        LIVE_CASE(a_callback_from_the_c_library),
        LIVE_CASE(a_fiber_running_and_suspended),
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
