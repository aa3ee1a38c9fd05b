/* Reads a perf map: lines of "START SIZE NAME", in hex, which are only ever appended (Linux's
 * tools/perf/Documentation/jit-interface.txt). */
#include "jit/perf_map.h"

#include "base/number.h"
#include "base/reader.h"
#include "base/text.h"
#include "os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    SMALLEST_BLOCK_SIZE = 64
};

/* A symbol is listed under blocks of the smallest size that holds it, so it touches at most two,
 * and few others of its size touch those. A look-up tries each size. */
struct block_entry {
    const struct perf_symbol *symbol;
    struct block_entry *older;
};

/* Reads a number and the blanks after it. */
static uint64_t read_hex(struct reader *in)
{
    if (reader_left(in) > 2 && in->at[0] == '0' && (in->at[1] | ' ') == 'x')
        read_bytes(in, 2);
    const uint8_t *start = in->at;
    uint64_t value = read_digits(in, 16);
    const uint8_t *end = in->at;
    while (reader_left(in) > 0 && (*in->at == ' ' || *in->at == '\t'))
        read_u8(in);
    if (end == start || end - start > 16 || in->at == end)
        reader_fail(in);
    return value;
}

/* The middle of a block tells both its place and its size. */
static uint64_t block_key(uint64_t address, uint64_t size)
{
    return align_down(address, size) + size / 2;
}

static void block_add(struct perf_map *map, uint64_t key, const struct perf_symbol *symbol)
{
    struct block_entry *entry = arena_allocate(map->arena, sizeof *entry);
    if (!entry)
        return;
    *entry = (struct block_entry){symbol, map_get(&map->blocks, key)};
    /* Code is often made again in the same place. */
    while (entry->older && entry->older->symbol->start >= symbol->start &&
           entry->older->symbol->end <= symbol->end)
        entry->older = entry->older->older;
    map_put(&map->blocks, key, entry, map->arena);
}

static void symbol_add(struct perf_map *map, const struct perf_symbol *symbol)
{
    uint64_t size = SMALLEST_BLOCK_SIZE;
    while (size < symbol->end - symbol->start && size <= UINT64_MAX / 2)
        size *= 2;
    map->block_sizes |= size;
    block_add(map, block_key(symbol->start, size), symbol);
    if (block_key(symbol->end - 1, size) != block_key(symbol->start, size))
        block_add(map, block_key(symbol->end - 1, size), symbol);
}

const struct perf_symbol *perf_map_find(const struct perf_map *map, uint64_t address)
{
    const struct perf_symbol *newest = NULL;
    for (uint64_t sizes = map->block_sizes; sizes != 0; sizes &= sizes - 1) {
        const struct block_entry *entry = map_get(&map->blocks, block_key(address, sizes & -sizes));
        while (entry && !range_holds(entry->symbol->start, entry->symbol->end, address))
            entry = entry->older;
        if (entry && (!newest || entry->symbol->line > newest->line))
            newest = entry->symbol;
    }
    return newest;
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
    struct perf_symbol *symbol = arena_allocate(map->arena, sizeof *symbol + length + 1);
    if (!symbol)
        return;
    *symbol = (struct perf_symbol){start, end, map->line_count++};
    memcpy(symbol->name, in.at, length);
    symbol_add(map, symbol);
}

size_t perf_map_parse(struct perf_map *map, const char *text, size_t size)
{
    const char *line = text;
    for (const char *newline; (newline = memchr(line, '\n', size - (size_t)(line - text)));
         line = newline + 1)
        parse_line(map, reader_over(line, (size_t)(newline - line), ORDER_HOST));
    return (size_t)(line - text);
}

/* A last line with no newline may be half written, so it waits for the next time. */
static void read_new_lines(struct perf_map *map, int descriptor, uint64_t size)
{
    char *buffer = map->parsed_size < size ? pages_map(PERF_MAP_LINE_LIMIT) : NULL;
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
    if (buffer)
        pages_unmap(buffer, PERF_MAP_LINE_LIMIT);
}

/* Returns why the file cannot be used, or NULL. */
static const char *find_fault(const struct perf_map *map, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return "ignored: not a regular file";
    if (!map->is_trusted && status->st_uid != map->owner && status->st_uid != 0)
        return "ignored: it belongs to another user";
    if (status->st_mtime < map->not_before)
        return "ignored: older than the process";
    return status->st_size > PERF_MAP_SIZE_LIMIT ? "ignored: larger than 1 GiB" : NULL;
}

static const char *file_read(struct perf_map *map)
{
    struct stat status;
    if (system_status(map->path, -1, map->is_trusted ? 0 : AT_SYMLINK_NOFOLLOW, &status) != 0)
        return NULL;
    const char *fault = find_fault(map, &status);
    if (fault || status.st_ino != map->inode || (uint64_t)status.st_size < map->parsed_size) {
        map->blocks = (struct map){0};
        map->parsed_size = 0;
    }
    if (fault || (uint64_t)status.st_size == map->parsed_size)
        return fault;
    map->inode = status.st_ino;
    int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | (map->is_trusted ? 0 : O_NOFOLLOW);
    /* A handler that jumped out would leak the descriptor. */
    uint64_t mask = system_defer_signals();
    int descriptor = system_open(map->path, flags, 0);
    if (descriptor >= 0) {
        if (system_status(NULL, descriptor, 0, &status) == 0 && !find_fault(map, &status))
            read_new_lines(map, descriptor, (uint64_t)status.st_size);
        system_close(descriptor);
    }
    system_restore_signals(mask);
    return NULL;
}

const char *perf_map_update(struct perf_map *map)
{
    if (!map->path || map->is_current)
        return NULL;
    map->is_current = true;
    int saved = errno;
    const char *fault = file_read(map);
    errno = saved;
    bool is_news = fault && !map->has_warned;
    map->has_warned |= is_news;
    return is_news ? fault : NULL;
}

int perf_map_locate(struct perf_map *map, const char *root, int id)
{
    size_t size = (root ? strlen(root) : 0) + sizeof "/tmp/perf-4294967295.map";
    char *buffer = arena_allocate(map->arena, size);
    if (!buffer)
        return UNSPOOL_ERROR_NO_MEMORY;
    struct text path = text_over(buffer, size);
    text_add(&path, root ? root : "");
    text_add(&path, "/tmp/perf-");
    text_add_decimal(&path, (unsigned)id, 0);
    text_add(&path, ".map");
    map->path = buffer;
    return 0;
}
