/* Checks the text format for frames, folding, and a thread's view of its own stack. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/compiler.h"
#include "print/print.h"

static void check_format(size_t size, const char *module, const unspool_location *location,
                         const char *want)
{
    char line[128];
    assert_int_equal(unspool_format_location(line, size, module, 0x43a0, location), strlen(want));
    assert_string_equal(line, want);
}

static void each_state_of_knowledge_has_its_form(void **unused)
{
    (void)unused;
    unspool_location location = {.function = "main"};
    check_format(128, NULL, NULL, "???[0x43a0]");
    check_format(128, "tests/example", NULL, "???[tests/example +0x43a0]");
    check_format(128, "tests/example", &location, "main (tests/example +0x43a0)");
    location = (unspool_location){.function = "f", .file = "/src/a.c", .line = 9, .inlined = true};
    check_format(128, "tests/example", &location, "f (/src/a.c:9) [inlined]");
}

static void control_characters_stay_text(void **unused)
{
    (void)unused;
    unspool_location location = {.function = "a\n\033\xc2\x9b\xc3\xa9"};
    check_format(128, "\x7f", &location, "a\\x0a\\x1b\\xc2\\x9b\xc3\xa9 (\\x7f +0x43a0)");
}

static void a_long_name_gives_way_to_the_place(void **unused)
{
    (void)unused;
    unspool_location location = {.function = "abc\xc3\xa9ghijk", .file = "a.c", .line = 9};
    check_format(19, NULL, &location, "abc\xc3\xa9ghijk (a.c:9)");
    check_format(17, NULL, &location, "abc\xc3\xa9... (a.c:9)");
    check_format(16, NULL, &location, "abc... (a.c:9)");
    check_format(3, NULL, &location, "ab");
    assert_int_equal(unspool_format_location(NULL, 0, NULL, 0, &location), 0);
}

/* Rebuilds a stack from the lines that describe it. Frames that were left out become 0. */
struct rebuilt {
    uint64_t addresses[20000];
    size_t count;
    size_t lines;
};

static int rebuild(void *data, const char *line)
{
    struct rebuilt *stack = data;
    char *rest = NULL;
    stack->lines++;
    assert_int_equal(strtoul(strchr(line, '#') + 1, &rest, 10), stack->count);
    if (line[0] == '#') {
        stack->addresses[stack->count++] = strtoul(strchr(rest, '[') + 1, NULL, 16);
        return 0;
    }
    size_t last = strtoul(strchr(rest, '#') + 1, &rest, 10);
    size_t period = strstr(rest, "the frame") ? 1 : strtoul(rest + strlen(" repeat the"), NULL, 10);
    for (; stack->count <= last; stack->count++)
        stack->addresses[stack->count] = period ? stack->addresses[stack->count - period] : 0;
    return 0;
}

static unspool_frame frames[20000];

/* Returns how many lines the folded stack takes. */
static size_t check_folding(size_t count, bool whole)
{
    static struct rebuilt stack;
    memset(&stack, 0, sizeof stack);
    assert_int_equal(unspool_format_frames(unspool_space_local(), NULL, frames, count,
                                           UNSPOOL_PRINT_RAW | UNSPOOL_PRINT_FOLD, rebuild, &stack),
                     0);
    assert_int_equal(stack.count, count);
    for (size_t i = 0; i < count; i++) {
        if (whole || stack.addresses[i] != 0 || i < 100 || i > count - 100)
            assert_int_equal(stack.addresses[i], frames[i].lookup_address);
    }
    return stack.lines;
}

static void a_cycle_of_any_period_is_written_once(void **unused)
{
    (void)unused;
    for (size_t period = 1; period <= FOLD_PERIOD; period++) {
        for (size_t i = 0; i < 1000; i++)
            frames[i].lookup_address = i == 0 || i == 999 ? 1000 : 1 + i % period;
        assert_int_equal(check_folding(1000, true), period + 3);
    }
}

