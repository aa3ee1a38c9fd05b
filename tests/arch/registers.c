/* Every callee-saved register, through captures, tables, signal frames and resumption. */
#include <string.h>

#include "arch/cpu.h"
#include "support/live.h"

enum {
    LEVELS = 3, /* Nested frames, each of which fills the registers with values of its own. */
    NUMBER_LIMIT = 272
};

/* What each level must find in its registers when its callee returns, by DWARF number. */
static uint64_t wanted[LEVELS][NUMBER_LIMIT];
static uint64_t found[LEVELS][NUMBER_LIMIT];
static uint64_t inner_return; /* Where the innermost level goes on. */
static void (*callees[LEVELS])(int level);
static int *volatile null_pointer;

#define NUMBER(name, number) number,
static const int saved_numbers[] = {SAVED_INTEGERS(NUMBER) SAVED_FLOATS(NUMBER)};

union bits {
    uint64_t integer;
    double real;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared. */
#define FILL_INTEGER(name, number)                                                                 \
    register uintptr_t name __asm__(#name) = (uintptr_t)wanted[level][number];
#define FILL_FLOAT(name, number)                                                                   \
    register double name __asm__(#name) = (union bits){wanted[level][number]}.real;
/* NOLINTEND(bugprone-macro-parentheses) */
#define PIN_ONE(name, number) __asm__ volatile("" : "+m"(level), "+r"(name));
#define PIN_FLOAT(name, number) , "+" FLOAT_CONSTRAINT(name)
#define PIN_ALL()                                                                                  \
    __asm__ volatile("" : "+m"(level)SAVED_FLOATS(PIN_FLOAT));                                     \
    SAVED_INTEGERS(PIN_ONE)(void) 0
#define NOTE_INTEGER(name, number) found[level][number] = name;
#define NOTE_FLOAT(name, number) found[level][number] = (union bits){.real = (name)}.integer;

static KEEP void hold_registers(int level)
{
    SAVED_FLOATS(FILL_FLOAT)
    SAVED_INTEGERS(FILL_INTEGER)
    PIN_ALL();
    callees[level](level - 1);
    PIN_ALL();
    SAVED_INTEGERS(NOTE_INTEGER)
    SAVED_FLOATS(NOTE_FLOAT)
}

/* Runs `innermost` under all the levels, and checks what they hold afterwards. */
static void under_levels(void (*innermost)(int))
{
    uint64_t seed = 1;
    for (int level = 0; level < LEVELS; level++) {
        callees[level] = level == 0 ? innermost : hold_registers;
#define DRAW_INTEGER(name, number) wanted[level][number] = (uintptr_t)live_random(&seed);
#define DRAW_FLOAT(name, number) wanted[level][number] = live_random(&seed) >> 2;
        SAVED_INTEGERS(DRAW_INTEGER)
        SAVED_FLOATS(DRAW_FLOAT)
    }
    hold_registers(LEVELS - 1);
    CHECK(memcmp(found[LEVELS - 1], wanted[LEVELS - 1], sizeof found[0]) == 0);
}

static void step_to_level(unspool_cursor *cursor, int level)
{
    while (unspool_cursor_pc(cursor) != inner_return)
        CHECK_EQUAL(unspool_step(cursor), 1);
    for (; level > 0; level--)
        CHECK_EQUAL(unspool_step(cursor), 1);
}

/* The second round meets cached rules. */
static KEEP void check_levels(const unspool_cursor *start)
{
    for (int round = 0; round < 2 * LEVELS; round++) {
        unspool_cursor cursor = *start;
        int level = round % LEVELS;
        step_to_level(&cursor, level);
        for (size_t i = 0; i < LENGTH(saved_numbers); i++) {
            uint64_t value = 0;
            int error = unspool_cursor_get_register(&cursor, saved_numbers[i], &value);
            if (error || value != wanted[level][saved_numbers[i]])
                FAIL("register %d of level %d is %#llx (%d)", saved_numbers[i], level,
                     (unsigned long long)value, error);
        }
    }
}

static KEEP void walk_from_here(int level)
{
    (void)level;
    unspool_cursor cursor;
    inner_return = RETURN_ADDRESS();
    unspool_cursor_init(&cursor);
    check_levels(&cursor);
}

static void each_frame_has_its_own_registers(void)
{
    under_levels(walk_from_here);
}

static KEEP void fault(int level)
{
    inner_return = RETURN_ADDRESS();
    ESCAPE(&inner_return);
    *null_pointer = level;
}

static void check_interrupted(const unspool_cursor *cursor, const ucontext_t *context)
{
    CHECK_EQUAL(unspool_cursor_pc(cursor), (uintptr_t)CONTEXT_PC(context->uc_mcontext));
    for (int number = FIRST_REGISTER; number <= LAST_REGISTER; number++) {
        uint64_t value;
        if (!IS_TRACKED(number))
            continue;
        CHECK_EQUAL(unspool_cursor_get_register(cursor, number, &value), 0);
        CHECK_EQUAL(value, (uintptr_t)CONTEXT_REGISTER(context->uc_mcontext, number));
    }
    check_levels(cursor);
}

static void (*rearrange_context)(ucontext_t *context);

static HANDLER void walk_from_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (rearrange_context)
        rearrange_context(context);
    unspool_cursor cursor;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    check_interrupted(&cursor, context);

    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK(unspool_cursor_is_trampoline(&cursor));
    CHECK_EQUAL(unspool_step(&cursor), 1);
    check_interrupted(&cursor, context);
    live_pass();
}

static void an_interrupted_frame_has_every_register(void)
{
    live_handle(SIGSEGV, walk_from_handler, 0);
    under_levels(fault);
    FAIL("no fault");
}

static HANDLER void walk_from_plain_handler(int signal)
{
    (void)signal;
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    check_levels(&cursor);
    live_pass();
}

/* i386 and ARM build another kind of frame for it. */
static void a_handler_without_siginfo(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = walk_from_plain_handler}, NULL);
    under_levels(fault);
    FAIL("no fault");
}

