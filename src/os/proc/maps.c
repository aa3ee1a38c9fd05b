/* Parses the kernel's list of mappings. */
#include "os/proc/maps.h"

#include "base/reader.h"
#include "os/system.h"

#include <fcntl.h>

/* Reads a number and the separator after it, which the last field of a line may lack. */
static uint64_t read_field(struct reader *in, unsigned base, char separator)
{
    const uint8_t *start = in->at;
    uint64_t value = read_digits(in, base);
    if (in->at == start || (reader_left(in) > 0 && read_u8(in) != (uint8_t)separator))
        reader_fail(in);
    return value;
}

/* The encoding of makedev(3). */
static uint64_t read_device(struct reader *in)
{
    uint64_t major = read_field(in, 16, ':');
    uint64_t minor = read_field(in, 16, ' ');
    return (major & 0xfffff000) << 32 | (major & 0xfff) << 8 | (minor & 0xffffff00) << 12 |
           (minor & 0xff);
}

void maps_set_path(struct mapping *mapping, const char *text, size_t length)
{
    static const char suffix[] = " (deleted)";
    const size_t suffix_length = sizeof suffix - 1;
    mapping->deleted =
        length > suffix_length && memcmp(text + length - suffix_length, suffix, suffix_length) == 0;
    mapping->path = text;
    mapping->path_length = mapping->deleted ? length - suffix_length : length;
}

bool maps_parse_line(const char *line, size_t length, struct mapping *mapping)
{
    struct reader in = reader_over(line, length, ORDER_HOST);
    mapping->start = read_field(&in, 16, '-');
    mapping->end = read_field(&in, 16, ' ');
    mapping->readable = read_u8(&in) == 'r';
    mapping->writable = read_u8(&in) == 'w';
    mapping->executable = read_u8(&in) == 'x';
    mapping->shared = read_u8(&in) == 's';
    read_u8(&in);
    mapping->offset = read_field(&in, 16, ' ');
    mapping->device = read_device(&in);
    mapping->inode = read_field(&in, 10, ' ');
    while (reader_left(&in) > 0 && *in.at == ' ')
        read_u8(&in);
    maps_set_path(mapping, (const char *)in.at, reader_left(&in));
    return !in.overrun && mapping->start < mapping->end;
}

struct maps_lines {
    maps_visitor *visitor;
    void *data;
    bool is_skipping; /* The rest of a line that was too long. */
};

static int visit_line(struct maps_lines *lines, const char *line, size_t length, bool is_whole)
{
    struct mapping mapping;
    bool was_skipping = lines->is_skipping;
    lines->is_skipping = !is_whole;
    if (was_skipping || !maps_parse_line(line, length, &mapping))
        return 0;
    if (!is_whole)
        mapping.path_length = 0;
    return lines->visitor(lines->data, &mapping);
}

static int visit_lines(struct maps_lines *lines, int descriptor, char *buffer, size_t size)
{
    size_t held = 0;
    for (;;) {
        long count = system_read(descriptor, buffer + held, size - held);
        if (count <= 0)
            return (int)count;
        char *line = buffer;
        char *end = buffer + held + count;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
             line = newline + 1) {
            int result = visit_line(lines, line, (size_t)(newline - line), true);
            if (result)
                return result;
        }
        held = (size_t)(end - line);
        memmove(buffer, line, held);
        if (held == size) {
            int result = visit_line(lines, buffer, size, false);
            if (result)
                return result;
            held = 0;
        }
    }
}

int maps_list(const char *path, char *buffer, size_t size, maps_visitor *visitor, void *data)
{
    /* A handler that jumped out would leak the descriptor. */
    uint64_t mask = system_defer_signals();
    struct maps_lines lines = {.visitor = visitor, .data = data};
    int descriptor = system_open(path, O_RDONLY, 0);
    int result = descriptor < 0 ? descriptor : visit_lines(&lines, descriptor, buffer, size);
    if (descriptor >= 0)
        system_close(descriptor);
    system_restore_signals(mask);
    return result;
}
