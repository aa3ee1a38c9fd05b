/* Walks through hand-written and generated code that has no CFI. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "infer/code.h"
#include "support/live.h"

enum {
    TRAP_FLAG = 0x100,
    RBP = 6,
    PAGE = 4096,
    FRAMES_LIMIT = 32
};

typedef void callback(void);
typedef void routine(callback *function);

routine saves_and_loops, keeps_sp_in_a_slot, keeps_sp_in_a_register, calls_a_subroutine,
    jumps_by_a_table, ends_in_a_tail_call, never_returns, calls_from_a_cold_part;
void returns_to_rsi(callback *function, const void *address);
void starts_a_fiber(callback *function, void *stack);
void step_through(routine *subject, callback *function);
extern const char after_routine[];

static unspool_frame frames[FRAMES_LIMIT];
static size_t count;
static int stop;
static unsigned steps;

/* frames[0] is this function's, and frames[1] the routine's. A second walk finds all in the cache.
 */
static KEEP void record_walk(void)
{
    for (int round = 0; round < 2; round++) {
        unspool_cursor cursor;
        unspool_cursor_init(&cursor);
        count = unspool_cursor_backtrace(&cursor, frames, FRAMES_LIMIT, &stop);
        void *pcs[FRAMES_LIMIT];
        CHECK_EQUAL(unspool_backtrace(pcs, FRAMES_LIMIT, 0, NULL), count);
        for (size_t i = 1; i < count; i++)
            CHECK_EQUAL(pcs[i], frames[i].pc);
    }
}

static KEEP void do_nothing(void)
{
}

static HANDLER void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t pc = (uintptr_t)registers[REG_RIP];
    bool is_done = pc == (uintptr_t)after_routine;
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_done ? 0 : TRAP_FLAG);
    if (is_done || pc + 2 == (uintptr_t)after_routine)
        return;
    unspool_cursor cursor;
    unspool_frame frame;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    while (unspool_cursor_pc(&cursor) != (uintptr_t)after_routine)
        if (unspool_step(&cursor) != 1)
            FAIL("no caller from %#lx", (long)pc);
    unspool_cursor_frame(&cursor, &frame);
    if (frame.method != UNSPOOL_METHOD_INFERRED || frame.doubtful)
        FAIL("the caller is a guess from %ld bytes into the routines",
             (long)(pc - (uintptr_t)saves_and_loops));
    /* step_through has put each register's DWARF number in it. */
    static const int kept[] = {3, RBP, 12};
    for (size_t i = 0; i < LENGTH(kept); i++) {
        uint64_t value;
        int error = unspool_cursor_get_register(&cursor, kept[i], &value);
        CHECK(error ? kept[i] != RBP : value == (uint64_t)kept[i]);
    }
    steps++;
}

static void every_instruction_leads_to_the_caller(void)
{
    routine *const routines[] = {saves_and_loops,    keeps_sp_in_a_slot, keeps_sp_in_a_register,
                                 calls_a_subroutine, jumps_by_a_table,   ends_in_a_tail_call};
    live_handle(SIGTRAP, on_step, 0);
    for (size_t i = 0; i < LENGTH(routines); i++)
        step_through(routines[i], do_nothing);
    CHECK(steps > 100);
}

static uintptr_t outer_return;

static KEEP void walk_and_end(void)
{
    record_walk();
    CHECK_EQUAL(frames[3].method, UNSPOOL_METHOD_INFERRED);
    CHECK_EQUAL(frames[4].pc, outer_return);
    CHECK_EQUAL(stop, 0);
    live_pass();
}

static KEEP void call_routine(routine *subject, callback *function)
{
    /* This gives it a frame record, which must not be taken for the subject's. */
    ESCAPE(__builtin_frame_address(0));
    outer_return = RETURN_ADDRESS();
    subject(function);
    NO_TAIL_CALL();
}

static void a_call_that_never_returns_is_read_from_the_prologue(void)
{
    call_routine(never_returns, walk_and_end);
    NO_TAIL_CALL();
}

static void a_cold_part_is_read_from_the_jump_that_enters_it(void)
{
    call_routine(calls_from_a_cold_part, walk_and_end);
    NO_TAIL_CALL();
}