#ifdef __arm__
/* Lays uc_regspace out as a kernel with CONFIG_IWMMXT does, by its asm/ucontext.h. */
static void pad_for_iwmmxt(ucontext_t *context)
{
    enum {
        SIZE = 0x98 + 8
    };
    char *space = (char *)context->uc_regspace;
    memmove(space + SIZE, space, sizeof context->uc_regspace - SIZE);
    memset(space, 0, SIZE);
    context->uc_regspace[0] = 0xb0d9ed01; /* DUMMY_MAGIC */
    context->uc_regspace[1] = SIZE;
}

static void floats_are_found_after_another_units_record(void)
{
    rearrange_context = pad_for_iwmmxt;
    an_interrupted_frame_has_every_register();
}
#endif

/* Inverts a bit in each register of the outermost level, and leaves by resuming there or, if
 * `resumes` is false, by returning. */
static KEEP void change_outermost(bool resumes, unsigned flags)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    step_to_level(&cursor, LEVELS - 1);
    for (size_t i = 0; i < LENGTH(saved_numbers); i++) {
        uint64_t value = wanted[LEVELS - 1][saved_numbers[i]] ^= 1 << 20;
        CHECK_EQUAL(unspool_cursor_set_register(&cursor, saved_numbers[i], value), 0);
    }
    if (resumes)
        FAIL("resume gave %d", unspool_cursor_resume(&cursor, flags));
}

static KEEP void change_and_return(int level)
{
    (void)level;
    inner_return = RETURN_ADDRESS();
    change_outermost(false, 0);
}

static void a_changed_register_arrives_by_returning(void)
{
    under_levels(change_and_return);
}

static KEEP void change_and_resume(int level)
{
    (void)level;
    inner_return = RETURN_ADDRESS();
    change_outermost(true, 0);
}

static void a_changed_register_arrives_by_resuming(void)
{
    under_levels(change_and_resume);
    CHECK_EQUAL(found[0][saved_numbers[0]], 0);
}

static unsigned resume_flags;

static HANDLER void resume_from_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    change_outermost(true, resume_flags);
}

static void resuming_leaves_a_signal_handler(void)
{
    live_handle(SIGSEGV, resume_from_handler, 0);
    under_levels(fault);
    resume_flags = UNSPOOL_RESUME_KEEP_SIGNAL_MASK;
    under_levels(fault);
}

#if !defined(__x86_64__) && !defined(__i386__)
static void (*volatile stopped_function)(void);

/* Walks as if a signal had come just before the first instruction of `stopped_function`, called
 * in this one's place. */
static KEEP void walk_from_entry(void)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    uint64_t sp = unspool_cursor_sp(&cursor);
    unspool_register registers[] = {
        {UNSPOOL_REGISTER_PC, (uintptr_t)stopped_function & ~(uintptr_t)1},
        {UNSPOOL_REGISTER_SP, sp},
        {UNSPOOL_REGISTER_LINK, RETURN_ADDRESS()}};
    CHECK_EQUAL(unspool_cursor_init_registers(&cursor, unspool_space_local(), registers, 3, 0), 0);
    CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(unspool_cursor_pc(&cursor), RETURN_ADDRESS());
    CHECK_EQUAL(unspool_cursor_sp(&cursor), sp);
}

/* The EXIDX row for its body, applied at its entry, would skip a frame and look right. */
static KEEP void small_frame(void (*callee)(void))
{
    callee();
    NO_TAIL_CALL();
}

static void the_link_register_serves_before_the_prologue(void)
{
    void (*const entries[])(void) = {walk_from_entry, (void (*)(void))small_frame};
    for (size_t i = 0; i < LENGTH(entries); i++) {
        stopped_function = entries[i];
        small_frame(walk_from_entry);
    }
}
#endif

#ifdef __GLIBC__ /* musl has no getcontext. */
static KEEP void walk_from_saved_context(int level)
{
    (void)level;
    static ucontext_t context;
    unspool_cursor cursor;
    inner_return = RETURN_ADDRESS();
    CHECK(getcontext(&context) == 0);
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, &context, UNSPOOL_START_SUSPENDED), 0);
    check_levels(&cursor);
}

static void a_saved_context_has_the_callee_saved_registers(void)
{
    under_levels(walk_from_saved_context);
}
#endif

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(each_frame_has_its_own_registers),
        LIVE_CASE(an_interrupted_frame_has_every_register),
        LIVE_CASE(a_handler_without_siginfo),
#ifdef __arm__
        LIVE_CASE(floats_are_found_after_another_units_record),
#endif
        LIVE_CASE(a_changed_register_arrives_by_returning),
        LIVE_CASE(a_changed_register_arrives_by_resuming),
        LIVE_CASE(resuming_leaves_a_signal_handler),
#if !defined(__x86_64__) && !defined(__i386__)
        LIVE_CASE(the_link_register_serves_before_the_prologue),
#endif
#ifdef __GLIBC__
        LIVE_CASE(a_saved_context_has_the_callee_saved_registers),
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
