/* Walks through libraries that are loaded, replaced and deleted while the program runs. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/plugin.h"

static struct plugin plugin;

static KEEP void callback(uintptr_t beyond_plugin)
{
    expect_named(beyond_plugin, "walk_through_plugin");
    expect_named(RETURN_ADDRESS(), plugin.name);
    check_walk();
    NO_TAIL_CALL();
}

static KEEP void walk_through_plugin(void)
{
    expect_only(0);
    expect(RETURN_ADDRESS());
    plugin.enter(callback);
    NO_TAIL_CALL();
}

/* Loads a copy whose name is made from `template`, in the current folder. */
static void plugin_open_copy(int number, char *template)
{
    int copy = mkstemp(template);
    plugin_copy(number, copy);
    close(copy);
    plugin_bind(&plugin, dlopen(template, RTLD_NOW), number);
}

static void a_library_loaded_after_the_first_walk(void)
{
    check_walk();
    plugin_open(&plugin, 1);
    walk_through_plugin();
}

static void a_module_has_its_path_bias_and_build_id(void)
{
    for (int number = 1; number <= PLUGIN_COUNT; number++) {
        plugin_open(&plugin, number);
        Dl_info info;
        unspool_module module;
        CHECK(dladdr((void *)plugin.enter, &info) != 0);
        CHECK_EQUAL(unspool_space_module(unspool_space_local(), (uintptr_t)plugin.enter, &module),
                    0);
        CHECK_EQUAL(module.bias, (uintptr_t)info.dli_fbase);
        CHECK(strstr(module.path, strrchr(info.dli_fname, '/')) != NULL);
        /* The build gives these plug-ins the IDs 0xb01d0001 and 0xb01d0002. */
        const uint8_t id[] = {0xb0, 0x1d, 0x00, (uint8_t)number};
        CHECK_EQUAL(module.build_id_size, number <= 2 ? sizeof id : 0);
        CHECK(memcmp(module.build_id, id, module.build_id_size) == 0);
    }
}

static void a_deleted_library(void)
{
    char path[] = "./deleted.XXXXXX";
    plugin_open_copy(1, path);
    CHECK(unlink(path) == 0);
    walk_through_plugin();
}

static void a_library_replaced_on_disk(void)
{
    char path[] = "./replaced.XXXXXX";
    plugin_open_copy(1, path);
    CHECK(unlink(path) == 0);
    plugin_copy(2, open(path, O_WRONLY | O_CREAT, 0600));
    walk_through_plugin();
    unlink(path);
}

static void a_path_with_spaces(void)
{
    char path[] = "./with two spaces.XXXXXX";
    plugin_open_copy(1, path);
    walk_through_plugin();
    unlink(path);
}

static void a_library_in_a_memfd(void)
{
    close(plugin_open_copied(&plugin, plugin_copy_to_memory(1), 1));
    walk_through_plugin();
}

static void a_library_whose_headers_have_moved(void)
{
    for (int number = 1; number <= PLUGIN_COUNT; number++) {
        plugin_open_patched(&plugin, number);
        walk_through_plugin();
    }
}

static void a_relative_path_after_chdir(void)
{
    plugin_open(&plugin, 1);
    CHECK(chdir("/") == 0);
    walk_through_plugin();
}

/* musl has one namespace, never unloads a library, and has no tables for its loader. */
#ifdef __GLIBC__
#if __GLIBC_PREREQ(2, 35) /* Before, the loader did not tell of other namespaces. */
static void another_namespace(void)
{
    plugin_bind(&plugin, dlmopen(LM_ID_NEWLM, live_plugin_path(1), RTLD_NOW), 1);
    walk_through_plugin();
}
#endif

static void alternate_plugins(int first, bool one_path)
{
    enum {
        LOADS = 24
    };
    int reused = 0;
    expect_only(0);
    check_walk();
    for (int i = 0; i < LOADS; i++) {
        plugin_entry *previous = plugin.enter;
        int copy = -1;
        if (one_path)
            copy = plugin_open_copied(&plugin, plugin_copy_to_memory(first + i % 2), first + i % 2);
        else
            plugin_open(&plugin, first + i % 2);
        reused += plugin.enter == previous;
        walk_through_plugin();
        CHECK(dlclose(plugin.handle) == 0);
        if (one_path)
            close(copy);
    }
    /* Without that this shows nothing, but qemu-user never hands out an address twice. */
    CHECK(reused >= LOADS / 4 || getenv("EMULATOR"));
}

static void another_library_at_the_same_address(void)
{
    alternate_plugins(1, false);
}

static void another_library_with_no_build_id(void)
{
    alternate_plugins(3, false);
}

/* The second plug-in gets the first one's build ID, and both have one path. */
static void another_library_with_the_same_build_id(void)
{
    static const char second_id[] = {'G', 'N', 'U', 0, '\xb0', 0x1d, 0x00, 2};
    for (int i = 0; i < 6; i++) {
        char head[1024];
        int copy = plugin_copy_to_memory(1 + i % 2);
        CHECK(pread(copy, head, sizeof head, 0) == sizeof head);
        char *id = memmem(head, sizeof head, second_id, sizeof second_id);
        CHECK((id != NULL) == i % 2);
        if (id)
            CHECK(pwrite(copy, "\1", 1, id + sizeof second_id - 1 - head) == 1);
        plugin_open_copied(&plugin, copy, 1 + i % 2);
        walk_through_plugin();
        CHECK(dlclose(plugin.handle) == 0);
        close(copy);
    }
}

