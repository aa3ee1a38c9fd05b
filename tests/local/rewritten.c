/* Walks through a library whose file has been cut short, or has had another build copied over it.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "support/plugin.h"

enum {
    PAGE = 4096,
    CAPACITY = 64
};

static int plugin_file;

static void do_nothing(uintptr_t unused)
{
    (void)unused;
}

/* Makes the plug-in's decoys true return addresses, which no check of a landing can refuse. */
static KEEP void improve_decoys(volatile uintptr_t *word, uintptr_t decoy)
{
    while (word[0] != decoy || word[1] != decoy)
        word++;
    while (*word == decoy)
        *word++ = RETURN_ADDRESS();
}

static bool is_cut_short_first = true;

/* The other build's frame is smaller, so its tables or its instructions lead to a decoy. */
static KEEP void overwrite_and_walk(uintptr_t beyond_plugin)
{
    unspool_cursor cursor;
    unspool_frame frames[CAPACITY];
    CHECK(!is_cut_short_first || ftruncate(plugin_file, 0) == 0);
    CHECK(lseek(plugin_file, 0, SEEK_SET) == 0);
    plugin_copy(1, plugin_file);
    improve_decoys(__builtin_frame_address(0), (uintptr_t)overwrite_and_walk + 4);
    unspool_cursor_init(&cursor);
    int stop;
    size_t count = unspool_cursor_backtrace(&cursor, frames, CAPACITY, &stop);
    CHECK(stop != UNSPOOL_ERROR_BAD_CFI);
    CHECK(count >= 2 && frames[1].pc == RETURN_ADDRESS());
    CHECK(count == 2 || frames[2].pc == beyond_plugin || frames[2].doubtful);
    CHECK(count == 2 || frames[2].method != UNSPOOL_METHOD_CFI);
    live_pass();
}

static void a_plugin_that_is_overwritten(void)
{
    struct plugin plugin;
    plugin_file = plugin_open_copied(&plugin, plugin_copy_to_memory(2), 2);
    plugin.enter(overwrite_and_walk);
}

/* Once there has been a second thread, a plug-in's tables are copied. */
static void a_plugin_that_is_overwritten_before_it_is_copied(void)
{
    live_run_in_thread(do_nothing);
    a_plugin_that_is_overwritten();
}

/* As `rsync --inplace` does it. The loader's relocations survive, so only the build ID tells. */
static void a_known_plugin_that_is_written_over_in_place(void)
{
    struct plugin plugin;
    unspool_module module;
    is_cut_short_first = false;
    plugin_file = plugin_open_copied(&plugin, plugin_copy_to_memory(2), 2);
    CHECK_EQUAL(unspool_space_module(unspool_space_local(), (uintptr_t)plugin.enter, &module), 0);
    plugin.enter(overwrite_and_walk);
}

static void a_known_plugin_that_is_written_over_in_place_before_it_is_copied(void)
{
    live_run_in_thread(do_nothing);
    a_known_plugin_that_is_written_over_in_place();
}

/* qemu-user cannot run the program again, and aborts if a system call meets a page past the end of
 * a file. */
#ifdef __x86_64__
static KEEP void walk_both_ways(void)
{
    void *pcs[CAPACITY];
    for (int api = 0; api < WALK_API_COUNT; api++) {
        size_t count = live_walk(api, pcs, CAPACITY, NULL);
        CHECK(count >= 2 && (uintptr_t)pcs[1] == RETURN_ADDRESS());
    }
}

/* The program never goes back into the library, whose code is gone. */
static KEEP void truncate_and_walk(uintptr_t beyond_plugin)
{
    (void)beyond_plugin;
    CHECK(ftruncate(plugin_file, 0) == 0);
    walk_both_ways();
    live_pass();
}

static void a_plugin_that_is_truncated(void)
{
    struct plugin plugin;
    plugin_file = plugin_open_copied(&plugin, plugin_copy_to_memory(1), 1);
    plugin.enter(truncate_and_walk);
}