static void folding_never_changes_a_frame(void **unused)
{
    (void)unused;
    unsigned seed = 1;
    for (int round = 0; round < 40; round++) {
        size_t count = round % 2 ? FOLD_FRAMES : sizeof frames / sizeof *frames;
        for (size_t i = 0, period = 1; i < count; i++) {
            bool strays = rand_r(&seed) % (2 + round) == 0 || period > i;
            frames[i].lookup_address =
                strays ? 1 + (unsigned)rand_r(&seed) % 3 : frames[i - period].lookup_address;
            period = strays ? 1 + (unsigned)rand_r(&seed) % 9 : period;
        }
        assert_true(check_folding(count, count <= FOLD_FRAMES) < 2 * (size_t)FOLD_FRAMES);
    }
}

static int refuse(void *calls, const char *line)
{
    ++*(int *)calls;
    return line[0] == '#' ? UNSPOOL_ERROR_IO : 0;
}

static void a_handler_can_stop_the_listing(void **unused)
{
    (void)unused;
    int calls = 0;
    assert_int_equal(
        unspool_format_frames(unspool_space_local(), NULL, frames, 9, 0, refuse, &calls),
        UNSPOOL_ERROR_IO);
    assert_int_equal(calls, 1);
}

static NOINLINE void strings_start_at_the_caller(void **unused)
{
    (void)unused;
    char **lines = NULL;
    char want[64];
    snprintf(want, sizeof want, "print.c:%d)", __LINE__ + 1);
    int count = unspool_stack_strings(0, &lines);
    assert_true(count > 2);
    assert_ptr_equal(strstr(lines[0], "#00: strings_start_at_the_caller ("), lines[0]);
    assert_non_null(strstr(lines[0], want));
    assert_null(lines[count]);
    free((void *)lines);
}

static int output;
static unsigned print_flags;
static int print_result;
static char *volatile handler_frame;

static void print_in_handler(int number)
{
    handler_frame = __builtin_frame_address(0);
    print_result = unspool_print_stack(output, print_flags) + number - SIGUSR1; /* NOLINT */
}

/* Returns how much stack the call took. */
static size_t print_from_signal(unsigned flags, char *text, size_t size)
{
    static char stack[128 * 1024];
    memset(stack, 0x5a, sizeof stack);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = print_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    output = memfd_create("stack", 0);
    print_flags = flags;
    errno = EDOM;
    raise(SIGUSR1);
    assert_int_equal(errno, EDOM);
    assert_int_equal(print_result, 0);
    memset(text, 0, size);
    assert_true(pread(output, text, size - 1, 0) > 0);
    close(output);
    size_t untouched = 0;
    while (stack[untouched] == 0x5a)
        untouched++;
    return (size_t)(handler_frame - stack) - untouched;
}

static void a_handler_prints_its_stack_within_the_stated_room(void **unused)
{
    (void)unused;
    char text[8192];
    assert_in_range(print_from_signal(0, text, sizeof text), 1, 20 * 1024);
    assert_ptr_equal(strstr(text, "#00: print_in_handler ("), text);
    assert_non_null(strstr(text, ": print_from_signal ("));
    assert_in_range(print_from_signal(UNSPOOL_PRINT_RAW, text, sizeof text), 1, 6 * 1024);
    assert_ptr_equal(strstr(text, "module /"), text);
    assert_non_null(strstr(text, ")\n#00: ???[/"));
    assert_int_equal(unspool_print_stack(-1, UNSPOOL_PRINT_RAW) < 0, true);
}

