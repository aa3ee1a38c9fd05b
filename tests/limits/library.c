/* Past each limit that only the API can reach, the library says so, in 256 MiB of address space. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cfi/exidx.h"
#include "cfi/expression.h"
#include "os/sync/thread_slots.h"
#include "remote/area.h"
#include "remote/fde.h"
#include "script/registry.h"
#include "space/space.h"
#include "support/live.h"
#include "unspool/cfi_builder.h"
#include "unspool/crash.h"
#include "unspool/exception.h"
#include "unspool/jit.h"
#include "unspool/log.h"
#include "unspool/probe.h"
#include "unspool/remote.h"
#include "unspool/ring.h"

/* Each case is a child of its own. The time is as CPU_SECONDS in tests/support/project.py. */
static void cap(void)
{
    const char *text = getenv("LIMIT_CPU_SECONDS");
    rlim_t seconds = text ? strtoul(text, NULL, 10) : 30;
    CHECK(setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds}) == 0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}) == 0);
}

/* Returns the bound that the manual states, for a constant that no header has. */
static int limit(const char *name)
{
    char line[1024], cell[64];
    snprintf(line, sizeof line, "%s/doc/limits.md", getenv("SRCDIR"));
    snprintf(cell, sizeof cell, " | `%s` |", name);
    FILE *page = fopen(line, "r");
    CHECK(page != NULL);
    while (!strstr(line, cell))
        CHECK(fgets(line, sizeof line, page) != NULL);
    fclose(page);
    int bound = 0;
    const char *at = strstr(line + 1, "| ") + 2;
    for (; *at != ' '; at++)
        bound = *at == ',' ? bound : 10 * bound + *at - '0';
    return at[1] == 'M' ? bound << 20 : at[1] == 'K' ? bound << 10 : bound;
}

#define CHECK_REFUSED(call) CHECK_EQUAL(call, UNSPOOL_ERROR_LIMIT)

enum {
    CODE = 0x1000 /* An address that no module has. */
};

/* The text is good until the next call. */
static const char *text_of_length(size_t length)
{
    static char text[2 * UNSPOOL_TRACE_TEXT_MAX];
    text[length] = '\0';
    return memset(text, 'x', length);
}

static unspool_cursor cursor_at_code(unspool_space *space)
{
    const unspool_register registers[] = {{UNSPOOL_REGISTER_PC, CODE + 1},
                                          {UNSPOOL_REGISTER_SP, 1 << 30}};
    unspool_cursor cursor;
    CHECK_EQUAL(unspool_cursor_init_registers(&cursor, space, registers, LENGTH(registers), 0), 0);
    return cursor;
}

static int step_down(void *data, unspool_cursor *cursor)
{
    (void)data;
    unspool_cursor_set_register(cursor, UNSPOOL_REGISTER_PC, CODE + 1);
    unspool_cursor_set_register(cursor, UNSPOOL_REGISTER_SP, unspool_cursor_sp(cursor) - 16);
    return 1;
}

/* No frame repeats, so the search for a circle cannot end this walk. */
static void steps_that_do_not_move_up(void)
{
    const unspool_jit_code code = {sizeof code, .start = CODE, .end = CODE + 8, .step = step_down};
    CHECK_EQUAL(unspool_jit_add(&code), 0);
    unspool_cursor cursor = cursor_at_code(unspool_space_local());
    for (int i = limit("DETOURS_LIMIT"); i > 0; i--)
        CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(unspool_step(&cursor), UNSPOOL_ERROR_NO_PROGRESS);
}

/* The CFA is on the stack to begin with. */
static int evaluate_repeated(uint8_t opcode, size_t count)
{
    static uint8_t program[CFI_EXPRESSION_STEPS_LIMIT + 1];
    const struct cfi_machine machine = {.word_size = sizeof(uint64_t)};
    uint64_t value = 1;
    return cfi_evaluate(&machine, reader_over(memset(program, opcode, count), count, ORDER_HOST),
                        &value, &value);
}

static void an_expression(void)
{
    enum {
        DW_OP_DUP = 0x12,
        DW_OP_NOP = 0x96
    };
    CHECK_EQUAL(evaluate_repeated(DW_OP_NOP, CFI_EXPRESSION_STEPS_LIMIT), 0);
    CHECK_REFUSED(evaluate_repeated(DW_OP_NOP, CFI_EXPRESSION_STEPS_LIMIT + 1));
    CHECK_EQUAL(evaluate_repeated(DW_OP_DUP, CFI_EXPRESSION_STACK_LIMIT - 1), 0);
    CHECK_REFUSED(evaluate_repeated(DW_OP_DUP, CFI_EXPRESSION_STACK_LIMIT));
}

