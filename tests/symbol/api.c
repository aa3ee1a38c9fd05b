/* The public calls for naming, in a live process. api.sh builds the files that this reads. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "unspool/symbol.h"

#define MEASURE "_ZN8geometry7measureEi"

enum {
    THREADS = 8,
    PAINT = 0xa5,
};

/* The linker sends the library's mappings through these, which count them and can fail one. */
static atomic_long mapped_bytes;
static atomic_long mappings_until_failure;

void *__real_pages_map(size_t size);
void *__real_pages_map_file(int descriptor, size_t size);
void *__real_pages_map_file_to_write(int descriptor, size_t size);
void __real_pages_unmap(void *pages, size_t size);

void *__wrap_pages_map(size_t size)
{
    void *pages = --mappings_until_failure == 0 ? NULL : __real_pages_map(size);
    mapped_bytes += pages ? (long)size : 0;
    return pages;
}

void *__wrap_pages_map_file(int descriptor, size_t size)
{
    void *pages = --mappings_until_failure == 0 ? NULL : __real_pages_map_file(descriptor, size);
    mapped_bytes += pages ? (long)size : 0;
    return pages;
}

void *__wrap_pages_map_file_to_write(int descriptor, size_t size)
{
    void *pages =
        --mappings_until_failure == 0 ? NULL : __real_pages_map_file_to_write(descriptor, size);
    mapped_bytes += pages ? (long)size : 0;
    return pages;
}

void __wrap_pages_unmap(void *pages, size_t size)
{
    mapped_bytes -= pages ? (long)size : 0;
    __real_pages_unmap(pages, size);
}

static int warnings;

static void count_warning(void *data, const char *message)
{
    (void)data;
    (void)message;
    warnings++;
}

static unspool_symbolizer *open_symbolizer(unspool_symbolizer_options options)
{
    options.size = sizeof options;
    options.warn = count_warning;
    warnings = 0;
    unspool_symbolizer *symbolizer;
    assert_int_equal(unspool_symbolizer_open(unspool_space_local(), &options, &symbolizer), 0);
    return symbolizer;
}

static uint64_t function_in(unspool_symbolizer *symbolizer, const unspool_module *module,
                            const char *name)
{
    uint64_t address = 0;
    assert_int_equal(unspool_symbolizer_find_function(symbolizer, module, name, &address), 0);
    return address;
}

/* Loads a build of the small program. Returns the address of its static function hidden(). */
static uint64_t load(const char *path, void **library)
{
    *library = dlopen(path, RTLD_NOW);
    assert_non_null(*library);
    unspool_symbolizer *symbolizer = open_symbolizer((unspool_symbolizer_options){0});
    unspool_module module = {.path = path};
    uint64_t distance =
        function_in(symbolizer, &module, "hidden") - function_in(symbolizer, &module, "plain");
    unspool_symbolizer_close(symbolizer);
    return (uintptr_t)dlsym(*library, "plain") + distance;
}

static unsigned inner_line;

__attribute__((noinline)) static uint64_t call_site(void)
{
    __asm__ volatile("");
    return (uintptr_t)__builtin_return_address(0) - 1;
}

__attribute__((always_inline)) static inline uint64_t inlined_call_site(void)
{
    return inner_line = __LINE__, call_site();
}

static void a_chain_has_each_call_with_its_place(void **state)
{
    (void)state;
    uint64_t address = inlined_call_site();
    unsigned outer_line = __LINE__ - 1;
    unspool_symbolizer *symbolizer = open_symbolizer((unspool_symbolizer_options){0});
    const unspool_location *chain;
    assert_int_equal(unspool_symbolize(symbolizer, address, &chain), 2);
    assert_string_equal(chain[0].function, "inlined_call_site");
    assert_string_equal(chain[1].function, __func__);
    assert_string_equal(chain[1].file, __FILE__);
    assert_int_equal(chain[0].line, inner_line);
    assert_int_equal(chain[1].line, outer_line);
    assert_int_equal(chain[1].column, sizeof "    uint64_t address = ");
    assert_true(chain[0].inlined && !chain[1].inlined);
    assert_int_equal(unspool_symbolize(symbolizer, 1, &chain), 0);
    unspool_symbolizer_close(symbolizer);

    symbolizer =
        open_symbolizer((unspool_symbolizer_options){.flags = UNSPOOL_SYMBOLIZER_NO_LINES});
    assert_int_equal(unspool_symbolize(symbolizer, address, &chain), 1);
    assert_string_equal(chain[0].function, __func__);
    assert_null(chain[0].file);
    unspool_symbolizer_close(symbolizer);
}