/* Defines a routine with no CFI. Its `body` repeats an instruction %c0 times. */
#define LONG_ROUTINE(name, body, repeats)                                                          \
    extern routine name;                                                                           \
    __asm__(".pushsection .text.long, \"ax\"\n.balign 16\n.fill 16, 1, 0xcc\n" #name ":\n" body    \
            "\n.popsection"                                                                        \
            :                                                                                      \
            : "i"(repeats))

#define FAR_FROM_ITS_RETURN "call *%%rdi\n.rept %c0\ninc %%eax\n.endr\npop %%rbx\nret"
#define FAR_FROM_ITS_PROLOGUE "jmp 1f\n.rept %c0\nint3\n.endr\n1: call *%%rdi\nud2"

static jmp_buf after_walk;

static KEEP void walk_and_jump_out(void)
{
    record_walk();
    longjmp(after_walk, 1);
}

static KEEP bool is_caller_inferred(routine *subject)
{
    if (setjmp(after_walk) == 0)
        call_routine(subject, walk_and_jump_out);
    CHECK(count >= 3);
    if (count == 3 || frames[3].method != UNSPOOL_METHOD_INFERRED)
        return false;
    CHECK_EQUAL(frames[4].pc, outer_return);
    return true;
}

static void the_work_for_one_rule_is_bounded(void)
{
    LONG_ROUTINE(within_work, "push %%rbx\n" FAR_FROM_ITS_RETURN, CODE_WORK_LIMIT / 4);
    LONG_ROUTINE(beyond_work, "push %%rbx\n" FAR_FROM_ITS_RETURN, CODE_WORK_LIMIT);
    CHECK(is_caller_inferred(within_work));
    CHECK(!is_caller_inferred(beyond_work));
}

static void so_is_the_search_for_a_prologue(void)
{
    LONG_ROUTINE(within_reach, "push %%rbx\n" FAR_FROM_ITS_PROLOGUE, PROLOGUE_DISTANCE_LIMIT - 64);
    LONG_ROUTINE(beyond_reach, "push %%rbx\n" FAR_FROM_ITS_PROLOGUE, PROLOGUE_DISTANCE_LIMIT);
    CHECK(is_caller_inferred(within_reach));
    CHECK(!is_caller_inferred(beyond_reach));
}

/* The frame pointer is a true record here, but of a frame further out. */
static KEEP void check_lost_return_address(const void *address)
{
    ESCAPE(__builtin_frame_address(0));
    returns_to_rsi(record_walk, address);
    CHECK_EQUAL(count, 2);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_NO_UNWIND_DATA);
}

static void a_frame_must_land_in_code_after_a_call(void)
{
    static const uint8_t call[16] = {[3] = 0xe8};
    uint8_t *anonymous =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(anonymous != MAP_FAILED);
    memcpy(anonymous, call, sizeof call);
    returns_to_rsi(record_walk, after_routine);
    CHECK_EQUAL(frames[2].pc, after_routine);
    check_lost_return_address(after_routine + 1);
    check_lost_return_address(call + 8);
    check_lost_return_address(anonymous + 8);
}

