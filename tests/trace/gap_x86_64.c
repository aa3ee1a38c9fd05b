/* What the log says of a frame of generated code that lies between the program's own segments. */
#include "trace/support.h"

#include <string.h>
#include <sys/mman.h>

#include "unspool.h"

static unspool_frame frames[32];
static size_t frame_count;

static KEEP void log_and_walk(void)
{
    unspool_cursor cursor;
    unspool_trace_message("here");
    unspool_cursor_init(&cursor);
    frame_count = unspool_cursor_backtrace(&cursor, frames, sizeof frames / sizeof *frames, NULL);
}

/* The program is linked with room between its segments. */
static void *map_in_gap(void)
{
    unspool_module program;
    assert_int_equal(unspool_space_module(unspool_space_local(), (uintptr_t)frames, &program), 0);
    for (uint64_t address = program.start; address < program.end; address += 4096) {
        void *page = mmap((void *)address, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, /* NOLINT */
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if ((uintptr_t)page == address)
            return page;
        if (page != MAP_FAILED)
            munmap(page, 4096);
    }
    fail_msg("the program has no gap");
    return NULL;
}

static void a_frame_in_a_gap_has_no_module_and_keeps_its_doubt(void **state)
{
    (void)state;
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; pop %rdx; jmp *%rdx */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0x5a, 0xff, 0xe2};
    void (*call)(void (*)(void)) = memcpy(map_in_gap(), code, sizeof code);
    unspool_space_set_fallbacks(unspool_space_local(), UNSPOOL_FALLBACK_FRAME_POINTER);
    start_log(UNSPOOL_TRACE_USER, UNSPOOL_TRACE_USER);
    call(log_and_walk);

    /* Frames are logged outermost first. */
    const struct contents *log = stop_and_read_log();
    assert_int_equal(count_events(log, UNSPOOL_EVENT_FRAME), frame_count);
    assert_int_equal(frames[2].method, UNSPOOL_METHOD_FRAME_POINTER);
    assert_true(frames[2].doubtful);
    for (size_t i = 1; i < frame_count; i++) {
        const uint64_t *values = find_event(log, UNSPOOL_EVENT_FRAME, frame_count - 1 - i)->values;
        assert_int_equal(values[2] == 0, i == 1);
        assert_int_equal(values[3] == frames[i].lookup_address, i == 1);
        assert_int_equal(values[4], frames[i].method);
        assert_int_equal(values[5], frames[i].doubtful ? UNSPOOL_LOG_FRAME_DOUBTFUL : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACE_TEST(a_frame_in_a_gap_has_no_module_and_keeps_its_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
