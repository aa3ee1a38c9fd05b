/* What a garbage collector and a scheduler do: walk suspended stacks, rewrite registers, resume. */
#include "jit/generate.h"
#include "support/live.h"

#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    DEPTH = 4,
    OLD_ROOT = 0x1000,
    MOVED_BY = 0x500,
    STACK_SIZE = 256 * 1024
};

static struct generated function;
static void (*at_the_bottom)(void);
static uintptr_t roots_returned[DEPTH];

static void add_function(void)
{
    generate(&function, generate_map(1), SHAPE_SMALL, 0);
    CHECK_EQUAL(unspool_jit_add(&function.code), 0);
}

/* Alternates native and generated frames. Each generated one keeps a root of its own. */
static KEEP void descend(void *argument)
{
    uintptr_t level = (uintptr_t)argument;
    if (level == DEPTH)
        at_the_bottom();
    else
        roots_returned[level] = function.call(descend, (void *)(level + 1), OLD_ROOT + level);
    NO_TAIL_CALL();
}

static void step_to_generated(unspool_cursor *cursor)
{
    do
        CHECK_EQUAL(unspool_step(cursor), 1);
    while (unspool_cursor_pc(cursor) != function.return_address);
}

static void move_roots(unspool_cursor *cursor)
{
    for (unsigned level = DEPTH; level-- > 0;) {
        uint64_t root, home;
        step_to_generated(cursor);
        CHECK_EQUAL(unspool_cursor_get_register(cursor, root_register(), &root), 0);
        CHECK_EQUAL(root, OLD_ROOT + level);
        CHECK_EQUAL(unspool_cursor_locate_register(cursor, root_register(), &home), 1);
        CHECK_EQUAL(*(uintptr_t *)(uintptr_t)home, root);
        CHECK_EQUAL(unspool_cursor_set_register(cursor, root_register(), root + MOVED_BY), 0);
    }
}

static void check_roots_moved(void)
{
    for (unsigned level = 0; level < DEPTH; level++)
        CHECK_EQUAL(roots_returned[level], OLD_ROOT + level + MOVED_BY);
}

static KEEP void collect_here(void)
{
    unspool_cursor cursor;
    __builtin_unwind_init(); /* Gives every callee-saved register a home in this frame. */
    unspool_cursor_init(&cursor);
    move_roots(&cursor);
    NO_TAIL_CALL();
}

static void roots_in_registers_move(void)
{
    add_function();
    at_the_bottom = collect_here;
    descend(0);
    check_roots_moved();
}

static HANDLER void collect_in_handler(int signal, siginfo_t *info, void *context)
{
    unspool_cursor cursor;
    (void)signal;
    (void)info;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    move_roots(&cursor);
}

static void interrupt(void)
{
    raise(SIGUSR1);
}

static void roots_move_from_a_signal_handler(void)
{
    add_function();
    live_handle(SIGUSR1, collect_in_handler, 0);
    at_the_bottom = interrupt;
    descend(0);
    check_roots_moved();
}

/* Abandons the two innermost generated frames, and resumes the next with a new root. */
static KEEP void resume_third_frame(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    for (int i = 0; i < 3; i++)
        step_to_generated(&cursor);
    CHECK_EQUAL(unspool_cursor_set_register(&cursor, root_register(), MOVED_BY), 0);
    FAIL("resume returned %d", unspool_cursor_resume(&cursor, 0));
}

static void check_third_frame_resumed(void)
{
    static const uintptr_t expected[DEPTH] = {OLD_ROOT, MOVED_BY, 0, 0};
    for (unsigned level = 0; level < DEPTH; level++)
        CHECK_EQUAL(roots_returned[level], expected[level]);
}

static void resume_abandons_the_inner_frames(void)
{
    add_function();
    at_the_bottom = resume_third_frame;
    descend(0);
    check_third_frame_resumed();
}

static HANDLER void resume_in_handler(int signal, siginfo_t *info, void *context)
{
    sigset_t blocked;
    (void)info;
    (void)context;
    sigemptyset(&blocked);
    sigaddset(&blocked, signal);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    resume_third_frame();
    NO_TAIL_CALL();
}

