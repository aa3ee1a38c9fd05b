/* Walks through registered code, and names it. */
#include "generate.h"
#include "support/live.h"
#include "unspool/symbol.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static _Thread_local uintptr_t entered_from;

/* Calls generated code from one place, whatever it calls in turn. */
static KEEP uintptr_t enter(generated_function *function, void (*callee)(void *), void *argument)
{
    entered_from = RETURN_ADDRESS();
    uintptr_t result = function(callee, argument, 0);
    NO_TAIL_CALL();
    return result;
}

static KEEP uintptr_t note_entry(void (*callee)(void *), void *pc, uintptr_t root)
{
    (void)callee;
    *(uintptr_t *)pc = RETURN_ADDRESS();
    return root;
}

/* Returns the address that generated code returns to. */
static uintptr_t entry_point(void)
{
    uintptr_t pc;
    enter(note_entry, NULL, &pc);
    return pc;
}

static const struct generated *subject;
static unspool_method subject_method;

static KEEP void expect_subject_and_walk(void *unused)
{
    CHECK_EQUAL(RETURN_ADDRESS(), subject->return_address);
    expect(entered_from);
    expect_found_by(entry_point(), subject_method);
    expect_named(RETURN_ADDRESS(), subject->code.name ? subject->code.name : "");
    check_walk();
    ESCAPE(unused);
}

/* Checks a whole walk through the function, whose caller must be found by `method`. */
static KEEP void check_through(const struct generated *function, unspool_method method)
{
    expect_only(0);
    expect(RETURN_ADDRESS());
    subject = function;
    subject_method = method;
    enter(function->call, expect_subject_and_walk, NULL);
    NO_TAIL_CALL();
}

static void add(struct generated *function, uint8_t *place, enum shape shape, const char *name)
{
    generate(function, place, shape, 0);
    function->code.name = name;
    CHECK_EQUAL(unspool_jit_add(&function->code), 0);
}

static void code_with_cfi_is_walked_and_named(void)
{
    struct generated function;
    add(&function, generate_map(1), SHAPE_SMALL, "compiled");
    check_through(&function, UNSPOOL_METHOD_CFI);
}

static void code_with_frame_pointers_is_walked_with_fallbacks_off(void)
{
    struct generated function;
    add(&function, generate_map(1), SHAPE_FRAME_POINTER, "framed");
    unspool_space_set_fallbacks(unspool_space_local(), 0);
    check_through(&function, UNSPOOL_METHOD_FRAME_POINTER);
}

static void code_replaced_at_the_same_address_has_the_new_rules(void)
{
    uint8_t *place = generate_map(1);
    struct generated function;
    for (int round = 0; round < 6; round++) {
        add(&function, place, round % 2 ? SHAPE_LARGE : SHAPE_SMALL, round % 2 ? "odd" : "even");
        check_through(&function, UNSPOOL_METHOD_CFI);
        CHECK_EQUAL(unspool_jit_remove(function.code.start), 0);
    }
}

static KEEP void note_stop(void *stop)
{
    void *pcs[32];
    unspool_backtrace(pcs, LENGTH(pcs), 0, stop);
}

static int stop_through(const struct generated *function)
{
    int stop;
    enter(function->call, note_stop, &stop);
    return stop;
}

static void registration_replaces_a_cached_guess(void)
{
    struct generated function;
    generate(&function, generate_map(1), SHAPE_SMALL, 0);
    stop_through(&function);
    stop_through(&function);
    CHECK_EQUAL(unspool_jit_add(&function.code), 0);
    check_through(&function, UNSPOOL_METHOD_CFI);
}

static void removed_code_has_no_rules_and_no_name(void)
{
    struct generated function;
    char name[16];
    unspool_space_set_fallbacks(unspool_space_local(), 0);
    add(&function, generate_map(1), SHAPE_SMALL, "gone");
    check_through(&function, UNSPOOL_METHOD_CFI);
    CHECK_EQUAL(unspool_jit_remove(function.code.start), 0);
    CHECK_EQUAL(stop_through(&function), UNSPOOL_ERROR_NO_UNWIND_DATA);
    CHECK_EQUAL(
        unspool_function_name(unspool_space_local(), function.code.start, name, sizeof name, NULL),
        UNSPOOL_ERROR_NOT_FOUND);
}

