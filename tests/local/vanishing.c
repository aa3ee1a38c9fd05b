/* Walks while the memory that they could read is protected, unmapped or unloaded. It needs
 * glibc and a real kernel. */
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "local/backtrace/memo.h"
#include "support/plugin.h"

enum {
    PAGE = 4096,
    FIBER_SIZE = 16 * PAGE,
    CAPACITY = 64,
    RACE_ROUNDS = 20000
};

static KEEP void walk_both_ways(void)
{
    void *pcs[CAPACITY];
    for (int api = 0; api < WALK_API_COUNT; api++) {
        size_t count = live_walk(api, pcs, CAPACITY, NULL);
        CHECK(count >= 2 && (uintptr_t)pcs[1] == RETURN_ADDRESS());
    }
}

static char *page_in(void *buffer)
{
    return (char *)buffer + (PAGE - (uintptr_t)buffer % PAGE);
}

static KEEP void recurse_in_large_frames(int depth) /* NOLINT(misc-no-recursion) */
{
    char buffer[3000];
    ESCAPE(buffer);
    if (depth > 0)
        recurse_in_large_frames(depth - 1);
    else
        walk_both_ways();
    NO_TAIL_CALL();
}

static uintptr_t beyond_guard;

static KEEP void run_over_guard_page(size_t size, void (*inner)(char *guard))
{
    char *guard = page_in(alloca(size));
    CHECK(mprotect(guard, PAGE, PROT_NONE) == 0);
    beyond_guard = RETURN_ADDRESS();
    inner(guard);
    CHECK(mprotect(guard, PAGE, PROT_READ | PROT_WRITE) == 0);
}

static KEEP void recurse_past_guard(char *guard)
{
    (void)guard;
    recurse_in_large_frames(0);
    NO_TAIL_CALL();
}

/* For some size the innermost frames are where they were, and the memo's next slot is guarded. */
static void a_memo_whose_slots_are_now_in_a_guard_page(void)
{
    for (size_t size = 3 * PAGE; size < 6 * PAGE; size += 16) {
        for (int i = 0; i < 3; i++)
            recurse_in_large_frames(7);
        run_over_guard_page(size, recurse_past_guard);
    }
}

static KEEP void check_walk_past_guard(char *guard)
{
    (void)guard;
    expect(beyond_guard);
    expect(RETURN_ADDRESS());
    check_walk();
    NO_TAIL_CALL();
}

static KEEP void a_guard_page_that_was_there_before_the_first_walk(void)
{
    expect(RETURN_ADDRESS());
    run_over_guard_page(4 * PAGE, check_walk_past_guard);
    NO_TAIL_CALL();
}

static KEEP void walk_with_callers_hidden(uintptr_t hidden)
{
    char room[2 * PAGE];
    unspool_cursor cursor;
    unspool_frame frames[CAPACITY];
    int stop;
    ESCAPE(room);
    CHECK(mprotect((void *)(hidden & -(uintptr_t)PAGE), PAGE, PROT_NONE) == 0);
    unspool_cursor_init(&cursor);
    unspool_cursor_backtrace(&cursor, frames, CAPACITY, &stop);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_UNREADABLE);
    live_pass();
}

/* A cursor that has taken no step is no earlier walk. */
static KEEP void return_addresses_that_are_hidden_after_a_cursor_was_started(void)
{
    char room[2 * PAGE];
    unspool_cursor cursor;
    ESCAPE(room);
    unspool_cursor_init(&cursor);
    walk_with_callers_hidden((uintptr_t)__builtin_dwarf_cfa() - 1);
    NO_TAIL_CALL();
}

static void place_register(ucontext_t *context, int number, uintptr_t value)
{
    unspool_cursor cursor;
    uint64_t home = 0;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    CHECK_EQUAL(unspool_cursor_locate_register(&cursor, number, &home), 1);
    memcpy((char *)context + (home - (uintptr_t)context), &value, sizeof value);
}

static KEEP void walk_from_context_in(char *guard)
{
    ucontext_t context;
    void *pcs[CAPACITY];
    int stop;
    getcontext(&context);
    place_register(&context, UNSPOOL_REGISTER_SP, (uintptr_t)guard - 64);
    place_register(&context, UNSPOOL_REGISTER_FP, (uintptr_t)guard + 64);
    unspool_backtrace_context(&context, pcs, CAPACITY, 0, &stop);
    place_register(&context, UNSPOOL_REGISTER_SP, (uintptr_t)guard);
    CHECK_EQUAL(unspool_backtrace_context(&context, pcs, CAPACITY, 0, &stop), 1);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_UNREADABLE);
}

