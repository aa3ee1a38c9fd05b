/* Walks through the hand-written frames of subjects_x86_64.S. */
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "support/live.h"
#include "unspool/symbol.h"

enum {
    RAX = 0,
    RBX = 3,
    R12 = 12,
    R13 = 13,
    UD2_SIZE = 2,
    PAGE = 4096
};

void frame_pointer_without_cfi(void), leaf_without_cfi(void), with_pushed_arguments(void),
    ends_in_call(void), traps_at_first_byte(void), realigned(void), with_nested_states(void),
    switches_stacks(void), based_on_rbx(void), with_computed_registers(void),
    calls_before_a_label(void), with_damaged_cfi(void), restorer_without_cfi(void),
    calls_time(void *result);
long returns_rbx(void);
extern const char after_label[], after_rebuild[], after_save[], after_time[];

uint64_t on_entry[2];

/* What a case wants of the next walk. */
static struct {
    unspool_method method;                   /* By which the subject's caller is found. */
    void (*inspect)(unspool_cursor *cursor); /* For the subject's caller. */
    const char *name;                        /* The subject's. */
    const void *between; /* A frame between the subject's caller and the callback's. */
    void (*inspect_between)(unspool_cursor *cursor);
    void (*instead)(unspool_cursor *cursor); /* Gets a cursor at the callback's caller. */
    jmp_buf *then_jump;
} plan = {.method = UNSPOOL_METHOD_CFI};

KEEP void subject_callback(uintptr_t beyond_subject)
{
    if (plan.instead) {
        unspool_cursor cursor;
        unspool_cursor_init(&cursor);
        CHECK_EQUAL(unspool_step(&cursor), 1);
        plan.instead(&cursor);
        return;
    }
    expect_found_by(beyond_subject, plan.method)->inspect = plan.inspect;
    if (plan.between)
        expect((uintptr_t)plan.between)->inspect = plan.inspect_between;
    expect_named(RETURN_ADDRESS(), plan.name);
    check_walk();
    if (plan.then_jump)
        longjmp(*plan.then_jump, 1);
}

static KEEP void call(void (*subject)(void))
{
    expect_only(0);
    expect(RETURN_ADDRESS());
    subject();
    NO_TAIL_CALL();
}

static HANDLER void on_ud2(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    expect_found_by(*(uintptr_t *)registers[REG_RSP], plan.method);
    expect_signal((uintptr_t)registers[REG_RIP], RETURN_ADDRESS())->name = plan.name;
    check_walk();
    registers[REG_RIP] += UD2_SIZE;
}

static uint64_t register_value(const unspool_cursor *cursor, int number)
{
    uint64_t value;
    CHECK_EQUAL(unspool_cursor_get_register(cursor, number, &value), 0);
    return value;
}

static void check_noted_registers(unspool_cursor *cursor)
{
    CHECK_EQUAL(register_value(cursor, RBX), on_entry[0]);
    CHECK_EQUAL(register_value(cursor, R12), on_entry[1]);
}

static void a_frame_pointer_bridges_code_without_cfi(void)
{
    unspool_space_set_fallbacks(unspool_space_local(), UNSPOOL_FALLBACK_FRAME_POINTER);
    plan.method = UNSPOOL_METHOD_FRAME_POINTER;
    call(frame_pointer_without_cfi);
}

/* The page is unreadable only where the CPU has protection keys, which a write from it shows. */
static void execute_only_code_is_not_read(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    CHECK(mprotect((void *)frame_pointer_without_cfi, PAGE, PROT_EXEC) == 0);
    bool is_readable = write(ends[1], (void *)frame_pointer_without_cfi, 1) == 1;
    plan.method = is_readable ? UNSPOOL_METHOD_INFERRED : UNSPOOL_METHOD_FRAME_POINTER;
    call(frame_pointer_without_cfi);
}