static uint64_t misses(void)
{
    unspool_cache_counters counters;
    unspool_cache_get_counters(unspool_space_local(), &counters);
    return counters.misses;
}

static void changes_elsewhere_cost_no_misses(void)
{
    enum {
        OTHERS = 100
    };
    uint8_t *place = generate_map(1 + OTHERS);
    struct generated kept, other;
    add(&kept, place, SHAPE_SMALL, "kept");
    uint64_t warm = 0;
    for (volatile size_t i = 1; i <= OTHERS; i++) {
        add(&other, place + i * GENERATED_SIZE, SHAPE_LARGE, "other");
        CHECK_EQUAL(unspool_jit_remove(other.code.start), 0);
        stop_through(&kept);
        if (i == 4)
            warm = misses();
    }
    CHECK_EQUAL(misses(), warm);
}

static void an_address_has_the_line_that_starts_at_or_before_it(void)
{
    static const unspool_jit_line lines[] = {{4, 10}, {8, 12}, {16, 11}};
    static const unsigned expected[] = {0, 10, 12, 12, 11, 11};
    struct generated function;
    char name[] = "script.main";
    generate(&function, generate_map(1), SHAPE_SMALL, 0);
    function.code.name = name;
    function.code.file = "script.txt";
    function.code.lines = lines;
    function.code.line_count = LENGTH(lines);
    CHECK_EQUAL(unspool_jit_add(&function.code), 0);
    name[0] = '?';

    unspool_symbolizer *symbolizer;
    CHECK_EQUAL(unspool_symbolizer_open(unspool_space_local(), NULL, &symbolizer), 0);
    for (size_t i = 0; i < LENGTH(expected); i++) {
        const unspool_location *chain;
        CHECK_EQUAL(unspool_symbolize(symbolizer, function.code.start + 4 * i, &chain), 1);
        CHECK(strcmp(chain->function, "script.main") == 0);
        CHECK(expected[i] == 0 || strcmp(chain->file, "script.txt") == 0);
        CHECK_EQUAL(chain->line, expected[i]);
    }
    unspool_symbolizer_close(symbolizer);
}

/* Joins the functions' sections into one, last function first. */
static size_t join_sections(uint8_t *section, const struct generated *functions, size_t count)
{
    size_t size = 0;
    while (count-- > 0) {
        memcpy(section + size, functions[count].eh_frame, functions[count].code.eh_frame_size);
        size += functions[count].code.eh_frame_size - sizeof(uint32_t);
    }
    return size + sizeof(uint32_t);
}

static void one_registration_may_hold_many_functions(void)
{
    struct generated functions[9];
    uint8_t section[sizeof functions];
    uint8_t *place = generate_map(LENGTH(functions));
    for (size_t i = 0; i < LENGTH(functions); i++)
        generate(&functions[i], place + i * GENERATED_SIZE, i % 2 ? SHAPE_LARGE : SHAPE_SMALL, 0);
    unspool_jit_code code = functions[0].code;
    code.end = functions[LENGTH(functions) - 1].code.end;
    code.eh_frame = section;
    code.eh_frame_size = join_sections(section, functions, LENGTH(functions));

    CHECK_EQUAL(unspool_jit_add(&code), 0);
    for (size_t i = 0; i < LENGTH(functions); i++)
        check_through(&functions[i], UNSPOOL_METHOD_CFI);
    CHECK_EQUAL(unspool_jit_remove(code.start), 0);

    CHECK_EQUAL(unspool_jit_add_eh_frame(section, SIZE_MAX), 0);
    for (size_t i = 0; i < LENGTH(functions); i++)
        check_through(&functions[i], UNSPOOL_METHOD_CFI);
    CHECK_EQUAL(unspool_jit_remove_eh_frame(section), 0);
    unspool_space_set_fallbacks(unspool_space_local(), 0);
    CHECK_EQUAL(stop_through(&functions[4]), UNSPOOL_ERROR_NO_UNWIND_DATA);
}

