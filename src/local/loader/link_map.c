/* Where a private member is differs by version, so none is assumed. Each is looked for in the
 * objects of start-up, where its value is known. */
#include "local/loader/link_map.h"

#include "base/compiler.h"
#include "base/number.h"
#include "local/loader/loader.h"
#include "os/safe_read.h"
#include "os/system.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    MEMBER_SEARCH_SIZE = 2048,
    FEWEST_WITNESSES = 4, /* With fewer objects, another member could pass for the serial number. */
    NOT_YET_KNOWN = 1
};

/* Returns the first offset that `is_member` takes, or 0. */
static size_t find_member(bool (*is_member)(size_t offset))
{
    size_t room = MEMBER_SEARCH_SIZE;
    for (const struct link_map *map = NULL; (map = loader_next_from_start_up(map));)
        room = safe_read_extent((uintptr_t)map, room);
    for (size_t at = sizeof(struct link_map); at + sizeof(uint64_t) <= room;
         at += sizeof(uintptr_t))
        if (is_member(at))
            return at;
    return 0;
}

/* The search runs past the end of a record that lacks the member. */
UNCHECKED static uint64_t load_member(const struct link_map *map, size_t offset)
{
    uint64_t value;
    memcpy(&value, (const char *)map + offset, sizeof value);
    return value;
}

static bool is_segments(size_t offset)
{
    const struct link_map *program = loader_next_from_start_up(NULL);
    return program && (uintptr_t)load_member(program, offset) == system_auxiliary(AT_PHDR);
}

/* How glibc's members begin. musl's agree only in the first. */
struct segments_members {
    uintptr_t segments;
    uintptr_t entry;
    uint16_t count;
};

struct extent link_map_find_segments(uintptr_t link_map)
{
    size_t offset = find_member(is_segments);
    uintptr_t program = (uintptr_t)loader_next_from_start_up(NULL);
    struct segments_members own, programs;
    if (offset == 0 || safe_read_by_pipe(link_map + offset, &own, sizeof own) < 0 ||
        safe_read_by_pipe(program + offset, &programs, sizeof programs) < 0)
        return (struct extent){0};
    bool has_count = programs.count == system_auxiliary(AT_PHNUM);
    return (struct extent){own.segments, has_count ? own.count * sizeof(ElfW(Phdr)) : 0};
}

/* glibc numbers objects as it loads them, and tells by that whether a link_map has been reused. The
 * program is 0 and the vDSO is next. Then the loader uses up a number, though its own stays 0. */
static bool is_serial(size_t offset)
{
    unsigned before_loader = system_auxiliary(AT_SYSINFO_EHDR) ? 2 : 1;
    unsigned count = 0;
    for (const struct link_map *map = loader_next_from_start_up(NULL), *next; map; map = next) {
        next = loader_next_from_start_up(map);
        if (load_member(map, offset) != (next ? count + (count >= before_loader) : 0))
            return false;
        count++;
    }
    return count >= FEWEST_WITNESSES;
}

size_t link_map_serial_offset(void)
{
    /* It is the same whoever works it out, so it needs no ordering. */
    static atomic_size_t known = NOT_YET_KNOWN;
    size_t offset = atomic_load_explicit(&known, memory_order_relaxed);
    if (offset == NOT_YET_KNOWN) {
        offset = find_member(is_serial);
        atomic_store_explicit(&known, offset, memory_order_relaxed);
    }
    return offset;
}