static void expect_function(unspool_symbolizer_options options, const char *path,
                            const char *symbol, const char *function)
{
    unspool_symbolizer *symbolizer = open_symbolizer(options);
    unspool_module module = {.path = path, .bias = 0x10000};
    const unspool_location *chain;
    int count = unspool_symbolize_in_module(symbolizer, &module,
                                            function_in(symbolizer, &module, symbol), &chain);
    assert_true(count > 0);
    assert_string_equal(chain[count - 1].function, function);
    assert_string_equal(chain[count - 1].linkage_name, symbol);
    unspool_symbolizer_close(symbolizer);
}

static void names_are_qualified_or_demangled(void **state)
{
    (void)state;
    static const char *const names[][3] = {
        {MEASURE, "geometry::measure", "geometry::measure(int)"},
        {"_ZNK8geometry3box9perimeterEv", "geometry::box::perimeter",
         "geometry::box::perimeter() const"},
        {"_ZN12_GLOBAL__N_18complainEi", "(anonymous namespace)::complain",
         "(anonymous namespace)::complain(int)"},
        {"plain", "plain", "plain"},
    };
    static const char *const paths[] = {"./whole.so", "./clang.so", "./split.so", "./shared.so"};
    unspool_symbolizer_options demangling = {.demangle = unspool_demangle};
    unspool_symbolizer_options bare = {.flags = UNSPOOL_SYMBOLIZER_NO_SCOPES};
    for (size_t p = 0; p < sizeof paths / sizeof paths[0]; p++) {
        for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
            expect_function((unspool_symbolizer_options){0}, paths[p], names[i][0], names[i][1]);
            expect_function(demangling, paths[p], names[i][0], names[i][2]);
            expect_function(bare, paths[p], names[i][0], names[i][0]);
        }
    }
}

static void a_class_in_a_type_unit_is_not_called_unnamed(void **state)
{
    (void)state;
    const char *method = "_ZNK8geometry3box9perimeterEv";
    expect_function((unspool_symbolizer_options){0}, "./types.so", method, method);
    expect_function((unspool_symbolizer_options){0}, "./types.so", MEASURE, "geometry::measure");
}

static void a_short_buffer_gets_a_prefix(void **state)
{
    (void)state;
    char name[sizeof "call_site"];
    uint64_t address = (uintptr_t)call_site + 1;
    uint64_t offset = 0;
    unspool_space *space = unspool_space_local();
    assert_int_equal(unspool_function_name(space, address, name, sizeof name, NULL), 0);
    assert_string_equal(name, "call_site");
    assert_int_equal(unspool_function_name(space, address, name, sizeof name - 1, &offset),
                     UNSPOOL_ERROR_TRUNCATED);
    assert_string_equal(name, "call_sit");
    assert_int_equal(offset, 1);
    assert_int_equal(unspool_function_name(space, (uintptr_t)&warnings, name, sizeof name, NULL),
                     UNSPOOL_ERROR_NOT_FOUND);
}

static pthread_barrier_t start_line;
static uint64_t subject;

static void *name_subject(void *name)
{
    pthread_barrier_wait(&start_line);
    unspool_function_name(unspool_space_local(), subject, name, sizeof "hidden", NULL);
    return NULL;
}

static void threads_may_race_to_the_first_name(void **state)
{
    (void)state;
    for (int round = 0; round < 20; round++) {
        void *library;
        subject = load(round % 2 ? "./mini.so" : "./linked.so", &library);
        pthread_t threads[THREADS];
        char names[THREADS][sizeof "hidden"];
        pthread_barrier_init(&start_line, NULL, THREADS);
        for (int i = 0; i < THREADS; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, name_subject, names[i]), 0);
        for (int i = 0; i < THREADS; i++) {
            pthread_join(threads[i], NULL);
            assert_string_equal(names[i], "hidden");
        }
        dlclose(library);
    }
}

static void (*handler_task)(void);
static char handler_result[64];

static void on_signal(int signal)
{
    (void)signal;
    if (handler_task)
        handler_task();
}

