/* Looks up environment variables without libc, and without faults. */
#include "symbol/environment.h"

#include "base/peek.h"
#include "base/peek_string.h"
#include "base/system.h"

#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    VARIABLES_SEARCHED = 1 << 16,
    NAME_ROOM = 32,
    VALUE_ROOM = 16 << 10
};

static bool has_name(uintptr_t variable, const char *name, size_t length)
{
    char start[NAME_ROOM];
    return length < sizeof start && peek_read(variable, start, length + 1) == 0 &&
           memcmp(start, name, length) == 0 && start[length] == '=';
}

static const char *copy_value(uintptr_t value, struct arena *arena)
{
    char *copy = arena_allocate(arena, VALUE_ROOM);
    if (!copy)
        return NULL;
    struct text text = text_over(copy, VALUE_ROOM);
    peek_string(&text, value);
    return text.length == 0 || text_is_truncated(&text) ? NULL : copy;
}

const char *environment_copy(const char *name, struct arena *arena)
{
    size_t length = strlen(name);
    uintptr_t list = system_auxiliary(AT_SECURE) ? 0 : (uintptr_t)environ;
    uintptr_t variable = 0;
    for (size_t i = 0; list && i < VARIABLES_SEARCHED; i++) {
        if (peek_read(list + i * sizeof variable, &variable, sizeof variable) < 0 || !variable)
            break;
        if (has_name(variable, name, length))
            return copy_value(variable + length + 1, arena);
    }
    return NULL;
}
