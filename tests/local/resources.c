/* What a local walk may not use: the heap, locks, descriptors, much stack or much memory. It
 * needs glibc and a real kernel. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/plugin.h"
#include "unspool/symbol.h"

enum {
    STACK_BUDGET = 4096,
    RESIDENT_BUDGET_KIB = 1024
};

static _Thread_local volatile int unsafe_calls;

void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size),
    *__libc_realloc(void *block, size_t size);

void *malloc(size_t size)
{
    unsafe_calls++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    unsafe_calls++;
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    unsafe_calls++;
    return __libc_realloc(block, size);
}

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    unsafe_calls++;
    return ((__typeof__(&dl_iterate_phdr))dlsym(RTLD_NEXT, "dl_iterate_phdr"))(visit, data);
}

/* What the handler does. Its state is static, so that the stack holds only the library's frames. */
static enum task {
    IDLE,
    BACKTRACE,
    CURSOR,
    NAME,
    TASK_COUNT
} task;
static void *pcs[64];
static size_t count;
static char name[64];

static HANDLER void on_signal(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    static unspool_cursor cursor;
    unsafe_calls = 0;
    errno = EDOM;
    if (task == BACKTRACE) {
        count = unspool_backtrace(pcs, LENGTH(pcs), 0, NULL);
    } else if (task == CURSOR) {
        unspool_cursor_init(&cursor);
        for (count = 0; count < LENGTH(pcs) && unspool_step(&cursor) > 0; count++)
            pcs[count] = (void *)(uintptr_t)unspool_cursor_pc(&cursor);
    } else if (task == NAME) {
        unspool_function_name(unspool_space_local(), (uintptr_t)on_signal, name, sizeof name, NULL);
    }
    CHECK(unsafe_calls == 0 && errno == EDOM);
}

static KEEP void run_in_handler(enum task what)
{
    task = what;
    live_handle(SIGUSR1, on_signal, SA_ONSTACK);
    raise(SIGUSR1);
    if (what == NAME)
        CHECK(strcmp(name, "on_signal") == 0);
    else if (what != IDLE)
        CHECK(live_find(pcs, count, RETURN_ADDRESS()) < count);
}

static void run_every_task(uintptr_t unused)
{
    (void)unused;
    for (int what = 0; what < TASK_COUNT; what++)
        run_in_handler(what);
}

static int open_descriptors(void)
{
    int open = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        open += fcntl(descriptor, F_GETFD) >= 0;
    return open;
}

static void no_heap_lock_errno_or_descriptor(void)
{
    struct plugin plugin;
    plugin_open(&plugin, 1);
    CHECK(unsafe_calls > 0); /* The counting works. */

    int descriptors = open_descriptors();
    run_every_task(0);
    live_run_in_thread(run_every_task);
    plugin.enter(run_every_task);
    CHECK_EQUAL(open_descriptors(), descriptors);
}

static size_t stack_used_by(enum task what)
{
    enum {
        PAINT = 0xa5
    };
    static _Alignas(64) unsigned char stack[1 << 17];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    memset(stack, PAINT, sizeof stack);
    run_in_handler(what);
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    return sizeof stack - untouched;
}

static void check_stack_budget(enum task what)
{
    size_t idle = stack_used_by(IDLE), most = 0;
    for (int round = 0; round < 3; round++) {
        size_t used = stack_used_by(what) - idle;
        if (used == 0 || used >= STACK_BUDGET)
            FAIL("call %d took %zu bytes of stack", round, used);
        most = used > most ? used : most;
    }
    dprintf(STDOUT_FILENO, "at most %zu bytes of stack\n", most);
}

static void a_backtrace_takes_under_4_kib_of_stack(void)
{
    check_stack_budget(BACKTRACE);
}

static void a_step_takes_under_4_kib_of_stack(void)
{
    check_stack_budget(CURSOR);
}

static void a_name_takes_under_4_kib_of_stack(void)
{
    check_stack_budget(NAME);
}

static void check_stack_budget_here(uintptr_t unused)
{
    (void)unused;
    check_stack_budget(BACKTRACE);
}

static void do_nothing(uintptr_t unused)
{
    (void)unused;
}

static void a_plugin_takes_no_more_stack(void)
{
    struct plugin plugin;
    plugin_open(&plugin, 3);
    plugin.enter(check_stack_budget_here);
}

/* Once there has been a second thread, a plug-in's tables are copied. */
static void a_copied_plugin_takes_no_more_stack(void)
{
    live_run_in_thread(do_nothing);
    a_plugin_takes_no_more_stack();
}

/* Reads a figure in KiB from a file such as /proc/self/status. */
static long proc_figure(const char *path, const char *label)
{
    char text[4096] = "";
    int descriptor = open(path, O_RDONLY);
    CHECK(descriptor >= 0 && read(descriptor, text, sizeof text - 1) > 0);
    close(descriptor);
    const char *line = strstr(text, label);
    CHECK(line != NULL);
    return strtol(line + strlen(label), NULL, 10);
}

enum {
    THREADS = 300
};
static pthread_barrier_t barrier;

static KEEP void walk_at_depth(int depth)
{
    if (depth > 0)
        walk_at_depth(depth - 1);
    void *trace[64];
    for (int round = 0; round < 2 * WALK_API_COUNT; round++)
        CHECK(live_walk(round % WALK_API_COUNT, trace, LENGTH(trace), NULL) > 2);
}

static KEEP void touch_stack(void)
{
    char block[1 << 15];
    ESCAPE(memset(block, 1, sizeof block));
}

static void *walk_between_barriers(void *unused)
{
    touch_stack();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    walk_at_depth(20);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void hundreds_of_threads_add_under_1_mib(void)
{
    CHECK(pthread_barrier_init(&barrier, NULL, THREADS + 1) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, walk_between_barriers, NULL) == 0);
    }
    pthread_barrier_wait(&barrier);
    /* Pages of files are shared, and how many the kernel maps around a fault varies by run. */
    long before = proc_figure("/proc/self/smaps_rollup", "Anonymous:");
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    long added = proc_figure("/proc/self/smaps_rollup", "Anonymous:") - before;
    if (added >= RESIDENT_BUDGET_KIB)
        FAIL("walking added %ld KiB", added);
}

static void the_first_walk_needs_no_memory_or_descriptor(void)
{
    touch_stack();
    rlim_t size = (rlim_t)proc_figure("/proc/self/status", "VmSize:") * 1024;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){size, size}) == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    run_in_handler(BACKTRACE);
    run_in_handler(CURSOR);

    int result = unspool_cache_resize(unspool_space_local(), UNSPOOL_CACHE_ENTRIES_MAX);
    CHECK_EQUAL(result, UNSPOOL_ERROR_NO_MEMORY);
    run_in_handler(BACKTRACE);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(no_heap_lock_errno_or_descriptor),
        LIVE_CASE(a_backtrace_takes_under_4_kib_of_stack),
        LIVE_CASE(a_step_takes_under_4_kib_of_stack),
        LIVE_CASE(a_name_takes_under_4_kib_of_stack),
        LIVE_CASE(a_plugin_takes_no_more_stack),
        LIVE_CASE(a_copied_plugin_takes_no_more_stack),
        LIVE_CASE(hundreds_of_threads_add_under_1_mib),
        LIVE_CASE(the_first_walk_needs_no_memory_or_descriptor),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