/* As a linker script does that leaves the headers out of every segment, this moves all that is
 * loaded to further on in the file. */
static void a_library_whose_elf_header_is_not_loaded(void)
{
    enum {
        SHIFT = 1 << 20
    };
    struct {
        ElfW(Ehdr) header;
        ElfW(Phdr) segments[16];
    } head;
    for (int number = 1; number <= PLUGIN_COUNT; number += 2) {
        int copy = plugin_copy_to_memory(number);
        CHECK(pread(copy, &head, sizeof head, 0) == sizeof head);
        CHECK(head.header.e_phoff == sizeof head.header &&
              head.header.e_phnum <= LENGTH(head.segments));
        CHECK(lseek(copy, SHIFT, SEEK_SET) == SHIFT);
        plugin_copy(number, copy);
        CHECK(pwrite(copy, "gone", SELFMAG, SHIFT) == SELFMAG);
        for (size_t i = 0; i < head.header.e_phnum; i++)
            head.segments[i].p_offset += SHIFT;
        CHECK(pwrite(copy, &head, sizeof head, 0) == sizeof head);
        plugin_open_copied(&plugin, copy, number);
        walk_through_plugin();
    }
}

static void another_library_whose_headers_have_moved(void)
{
    for (int i = 0; i < 2 * PLUGIN_COUNT; i++) {
        int copy = plugin_open_patched(&plugin, 1 + i % PLUGIN_COUNT);
        walk_through_plugin();
        CHECK(dlclose(plugin.handle) == 0);
        close(copy);
    }
}

static uint64_t misses_in_walk;

static KEEP void count_misses(uintptr_t unused)
{
    (void)unused;
    unspool_cache_counters before, after;
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    unspool_cache_get_counters(unspool_space_local(), &before);
    CHECK(unspool_step(&cursor) == 1 && unspool_step(&cursor) == 1);
    unspool_cache_get_counters(unspool_space_local(), &after);
    misses_in_walk = after.misses - before.misses;
}

static void a_library_with_no_build_id_is_cached(void)
{
    plugin_open(&plugin, 3);
    plugin.enter(count_misses);
    CHECK(misses_in_walk >= 2);
    plugin.enter(count_misses);
    CHECK_EQUAL(misses_in_walk, 0);
}

static void another_library_under_the_same_path(void)
{
    alternate_plugins(1, true);
    alternate_plugins(3, true);
}

static void an_unloaded_library_is_no_module(void)
{
    unspool_module module;
    plugin_open(&plugin, 1);
    walk_through_plugin();
    CHECK(dlclose(plugin.handle) == 0);
    CHECK_EQUAL(unspool_space_module(unspool_space_local(), (uintptr_t)plugin.enter, &module),
                UNSPOOL_ERROR_NOT_FOUND);
}

#if !defined(__arm__) && !defined(__riscv) /* There, Debian's loader has no unwind tables. */
static uintptr_t beyond_loader;
static int loader_walks;

void plugin_on_load_or_unload(void)
{
    for (int api = 0; beyond_loader && api < WALK_API_COUNT; api++) {
        void *pcs[64];
        size_t count = live_walk(api, pcs, LENGTH(pcs), NULL);
        CHECK(live_find(pcs, count, beyond_loader) < count);
        loader_walks++;
    }
}

static KEEP void inside_dlopen_and_dlclose(void)
{
    beyond_loader = RETURN_ADDRESS();
    plugin_open(&plugin, 1);
    CHECK(dlclose(plugin.handle) == 0);
    CHECK_EQUAL(loader_walks, 2 * WALK_API_COUNT);
}
#endif
#endif

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(a_library_loaded_after_the_first_walk),
        LIVE_CASE(a_module_has_its_path_bias_and_build_id),
        LIVE_CASE(a_deleted_library),
        LIVE_CASE(a_library_replaced_on_disk),
        LIVE_CASE(a_path_with_spaces),
        LIVE_CASE(a_library_in_a_memfd),
        LIVE_CASE(a_library_whose_headers_have_moved),
        LIVE_CASE(a_relative_path_after_chdir),
#ifdef __GLIBC__
#if __GLIBC_PREREQ(2, 35)
        LIVE_CASE(another_namespace),
#endif
        LIVE_CASE(a_library_with_no_build_id_is_cached),
        LIVE_CASE(another_library_at_the_same_address),
        LIVE_CASE(another_library_with_no_build_id),
        LIVE_CASE(another_library_with_the_same_build_id),
        LIVE_CASE(a_library_whose_elf_header_is_not_loaded),
        LIVE_CASE(another_library_whose_headers_have_moved),
        LIVE_CASE(another_library_under_the_same_path),
        LIVE_CASE(an_unloaded_library_is_no_module),
#if !defined(__arm__) && !defined(__riscv)
        LIVE_CASE(inside_dlopen_and_dlclose),
#endif
#endif
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