static void a_context_in_a_page_that_an_earlier_walk_could_read(void)
{
    recurse_in_large_frames(16);
    run_over_guard_page(3 * PAGE, walk_from_context_in);
}

static pthread_t racer;
static atomic_int races;

/* Either thread may be stalled for all of the other's rounds. */
static bool has_raced_enough(int round)
{
    return round >= RACE_ROUNDS && atomic_load(&races) >= RACE_ROUNDS / 10;
}

#ifdef __x86_64__
/* Neither has tables, and neither returns by a way that its instructions show. The first keeps
 * data in %rbp. The second starts a fiber, which inherits %rbp from its maker. */
void call_without_tables(void (*callback)(void), void *data);
void start_without_tables(char *top, void (*entry)(void), void *makers_fp);
/* This has tables, which know nothing of the new stack. They name the slot just past its top. */
void start_with_wrong_tables(char *top, void (*entry)(void), void *unused);
__asm__(".text\n"
        "call_without_tables: push %rbp\n mov %rsi, %rbp\n call *%rdi\n"
        "  lea 1f(%rip), %rax\n jmp *%rax\n"
        "1: pop %rbp\n ret\n"
        "start_without_tables: mov %rdi, %rsp\n mov %rdx, %rbp\n call *%rsi\n ud2\n"
        "start_with_wrong_tables: .cfi_startproc\n mov %rdi, %rsp\n call *%rsi\n ud2\n"
        ".cfi_endproc\n");

static KEEP void guess_into(char *guard)
{
    /* The second time, the backtrace loop makes the guess by itself. */
    call_without_tables(walk_both_ways, guard);
    call_without_tables(walk_both_ways, guard);
    NO_TAIL_CALL();
}

static void a_guess_into_a_page_that_an_earlier_walk_could_read(void)
{
    recurse_in_large_frames(16);
    run_over_guard_page(3 * PAGE, guess_into);
}

static char *fibers;

