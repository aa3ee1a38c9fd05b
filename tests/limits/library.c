/* Past each limit that only the API can reach, the library says so, in a second of CPU time and 256
 * MiB of address space. */
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/tenancy.h"
#include "cfi/exidx.h"
#include "remote/area.h"
#include "remote/fde.h"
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

/* Each case is a child of its own, so it has the whole second. */
static void cap(void)
{
    CHECK(setrlimit(RLIMIT_CPU, &(struct rlimit){1, 1}) == 0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}) == 0);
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

/* DETOURS_LIMIT. No frame repeats, so the search for a circle cannot end this walk. */
static void steps_that_do_not_move_up(void)
{
    const unspool_jit_code code = {sizeof code, .start = CODE, .end = CODE + 8, .step = step_down};
    CHECK_EQUAL(unspool_jit_add(&code), 0);
    unspool_cursor cursor = cursor_at_code(unspool_space_local());
    for (int i = 0; i < 4096; i++)
        CHECK_EQUAL(unspool_step(&cursor), 1);
    CHECK_EQUAL(unspool_step(&cursor), UNSPOOL_ERROR_NO_PROGRESS);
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
    const struct exidx_table table = {region_over(image, 8), 0, 2 * CODE, &memory};
    struct cfi_rule rules[CFI_TRACKED_COLUMNS];
    struct cfi_row row = {.rules = rules, .capacity = CFI_TRACKED_COLUMNS};
    int error = exidx_find_row(&table, CODE, &(struct exidx_procedure){0}, &row);
    return error ? error : (int)row.cfa_offset;
}

/* FRAME_SIZE_LIMIT */
static void an_arm_frame(void)
{
    CHECK_EQUAL(find_arm_frame_of(512 << 20), 512 << 20);
    CHECK_EQUAL(find_arm_frame_of((512 << 20) + 4), UNSPOOL_ERROR_BAD_CFI);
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

/* UNSPOOL_TRACE_FIELDS_MAX and TYPE_TEXT_MAX, which counts a terminator between the two strings. */
static void declared_types(void)
{
    CHECK_REFUSED(unspool_trace_declare("type", "a,b,c,d,e", false));
    CHECK_REFUSED(unspool_trace_declare(text_of_length(120), "a,b,c,d", false));
    for (int i = 0; i < UNSPOOL_TRACE_TYPES_MAX; i++)
        CHECK(unspool_trace_declare(text_of_length(119), "a,b,c,d", false) > 0);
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

void *__real_tenancy_claim(struct tenancy *tenancy);

void *__wrap_tenancy_claim(struct tenancy *tenancy)
{
    const uint64_t main_thread = (uint64_t)getpid() << 32 | (uint32_t)getpid();
    for (; taken_slots > 0; taken_slots--)
        tenancy->owners[tenancy->used++] = main_thread;
    return __real_tenancy_claim(tenancy);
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
    CHECK(unspool_exception_strings(UNSPOOL_PRINT_RAW, &lines) > 0);
    CHECK(strstr(lines[0], stop ? "past a limit" : "raised at"));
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

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(steps_that_do_not_move_up),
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
        LIVE_CASE(calls_in_a_ring),
        LIVE_CASE(threads_with_an_alternate_stack),
        LIVE_CASE(threads_with_an_exception_buffer),
        LIVE_CASE(threads_with_a_ring),
    };
    cap();
    return live_main(argc, argv, cases, LENGTH(cases));
}
