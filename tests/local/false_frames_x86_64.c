/* Walks through assembly whose CFI misses a push, so that the tables lead to no return address. */
#include <ucontext.h>

#include "support/live.h"

void pushes_a_function(void (*)(void)), pushes_data(void (*)(void)), switches_stack(void (*)(void));
extern const char some_function[], some_data[];

__asm__(".data\n some_data: .quad 0\n .text\n .fill 32, 1, 0x90\n"
        "some_function: .cfi_startproc\n ret\n .cfi_endproc\n"
        "pushes_a_function: .cfi_startproc\n lea some_function(%rip), %rax\n push %rax\n"
        "  call *%rdi\n pop %rax\n ret\n .cfi_endproc\n"
        "pushes_data: .cfi_startproc\n lea some_data(%rip), %rax\n push %rax\n"
        "  call *%rdi\n pop %rax\n ret\n .cfi_endproc\n"
        /* Neither the way here nor the way on shows where the stack pointer is. */
        "switches_stack: .cfi_startproc\n mov %rsp, saved_sp(%rip)\n mov saved_sp(%rip), %rsp\n"
        "  lea some_function(%rip), %rax\n push %rax\n call *%rdi\n"
        "  mov saved_sp(%rip), %rsp\n ret\n .cfi_endproc\n"
        ".local saved_sp\n .comm saved_sp, 8\n");

static const void *false_pc;
static uintptr_t further_out;

static size_t index_of(const unspool_frame *frames, size_t count, uintptr_t pc)
{
    size_t i = 0;
    while (i < count && frames[i].pc != pc)
        i++;
    CHECK(i < count);
    return i;
}

static KEEP void check_false_frame(void)
{
    unspool_cursor cursor;
    unspool_frame frames[32];
    void *pcs[32];
    int stop;
    unspool_cursor_init(&cursor);
    size_t count = unspool_cursor_backtrace(&cursor, frames, LENGTH(frames), &stop);
    CHECK_EQUAL(stop, 0);
    size_t first_false = index_of(frames, count, (uintptr_t)false_pc);
    CHECK(index_of(frames, count, further_out) > first_false);
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(frames[i].doubtful, i >= first_false);

    CHECK_EQUAL(unspool_backtrace(pcs, LENGTH(pcs), 0, &stop), count);
    for (size_t i = 1; i < count; i++)
        CHECK_EQUAL((uintptr_t)pcs[i], frames[i].pc);
}

static KEEP void call_with_frame_record(void (*subject)(void (*)(void)), const void *pushed)
{
    ESCAPE(__builtin_frame_address(0));
    further_out = RETURN_ADDRESS();
    false_pc = pushed;
    for (int round = 0; round < 3; round++)
        subject(check_false_frame);
}

static void a_saved_function_pointer_is_no_root(void)
{
    call_with_frame_record(pushes_a_function, some_function);
}

static void a_saved_data_pointer_is_marked_and_passed(void)
{
    call_with_frame_record(pushes_data, some_data);
}

static void the_frame_pointer_serves_where_the_code_shows_nothing(void)
{
    call_with_frame_record(switches_stack, some_function);
}

static ucontext_t creator;

static KEEP void check_root(void)
{
    for (int round = 0; round < 2; round++) {
        unspool_cursor cursor;
        unspool_frame frames[8];
        int stop;
        unspool_cursor_init(&cursor);
        CHECK_EQUAL(unspool_cursor_backtrace(&cursor, frames, LENGTH(frames), &stop), 3);
        CHECK(stop == 0 && !frames[2].doubtful);
    }
}

static KEEP void never_return(void)
{
    for (;;) {
        check_root();
        setcontext(&creator);
    }
}

/* The fiber inherits a frame pointer that leads to a true record, just above its stack. */
static void a_planted_root_ends_the_walk_though_a_frame_pointer_leads_on(void)
{
    char stack[64 << 10];
    ucontext_t fiber;
    ESCAPE(__builtin_frame_address(0));
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&fiber, never_return, 0);
    swapcontext(&creator, &fiber);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_saved_function_pointer_is_no_root),
        LIVE_CASE(a_saved_data_pointer_is_marked_and_passed),
        LIVE_CASE(the_frame_pointer_serves_where_the_code_shows_nothing),
        LIVE_CASE(a_planted_root_ends_the_walk_though_a_frame_pointer_leads_on),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
