/* The plug-ins built from plugin.c, and how a test loads one. */
#ifndef UNSPOOL_TESTS_PLUGIN_H
#define UNSPOOL_TESTS_PLUGIN_H

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/live.h"

/* Plug-ins 1 and 2 have build IDs; 3 and 4 have none. */
enum {
    PLUGIN_COUNT = 4
};

/* Receives the return address of the plug-in's function. */
typedef void plugin_callback(uintptr_t beyond_plugin);
typedef void plugin_entry(plugin_callback *callback);

struct plugin {
    void *handle;
    plugin_entry *enter;
    char name[24]; /* Of that function. */
};

static inline void plugin_bind(struct plugin *plugin, void *handle, int number)
{
    if (!handle)
        FAIL("%s", dlerror());
    plugin->handle = handle;
    snprintf(plugin->name, sizeof plugin->name, "enter_%d", number);
    plugin->enter = (plugin_entry *)dlsym(handle, plugin->name);
    CHECK(plugin->enter != NULL);
}

static inline void plugin_open(struct plugin *plugin, int number)
{
    plugin_bind(plugin, dlopen(live_plugin_path(number), RTLD_NOW), number);
}

static inline void plugin_copy(int number, int to)
{
    int from = open(live_plugin_path(number), O_RDONLY);
    CHECK(from >= 0 && to >= 0);
    char block[4096];
    for (ssize_t size; (size = read(from, block, sizeof block)) > 0;)
        CHECK(write(to, block, (size_t)size) == size);
    close(from);
}

static inline int plugin_copy_to_memory(int number)
{
    int copy = memfd_create("plugin", 0);
    plugin_copy(number, copy);
    return copy;
}

/* Returns the descriptor `copy`, which is in the library's name. */
static inline int plugin_open_copied(struct plugin *plugin, int copy, int number)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    plugin_bind(plugin, dlopen(path, RTLD_NOW), number);
    return copy;
}

/* As patchelf does to make room, this moves the program headers and the notes to a new segment. It
 * is at the end of the file, and its address is not its offset. Returns as plugin_open_copied does.
 */
static inline int plugin_open_patched(struct plugin *plugin, int number)
{
    enum {
        OFFSET = 64 << 20,
        ADDRESS = 1 << 20,
        LARGEST_PAGE = 64 << 10
    };
    struct {
        ElfW(Phdr) segments[24];
        char first_bytes[1024];
    } moved;
    const size_t shift = sizeof moved.segments;
    ElfW(Ehdr) header;
    int copy = plugin_copy_to_memory(number);
    CHECK(pread(copy, &header, sizeof header, 0) > 0 && header.e_phnum < LENGTH(moved.segments));
    CHECK(pread(copy, moved.segments, sizeof moved.segments, (off_t)header.e_phoff) > 0);
    CHECK(pread(copy, moved.first_bytes, sizeof moved.first_bytes, 0) > 0);
    for (ElfW(Phdr) *at = moved.segments; at < moved.segments + header.e_phnum; at++) {
        if (at->p_type == PT_NOTE && at->p_offset + at->p_filesz <= sizeof moved.first_bytes) {
            at->p_vaddr = ADDRESS + shift + at->p_offset;
            at->p_offset += OFFSET + shift;
        }
    }
    moved.segments[header.e_phnum++] = (ElfW(Phdr)){.p_type = PT_LOAD,
                                                    .p_flags = PF_R,
                                                    .p_offset = OFFSET,
                                                    .p_vaddr = ADDRESS,
                                                    .p_filesz = sizeof moved,
                                                    .p_memsz = sizeof moved,
                                                    .p_align = LARGEST_PAGE};
    header.e_phoff = OFFSET;
    CHECK(pwrite(copy, &header, sizeof header, 0) > 0);
    CHECK(pwrite(copy, &moved, sizeof moved, OFFSET) > 0);
    return plugin_open_copied(plugin, copy, number);
}

#endif