/* The target's memory holds nothing but the length of an FDE. */
static int read_length(void *length, void *argument, uint64_t address, void *buffer, size_t size)
{
    (void)argument, (void)address;
    if (size != sizeof(uint32_t))
        return UNSPOOL_ERROR_UNREADABLE;
    memcpy(buffer, length, size);
    return 0;
}

static int find_fde(void *data, void *argument, uint64_t address, unspool_table *table)
{
    (void)data, (void)argument;
    table->fde = address;
    return 0;
}

static int step_by_fde_of_length(uint32_t length)
{
    const unspool_space_callbacks callbacks = {sizeof callbacks, &length, read_length,
                                               .find_table = find_fde};
    unspool_space *space;
    CHECK_EQUAL(unspool_space_open_callbacks(UNSPOOL_ARCH_X86_64, &callbacks, NULL, &space), 0);
    unspool_cursor cursor = cursor_at_code(space);
    int result = unspool_step(&cursor);
    unspool_space_close(space);
    return result;
}

static void a_copied_fde(void)
{
    CHECK_EQUAL(step_by_fde_of_length(FDE_COPY_LIMIT), UNSPOOL_ERROR_UNREADABLE);
    CHECK_EQUAL(step_by_fde_of_length(FDE_COPY_LIMIT + 1), UNSPOOL_ERROR_BAD_CFI);
}

/* One instruction, 0xb2, makes a frame of 0x204 bytes and four times its ULEB128 operand. */
static int find_arm_frame_of(uint32_t size)
{
    const uint32_t operand = (size - 0x204) / 4;
    const uint32_t image[] = {CODE, 4, 0x8101b280 | (operand & 0x7f),
                              0x808000b0 | (operand >> 7 & 0x7f) << 24 |
                                  (operand >> 14 & 0x7f) << 16 | operand >> 21 << 8};
    const struct source memory = source_over(image, sizeof image);
    const struct exidx_table table = {region_over(image, 8, ORDER_LITTLE), 0, 2 * CODE, &memory};
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    int error = exidx_find_row(&table, CODE, &(struct exidx_procedure){0}, &row);
    return error ? error : (int)row.cfa_offset;
}

static void an_arm_frame(void)
{
    uint32_t largest = (uint32_t)limit("FRAME_SIZE_LIMIT");
    CHECK_EQUAL(find_arm_frame_of(largest), largest);
    CHECK_EQUAL(find_arm_frame_of(largest + 4), UNSPOOL_ERROR_BAD_CFI);
}

static int add_mapping(unspool_space *space, uint64_t start, const char *path)
{
    const unspool_mapping mapping = {sizeof mapping, start, start + CODE, .path = path};
    return unspool_space_add_mapping(space, &mapping);
}

static void the_path_of_a_mapping(void)
{
    unspool_space *space;
    CHECK_EQUAL(unspool_space_open_snapshot(UNSPOOL_ARCH_X86_64, NULL, &space), 0);
    CHECK_EQUAL(add_mapping(space, CODE, text_of_length(AREA_PATH_LIMIT - 1)), 0);
    CHECK_REFUSED(add_mapping(space, CODE, text_of_length(AREA_PATH_LIMIT)));
}

/* Each module reserves 64 KiB, so the cap has room for few. Copies of one stand in for the rest. */
static void modules(void)
{
    unspool_space *space;
    unspool_module module;
    CHECK_EQUAL(unspool_space_open_snapshot(UNSPOOL_ARCH_X86_64, NULL, &space), 0);
    for (uint64_t number = 1; number <= 3; number++)
        CHECK_EQUAL(add_mapping(space, number * CODE, "/nonexistent"), 0);
    CHECK_EQUAL(unspool_space_module(space, CODE, &module), 0);

    static struct module slots[MODULES_LIMIT];
    for (size_t i = 0; i < MODULES_LIMIT - 1; i++)
        memcpy(&slots[i], space->modules.chunks[0], sizeof *slots);
    for (unsigned chunk = 1; chunk < MODULE_CHUNKS; chunk++)
        space->modules.chunks[chunk] = &slots[MODULE_FIRST_CHUNK << (chunk - 1)];
    space->modules.chunks[0] = slots;
    space->modules.used = MODULES_LIMIT - 1;
    CHECK_EQUAL(unspool_space_module(space, 2 * CODE, &module), 0);
    CHECK_REFUSED(unspool_space_module(space, 3 * CODE, &module));
}

