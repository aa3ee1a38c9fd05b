/* After SIGILL, SIGFPE and SIGTRAP the pc is that of the next instruction, which may belong to the
 * next function. Each function here is followed directly by one with another frame. */
#include <ucontext.h>

#include "support/live.h"

/* clang-format off */
#define FUNCTION(name, body) \
    ".pushsection .text\n.balign 2\n.type " #name ", @function\n" #name ":\n" body \
    ".size " #name ", . - " #name "\n.popsection\n"
#define OPEN_FRAME "stmg %r14, %r15, 112(%r15)\n aghi %r15, -160\n lghi %r14, 0\n"
#define WITH_CFI(last) \
    ".cfi_startproc\n" OPEN_FRAME ".cfi_offset 14, -48\n .cfi_offset 15, -40\n" \
    ".cfi_def_cfa_offset 320\n" last "\n .cfi_endproc\n"
#define LEAF ".cfi_startproc\n br %r14\n .cfi_endproc\n"

__asm__(FUNCTION(traps, WITH_CFI("j .+2"))
        FUNCTION(after_traps, LEAF)
        FUNCTION(divides, WITH_CFI("lghi %r2, 0\n dsgr %r0, %r2"))
        FUNCTION(after_divides, LEAF)
        FUNCTION(traps_without_cfi, OPEN_FRAME "j .+2\n")
        FUNCTION(after_traps_without_cfi, "br %r14\n"));
/* clang-format on */

void traps(void), after_traps(void);
void divides(void), after_divides(void);
void traps_without_cfi(void), after_traps_without_cfi(void);

static uintptr_t reported_pc;
static uintptr_t outer_pc;

static void check_frames(unspool_cursor *cursor, void *const *pcs, size_t count)
{
    unspool_frame frame;
    unspool_cursor_frame(cursor, &frame);
    CHECK(frame.pc == reported_pc && frame.interrupted);
    CHECK_EQUAL(frame.lookup_address, reported_pc - 1);
    CHECK(unspool_step(cursor) == 1 && unspool_step(cursor) == 1);
    CHECK_EQUAL(unspool_cursor_pc(cursor), outer_pc);
    CHECK_EQUAL(live_find(pcs, count, outer_pc), live_find(pcs, count, reported_pc) + 2);
}

static HANDLER void on_fault(int signal)
{
    (void)signal;
    for (int round = 0; round < 3; round++) {
        void *pcs[32];
        size_t count = unspool_backtrace(pcs, LENGTH(pcs), 0, NULL);
        unspool_cursor cursor;
        unspool_cursor_init(&cursor);
        while (unspool_cursor_pc(&cursor) != reported_pc)
            CHECK_EQUAL(unspool_step(&cursor), 1);
        check_frames(&cursor, pcs, count);
    }
    live_pass();
}

static HANDLER void on_fault_with_context(int signal, siginfo_t *info, void *context)
{
    (void)info;
    void *pcs[32];
    size_t count = unspool_backtrace_context(context, pcs, LENGTH(pcs), 0, NULL);
    unspool_cursor cursor;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    check_frames(&cursor, pcs, count);
    on_fault(signal);
}

static KEEP void fault_in(void (*function)(void), void (*next)(void))
{
    reported_pc = (uintptr_t)next;
    outer_pc = RETURN_ADDRESS();
    function();
    FAIL("no fault");
}

static void a_trap_that_ends_its_function(void)
{
    live_handle(SIGILL, on_fault_with_context, 0);
    fault_in(traps, after_traps);
}

static void a_division_that_ends_its_function(void)
{
    live_handle(SIGFPE, on_fault_with_context, 0);
    fault_in(divides, after_divides);
}

static void a_trap_with_no_table(void)
{
    live_handle(SIGILL, on_fault_with_context, 0);
    fault_in(traps_without_cfi, after_traps_without_cfi);
}

static void a_signal_frame_with_no_siginfo(void)
{
    CHECK(sigaction(SIGILL, &(struct sigaction){.sa_handler = on_fault}, NULL) == 0);
    fault_in(traps, after_traps);
}

/* Neither a copy of the context nor bare registers say what the signal was. */
static HANDLER void on_fault_without_signal(int signal, siginfo_t *info, void *context)
{
    (void)info;
    static struct {
        char nothing[sizeof(siginfo_t)];
        ucontext_t context;
    } copy;
    copy.context = *(ucontext_t *)context;
    void *pcs[32];
    size_t count = unspool_backtrace_context(&copy.context, pcs, LENGTH(pcs), 0, NULL);
    unspool_cursor cursor;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, &copy.context, 0), 0);
    check_frames(&cursor, pcs, count);

    const unsigned long *saved = copy.context.uc_mcontext.gregs;
    const unspool_register registers[] = {
        {UNSPOOL_REGISTER_PC, reported_pc}, {14, saved[14]}, {15, saved[15]}};
    CHECK_EQUAL(unspool_cursor_init_registers(&cursor, unspool_space_local(), registers, 3, 0), 0);
    check_frames(&cursor, pcs, count);
    on_fault(signal);
}

static void a_trap_that_only_registers_tell_of(void)
{
    live_handle(SIGILL, on_fault_without_signal, 0);
    fault_in(traps, after_traps);
}

static void a_call_of_the_next_function_is_no_trap(void)
{
    uintptr_t link;
    __asm__ volatile("brasl %%r14, after_traps\n lgr %0, %%r14" : "=d"(link) : : "r14");
    const unspool_register registers[] = {
        {UNSPOOL_REGISTER_PC, (uintptr_t)after_traps}, {14, link}, {15, (uintptr_t)&link}};
    unspool_cursor cursor;
    unspool_frame frame;
    CHECK_EQUAL(unspool_cursor_init_registers(&cursor, unspool_space_local(), registers, 3, 0), 0);
    unspool_cursor_frame(&cursor, &frame);
    CHECK(frame.lookup_address == frame.pc && !frame.doubtful);
}

static HANDLER void on_sent_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    unspool_cursor cursor;
    unspool_frame frame;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    unspool_cursor_frame(&cursor, &frame);
    CHECK_EQUAL(frame.lookup_address, frame.pc);
    live_pass();
}

static void a_signal_that_was_sent_is_no_fault(void)
{
    live_handle(SIGILL, on_sent_signal, 0);
    CHECK(raise(SIGILL) == 0);
    FAIL("no signal");
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_trap_that_ends_its_function),
        LIVE_CASE(a_division_that_ends_its_function),
        LIVE_CASE(a_trap_with_no_table),
        LIVE_CASE(a_signal_frame_with_no_siginfo),
        LIVE_CASE(a_trap_that_only_registers_tell_of),
        LIVE_CASE(a_call_of_the_next_function_is_no_trap),
        LIVE_CASE(a_signal_that_was_sent_is_no_fault),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