static void check_fallback_switch(unspool_cursor *cursor)
{
    static const unsigned fallbacks[] = {UNSPOOL_FALLBACK_INFERENCE,
                                         UNSPOOL_FALLBACK_FRAME_POINTER};
    /* The second round finds the inferred rule in the cache. */
    for (size_t i = 0; i < 2 * LENGTH(fallbacks); i++) {
        unspool_cursor copy = *cursor;
        unspool_cursor_set_fallbacks(&copy, UNSPOOL_FALLBACK_ALL & ~(fallbacks[0] | fallbacks[1]));
        CHECK_EQUAL(unspool_step(&copy), UNSPOOL_ERROR_NO_UNWIND_DATA);

        unspool_frame frame;
        unspool_cursor_set_fallbacks(&copy, fallbacks[i % 2]);
        CHECK_EQUAL(unspool_step(&copy), 1);
        unspool_cursor_frame(&copy, &frame);
        CHECK_EQUAL(frame.fallback, fallbacks[i % 2]);
        CHECK_EQUAL(frame.doubtful, frame.fallback == UNSPOOL_FALLBACK_FRAME_POINTER);
        CHECK(unspool_cursor_resume(&copy, 0) < 0);
    }

    void *pcs[16];
    int stop;
    CHECK(unspool_backtrace(pcs, LENGTH(pcs), 0, &stop) > 3 && stop == 0);
    unspool_space_set_fallbacks(unspool_space_local(), 0);
    CHECK_EQUAL(unspool_backtrace(pcs, LENGTH(pcs), 0, &stop), 3);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_NO_UNWIND_DATA);
}

static void a_fallback_is_labelled_and_can_be_switched_off(void)
{
    plan.instead = check_fallback_switch;
    call(frame_pointer_without_cfi);
}

static void an_interrupted_leaf_without_cfi_is_a_guess(void)
{
    live_handle(SIGILL, on_ud2, 0);
    plan.method = UNSPOOL_METHOD_GUESS;
    call(leaf_without_cfi);
}

static void a_trampoline_without_cfi_is_known_by_its_code(void)
{
    enum {
        KERNEL_SA_RESTORER = 0x04000000
    };
    struct {
        void (*handler)(int, siginfo_t *, void *);
        unsigned long flags;
        void (*restorer)(void);
        unsigned long mask;
    } action = {on_ud2, SA_SIGINFO | KERNEL_SA_RESTORER, restorer_without_cfi, 0};
    CHECK(syscall(SYS_rt_sigaction, SIGILL, &action, NULL, sizeof action.mask) == 0);
    call(traps_at_first_byte);
}

static void check_arguments_size(unspool_cursor *cursor)
{
    unspool_procedure procedure;
    CHECK_EQUAL(unspool_cursor_procedure(cursor, &procedure), 0);
    CHECK_EQUAL(procedure.arguments_size, 16);
}

static void pushed_arguments_are_reported_and_leave_the_walk_alone(void)
{
    call(with_pushed_arguments);
    plan.instead = check_arguments_size;
    call(with_pushed_arguments);
}

static void one_address_as_return_address_and_as_interrupted_pc(void)
{
    jmp_buf back;
    live_handle(SIGILL, on_ud2, 0);
    for (volatile int round = 0; round < 2; round++) {
        plan.name = "ends_in_call";
        plan.then_jump = &back;
        if (!setjmp(back))
            call(ends_in_call);
        plan.name = "traps_at_first_byte";
        call(traps_at_first_byte);
    }
    plan.then_jump = NULL;
}

static void expressions_see_the_registers_from_before_the_step(void)
{
    plan.inspect = check_noted_registers;
    call(realigned);
}

static void nested_states_restore_the_cfa(void)
{
    call(with_nested_states);
}

static void a_rule_for_the_stack_pointer_switches_stacks(void)
{
    call(switches_stacks);
}

static void a_cfa_in_a_callee_saved_register(void)
{
    call(based_on_rbx);
}

static void a_return_address_that_the_cfi_encodes(void)
{
    plan.between = after_label;
    call(calls_before_a_label);
}

static void check_computed_registers(unspool_cursor *cursor)
{
    uint64_t value;
    check_noted_registers(cursor);
    CHECK_EQUAL(unspool_cursor_locate_register(cursor, R12, &value), 0);
    CHECK_EQUAL(unspool_cursor_get_register(cursor, R13, &value), UNSPOOL_ERROR_UNKNOWN_REGISTER);
    CHECK_EQUAL(unspool_cursor_get_register(cursor, RAX, &value), UNSPOOL_ERROR_UNKNOWN_REGISTER);
}

static void registers_that_are_computed_moved_or_lost(void)
{
    plan.between = after_rebuild;
    plan.inspect_between = check_computed_registers;
    call(with_computed_registers);
}

