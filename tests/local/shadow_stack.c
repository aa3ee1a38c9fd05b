/* How far a resume pops the hardware shadow stack. Few machines have one, so the cursor is given a
 * made-up pointer, and the jump is replaced by a check of what it is told. */
#include "support/live.h"
#include "walk/cursor.h"

enum {
    SHADOW_STACK = 0x10000,
    CALLS = 300 /* More than one incssp can pop. */
};

static uintptr_t target;
static size_t entries_pushed;

_Noreturn void __wrap_host_resume(const uint64_t words[SLOT_LIMIT], uintptr_t shadow_stack)
{
    CHECK_EQUAL(words[SLOT_PC], target);
    CHECK_EQUAL(shadow_stack, SHADOW_STACK + entries_pushed * sizeof(uintptr_t));
    live_pass();
}

static KEEP void resume_at_target(void)
{
    unspool_cursor cursor;
    entries_pushed++;
    unspool_cursor_init(&cursor);
    cursor_of(&cursor)->shadow_stack = SHADOW_STACK;
    while (unspool_cursor_pc(&cursor) != target)
        CHECK_EQUAL(unspool_step(&cursor), 1);
    FAIL("resume returned %d", unspool_cursor_resume(&cursor, UNSPOOL_RESUME_KEEP_SIGNAL_MASK));
}

static KEEP void descend(unsigned calls, void (*last)(void))
{
    if (entries_pushed++ == 0)
        target = RETURN_ADDRESS();
    if (calls > 1)
        descend(calls - 1, last);
    else
        last();
    NO_TAIL_CALL();
}

static void each_abandoned_call_is_popped(void)
{
    descend(CALLS, resume_at_target);
    NO_TAIL_CALL();
}

/* On x86 the kernel pushes a token, and then the address of the trampoline. */
static HANDLER void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    (void)context;
    entries_pushed += 2;
    resume_at_target();
    NO_TAIL_CALL();
}

static KEEP void fault(void)
{
    static int *volatile nowhere;
    entries_pushed++;
    NO_TAIL_CALL();
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

static void a_signals_two_entries_are_popped(void)
{
    live_handle(SIGSEGV, on_fault, 0);
    descend(2, fault);
    NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(each_abandoned_call_is_popped),
        LIVE_CASE(a_signals_two_entries_are_popped),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
