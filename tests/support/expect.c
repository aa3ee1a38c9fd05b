/* Holds walks to the frames that a live test expects. */
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/live.h"
#include "unspool/symbol.h"

enum {
    EXPECTED_LIMIT = 32,
    /* The harness and the C library's start-up code lie beyond the expected frames. */
    OUTER_FRAME_LIMIT = 8,
    TRACE_LIMIT = EXPECTED_LIMIT + OUTER_FRAME_LIMIT,
};

static _Thread_local struct expected_frame expected[EXPECTED_LIMIT];
static _Thread_local size_t expected_count;
static _Thread_local bool nothing_beyond;

#if defined(__x86_64__) && !defined(__GLIBC__)
/* Replaces musl's, which has no unwind table, so that a walk can leave a handler. */
KEEP int raise(int signal)
{
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(SYS_tkill), "D"(gettid()), "S"(signal)
                     : "rcx", "r11", "memory");
    return result ? -1 : 0;
}
#endif

struct expected_frame *expect(uint64_t pc)
{
    CHECK(expected_count < EXPECTED_LIMIT);
    expected[expected_count] = (struct expected_frame){.pc = pc};
    return &expected[expected_count++];
}

struct expected_frame *expect_named(uint64_t pc, const char *name)
{
    struct expected_frame *frame = expect(pc);
    frame->name = name;
    return frame;
}

struct expected_frame *expect_found_by(uint64_t pc, unspool_method method)
{
    struct expected_frame *frame = expect(pc);
    frame->method = method;
    frame->check_method = true;
    return frame;
}

struct expected_frame *expect_signal(uint64_t pc, uint64_t trampoline)
{
    struct expected_frame *frame = expect_found_by(pc, UNSPOOL_METHOD_SIGNAL_FRAME);
    frame->interrupted = true;
    expect(trampoline);
    return frame;
}

void expect_only(size_t count)
{
    expected_count = count;
}

void expect_nothing_beyond(void)
{
    nothing_beyond = true;
}

/* ARM keeps the instruction set in bit 0 of a pc, but not in the address that a signal reports. */
static uint64_t code_address(uint64_t pc)
{
#ifdef __arm__
    pc &= ~UINT64_C(1);
#endif
    return pc;
}

static void check_name(const unspool_frame *frame, const char *want)
{
    char name[64] = "";
    int result = unspool_function_name(unspool_space_local(), frame->lookup_address, name,
                                       sizeof name, NULL);
    if (want[0] ? result != 0 || strcmp(name, want) != 0 : result != UNSPOOL_ERROR_NOT_FOUND)
        FAIL("%#" PRIx64 " is named '%s' (result %d), want '%s'", frame->pc, name, result, want);
}

static void check_frame(unspool_cursor *cursor, const struct expected_frame *want, size_t number)
{
    unspool_frame frame;
    unspool_cursor_frame(cursor, &frame);
    if (code_address(frame.pc) != code_address(want->pc))
        FAIL("frame %zu is at %#" PRIx64 ", want %#" PRIx64, number, frame.pc, want->pc);
    if (want->check_method && frame.method != want->method)
        FAIL("frame %zu was found by %s, want %s", number, unspool_method_name(frame.method),
             unspool_method_name(want->method));
    if (want->interrupted) {
        CHECK(frame.interrupted);
        CHECK_EQUAL(frame.lookup_address, code_address(want->pc) - want->is_past_fault);
    }
    if (want->name)
        check_name(&frame, want->name);
    if (want->inspect)
        want->inspect(cursor);
}

#if defined(__GLIBC__) && defined(__arm__)
static pthread_t main_thread;

__attribute__((constructor)) static void note_main_thread(void)
{
    main_thread = pthread_self();
}
#endif

static void check_end(size_t frames_beyond, int stop)
{
    CHECK(frames_beyond <= (nothing_beyond ? 0 : OUTER_FRAME_LIMIT));
#if defined(__GLIBC__) && defined(__arm__)
    /* start_thread has no EXIDX entry. */
    bool described = !nothing_beyond && pthread_equal(pthread_self(), main_thread);
#elif defined(__GLIBC__)
    bool described = !nothing_beyond;
#else
    bool described = false; /* musl's start-up code has no unwind tables. */
#endif
    if (stop != 0 && (described || stop != UNSPOOL_ERROR_NO_UNWIND_DATA))
        FAIL("the walk stopped with '%s'", unspool_stop_text(stop));
}

KEEP void check_walk(void)
{
    expect(RETURN_ADDRESS());
    /* The rounds alternate, so that each kind of walk meets what the other has cached. */
    for (int round = 0; round < 3; round++) {
        void *pcs[TRACE_LIMIT];
        int stop;
        size_t count = unspool_backtrace(pcs, TRACE_LIMIT, 1, &stop);
        for (size_t i = 0; i < expected_count; i++) {
            uint64_t want = expected[expected_count - 1 - i].pc;
            if (i >= count || code_address((uintptr_t)pcs[i]) != code_address(want))
                FAIL("backtrace %d: entry %zu of %zu is %p, want %#" PRIx64 " (%s)", round, i,
                     count, i < count ? pcs[i] : NULL, want, unspool_stop_text(stop));
        }
        check_end(count - expected_count, stop);

        unspool_cursor cursor;
        unspool_cursor_init(&cursor);
        for (size_t i = 0; i < count; i++) {
            CHECK_EQUAL(unspool_step(&cursor), 1);
            CHECK_EQUAL(unspool_cursor_pc(&cursor), (uintptr_t)pcs[i]);
            if (i < expected_count)
                check_frame(&cursor, &expected[expected_count - 1 - i], i);
        }
        CHECK_EQUAL(unspool_step(&cursor), stop);
    }
    expected_count--;
}

KEEP size_t live_walk(enum walk_api api, void **pcs, size_t capacity, int *stop)
{
    size_t count = 0;
    int result;
    if (api == WALK_BACKTRACE) {
        count = unspool_backtrace(pcs, capacity, 1, &result);
    } else {
        unspool_cursor cursor;
        unspool_cursor_init(&cursor);
        while ((result = unspool_step(&cursor)) > 0 && count < capacity)
            pcs[count++] = (void *)(uintptr_t)unspool_cursor_pc(&cursor);
    }
    if (stop)
        *stop = result > 0 ? UNSPOOL_ERROR_TRUNCATED : result;
    return count;
}

size_t live_find(void *const *pcs, size_t count, uint64_t pc)
{
    size_t i = 0;
    while (i < count && code_address((uintptr_t)pcs[i]) != code_address(pc))
        i++;
    return i;
}
