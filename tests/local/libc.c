/* Corners of the C libraries' loaders and threads. */
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "local/loader/epoch.h"
#include "local/loader/loader.h"
#include "local/stack/own.h"
#include "support/plugin.h"

static int find_module(uintptr_t address, unspool_module *module)
{
    return unspool_space_module(unspool_space_local(), address, module);
}

static _Alignas(64) char supplied_stack[1 << 18];

/* What is known is read with no system call, and for as long as the thread lives. */
static KEEP void *check_known_stack(void *unused)
{
    struct window known;
    expect(RETURN_ADDRESS());
    check_walk();
    CHECK(stack_find_known((uintptr_t)__builtin_frame_address(0), &known));
    CHECK(known.base >= (uintptr_t)supplied_stack);
    CHECK(known.base + known.length <= (uintptr_t)supplied_stack + sizeof supplied_stack);
    return unused;
}

/* With this much thread-local storage, musl maps the descriptor apart from such a stack. */
static _Thread_local char ballast[4096];

static void a_stack_that_the_program_supplies_is_the_threads_own(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    ESCAPE(ballast);
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstack(&attributes, supplied_stack, sizeof supplied_stack) == 0);
    CHECK(pthread_create(&thread, &attributes, check_known_stack, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

#ifdef DLFO_STRUCT_HAS_EH_DBASE
/* What glibc answers where the kernel has left gaps in the loader: the start of a segment. */
static int find_segment_of_loader(void *address, struct dl_find_object *found)
{
    int result = _dl_find_object(address, found);
    if (result == 0 && (uintptr_t)found->dlfo_map_start == getauxval(AT_BASE))
        found->dlfo_map_start = address;
    return result;
}

static void a_loader_with_gaps_is_found_after_its_neighbours_were_not(void)
{
    enum {
        NEIGHBOURHOOD = 1 << 20
    };
    struct dl_find_object found;
    unspool_module module;
    uintptr_t code = _r_debug.r_brk;
    loader_find_object = find_segment_of_loader;
    for (uintptr_t at = code & -(uintptr_t)NEIGHBOURHOOD; (at ^ code) < NEIGHBOURHOOD; at += 4096)
        if (_dl_find_object((void *)at, &found) != 0)
            find_module(at, &module);
    CHECK_EQUAL(find_module(code, &module), 0);
    CHECK_EQUAL(module.start, getauxval(AT_BASE));
}
#endif

#ifndef __GLIBC__
extern struct r_debug *_dl_debug_addr;

/* musl lists a library before it looks for those that it needs, and this is how it takes it back.
 */
static void a_library_whose_dlopen_fails_is_forgotten(void)
{
    struct plugin plugin;
    struct link_map *map;
    unspool_module module;
    plugin_open(&plugin, 1);
    CHECK(dlinfo(plugin.handle, RTLD_DI_LINKMAP, &map) == 0);
    _dl_debug_addr->r_state = RT_ADD;
    CHECK_EQUAL(find_module((uintptr_t)plugin.enter, &module), 0);
    CHECK(munmap((void *)(uintptr_t)module.start, module.end - module.start) == 0);
    map->l_prev->l_next = NULL;
    _dl_debug_addr->r_state = RT_CONSISTENT;
    CHECK_EQUAL(find_module((uintptr_t)plugin.enter, &module), UNSPOOL_ERROR_NOT_FOUND);
    _exit(0); /* Its destructor is gone. */
}

static void a_program_that_the_loader_runs_as_a_command(void)
{
    char program[PATH_MAX] = "";
    Dl_info loader;
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    CHECK(dladdr((void *)_dl_debug_addr->r_brk, &loader) != 0);
    execl(loader.dli_fname, loader.dli_fname, program,
          "a_stack_that_the_program_supplies_is_the_threads_own", (char *)NULL);
    FAIL("cannot run %s", loader.dli_fname);
}
#endif

#ifdef __GLIBC__
static int read_counts(struct dl_phdr_info *info, size_t size, void *epoch)
{
    (void)size;
    *(uint64_t *)epoch = info->dlpi_adds << 32 | (info->dlpi_adds - info->dlpi_subs);
    return 1;
}

static void check_epoch(void)
{
    uint64_t expected = 0;
    dl_iterate_phdr(read_counts, &expected);
    CHECK_EQUAL(loader_epoch(), expected);
}

static void the_epoch_is_made_of_the_loaders_counts(void)
{
    struct plugin plugin;
    check_epoch();
    plugin_open(&plugin, 1);
    check_epoch();
    CHECK(dlclose(plugin.handle) == 0);
    check_epoch();
}
#endif

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_stack_that_the_program_supplies_is_the_threads_own),
#ifdef DLFO_STRUCT_HAS_EH_DBASE
        LIVE_CASE(a_loader_with_gaps_is_found_after_its_neighbours_were_not),
#endif
#ifndef __GLIBC__
        LIVE_CASE(a_library_whose_dlopen_fails_is_forgotten),
        LIVE_CASE(a_program_that_the_loader_runs_as_a_command),
#endif
#ifdef __GLIBC__
        LIVE_CASE(the_epoch_is_made_of_the_loaders_counts),
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