static void cache_entries(void)
{
    CHECK_EQUAL(unspool_cache_resize(unspool_space_local(), UNSPOOL_CACHE_ENTRIES_MAX),
                UNSPOOL_CACHE_ENTRIES_MAX);
    CHECK(unspool_cache_resize(unspool_space_local(), UNSPOOL_CACHE_ENTRIES_MAX + 1) < 0);
}

static int register_code(uint64_t size, size_t name_length)
{
    const unspool_jit_code code = {sizeof code, .start = CODE, .end = CODE + size,
                                   .name = text_of_length(name_length)};
    int error = unspool_jit_add(&code);
    return error ? error : unspool_jit_remove(CODE);
}

static void a_registration(void)
{
    CHECK_EQUAL(register_code(UNSPOOL_JIT_SIZE_MAX, UNSPOOL_JIT_NAME_MAX), 0);
    CHECK_REFUSED(register_code(UNSPOOL_JIT_SIZE_MAX + UINT64_C(1), 1));
    CHECK_REFUSED(register_code(1, UNSPOOL_JIT_NAME_MAX + 1));
}

static int build_nested_states(int count)
{
    uint64_t buffer[64];
    unspool_cfi_builder builder;
    unspool_cfi_builder_init(&builder, UNSPOOL_ARCH_X86_64, buffer, sizeof buffer);
    while (count-- > 0)
        unspool_cfi_builder_remember(&builder);
    return unspool_cfi_builder_finish(&builder, CODE, CODE + 1);
}

static void states_in_the_builder(void)
{
    CHECK(build_nested_states(UNSPOOL_CFI_BUILDER_STATES_MAX) > 0);
    CHECK_REFUSED(build_nested_states(UNSPOOL_CFI_BUILDER_STATES_MAX + 1));
}

static void declared_types(void)
{
    char fields[] = "a,b,c,d,e,f,g,h";
    fields[2 * (UNSPOOL_TRACE_FIELDS_MAX + 1) - 1] = '\0';
    CHECK_REFUSED(unspool_trace_declare("type", fields, false));
    fields[2 * UNSPOOL_TRACE_FIELDS_MAX - 1] = '\0';
    /* A terminator between the two strings counts. */
    size_t longest = (size_t)limit("TYPE_TEXT_MAX") - strlen(fields) - 1;
    CHECK_REFUSED(unspool_trace_declare(text_of_length(longest + 1), fields, false));
    for (int i = 0; i < UNSPOOL_TRACE_TYPES_MAX; i++)
        CHECK(unspool_trace_declare(text_of_length(longest), fields, false) > 0);
    CHECK_REFUSED(unspool_trace_declare("type", "", false));
}

static KEEP void log_and_raise_under(int depth)
{
    if (depth > 0) {
        log_and_raise_under(depth - 1);
    } else {
        unspool_trace_message(text_of_length(UNSPOOL_TRACE_TEXT_MAX + 1));
        unspool_exception_raise(NULL);
    }
    NO_TAIL_CALL();
}

static void the_text_and_stack_of_an_event(void)
{
    const unspool_trace_options options = {sizeof options, "/tmp/unspool-limits-%p.eventlog",
                                           UNSPOOL_TRACE_USER, UNSPOOL_TRACE_USER, 0};
    CHECK_EQUAL(unspool_trace_start(&options), 0);
    log_and_raise_under(UNSPOOL_TRACE_FRAMES_MAX);
    CHECK_EQUAL(unspool_trace_stop(), 0);
    unspool_log *log;
    CHECK_EQUAL(unspool_log_open(unspool_trace_path(), &log), 0);
    unlink(unspool_trace_path());
    unspool_event event;
    int frames = 0;
    while (unspool_log_next(log, &event) > 0 && event.type != UNSPOOL_EVENT_MESSAGE)
        frames += event.type == UNSPOOL_EVENT_FRAME;
    CHECK_EQUAL(frames, UNSPOOL_TRACE_FRAMES_MAX);
    CHECK_EQUAL(event.stop, UNSPOOL_ERROR_TRUNCATED);
    CHECK_EQUAL(event.text_size, UNSPOOL_TRACE_TEXT_MAX);
}