static void resume_out_of_a_handler_restores_the_signal_mask(void)
{
    sigset_t blocked;
    add_function();
    live_handle(SIGUSR1, resume_in_handler, 0);
    at_the_bottom = interrupt;
    descend(0);
    check_third_frame_resumed();
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    CHECK(!sigismember(&blocked, SIGUSR1));
}

static KEEP void try_to_resume_caller(void *status)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    step_to_generated(&cursor);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    *(int *)status = unspool_cursor_resume(&cursor, 0);
}

static void resume_refuses_a_frame_that_was_guessed(void)
{
    int status = 0;
    generate(&function, generate_map(1), SHAPE_SMALL, 0);
    function.call(try_to_resume_caller, &status, 0);
    CHECK(status < 0);
}

#ifdef __GLIBC__ /* musl has no makecontext. */
static ucontext_t scheduler, fiber;

static KEEP void yield(void)
{
    swapcontext(&fiber, &scheduler);
    NO_TAIL_CALL();
}

static KEEP void fiber_main(void)
{
    descend(0);
    NO_TAIL_CALL();
}

/* Runs a fiber until it yields, and starts a cursor there. */
static void *suspend_fiber(unspool_cursor *cursor)
{
    void *stack =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(stack != MAP_FAILED);
    add_function();
    at_the_bottom = yield;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    fiber.uc_link = &scheduler;
    makecontext(&fiber, fiber_main, 0);
    swapcontext(&scheduler, &fiber);
    CHECK_EQUAL(unspool_cursor_init_context(cursor, &fiber, UNSPOOL_START_SUSPENDED), 0);
    return stack;
}

static void roots_move_in_a_suspended_fiber(void)
{
    unspool_cursor cursor;
    suspend_fiber(&cursor);
    move_roots(&cursor);
    swapcontext(&scheduler, &fiber);
    check_roots_moved();
}

static void roots_move_in_a_declared_stack(void)
{
    unspool_cursor cursor;
    unspool_declare_stack(suspend_fiber(&cursor), STACK_SIZE);
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, &fiber, UNSPOOL_START_SUSPENDED), 0);
    move_roots(&cursor);
    swapcontext(&scheduler, &fiber);
    check_roots_moved();
}

static void a_freed_fiber_gives_an_error_and_no_fault(void)
{
    unspool_cursor cursor;
    void *stack = suspend_fiber(&cursor);
    unspool_declare_stack(stack, STACK_SIZE);
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, &fiber, UNSPOOL_START_SUSPENDED), 0);
    step_to_generated(&cursor);
    unspool_declare_stack(NULL, 0);
    mprotect(stack, STACK_SIZE, PROT_NONE);
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, &fiber, UNSPOOL_START_SUSPENDED), 0);
    CHECK_EQUAL(unspool_step(&cursor), UNSPOOL_ERROR_UNREADABLE);
}

static void resume_enters_a_suspended_fiber(void)
{
    static unspool_cursor cursor;
    static volatile bool has_resumed;
    suspend_fiber(&cursor);
    getcontext(&scheduler); /* The fiber comes back here when it ends. */
    if (!has_resumed) {
        has_resumed = true;
        for (int i = 0; i < 3; i++)
            step_to_generated(&cursor);
        CHECK_EQUAL(unspool_cursor_set_register(&cursor, root_register(), MOVED_BY), 0);
        FAIL("resume returned %d", unspool_cursor_resume(&cursor, 0));
    }
    check_third_frame_resumed();
}
#endif

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(roots_in_registers_move),
        LIVE_CASE(roots_move_from_a_signal_handler),
        LIVE_CASE(resume_abandons_the_inner_frames),
        LIVE_CASE(resume_out_of_a_handler_restores_the_signal_mask),
        LIVE_CASE(resume_refuses_a_frame_that_was_guessed),
#ifdef __GLIBC__
        LIVE_CASE(roots_move_in_a_suspended_fiber),
        LIVE_CASE(roots_move_in_a_declared_stack),
        LIVE_CASE(a_freed_fiber_gives_an_error_and_no_fault),
        LIVE_CASE(resume_enters_a_suspended_fiber),
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