static int keep_line(void *text, const char *line)
{
    strcat(strcat(text, line), "\n"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
    return 0;
}

static void every_frame_that_rests_on_a_guess_is_marked(void **unused)
{
    (void)unused;
    const unspool_frame marked[] = {
        {.lookup_address = 1, .method = UNSPOOL_METHOD_INFERRED},
        {.lookup_address = 2, .method = UNSPOOL_METHOD_GUESS, .doubtful = true},
        {.lookup_address = 3, .method = UNSPOOL_METHOD_CFI, .doubtful = true},
        {.lookup_address = 4, .method = UNSPOOL_METHOD_INFERRED, .doubtful = true},
        {.lookup_address = 5, .method = UNSPOOL_METHOD_FRAME_POINTER, .doubtful = true},
        {.lookup_address = 6, .method = UNSPOOL_METHOD_CFI},
    };
    for (unsigned flags = 0; flags <= UNSPOOL_PRINT_FOLD; flags += UNSPOOL_PRINT_FOLD) {
        char text[512] = "";
        unspool_format_frames(unspool_space_local(), NULL, marked, 6, flags, keep_line, text);
        assert_string_equal(text, "#00: ???[0x1] [inferred]\n#01: ???[0x2] [guess]\n"
                                  "#02: ???[0x3] [guess]\n#03: ???[0x4] [inferred] [guess]\n"
                                  "#04: ???[0x5] [frame pointer]\n#05: ???[0x6]\n");
    }
}

/* Reads the first number in a file of /proc/self that follows `label`. */
static long read_own_figure(const char *path, const char *label)
{
    char text[4096] = "";
    int file = open(path, O_RDONLY);
    assert_true(read(file, text, sizeof text - 1) > 0);
    close(file);
    return strtol(strstr(text, label) + strlen(label), NULL, 10);
}

static int lowest_free_descriptor(void)
{
    int descriptor = open("/dev/null", O_WRONLY);
    close(descriptor);
    return descriptor;
}

static sigjmp_buf time_out;
static volatile sig_atomic_t jumps;

enum {
    JUMPS = 500
};

static void jump_out(int number)
{
    (void)number;
    if (++jumps <= JUMPS)
        siglongjmp(time_out, 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): each depth leaves its loan at another address. */
static NOINLINE void print_at_depth(int depth, unsigned flags)
{
    if (depth > 0)
        print_at_depth(depth - 1, flags);
    else
        unspool_print_stack(output, flags);
    __asm__ volatile("");
}

static void a_handler_that_jumps_out_leaks_nothing(void **unused)
{
    (void)unused;
    output = open("/dev/null", O_WRONLY);
    int free_descriptor = lowest_free_descriptor();
    print_at_depth(0, 0);
    long size = read_own_figure("/proc/self/status", "VmSize:");
    signal(SIGALRM, jump_out);
    if (sigsetjmp(time_out, 1) == 0)
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    while (jumps <= JUMPS)
        print_at_depth(jumps % 3, (unsigned)jumps % 4);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_int_equal(lowest_free_descriptor(), free_descriptor);
    /* Each depth may keep a workspace. One lost at each jump would come to 14 MiB or more. */
    assert_in_range(read_own_figure("/proc/self/status", "VmSize:") - size, 0, 1024);
    close(output);
}

static void *print_many_stacks(void *unused)
{
    for (int i = 0; i < 50; i++) {
        char **lines = NULL;
        bool is_right = unspool_stack_strings(0, &lines) > 0 &&
                        strstr(lines[0], "#00: print_many_stacks (") == lines[0];
        free((void *)lines);
        if (!is_right)
            return "a wrong line";
    }
    return unused;
}

static void threads_print_at_once(void **unused)
{
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, print_many_stacks, NULL);
    for (size_t i = 0; i < 4; i++) {
        pthread_join(threads[i], unused);
        assert_null(*unused);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_of_knowledge_has_its_form),
        cmocka_unit_test(control_characters_stay_text),
        cmocka_unit_test(a_long_name_gives_way_to_the_place),
        cmocka_unit_test(a_cycle_of_any_period_is_written_once),
        cmocka_unit_test(folding_never_changes_a_frame),
        cmocka_unit_test(a_handler_can_stop_the_listing),
        cmocka_unit_test(strings_start_at_the_caller),
        cmocka_unit_test(a_handler_prints_its_stack_within_the_stated_room),
        cmocka_unit_test(every_frame_that_rests_on_a_guess_is_marked),
        cmocka_unit_test(a_handler_that_jumps_out_leaks_nothing),
        cmocka_unit_test(threads_print_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
