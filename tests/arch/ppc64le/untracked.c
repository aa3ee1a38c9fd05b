/* The callee-saved registers that have no slot arrive in a resumed frame all the same. */
#include <stdlib.h>

#include "support/live.h"

typedef long pair __attribute__((vector_size(16)));

enum {
    SAVED_FIELDS = 0x00fff000 /* cr2 to cr4. */
};

static uintptr_t target_pc;
static unsigned resume_flags;
static int *volatile null_pointer;
static void (*innermost)(void);

static KEEP void resume_target(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    while (unspool_cursor_pc(&cursor) != target_pc)
        CHECK_EQUAL(unspool_step(&cursor), 1);
    FAIL("resume gave %d", unspool_cursor_resume(&cursor, resume_flags));
}

static int compare(const void *left, const void *right)
{
    (void)left, (void)right;
    innermost();
    return 0;
}

/* It goes through the C library, which has another TOC. */
static KEEP void spoil_some(void)
{
    int numbers[2] = {0};
    __asm__ volatile("vspltisw 31, 3; vspltisw 25, 4; crnot 8, 8; crnot 16, 16" ::
                         : "v25", "v31", "cr2", "cr4");
    qsort(numbers, LENGTH(numbers), sizeof *numbers, compare);
    NO_TAIL_CALL();
}

static KEEP void spoil_others(void)
{
    target_pc = RETURN_ADDRESS();
    __asm__ volatile("vspltisw 31, 1; vspltisw 20, 2; crnot 13, 13" ::: "v20", "v31", "cr3");
    spoil_some();
    NO_TAIL_CALL();
}

static KEEP void hold_registers(void)
{
    register pair first __asm__("v20") = {1, 2};
    register pair middle __asm__("v25") = {3, 4};
    register pair last __asm__("v31") = {5, 6};
    unsigned long fields = 0x00a5c000;
    uintptr_t toc[2];
    __asm__ volatile("mtcrf 0x38, %4; mr %3, 2"
                     : "+v"(first), "+v"(middle), "+v"(last), "=&r"(toc[0])
                     : "r"(fields)
                     : "cr2", "cr3", "cr4");
    spoil_others();
    __asm__ volatile("mfcr %4; mr %3, 2"
                     : "+v"(first), "+v"(middle), "+v"(last), "=r"(toc[1]), "=r"(fields));
    if (toc[0] != toc[1])
        __builtin_trap();
    CHECK_EQUAL(fields & SAVED_FIELDS, 0x00a5c000);
    CHECK(first[0] == 1 && first[1] == 2 && middle[0] == 3 && middle[1] == 4);
    CHECK(last[0] == 5 && last[1] == 6);
}

static void they_arrive_by_a_jump(void)
{
    innermost = resume_target;
    hold_registers();
    hold_registers();
}

/* The fault comes in the C library. */
static KEEP void fault(void)
{
    *null_pointer = atoi((const char *)null_pointer);
}

static HANDLER void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    resume_target();
}

static void they_arrive_from_a_signal_handler(void)
{
    innermost = fault;
    live_handle(SIGSEGV, on_fault, 0);
    hold_registers();
    resume_flags = UNSPOOL_RESUME_KEEP_SIGNAL_MASK;
    hold_registers();
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(they_arrive_by_a_jump),
        LIVE_CASE(they_arrive_from_a_signal_handler),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