static void a_hook_steps_its_own_frames(void)
{
    struct generated function;
    generate(&function, generate_map(1), SHAPE_LARGE, 0);
    generate_use_hook(&function);
    function.code.name = "hooked";
    CHECK_EQUAL(unspool_jit_add(&function.code), 0);
    check_through(&function, UNSPOOL_METHOD_HOOK);
}

static int answer(void *result, unspool_cursor *cursor)
{
    (void)cursor;
    return *(int *)result;
}

static void a_hook_can_end_the_walk_but_not_make_it_endless(void)
{
    struct generated function;
    int result = 0;
    generate(&function, generate_map(1), SHAPE_LARGE, 0);
    generate_use_hook(&function);
    function.code.step = answer;
    function.code.data = &result;
    CHECK_EQUAL(unspool_jit_add(&function.code), 0);
    CHECK_EQUAL(stop_through(&function), 0);
    result = UNSPOOL_ERROR_BAD_DATA;
    CHECK_EQUAL(stop_through(&function), UNSPOOL_ERROR_BAD_DATA);
    result = 1;
    CHECK_EQUAL(stop_through(&function), UNSPOOL_ERROR_NO_PROGRESS);
}

static void a_hook_overrides_a_modules_cached_rules_until_it_is_removed(void)
{
    struct generated function;
    int result = UNSPOOL_ERROR_BAD_DATA;
    add(&function, generate_map(1), SHAPE_SMALL, "callee");
    uint64_t call = entry_point() - 2; /* Two bytes, in case the pc has a Thumb bit. */
    unspool_jit_code native = {
        .size = sizeof native, .start = call, .end = call + 2, .step = answer, .data = &result};
    for (int round = 0; round < 2; round++) {
        CHECK(stop_through(&function) != UNSPOOL_ERROR_BAD_DATA);
        CHECK_EQUAL(unspool_jit_add(&native), 0);
        CHECK_EQUAL(stop_through(&function), UNSPOOL_ERROR_BAD_DATA);
        CHECK_EQUAL(unspool_jit_remove(call), 0);
    }
    check_through(&function, UNSPOOL_METHOD_CFI);
}

/* Code that stays is walked and code that comes and goes is looked up, by a thread and by a signal
 * handler in the writer itself. Each section is unmapped as soon as its removal returns. */
static struct generated steady;
static uint8_t *churned_place;
static atomic_bool is_churning;
static atomic_uint looks;

static KEEP void check_steady_caller(void *unused)
{
    void *pcs[3];
    CHECK_EQUAL(live_walk(WALK_BACKTRACE, pcs, LENGTH(pcs), NULL), LENGTH(pcs));
    CHECK_EQUAL((uintptr_t)pcs[1], steady.return_address);
    CHECK_EQUAL((uintptr_t)pcs[2], entry_point());
    ESCAPE(unused);
}

static void look(void)
{
    char name[16];
    unspool_cache_flush(unspool_space_local());
    enter(steady.call, check_steady_caller, &steady);
    int status = unspool_function_name(unspool_space_local(), (uintptr_t)churned_place + 8, name,
                                       sizeof name, NULL);
    CHECK(status == UNSPOOL_ERROR_NOT_FOUND || (status == 0 && strcmp(name, "churned") == 0));
    looks++;
}

static HANDLER void look_in_handler(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)info;
    (void)context;
    look();
}

static void *look_until_done(void *writer)
{
    for (unsigned i = 0; is_churning; i++) {
        look();
        if (writer && i % 4 == 0)
            pthread_kill(*(pthread_t *)writer, SIGUSR1);
    }
    return NULL;
}

static pthread_t start_looking(pthread_t *writer)
{
    uint8_t *place = generate_map(2);
    churned_place = place + GENERATED_SIZE;
    add(&steady, place, SHAPE_SMALL, "steady");
    is_churning = true;
    pthread_t reader;
    CHECK_EQUAL(pthread_create(&reader, NULL, look_until_done, writer), 0);
    return reader;
}