static void a_plugin_that_is_truncated_before_it_is_copied(void)
{
    live_run_in_thread(do_nothing);
    a_plugin_that_is_truncated();
}

static char *dynamic_page;

static KEEP void truncate_restore_and_walk(uintptr_t beyond_plugin)
{
    (void)beyond_plugin;
    static char saved[PAGE];
    memcpy(saved, dynamic_page, PAGE);
    walk_both_ways();
    unspool_cache_flush(unspool_space_local());
    CHECK(ftruncate(plugin_file, 0) == 0 && lseek(plugin_file, 0, SEEK_SET) == 0);
    walk_both_ways();
    plugin_copy(1, plugin_file);
    CHECK(mprotect(dynamic_page, PAGE, PROT_READ | PROT_WRITE) == 0);
    memcpy(dynamic_page, saved, PAGE);
    unspool_cursor cursor;
    unspool_frame frames[CAPACITY];
    unspool_cursor_init(&cursor);
    size_t count = unspool_cursor_backtrace(&cursor, frames, CAPACITY, NULL);
    CHECK(count == 2 || frames[2].method != UNSPOOL_METHOD_CFI);
    live_pass();
}

/* However whole it looks, a file that is being copied over may be cut short again at any moment. */
static void a_plugin_that_was_once_truncated_is_never_read_again(void)
{
    struct plugin plugin;
    struct link_map *map;
    plugin_file = plugin_open_copied(&plugin, plugin_copy_to_memory(1), 1);
    CHECK(dlinfo(plugin.handle, RTLD_DI_LINKMAP, &map) == 0);
    dynamic_page = (char *)map->l_ld - (uintptr_t)map->l_ld % PAGE;
    plugin.enter(truncate_restore_and_walk);
}

static const char preloaded_variable[] = "PRELOADED_PLUGIN";

/* A library of start-up is read in place. This one's tables have been, before they go. */
static void a_library_of_start_up_that_is_truncated(void)
{
    char path[32];
    const char *state = getenv(preloaded_variable), *preloaded = getenv("LD_PRELOAD");
    if (state && preloaded) {
        struct plugin plugin;
        unspool_procedure procedure;
        plugin_file = (int)strtol(preloaded + strlen("/proc/self/fd/"), NULL, 10);
        plugin_bind(&plugin, dlopen(NULL, RTLD_NOW), 1);
        if (strcmp(state, "known") == 0)
            CHECK_EQUAL(
                unspool_space_procedure(unspool_space_local(), (uintptr_t)plugin.enter, &procedure),
                0);
        plugin.enter(truncate_and_walk);
    }
    for (int is_known = 0; is_known < 2; is_known++) {
        int status = 0;
        snprintf(path, sizeof path, "/proc/self/fd/%d", plugin_copy_to_memory(1));
        if (fork() == 0) {
            setenv("LD_PRELOAD", path, true);
            setenv(preloaded_variable, is_known ? "known" : "new", true);
            execl("/proc/self/exe", "rewritten", __func__, NULL);
            _exit(1);
        }
        CHECK(wait(&status) > 0);
        CHECK_EQUAL(status, 0);
    }
}
#endif

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_plugin_that_is_overwritten),
        LIVE_CASE(a_plugin_that_is_overwritten_before_it_is_copied),
        LIVE_CASE(a_known_plugin_that_is_written_over_in_place),
        LIVE_CASE(a_known_plugin_that_is_written_over_in_place_before_it_is_copied),
#ifdef __x86_64__
        LIVE_CASE(a_plugin_that_is_truncated),
        LIVE_CASE(a_plugin_that_is_truncated_before_it_is_copied),
        LIVE_CASE(a_plugin_that_was_once_truncated_is_never_read_again),
        LIVE_CASE(a_library_of_start_up_that_is_truncated),
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