static void task_name(void)
{
    unspool_function_name(unspool_space_local(), subject, handler_result, sizeof handler_result,
                          NULL);
}

static void task_symbolize(void)
{
    unspool_symbolizer *symbolizer;
    const unspool_location *chain;
    if (unspool_symbolizer_open(unspool_space_local(), NULL, &symbolizer) == 0 &&
        unspool_symbolize(symbolizer, subject, &chain) > 0)
        memcpy(handler_result, chain->function, strlen(chain->function) + 1);
    unspool_symbolizer_close(symbolizer);
}

static size_t stack_used_by(void (*task)(void))
{
    static unsigned char stack[128 << 10];
    memset(stack, PAINT, sizeof stack);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    handler_task = task;
    handler_result[0] = '\0';
    raise(SIGUSR1);
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    return sizeof stack - untouched;
}

static void a_handler_needs_little_stack(void **state)
{
    (void)state;
    static const char *const paths[] = {"./linked.so", "./mini.so", "./split.so", "./shared.so"};
    size_t idle = stack_used_by(NULL);
    for (size_t i = 0; i < sizeof paths / sizeof paths[0]; i++) {
        void *library;
        subject = load(paths[i], &library);
        size_t for_name = stack_used_by(task_name) - idle;
        assert_string_equal(handler_result, "hidden");
        size_t for_chain = stack_used_by(task_symbolize) - idle;
        assert_string_equal(handler_result, strstr(paths[i], "mini") ? "hidden" : "innermost");
        print_message("%s: %zu bytes for a name, %zu for a chain\n", paths[i], for_name, for_chain);
        assert_in_range(for_name, 1, 4096);
        assert_in_range(for_chain, 1, 8192);
        dlclose(library);
    }
}

static void a_lack_of_descriptors_is_not_remembered(void **state)
{
    (void)state;
    void *library;
    uint64_t address = load("./starved.so", &library);
    unspool_symbolizer *symbolizer = open_symbolizer((unspool_symbolizer_options){0});
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});

    char name[64];
    const unspool_location *chain;
    unspool_space *space = unspool_space_local();
    int static_result = unspool_function_name(space, address, name, sizeof name, NULL);
    int count = unspool_symbolize(symbolizer, address, &chain);
    unspool_function_name(space, (uintptr_t)dlsym(library, "plain"), name, sizeof name, NULL);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_true(static_result < 0 && count <= 0);
    assert_string_equal(name, "plain");

    int next_descriptor = dup(0);
    close(next_descriptor);
    assert_int_equal(unspool_function_name(space, address, name, sizeof name, NULL), 0);
    assert_int_equal(unspool_symbolize(symbolizer, address, &chain), 3);
    assert_int_equal(fcntl(next_descriptor, F_GETFD), -1);
    unspool_symbolizer_close(symbolizer);
    dlclose(library);
}

static void a_recorded_module_is_named_by_its_build_id(void **state)
{
    (void)state;
    unspool_symbolizer *symbolizer = open_symbolizer((unspool_symbolizer_options){0});
    unspool_module module = {.path = "./whole.so", .build_id = {0x12, 0x34, 0x56, 0x78}};
    module.build_id_size = 4;
    uint64_t address = function_in(symbolizer, &module, "hidden");
    module.path = "./clang.so";
    assert_int_equal(unspool_symbolizer_load(symbolizer, &module), UNSPOOL_ERROR_MISMATCH);
    module.path = "./gone.so";
    assert_int_equal(unspool_symbolizer_load(symbolizer, &module), UNSPOOL_ERROR_NOT_FOUND);
    unspool_symbolizer_close(symbolizer);

    symbolizer = open_symbolizer((unspool_symbolizer_options){.debug_path = "store"});
    const unspool_location *chain;
    assert_int_equal(unspool_symbolize_in_module(symbolizer, &module, address, &chain), 3);
    module.path = "./clang.so";
    assert_int_equal(unspool_symbolize_in_module(symbolizer, &module, address, &chain), 3);
    assert_string_equal(chain[2].function, "hidden");
    unspool_symbolizer_close(symbolizer);
}