static void churn_once(void)
{
    struct generated *function =
        mmap(NULL, sizeof *function, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(function != MAP_FAILED);
    add(function, churned_place, SHAPE_LARGE, "churned");
    CHECK_EQUAL(unspool_jit_remove(function->code.start), 0);
    munmap(function, sizeof *function);
}

static void bytes_can_be_freed_while_threads_and_handlers_walk(void)
{
    pthread_t writer = pthread_self();
    live_handle(SIGUSR1, look_in_handler, 0);
    struct sigaction action;
    sigaction(SIGUSR1, NULL, &action);
    action.sa_flags &= ~SA_NODEFER;
    sigaction(SIGUSR1, &action, NULL);
    pthread_t reader = start_looking(&writer);
    for (unsigned rounds = 0; rounds < 500 || looks < 2000; rounds++)
        churn_once();
    is_churning = false;
    pthread_join(reader, NULL);
}

static void a_forked_child_does_not_wait_for_its_parents_readers(void)
{
    pthread_t reader = start_looking(NULL);
    for (unsigned rounds = 0; rounds < 30 || looks < 100; rounds++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            churn_once();
            _exit(0);
        }
        CHECK_EQUAL(waitpid(child, &status, 0), child);
        CHECK_EQUAL(status, 0);
    }
    is_churning = false;
    pthread_join(reader, NULL);
}

#if defined(__x86_64__) || defined(__i386__)
static unsigned instructions_seen;

static HANDLER void check_instruction(int signal, siginfo_t *info, void *context)
{
    void *pcs[2];
    (void)signal;
    (void)info;
    size_t count = unspool_backtrace_context(context, pcs, LENGTH(pcs), 0, NULL);
    if ((uintptr_t)pcs[0] < subject->code.start || (uintptr_t)pcs[0] >= subject->code.end)
        return;
    CHECK_EQUAL(count, 2);
    CHECK_EQUAL((uintptr_t)pcs[1], entry_point());
    instructions_seen++;
}

static KEEP void note_caller(void *pc)
{
    *(uintptr_t *)pc = RETURN_ADDRESS();
}

static KEEP void toggle_single_step(void)
{
#ifdef __x86_64__
    __asm__ volatile("pushf; xorw $0x100, (%%rsp); popf" ::: "memory", "cc");
#else
    __asm__ volatile("pushf; xorw $0x100, (%%esp); popf" ::: "memory", "cc");
#endif
}

static void built_cfi_is_right_at_every_instruction(void)
{
    struct generated function;
    uintptr_t pc;
    add(&function, generate_map(1), SHAPE_LARGE, "stepped");
    subject = &function;
    live_handle(SIGTRAP, check_instruction, 0);
    toggle_single_step();
    enter(function.call, note_caller, &pc);
    toggle_single_step();
    CHECK_EQUAL(instructions_seen, 13);
}
#endif

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(code_with_cfi_is_walked_and_named),
        LIVE_CASE(code_with_frame_pointers_is_walked_with_fallbacks_off),
        LIVE_CASE(code_replaced_at_the_same_address_has_the_new_rules),
        LIVE_CASE(registration_replaces_a_cached_guess),
        LIVE_CASE(removed_code_has_no_rules_and_no_name),
        LIVE_CASE(changes_elsewhere_cost_no_misses),
        LIVE_CASE(an_address_has_the_line_that_starts_at_or_before_it),
        LIVE_CASE(one_registration_may_hold_many_functions),
        LIVE_CASE(a_hook_steps_its_own_frames),
        LIVE_CASE(a_hook_can_end_the_walk_but_not_make_it_endless),
        LIVE_CASE(a_hook_overrides_a_modules_cached_rules_until_it_is_removed),
        LIVE_CASE(bytes_can_be_freed_while_threads_and_handlers_walk),
        LIVE_CASE(a_forked_child_does_not_wait_for_its_parents_readers),
#if defined(__x86_64__) || defined(__i386__)
        LIVE_CASE(built_cfi_is_right_at_every_instruction),
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