static void rewrite_rbx(unspool_cursor *cursor)
{
    uint64_t home, pushed = unspool_cursor_sp(cursor);
    CHECK_EQUAL(unspool_step(cursor), 1);
    CHECK_EQUAL(unspool_cursor_pc(cursor), (uintptr_t)after_save);
    CHECK_EQUAL(register_value(cursor, RBX), 1);
    CHECK_EQUAL(unspool_cursor_locate_register(cursor, RBX, &home), 1);
    CHECK_EQUAL(home, pushed);
    CHECK_EQUAL(unspool_cursor_set_register(cursor, RBX, 42), 0);
    CHECK_EQUAL(register_value(cursor, RBX), 42);
}

static void a_written_register_reaches_its_frame(void)
{
    plan.instead = rewrite_rbx;
    CHECK_EQUAL(returns_rbx(), 42);
}

static void check_personality(unspool_cursor *cursor)
{
    unspool_procedure procedure;
    CHECK_EQUAL(unspool_step(cursor), 1);
    CHECK_EQUAL(unspool_cursor_procedure(cursor, &procedure), 0);
    CHECK_EQUAL(procedure.start, (uintptr_t)returns_rbx);
    CHECK_EQUAL(procedure.personality, (uintptr_t)leaf_without_cfi);
    CHECK_EQUAL(procedure.lsda, (uintptr_t)on_entry);
}

static void a_procedure_has_its_personality_and_lsda(void)
{
    plan.instead = check_personality;
    CHECK_EQUAL(returns_rbx(), 1);
}

static void check_stops_at_damage(unspool_cursor *cursor)
{
    for (int round = 0; round < 2 * WALK_API_COUNT; round++) {
        void *pcs[16];
        int stop;
        CHECK_EQUAL(live_walk(round % WALK_API_COUNT, pcs, LENGTH(pcs), &stop), 3);
        CHECK_EQUAL(stop, UNSPOOL_ERROR_BAD_CFI);
        CHECK_EQUAL((uintptr_t)pcs[2], unspool_cursor_pc(cursor));
    }
}

static void damaged_cfi_gives_an_error_and_the_frames_so_far(void)
{
    plan.instead = check_stops_at_damage;
    call(with_damaged_cfi);
}

static _Alignas(PAGE) char protected_page[PAGE];

static void check_vdso_name(unspool_cursor *cursor)
{
    char name[32];
    CHECK_EQUAL(unspool_function_name(unspool_space_local(), unspool_cursor_pc(cursor), name,
                                      sizeof name, NULL),
                0);
    CHECK(strcmp(name, "time") == 0 || strcmp(name, "__vdso_time") == 0);
}

static HANDLER void on_vdso_fault(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    expect_found_by((uintptr_t)after_time, UNSPOOL_METHOD_CFI);
    expect_signal((uintptr_t)registers[REG_RIP], RETURN_ADDRESS())->inspect = check_vdso_name;
    check_walk();
    live_pass();
}

static void the_vdso_has_rules_and_names(void)
{
    live_handle(SIGSEGV, on_vdso_fault, SA_RESETHAND);
    CHECK(mprotect(protected_page, PAGE, PROT_NONE) == 0);
    calls_time(protected_page);
    FAIL("no fault");
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_frame_pointer_bridges_code_without_cfi),
        LIVE_CASE(execute_only_code_is_not_read),
        LIVE_CASE(a_fallback_is_labelled_and_can_be_switched_off),
        LIVE_CASE(an_interrupted_leaf_without_cfi_is_a_guess),
        LIVE_CASE(a_trampoline_without_cfi_is_known_by_its_code),
        LIVE_CASE(pushed_arguments_are_reported_and_leave_the_walk_alone),
        LIVE_CASE(one_address_as_return_address_and_as_interrupted_pc),
        LIVE_CASE(expressions_see_the_registers_from_before_the_step),
        LIVE_CASE(nested_states_restore_the_cfa),
        LIVE_CASE(a_rule_for_the_stack_pointer_switches_stacks),
        LIVE_CASE(a_cfa_in_a_callee_saved_register),
        LIVE_CASE(a_return_address_that_the_cfi_encodes),
        LIVE_CASE(registers_that_are_computed_moved_or_lost),
        LIVE_CASE(a_written_register_reaches_its_frame),
        LIVE_CASE(a_procedure_has_its_personality_and_lsda),
        LIVE_CASE(damaged_cfi_gives_an_error_and_the_frames_so_far),
        LIVE_CASE(the_vdso_has_rules_and_names),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
