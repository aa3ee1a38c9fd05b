/* Walks from corrupt registers over corrupt stacks. Any answer will do, if the walk ends and every
 * way to walk gives the same one. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "support/live.h"

enum {
    TRIALS = 200,
    STACK_SIZE = 1 << 16,
    WORDS = STACK_SIZE / sizeof(uintptr_t),
    GUARD_SIZE = 1 << 16,
    /* More frames than the stack has words, twice over, can only come from a cycle. */
    ENDLESS = 4 * WORDS,
};

static uint64_t seed = 1;
static uintptr_t *stack;
static uintptr_t base, end;

/* Real return addresses: into a frame of fixed size, one on a frame pointer, and a trampoline. */
static uintptr_t in_fixed_frame, in_pointer_frame, trampoline;

static uintptr_t draw(void)
{
    return (uintptr_t)live_random(&seed);
}

static KEEP uintptr_t return_address(void)
{
    return RETURN_ADDRESS();
}

static KEEP void note_fixed_frame(void)
{
    in_fixed_frame = return_address();
    NO_TAIL_CALL();
}

static KEEP void note_pointer_frame(size_t size)
{
    ESCAPE(__builtin_alloca(size));
    in_pointer_frame = return_address();
    NO_TAIL_CALL();
}

static HANDLER void note_trampoline(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    trampoline = RETURN_ADDRESS();
}

static uintptr_t some_code(void)
{
    const uintptr_t choices[] = {in_fixed_frame, in_pointer_frame, trampoline,
                                 (uintptr_t)snprintf + draw() % 4096};
    return choices[draw() % LENGTH(choices)];
}

static uintptr_t some_slot(void)
{
    return (uintptr_t)&stack[draw() % WORDS];
}