static void the_frames_of_an_exception(void)
{
    static unspool_frame frames[UNSPOOL_EXCEPTION_FRAMES_MAX + 1];
    int stop;
    CHECK_EQUAL(unspool_exception_enable(true), 0);
    log_and_raise_under(UNSPOOL_EXCEPTION_FRAMES_MAX);
    CHECK_EQUAL(unspool_exception_get_frames(frames, LENGTH(frames), &stop), LENGTH(frames) - 1);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_TRUNCATED);
    CHECK_REFUSED(unspool_exception_set_frames(frames, LENGTH(frames), 0));
}

static void calls_in_a_ring(void)
{
    CHECK_EQUAL(unspool_ring_enable(UNSPOOL_RING_CALLS_MAX), 0);
    CHECK_REFUSED(unspool_ring_enable(UNSPOOL_RING_CALLS_MAX + 1));
}

/* So many threads fit neither the cap nor the usual supply of IDs. The linker sends claims through
 * here, where the main thread stands in for them: it is made the owner of every slot. */
static unsigned taken_slots;

void *__real_thread_slots_claim(struct thread_slots *thread_slots);

void *__wrap_thread_slots_claim(struct thread_slots *thread_slots)
{
    const uint64_t main_thread = (uint64_t)getpid() << 32 | (uint32_t)getpid();
    for (; taken_slots > 0; taken_slots--)
        thread_slots->owners[thread_slots->used++] = main_thread;
    return __real_thread_slots_claim(thread_slots);
}

static int (*claim)(void);
static pthread_barrier_t claimed;

static void *claim_and_stay(void *result)
{
    *(int *)result = claim();
    pthread_barrier_wait(&claimed);
    pause();
    return NULL;
}

static int claim_in_new_thread(void)
{
    int result;
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, claim_and_stay, &result) == 0);
    pthread_barrier_wait(&claimed);
    return result;
}

static void check_thread_limit(int (*call)(void), unsigned limit)
{
    claim = call;
    taken_slots = limit - 1;
    pthread_barrier_init(&claimed, NULL, 2);
    CHECK_EQUAL(claim_in_new_thread(), 0);
    CHECK_REFUSED(claim_in_new_thread());
}

static void threads_with_an_alternate_stack(void)
{
    check_thread_limit(unspool_crash_attach_thread, UNSPOOL_CRASH_STACKS_MAX);
}

static int raise_and_look(void)
{
    int stop = 0;
    unspool_frame frames[8];
    unspool_exception_raise(&stop);
    unspool_exception_get_frames(frames, LENGTH(frames), &stop);
    char **lines;
    CHECK(unspool_exception_strings(UNSPOOL_PRINT_RAW, &lines) > !stop);
    CHECK(strstr(lines[!stop], stop ? "past a limit" : "raised at"));
    return stop;
}

static void threads_with_an_exception_buffer(void)
{
    CHECK_EQUAL(unspool_exception_enable(true), 0);
    check_thread_limit(raise_and_look, UNSPOOL_EXCEPTION_THREADS_MAX);
}

static int note_and_look(void)
{
    char **lines;
    unspool_ring_note("call");
    int count = unspool_ring_strings(UNSPOOL_PRINT_RAW, &lines);
    return count == 1 ? 0 : count < 0 ? count : UNSPOOL_ERROR_NOT_FOUND;
}

static void threads_with_a_ring(void)
{
    CHECK_EQUAL(unspool_ring_enable(1), 0);
    check_thread_limit(note_and_look, UNSPOOL_RING_THREADS_MAX);
}

/* What an interpreter with a damaged, circular list of calls would do. */
static int add_calls_for_ever(void *name_size, const unspool_cursor *cursor,
                              unspool_script_walk *walk)
{
    (void)cursor;
    const char *name = text_of_length(*(const size_t *)name_size);
    char file[16];
    for (unsigned number = 0;; number++) {
        memset(file, 0, sizeof file);
        for (unsigned left = number, i = 0; name[0] && left > 0; left /= 64)
            file[i++] = (char)('0' + left % 64);
        if (unspool_script_add(walk, name, file, 1) != 0)
            return 0;
    }
}

struct script_tally {
    unspool_space *space;
    size_t named;
    size_t name_size;
};

