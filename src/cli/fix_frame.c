/* Parses the raw frames that we, Mozilla's programs, the sanitizers and glibc print.
 *
 * Every style ends in a hex number and a bracket. So we find that first, and read backwards. */
#include "cli/fix_frame.h"

#include <string.h>

enum {
    MAX_HEX_DIGITS = 16,
    MAX_NUMBER_DIGITS = 9,
    /* How many numbers in a line are tried as the end of a frame. It keeps the search linear. */
    MAX_TRIES = 16
};

int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    char lower = (char)(c | 0x20);
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Moves `*at` back over `text`, if that ends there. */
static bool back_over(const char *line, size_t *at, const char *text)
{
    size_t length = strlen(text);
    if (*at < length || memcmp(line + *at - length, text, length) != 0)
        return false;
    *at -= length;
    return true;
}

static bool starts_with(const char *line, struct span span, const char *text)
{
    return span.end - span.start >= strlen(text) &&
           memcmp(line + span.start, text, strlen(text)) == 0;
}

/* Moves `*at` back over "0x" and digits, and reads them. */
static bool back_over_hex(const char *line, size_t *at, uint64_t *value)
{
    size_t start = *at;
    *value = 0;
    for (; start > 0 && hex_digit(line[start - 1]) >= 0; start--) {
        if (*at - start == MAX_HEX_DIGITS)
            return false;
        *value |= (uint64_t)hex_digit(line[start - 1]) << 4 * (*at - start);
    }
    if (start == *at || !(back_over(line, &start, "0x") || back_over(line, &start, "0X")))
        return false;
    *at = start;
    return true;
}

/* Finds the last "#", number and `after` that end by `end`. */
static bool find_number(const char *line, size_t end, const char *after, struct span *found,
                        uint64_t *number)
{
    for (size_t start = end; start-- > 0;) {
        if (line[start] != '#')
            continue;
        size_t at = start + 1;
        for (*number = 0; at < end && at - start <= MAX_NUMBER_DIGITS && is_digit(line[at]); at++)
            *number = 10 * *number + (uint64_t)(line[at] - '0');
        if (at > start + 1 && starts_with(line, (struct span){at, end}, after)) {
            *found = (struct span){start, at + strlen(after)};
            return true;
        }
    }
    return false;
}

/* Finds what lies within the bracket that is still open at the end of `within`. Brackets nest,
 * because both a C++ name and a path may hold some. */
static bool find_inside(const char *line, struct span within, const char brackets[2],
                        struct span *inside)
{
    size_t depth = 0;
    for (size_t at = within.end; at > within.start; at--) {
        if (line[at - 1] == brackets[0] && depth-- == 0) {
            *inside = (struct span){at, within.end};
            return true;
        }
        depth += line[at - 1] == brackets[1];
    }
    return false;
}

/* Reads " (BuildId: HEX)" at the start of `rest`. Returns where it ends, or else that start. */
static size_t read_build_id(const char *line, struct span rest, struct span *build_id)
{
    static const char label[] = " (BuildId: ";
    if (!starts_with(line, rest, label))
        return rest.start;
    size_t end = rest.start + strlen(label);
    while (end < rest.end && hex_digit(line[end]) >= 0)
        end++;
    if (end == rest.end || line[end] != ')')
        return rest.start;
    *build_id = (struct span){rest.start + strlen(label), end};
    return end + 1;
}

/* In each of these, `at` is where the last number starts, and `whole` ends after its bracket. */

static bool parse_unspool(const char *line, size_t at, struct raw_frame *frame)
{
    static const char unnamed[] = "???[";
    bool square = line[frame->whole.end - 1] == ']';
    struct span number;
    if (!(back_over(line, &at, " +") || back_over(line, &at, " + ")) ||
        !find_number(line, at, ": ", &number, &frame->number))
        return false;
    struct span body = {number.end, at};
    if (square && starts_with(line, body, unnamed))
        frame->path = (struct span){body.start + strlen(unnamed), at};
    else if (!find_inside(line, body, square ? "[]" : "()", &frame->path))
        return false;
    frame->style = RAW_UNSPOOL;
    frame->whole.start = body.start;
    return frame->path.start < frame->path.end;
}

/* ThreadSanitizer gives the module even after "file:line", where there is nothing left to fix. */
static bool follows_source_line(const char *line, size_t at)
{
    size_t end = at;
    while (at > 0 && is_digit(line[at - 1]))
        at--;
    return at < end && back_over(line, &at, ":");
}

static bool parse_sanitizer(const char *line, size_t length, size_t at, struct raw_frame *frame)
{
    struct span number;
    if (line[frame->whole.end - 1] != ')' || !back_over(line, &at, "+") ||
        !find_inside(line, (struct span){0, at}, "()", &frame->path) ||
        frame->path.start == frame->path.end)
        return false;
    at = frame->path.start;
    if (!back_over(line, &at, " (") || follows_source_line(line, at) ||
        !find_number(line, at + 1, " ", &number, &frame->number))
        return false;
    frame->style = RAW_SANITIZER;
    frame->whole.start = number.start;
    frame->whole.end =
        read_build_id(line, (struct span){frame->whole.end, length}, &frame->build_id);
    return true;
}

static bool parse_glibc(const char *line, size_t at, struct raw_frame *frame)
{
    if (line[frame->whole.end - 1] != ']' || !back_over(line, &at, "["))
        return false;
    size_t bare_end = at;
    back_over(line, &at, " ");
    if (back_over(line, &at, "()")) {
        frame->style = RAW_GLIBC;
    } else if (back_over(line, &at, ")")) {
        /* An offset of zero has no "0x". */
        if (!back_over_hex(line, &at, &frame->offset) && !back_over(line, &at, "0"))
            return false;
        if (!back_over(line, &at, "+") ||
            !find_inside(line, (struct span){0, at}, "()", &frame->function))
            return false;
        frame->style = RAW_GLIBC;
        at = frame->function.start - 1;
    } else {
        frame->style = RAW_BARE;
        at = bare_end;
    }
    frame->whole.start = 0;
    frame->path = (struct span){0, at};
    return at > 0 && line[at - 1] != ' ';
}

static bool parse_module(const char *line, size_t length, struct raw_frame *frame)
{
    static const char label[] = "module ";
    const char *start = memmem(line, length, label, strlen(label));
    if (!start)
        return false;
    size_t path = (size_t)(start - line) + strlen(label);
    const char *end = memmem(line + path, length - path, " (BuildId: ", strlen(" (BuildId: "));
    if (!end)
        return false;
    *frame = (struct raw_frame){.style = RAW_MODULE, .path = {path, (size_t)(end - line)}};
    return read_build_id(line, (struct span){frame->path.end, length}, &frame->build_id) >
           frame->path.end;
}

bool raw_frame_find(const char *line, size_t length, struct raw_frame *frame)
{
    for (size_t end = 0, tries = 0; end < length && tries < MAX_TRIES; end++) {
        size_t at = end;
        struct raw_frame blank = {.whole.end = end + 1};
        if ((line[end] != ']' && line[end] != ')') || !back_over_hex(line, &at, &blank.offset))
            continue;
        tries++;
        *frame = blank;
        if (parse_unspool(line, at, frame))
            return true;
        *frame = blank;
        if (parse_sanitizer(line, length, at, frame))
            return true;
        *frame = blank;
        /* Text such as "thread[0x1f]" may come before the frame, so a bare one must be last. */
        if (parse_glibc(line, at, frame) &&
            (frame->style != RAW_BARE || !memmem(line + end, length - end, "0x", 2)))
            return true;
    }
    return parse_module(line, length, frame);
}