static void a_file_that_is_cut_short_gives_a_warning(void **state)
{
    (void)state;
    unspool_symbolizer *symbolizer = open_symbolizer((unspool_symbolizer_options){0});
    unspool_module module = {.path = "./doomed.so"};
    uint64_t address = function_in(symbolizer, &module, "hidden");
    assert_int_equal(truncate(module.path, 0), 0);
    const unspool_location *chain;
    assert_int_equal(unspool_symbolize_in_module(symbolizer, &module, address, &chain), 1);
    assert_string_equal(chain->function, "hidden");
    assert_int_equal(warnings, 1);
    unspool_symbolizer_close(symbolizer);
}

static void warnings_about_a_bare_file_go_to_the_space_by_default(void **state)
{
    (void)state;
    unspool_symbolizer *symbolizer;
    assert_int_equal(unspool_symbolizer_open(unspool_space_local(), NULL, &symbolizer), 0);
    unspool_space_set_warning_handler(unspool_space_local(), count_warning, NULL);
    warnings = 0;
    unspool_module module = {.path = "./damaged.so"};
    uint64_t address = function_in(symbolizer, &module, "hidden");
    const unspool_location *chain;
    assert_int_equal(unspool_symbolize_in_module(symbolizer, &module, address, &chain), 1);
    unspool_space_set_warning_handler(unspool_space_local(), NULL, NULL);
    assert_int_equal(warnings, 1);
    unspool_symbolizer_close(symbolizer);
}

/* Returns whether the mapping that was to fail was reached. */
static bool survives_failure(const unspool_module *module, uint64_t address, int length, long which)
{
    long before = mapped_bytes;
    mappings_until_failure = which;
    unspool_symbolizer *symbolizer;
    const unspool_location *chain = NULL;
    unspool_symbolizer_options options = {.size = sizeof options, .warn = count_warning};
    warnings = 0;
    int result = unspool_symbolizer_open(NULL, &options, &symbolizer);
    if (result == 0)
        result = unspool_symbolize_in_module(symbolizer, module, address, &chain);
    if (result != UNSPOOL_ERROR_NO_MEMORY) {
        assert_true(result == length || (result == 1 && warnings == 1));
        assert_string_equal(chain ? chain[result - 1].function : "", "hidden");
    }
    unspool_symbolizer_close(symbolizer);
    assert_int_equal(mapped_bytes, before);
    return atomic_exchange(&mappings_until_failure, 0) <= 0;
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    static const char *const paths[] = {"./whole.so", "./linked.so", "./mini.so",
                                        "./split.so", "./shared.so", "./plain.o"};
    for (size_t i = 0; i < sizeof paths / sizeof paths[0]; i++) {
        unspool_symbolizer *symbolizer = open_symbolizer((unspool_symbolizer_options){0});
        unspool_module module = {.path = paths[i]};
        uint64_t address = function_in(symbolizer, &module, "hidden");
        unspool_symbolizer_close(symbolizer);
        long which = 1;
        while (survives_failure(&module, address, strstr(paths[i], "mini") ? 1 : 3, which))
            which++;
        assert_true(which > 4);
    }
}

static void unloaded_modules_are_forgotten(void **state)
{
    (void)state;
    unspool_symbolizer *symbolizer = open_symbolizer((unspool_symbolizer_options){0});
    long early = 0;
    for (int round = 0; round < 400; round++) {
        void *library;
        uint64_t address = load(round % 2 ? "./whole.so" : "./split.so", &library);
        const unspool_location *chain;
        assert_int_equal(unspool_symbolize(symbolizer, address, &chain), 3);
        dlclose(library);
        if (round < 50 && mapped_bytes > early)
            early = mapped_bytes;
    }
    assert_in_range(mapped_bytes, 0, 2 * early);
    unspool_symbolizer_close(symbolizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_has_each_call_with_its_place),
        cmocka_unit_test(names_are_qualified_or_demangled),
        cmocka_unit_test(a_class_in_a_type_unit_is_not_called_unnamed),
        cmocka_unit_test(a_short_buffer_gets_a_prefix),
        cmocka_unit_test(a_handler_needs_little_stack),
        cmocka_unit_test(threads_may_race_to_the_first_name),
        cmocka_unit_test(a_lack_of_descriptors_is_not_remembered),
        cmocka_unit_test(a_recorded_module_is_named_by_its_build_id),
        cmocka_unit_test(a_file_that_is_cut_short_gives_a_warning),
        cmocka_unit_test(warnings_about_a_bare_file_go_to_the_space_by_default),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(unloaded_modules_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