static void *generate(void *page, const char *code, size_t size)
{
    if (!page) {
        /* Nothing before the code can be read. */
        char *pages = mmap(NULL, (size_t)2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(pages != MAP_FAILED);
        page = pages + PAGE;
        CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    }
    return memcpy(page, code, size);
}

/* sub $size, %rsp; call *%rdi; add $size, %rsp; ret */
#define TRAMPOLINE(size) "\x48\x83\xec" size "\xff\xd7\x48\x83\xc4" size "\xc3"

static void a_rewritten_trampoline_is_read_again(void)
{
    static const char versions[][sizeof TRAMPOLINE("\x08")] = {TRAMPOLINE("\x08"),
                                                               TRAMPOLINE("\x18")};
    void *page = NULL;
    for (size_t i = 0; i < LENGTH(versions); i++) {
        page = generate(page, versions[i], sizeof versions[i]);
        call_routine((routine *)page, record_walk);
        CHECK_EQUAL(frames[2].method, UNSPOOL_METHOD_INFERRED);
        CHECK_EQUAL(frames[3].pc, outer_return);
    }
}

/* As HotSpot's interpreter does, the outer frame pushes a return address and jumps. */
static void generated_frames_need_no_call_between_them(void)
{
    static const char code[] = "\x55\x48\x89\xe5"             /* push %rbp; mov %rsp, %rbp */
                               "\x48\x8d\x05\x0b\x00\x00\x00" /* lea 2f(%rip), %rax */
                               "\x50"                         /* push %rax */
                               "\x55\x48\x89\xe5\xff\xd7"     /* the same prologue; call *%rdi */
                               "\xc9\x58\xff\xe0"             /* leave; pop %rax; jmp *%rax */
                               "\xc9\xc3";                    /* 2: leave; ret */
    char *page = generate(NULL, code, sizeof code);
    call_routine((routine *)(void *)page, record_walk);
    CHECK_EQUAL(frames[2].pc, page + sizeof code - 3);
    CHECK_EQUAL(frames[4].pc, outer_return);
}

static KEEP void fiber(void)
{
    record_walk();
    CHECK_EQUAL(count, 3);
    CHECK_EQUAL(frames[2].pc, RETURN_ADDRESS());
    CHECK_EQUAL(stop, 0);
    live_pass();
}

static void a_fiber_ends_at_the_code_that_would_exit(void)
{
    static _Alignas(16) char stack[1 << 16];
    starts_a_fiber(fiber, stack + sizeof stack);
}

static KEEP void measure_stack(void)
{
    enum {
        PAINTED = 8192,
        PAINT = 0xa5,
        RED_ZONE = 128
    };
    void *pcs[FRAMES_LIMIT];
    volatile uint8_t *sp;
    __asm__ volatile("mov %%rsp, %0" : "=r"(sp));
    for (size_t i = 1; i <= PAINTED; i++)
        sp[-i] = PAINT;
    CHECK(unspool_backtrace(pcs, FRAMES_LIMIT, 0, &stop) > 3 && stop == 0);
    size_t used = PAINTED;
    while (sp[-used] == PAINT)
        used--;
    if (used >= 4096 || used <= RED_ZONE)
        FAIL("the walk took %zu bytes of stack", used);
    dprintf(STDOUT_FILENO, "%zu bytes of stack\n", used);
    live_pass();
}

static void the_first_inferred_walk_takes_under_4_kib_of_stack(void)
{
    call_routine(never_returns, measure_stack);
    NO_TAIL_CALL();
}

static void so_does_one_through_a_cold_part(void)
{
    call_routine(calls_from_a_cold_part, measure_stack);
    NO_TAIL_CALL();
}

static void so_does_one_through_generated_code(void)
{
    static const char code[] = TRAMPOLINE("\x08");
    call_routine((routine *)generate(NULL, code, sizeof code), measure_stack);
    NO_TAIL_CALL();
}

static KEEP void measure_in_fiber(void)
{
    call_routine(never_returns, measure_stack);
    abort();
}

/* The root of this stack is proved by reading the instructions of a function that has a table. */
static void so_does_the_first_walk_to_a_planted_root(void)
{
    static char stack[1 << 16];
    ucontext_t context;
    CHECK(getcontext(&context) == 0);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&context, measure_in_fiber, 0);
    CHECK(setcontext(&context) == 0);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(every_instruction_leads_to_the_caller),
        LIVE_CASE(a_call_that_never_returns_is_read_from_the_prologue),
        LIVE_CASE(a_cold_part_is_read_from_the_jump_that_enters_it),
        LIVE_CASE(the_work_for_one_rule_is_bounded),
        LIVE_CASE(so_is_the_search_for_a_prologue),
        LIVE_CASE(a_frame_must_land_in_code_after_a_call),
        LIVE_CASE(a_rewritten_trampoline_is_read_again),
        LIVE_CASE(generated_frames_need_no_call_between_them),
        LIVE_CASE(a_fiber_ends_at_the_code_that_would_exit),
        LIVE_CASE(the_first_inferred_walk_takes_under_4_kib_of_stack),
        LIVE_CASE(so_does_one_through_a_cold_part),
        LIVE_CASE(so_does_one_through_generated_code),
        LIVE_CASE(so_does_the_first_walk_to_a_planted_root),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