static void *churn_neighbour(void *unused)
{
    for (int protection = PROT_NONE;; protection ^= PROT_READ) {
        CHECK(mmap(fibers + FIBER_SIZE, FIBER_SIZE, protection,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
        atomic_fetch_add(&races, 1);
    }
    return unused;
}

static void walk_until_raced(void)
{
    for (int round = 0; !has_raced_enough(round); round++)
        walk_both_ways();
    live_pass();
}

static void race_with_neighbour(void (*start)(char *, void (*)(void), void *))
{
    fibers = mmap(NULL, 2 * FIBER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(fibers != MAP_FAILED && pthread_create(&racer, NULL, churn_neighbour, NULL) == 0);
    start(fibers + FIBER_SIZE, walk_until_raced, fibers + FIBER_SIZE + 256);
}

static void a_guess_into_a_fiber_that_another_thread_unmaps(void)
{
    race_with_neighbour(start_without_tables);
}

static void a_rule_that_leads_into_a_fiber_that_another_thread_unmaps(void)
{
    race_with_neighbour(start_with_wrong_tables);
}
#endif

static ucontext_t scheduler, fiber;
static char *fiber_stack;

static KEEP void suspend_fiber(void)
{
    walk_both_ways();
    swapcontext(&fiber, &scheduler);
    NO_TAIL_CALL();
}

static int walk_fiber(void)
{
    unspool_cursor cursor;
    unspool_frame frames[CAPACITY];
    int stop;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, &fiber, UNSPOOL_START_SUSPENDED), 0);
    unspool_cursor_backtrace(&cursor, frames, CAPACITY, &stop);
    return stop;
}

static void *churn_protection(void *unused)
{
    for (int protection = PROT_NONE;; protection ^= PROT_READ) {
        CHECK(mprotect(fiber_stack, FIBER_SIZE, protection) == 0);
        atomic_fetch_add(&races, 1);
    }
    return unused;
}

static void a_suspended_fiber_that_another_thread_protects(void)
{
    fiber_stack =
        mmap(NULL, FIBER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = FIBER_SIZE};
    makecontext(&fiber, suspend_fiber, 0);
    swapcontext(&scheduler, &fiber);
    CHECK_EQUAL(walk_fiber(), 0);
    CHECK(pthread_create(&racer, NULL, churn_protection, NULL) == 0);
    for (int round = 0; !has_raced_enough(round); round++) {
        int stop = walk_fiber();
        CHECK(stop == 0 || stop == UNSPOOL_ERROR_UNREADABLE);
    }
}

static _Atomic uintptr_t in_plugin;

static KEEP void note_plugin(uintptr_t beyond_plugin)
{
    (void)beyond_plugin;
    atomic_store(&in_plugin, RETURN_ADDRESS());
}

static void *churn_plugins(void *unused)
{
    for (;;) {
        struct plugin plugin;
        plugin_open(&plugin, 1 + atomic_fetch_add(&races, 1) % PLUGIN_COUNT);
        plugin.enter(note_plugin);
        CHECK(dlclose(plugin.handle) == 0);
    }
    return unused;
}

static KEEP void walk_with_smashed_return_address(void)
{
    void *pcs[CAPACITY];
    unspool_cursor cursor;
    uint64_t slot = 0;
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(unspool_cursor_locate_register(&cursor, UNSPOOL_REGISTER_PC, &slot), 1);
    for (int round = 0; !has_raced_enough(round); round++) {
        *(volatile uintptr_t *)(uintptr_t)slot = atomic_load(&in_plugin);
        CHECK(live_walk(round % WALK_API_COUNT, pcs, CAPACITY, NULL) > 0);
    }
    live_pass();
}

static void a_smashed_return_address_into_a_library_that_is_being_unloaded(void)
{
    CHECK(pthread_create(&racer, NULL, churn_plugins, NULL) == 0);
    walk_with_smashed_return_address();
}

static sigjmp_buf escape;
static void **guarded_pcs;

static HANDLER void jump_out(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    siglongjmp(escape, 1);
}

static KEEP void walk_at_depth(int depth, void **pcs) /* NOLINT(misc-no-recursion) */
{
    char frame[1024];
    ESCAPE(memset(frame, 0, sizeof frame));
    if (depth > 0)
        walk_at_depth(depth - 1, pcs);
    else
        unspool_backtrace(pcs, CAPACITY, 0, NULL);
    NO_TAIL_CALL();
}

static unsigned count_held_memos(void)
{
    unsigned held = 0;
    for (size_t i = 0; i < THREAD_MEMOS; i++)
        held += atomic_load(&memo_pool[i].lease.holder) != 0;
    return held;
}

/* A walk that stores into a protected page is interrupted while it holds its memo. */
static void memos_come_back_after_jumps_out_of_walks(void)
{
    void *pcs[CAPACITY];
    guarded_pcs = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    live_handle(SIGSEGV, jump_out, 0);
    for (volatile int depth = 0; count_held_memos() < THREAD_MEMOS; depth++) {
        CHECK(depth < 8 * THREAD_MEMOS);
        if (sigsetjmp(escape, true) == 0)
            walk_at_depth(depth, guarded_pcs);
    }
    for (int i = 0; i < 16 * THREAD_MEMOS; i++)
        walk_at_depth(8 * THREAD_MEMOS, pcs);
    const struct memo *memo = &memo_pool[local_thread.memos[0] - 1];
    CHECK_EQUAL(atomic_load(&memo->lease.holder), 0);
    CHECK(chain_length(memo->kept) >= CAPACITY - 1);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_memo_whose_slots_are_now_in_a_guard_page),
        LIVE_CASE(a_guard_page_that_was_there_before_the_first_walk),
        LIVE_CASE(return_addresses_that_are_hidden_after_a_cursor_was_started),
        LIVE_CASE(a_context_in_a_page_that_an_earlier_walk_could_read),
#ifdef __x86_64__
        LIVE_CASE(a_guess_into_a_page_that_an_earlier_walk_could_read),
        LIVE_CASE(a_guess_into_a_fiber_that_another_thread_unmaps),
        LIVE_CASE(a_rule_that_leads_into_a_fiber_that_another_thread_unmaps),
#endif
        LIVE_CASE(a_suspended_fiber_that_another_thread_protects),
        LIVE_CASE(a_smashed_return_address_into_a_library_that_is_being_unloaded),
        LIVE_CASE(memos_come_back_after_jumps_out_of_walks),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
