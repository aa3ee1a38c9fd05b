/* Looks up environment variables without libc, and without faults. */
#include "os/environment.h"

#include "os/safe_read.h"
#include "os/safe_string.h"
#include "os/system.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    VARIABLES_SEARCHED = 1 << 16,
    NAME_ROOM = 32,
    VALUE_ROOM = 16 << 10
};

/* A copy of one page. The list of variables, and their strings, each lie together in a few pages,
 * so two of these spare two system calls for each variable. */
struct page_copy {
    uintptr_t start;
    uint8_t bytes[SMALLEST_PAGE_SIZE];
};

static bool read_through(struct page_copy *page, uintptr_t address, void *buffer, size_t size)
{
    const size_t offset = address % SMALLEST_PAGE_SIZE;
    if (!page || offset + size > SMALLEST_PAGE_SIZE || address == offset)
        return safe_read(address, buffer, size) == 0;
    if (page->start != address - offset) {
        page->start = 0;
        if (safe_read(address - offset, page->bytes, SMALLEST_PAGE_SIZE) != 0)
            return false;
        page->start = address - offset;
    }
    memcpy(buffer, page->bytes + offset, size);
    return true;
}

/* Returns the address of a variable's value, or 0. `pages` is two of them, or NULL. */
static uintptr_t find_value(const char *name, struct page_copy *pages)
{
    const size_t length = strlen(name);
    const uintptr_t list = system_auxiliary(AT_SECURE) ? 0 : (uintptr_t)environ;
    uintptr_t variable = 0;
    char start[NAME_ROOM];
    for (size_t i = 0; list && length < sizeof start && i < VARIABLES_SEARCHED; i++) {
        if (!read_through(pages, list + i * sizeof variable, &variable, sizeof variable) ||
            !variable)
            break;
        if (read_through(pages ? pages + 1 : NULL, variable, start, length + 1) &&
            memcmp(start, name, length) == 0 && start[length] == '=')
            return variable + length + 1;
    }
    return 0;
}

static const char *copy_value(uintptr_t value, struct arena *arena)
{
    char *copy = arena_allocate(arena, VALUE_ROOM);
    if (!copy)
        return NULL;
    struct text text = text_over(copy, VALUE_ROOM);
    safe_read_string(&text, value);
    return text.length == 0 || text_is_truncated(&text) ? NULL : copy;
}

const char *environment_copy(const char *name, struct arena *arena)
{
    struct page_copy *pages = pages_map(2 * sizeof *pages);
    const uintptr_t value = find_value(name, pages);
    if (pages)
        pages_unmap(pages, 2 * sizeof *pages);
    return value ? copy_value(value, arena) : NULL;
}