static int count_until_unnamed(void *data, const unspool_frame *frame)
{
    struct script_tally *tally = data;
    unspool_location location;
    if (unspool_script_location(tally->space, frame, &location, NULL) != 0)
        return 1;
    tally->name_size = location.function ? strlen(location.function) : 0;
    tally->named++;
    return 0;
}

static struct script_tally walk_endless_script(size_t name_size, int expected_stop)
{
    struct script_tally tally = {0};
    CHECK_EQUAL(unspool_space_open_snapshot(UNSPOOL_ARCH_X86_64, NULL, &tally.space), 0);
    const unspool_script_range range = {CODE, CODE + 2};
    const unspool_script_runtime runtime = {.size = sizeof runtime,
                                            .ranges = &range,
                                            .range_count = 1,
                                            .expand = add_calls_for_ever,
                                            .data = &name_size};
    CHECK(unspool_script_register(tally.space, &runtime) > 0);
    unspool_cursor cursor = cursor_at_code(tally.space);
    CHECK_EQUAL(unspool_walk(&cursor, 0, count_until_unnamed, &tally), expected_stop);
    unspool_space_close(tally.space);
    return tally;
}

static void script_frames(void)
{
    CHECK_EQUAL(walk_endless_script(0, UNSPOOL_ERROR_LIMIT).named, UNSPOOL_SCRIPT_FRAMES_MAX);
}

static void script_functions(void)
{
    CHECK_EQUAL(walk_endless_script(1, 1).named, SCRIPT_RECORDS_MAX - 1);
}

static void script_names(void)
{
    struct script_tally tally = walk_endless_script(UNSPOOL_SCRIPT_NAME_MAX + 1, 1);
    CHECK_EQUAL(tally.name_size, UNSPOOL_SCRIPT_NAME_MAX);
    CHECK_EQUAL(SCRIPT_BYTES_MAX / tally.named / 8, UNSPOOL_SCRIPT_NAME_MAX / 8);
}

static void script_runtimes(void)
{
    const unspool_script_range ranges[UNSPOOL_SCRIPT_RANGES_MAX + 1] = {{CODE, CODE + 1}};
    unspool_script_runtime runtime = {.size = sizeof runtime,
                                      .ranges = ranges,
                                      .range_count = LENGTH(ranges),
                                      .expand = add_calls_for_ever};
    CHECK_REFUSED(unspool_script_register(unspool_space_local(), &runtime));
    runtime.range_count = 1;
    for (int i = 0; i < UNSPOOL_SCRIPT_RUNTIMES_MAX; i++)
        CHECK(unspool_script_register(unspool_space_local(), &runtime) > 0);
    CHECK_REFUSED(unspool_script_register(unspool_space_local(), &runtime));
}

static void the_frames_of_a_stack_id(void)
{
    static void *pcs[UNSPOOL_STACK_ID_FRAMES_MAX + 1];
    unspool_stack_table *table;
    int stop = 0;
    CHECK_EQUAL(unspool_stack_table_open(1 << 20, &table), 0);
    int id = unspool_stack_id_of(table, pcs, LENGTH(pcs), 0);
    CHECK_EQUAL(unspool_stack_id_frames(table, id, pcs, LENGTH(pcs), &stop),
                UNSPOOL_STACK_ID_FRAMES_MAX);
    CHECK_EQUAL(stop, UNSPOOL_ERROR_TRUNCATED);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(steps_that_do_not_move_up),
        LIVE_CASE(an_expression),
        LIVE_CASE(a_copied_fde),
        LIVE_CASE(an_arm_frame),
        LIVE_CASE(the_path_of_a_mapping),
        LIVE_CASE(modules),
        LIVE_CASE(cache_entries),
        LIVE_CASE(a_registration),
        LIVE_CASE(states_in_the_builder),
        LIVE_CASE(declared_types),
        LIVE_CASE(the_text_and_stack_of_an_event),
        LIVE_CASE(the_frames_of_an_exception),
        LIVE_CASE(the_frames_of_a_stack_id),
        LIVE_CASE(script_frames),
        LIVE_CASE(script_functions),
        LIVE_CASE(script_names),
        LIVE_CASE(script_runtimes),
        LIVE_CASE(calls_in_a_ring),
        LIVE_CASE(threads_with_an_alternate_stack),
        LIVE_CASE(threads_with_an_exception_buffer),
        LIVE_CASE(threads_with_a_ring),
    };
    cap();
    return live_main(argc, argv, cases, LENGTH(cases));
}
