/* The harness for tests that walk their own stack. It needs only libc, so that they also run on
 * cross-built, static and musl hosts. What a walk must report comes from the compiler: each
 * function on the way down notes its own return address. */
#ifndef UNSPOOL_TESTS_LIVE_H
#define UNSPOOL_TESTS_LIVE_H

#include <signal.h>

#include "unspool.h"

/* Keeps a function whole: one body, one name and a frame of its own. */
#if __has_attribute(noipa)
#define KEEP __attribute__((noipa, used))
#else
#define KEEP __attribute__((noinline, used))
#endif

/* qemu-user enters x86 handlers with a misaligned stack. */
#if defined(__x86_64__) || defined(__i386__)
#define HANDLER KEEP __attribute__((force_align_arg_pointer))
#else
#define HANDLER KEEP
#endif

#define RETURN_ADDRESS() ((uintptr_t)__builtin_return_address(0))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define FAIL(...) live_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))
#define CHECK_EQUAL(actual, expected)                                                              \
    live_check_equal(__FILE__, __LINE__, #actual, (uint64_t)(actual), (uint64_t)(expected))

struct live_case {
    const char *name;
    void (*run)(void);
};

// clang-format off
#define LIVE_CASE(function) {#function, function}
// clang-format on

/* Runs each case in a child of its own, so that each starts with the process's first walk and a
 * hang or a crash fails that case alone. An argument names one case to run without a child. */
int live_main(int argc, char **argv, const struct live_case *cases, size_t count);

_Noreturn void live_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void live_check_equal(const char *file, int line, const char *what, uint64_t actual,
                      uint64_t expected);

/* Ends a case that cannot return. */
_Noreturn void live_pass(void);

/* Installs an SA_SIGINFO handler that may nest, with more `flags`. */
void live_handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags);

/* Calls `function` with 0 in a new thread, and waits for it. */
void live_run_in_thread(void (*function)(uintptr_t));

/* The path of the plug-in built from tests/support/plugin.c with this number, in a static buffer.
 */
const char *live_plugin_path(int number);

/* The next number of a sequence that depends on the first `*state` alone. */
uint64_t live_random(uint64_t *state);

/* A frame that the walk must report. Frames are expected outermost first, for each thread. */
struct expected_frame {
    uint64_t pc;
    const char *name; /* NULL: any. "": it must have none. */
    unspool_method method;
    bool check_method;
    bool interrupted;
    bool is_past_fault; /* The CPU has left the pc after the instruction that was at fault. */
    void (*inspect)(unspool_cursor *cursor); /* May be NULL. */
};

struct expected_frame *expect(uint64_t pc);
struct expected_frame *expect_named(uint64_t pc, const char *name);
struct expected_frame *expect_found_by(uint64_t pc, unspool_method method);

/* Expects the frame that a signal interrupted at `pc`, then the trampoline that its handler will
 * return to. Returns the first. */
struct expected_frame *expect_signal(uint64_t pc, uint64_t trampoline);

/* Forgets all but the outermost `count` expected frames. */
void expect_only(size_t count);

/* Says that the stack holds nothing beyond the outermost expected frame. */
void expect_nothing_beyond(void);

/* Holds the cursor and the one-call backtrace, cold and warm, to the expected frames. */
void check_walk(void);

/* The two ways to walk, for tests that try both. */
enum walk_api {
    WALK_BACKTRACE,
    WALK_CURSOR,
    WALK_API_COUNT
};

/* Stores the pcs from the caller's frame outward. `stop` may be NULL. */
size_t live_walk(enum walk_api api, void **pcs, size_t capacity, int *stop);

/* Returns where `pc` first is among `count` pcs, or `count`. */
size_t live_find(void *const *pcs, size_t count, uint64_t pc);

#endif
