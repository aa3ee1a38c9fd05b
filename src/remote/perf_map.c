/* Reads a perf map: lines of "START SIZE NAME", in hex, which are only ever appended (Linux's
 * tools/perf/Documentation/jit-interface.txt). */
#include "remote/perf_map.h"

#include "base/system.h"
#include "remote/area.h"
#include "space/space.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Reads a number and the blanks after it. */
static uint64_t read_hex(struct reader *in)
{
    if (reader_left(in) > 2 && in->at[0] == '0' && (in->at[1] | ' ') == 'x')
        read_bytes(in, 2);
    const uint8_t *start = in->at;
    uint64_t value = 0;
    while (reader_left(in) > 0 && isxdigit(*in->at)) {
        unsigned digit = read_u8(in) | (unsigned)' ';
        value = value << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    const uint8_t *end = in->at;
    while (reader_left(in) > 0 && (*in->at == ' ' || *in->at == '\t'))
        read_u8(in);
    if (end == start || end - start > 16 || in->at == end)
        reader_fail(in);
    return value;
}

static void parse_line(struct perf_map *map, struct reader in)
{
    uint64_t start = read_hex(&in);
    uint64_t end = start + read_hex(&in);
    size_t length = reader_left(&in);
    if (length > 0 && in.end[-1] == '\r')
        length--;
    if (length == 0 || end <= start)
        return;
    struct perf_symbol *symbol = ranges_put(&map->symbols, start, end, sizeof *symbol + length + 1);
    if (!symbol)
        return;
    symbol->start = start;
    memcpy(symbol->name, in.at, length);
    symbol->name[length] = '\0';
}

size_t perf_map_parse(struct perf_map *map, const char *text, size_t size)
{
    const char *line = text;
    for (const char *newline; (newline = memchr(line, '\n', size - (size_t)(line - text)));
         line = newline + 1)
        parse_line(map, reader_over(line, (size_t)(newline - line)));
    return (size_t)(line - text);
}

/* A last line with no newline may be half written, so it waits for the next time. */
static void read_new_lines(struct perf_map *map, int descriptor, uint64_t size)
{
    char *buffer = map->parsed_size < size ? malloc(PERF_MAP_LINE_LIMIT) : NULL;
    bool is_in_long_line = false;
    while (buffer && map->parsed_size < size) {
        long count = system_read_at(descriptor, map->parsed_size, buffer, PERF_MAP_LINE_LIMIT);
        const char *newline = count > 0 ? memchr(buffer, '\n', (size_t)count) : NULL;
        if (!newline && count < PERF_MAP_LINE_LIMIT)
            break;
        if (!newline)
            map->parsed_size += PERF_MAP_LINE_LIMIT;
        else if (is_in_long_line)
            map->parsed_size += (uint64_t)(newline + 1 - buffer);
        else
            map->parsed_size += perf_map_parse(map, buffer, (size_t)count);
        is_in_long_line = !newline;
    }
    free(buffer);
}

/* Returns why the file cannot be used, or NULL. */
static const char *find_fault(const struct perf_map *map, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return "ignored: not a regular file";
    if (status->st_uid != map->owner && status->st_uid != 0)
        return "ignored: it belongs to another user";
    if (status->st_mtime < map->not_before)
        return "ignored: older than the process";
    return status->st_size > PERF_MAP_SIZE_LIMIT ? "ignored: larger than 1 GiB" : NULL;
}

static void update_map(struct perf_map *map, unspool_space *space)
{
    struct stat status;
    if (lstat(map->path, &status) != 0)
        return;
    const char *fault = find_fault(map, &status);
    if (fault && !map->has_warned)
        space_warn(space, map->path, fault);
    map->has_warned |= fault != NULL;
    if (fault || status.st_ino != map->inode || (uint64_t)status.st_size < map->parsed_size)
        perf_map_free(map);
    if (fault || (uint64_t)status.st_size == map->parsed_size)
        return;
    map->inode = status.st_ino;
    int descriptor = system_open(map->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0);
    if (descriptor < 0)
        return;
    if (fstat(descriptor, &status) == 0 && !find_fault(map, &status))
        read_new_lines(map, descriptor, (uint64_t)status.st_size);
    system_close(descriptor);
}

int perf_map_locate(struct perf_map *map, unspool_space *space, const char *root, int id)
{
    char buffer[AREA_PATH_LIMIT];
    struct text path = text_over(buffer, sizeof buffer);
    text_add(&path, root ? root : "");
    text_add(&path, "/tmp/perf-");
    text_add_decimal(&path, (unsigned)id, 0);
    text_add(&path, ".map");
    if (text_is_truncated(&path))
        return 0;
    map->path = arena_copy_string(&space->arena, buffer, path.length);
    return map->path ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

struct range *perf_map_find(struct perf_map *map, unspool_space *space, uint64_t address)
{
    if (map->path && !map->is_current) {
        int saved = errno;
        update_map(map, space);
        errno = saved;
    }
    map->is_current = true;
    return ranges_find(&map->symbols, address);
}

void perf_map_free(struct perf_map *map)
{
    ranges_clear(&map->symbols);
    map->parsed_size = 0;
}