/* Maps a zeroed stack between two guards. */
static void stack_renew(void)
{
    if (!stack) {
        char *area =
            mmap(NULL, STACK_SIZE + 2 * GUARD_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(area != MAP_FAILED);
        stack = (uintptr_t *)(area + GUARD_SIZE);
        base = (uintptr_t)stack;
        end = base + STACK_SIZE;
    }
    CHECK(mmap(stack, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
               -1, 0) == stack);
}

/* Returns why the walk stopped. Every other register gets the value `rest`. */
static int walk_from(uintptr_t pc, uintptr_t sp, uintptr_t rest)
{
    unspool_register registers[34];
    for (int i = 0; i < 32; i++)
        registers[i] = (unspool_register){i, rest};
    registers[32] = (unspool_register){UNSPOOL_REGISTER_PC, pc};
    registers[33] = (unspool_register){UNSPOOL_REGISTER_SP, sp};

    unspool_cursor cursor;
    CHECK_EQUAL(unspool_cursor_init_registers(&cursor, unspool_space_local(), registers,
                                              LENGTH(registers),
                                              UNSPOOL_START_SUSPENDED * (seed & 1)),
                0);
    for (size_t frames = 0; frames < ENDLESS; frames++) {
        uint64_t value;
        unspool_cursor_get_register(&cursor, UNSPOOL_REGISTER_FP, &value);
        int result = unspool_step(&cursor);
        if (result <= 0)
            return result;
    }
    FAIL("the walk from pc %#zx, sp %#zx does not end", (size_t)pc, (size_t)sp);
}

static void random_registers(void)
{
    enum {
        BITS = 8 * sizeof(uintptr_t)
    };
    for (int i = 0; i < TRIALS; i++) {
        uintptr_t pc = draw() >> draw() % BITS, sp = draw() >> draw() % BITS;
        walk_from(i % 2 ? pc : some_code(), sp, draw() >> draw() % BITS);
    }
}

static void check_unreadable(uintptr_t sp)
{
    CHECK_EQUAL(walk_from(in_fixed_frame, sp, sp), UNSPOOL_ERROR_UNREADABLE);
    for (int i = 0; i < TRIALS; i++)
        walk_from(some_code(), sp + draw() % 1024, sp + draw() % 1024);
}

static void a_stack_in_a_guard_page(void)
{
    check_unreadable(end);
}

static void slots_that_straddle_a_guard_page(void)
{
    for (uintptr_t short_by = 1; short_by < 64; short_by++)
        walk_from(some_code(), end - short_by, end - short_by);
}

static void a_pc_at_the_edge_of_readable_memory(void)
{
    for (uintptr_t offset = 0; offset < 32; offset++) {
        CHECK(walk_from(end - 16 + offset, some_slot(), some_slot()) <= 0);
        CHECK(walk_from(base - 16 + offset, some_slot(), some_slot()) <= 0);
    }
}

static void stack_fill(uintptr_t value)
{
    for (size_t i = 0; i < WORDS; i++)
        stack[i] = value;
}

static void a_stack_that_goes_away_between_walks(void)
{
    stack_fill(in_fixed_frame);
    CHECK_EQUAL(walk_from(in_fixed_frame, base, base), UNSPOOL_ERROR_UNREADABLE);
    CHECK(mprotect(stack, STACK_SIZE, PROT_NONE) == 0);
    check_unreadable(base);

    stack_renew();
    stack_fill(in_fixed_frame);
    walk_from(in_fixed_frame, base, base);
    CHECK(munmap(stack, STACK_SIZE) == 0);
    for (int i = 0; i < TRIALS; i++)
        walk_from(some_code(), some_slot(), some_slot());
}

static void a_soup_of_plausible_addresses(void)
{
    for (int round = 0; round < 4; round++) {
        for (size_t i = 0; i < WORDS; i++)
            stack[i] = draw() % 2 ? some_code() : some_slot();
        for (int i = 0; i < TRIALS; i++)
            walk_from(some_code(), some_slot(), some_slot());
    }
}

/* Whatever the CPU's frame record and signal frame look like, some of these patterns make one
 * that points back at itself. */
static void frames_that_lead_in_a_circle(void)
{
    const uintptr_t pcs[] = {in_pointer_frame, trampoline};
    for (size_t kind = 0; kind < LENGTH(pcs); kind++) {
        for (size_t period = 2; period <= 4; period++) {
            for (size_t phase = 0; phase < period; phase++) {
                uintptr_t middle = (uintptr_t)&stack[WORDS / 2];
                for (size_t i = 0; i < WORDS; i++)
                    stack[i] = i % period == phase ? pcs[kind] : middle;
                walk_from(pcs[kind], middle, middle);
                walk_from(pcs[kind], base, middle);
            }
        }
    }
}

enum {
    COMPARED_FRAMES = 64,
    TANGLE_WORDS = 256,
};

/* Stand-ins for code with no tables. The first is registered as keeping a frame record. */
static char declared_code[64], unknown_code[64];

static void place_register(ucontext_t *context, int number, uintptr_t value)
{
    unspool_cursor cursor;
    uint64_t home = 0;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    CHECK_EQUAL(unspool_cursor_locate_register(&cursor, number, &home), 1);
    memcpy((char *)context + (home - (uintptr_t)context), &value, sizeof value);
}

static void compare_walks(ucontext_t *context)
{
    unspool_cursor cursor;
    unspool_frame frames[COMPARED_FRAMES];
    void *pcs[COMPARED_FRAMES];
    int cursor_stop, stop;
    CHECK_EQUAL(unspool_cursor_init_context(&cursor, context, 0), 0);
    size_t count = unspool_cursor_backtrace(&cursor, frames, LENGTH(frames), &cursor_stop);
    CHECK_EQUAL(unspool_backtrace_context(context, pcs, LENGTH(pcs), 0, &stop), count);
    CHECK_EQUAL(stop, cursor_stop);
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL((uintptr_t)pcs[i], frames[i].pc);
}

/* A return address, a zero, or a pointer to about `index`, which may be misaligned. */
static uintptr_t tangled_word(size_t index)
{
    uintptr_t nearby = (uintptr_t)&stack[index] + (draw() % 12 - 2) * sizeof *stack;
    const uintptr_t choices[] = {in_fixed_frame,
                                 in_pointer_frame,
                                 (uintptr_t)&declared_code[32],
                                 (uintptr_t)&declared_code[32],
                                 nearby,
                                 nearby,
                                 nearby,
                                 draw() % 2 ? nearby + 1 : 0,
                                 draw() % 2 ? (uintptr_t)&unknown_code[32] : trampoline};
    return choices[draw() % LENGTH(choices)];
}

/* The stack changes a little at a time, and is declared, so each walk meets the last one's memo. */
static void a_backtrace_equals_the_cursor_on_a_tangled_stack(void)
{
    const unspool_jit_code code = {.size = sizeof code,
                                   .flags = UNSPOOL_JIT_FRAME_POINTER,
                                   .start = (uintptr_t)declared_code,
                                   .end = (uintptr_t)declared_code + sizeof declared_code};
    CHECK_EQUAL(unspool_jit_add(&code), 0);
    unspool_declare_stack(stack, STACK_SIZE);
    const size_t first = WORDS - TANGLE_WORDS;
    static ucontext_t context;
    place_register(&context, UNSPOOL_REGISTER_PC, in_pointer_frame);
    place_register(&context, UNSPOOL_REGISTER_SP, (uintptr_t)&stack[first]);
    place_register(&context, UNSPOOL_REGISTER_FP, (uintptr_t)&stack[first + 4]);
    for (size_t i = first; i < WORDS; i++)
        stack[i] = tangled_word(i);
    for (int i = 0; i < 100 * TRIALS; i++) {
        size_t index = first + draw() % (TANGLE_WORDS >> draw() % 5);
        stack[index] = tangled_word(index);
        compare_walks(&context);
    }
}

int main(int argc, char **argv)
{
    note_fixed_frame();
    note_pointer_frame(64);
    live_handle(SIGUSR1, note_trampoline, 0);
    raise(SIGUSR1);
    stack_renew();

    static const struct live_case cases[] = {
        LIVE_CASE(random_registers),
        LIVE_CASE(a_stack_in_a_guard_page),
        LIVE_CASE(slots_that_straddle_a_guard_page),
        LIVE_CASE(a_pc_at_the_edge_of_readable_memory),
        LIVE_CASE(a_stack_that_goes_away_between_walks),
        LIVE_CASE(a_soup_of_plausible_addresses),
        LIVE_CASE(frames_that_lead_in_a_circle),
        LIVE_CASE(a_backtrace_equals_the_cursor_on_a_tangled_stack),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
