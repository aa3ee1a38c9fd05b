/* Parses the raw frames that we, Mozilla's programs, the sanitizers, Android, systemd-coredump,
 * glibc and the kernel print.
 *
 * Most styles end in a hex number and a bracket. So we find that first, and read backwards. */
#include "cli/fix/frame.h"

#include <string.h>

#include "base/text.h"

enum {
    MAX_HEX_DIGITS = 16,
    MAX_NUMBER_DIGITS = 9,
    /* How many places are tried in vain before the search ends. It keeps the search linear. */
    MAX_TRIES = 16
};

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

/* Moves `*at` back over hex digits, and reads them. */
static bool back_over_digits(const char *line, size_t *at, uint64_t *value)
{
    size_t start = *at;
    *value = 0;
    for (; start > 0 && hex_digit_value(line[start - 1]) >= 0; start--) {
        if (*at - start == MAX_HEX_DIGITS)
            return false;
        *value |= (uint64_t)hex_digit_value(line[start - 1]) << 4 * (*at - start);
    }
    bool found = start < *at;
    *at = start;
    return found;
}

/* The same, with "0x" before them. */
static bool back_over_hex(const char *line, size_t *at, uint64_t *value)
{
    size_t start = *at;
    if (!back_over_digits(line, &start, value) ||
        !(back_over(line, &start, "0x") || back_over(line, &start, "0X")))
        return false;
    *at = start;
    return true;
}

/* Moves the start of `rest` past `text`, if it starts with that. */
static bool skip(const char *line, struct span *rest, const char *text)
{
    bool found = starts_with(line, *rest, text);
    rest->start += found ? strlen(text) : 0;
    return found;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool skip_blanks(const char *line, struct span *rest)
{
    size_t start = rest->start;
    while (rest->start < rest->end && is_blank(line[rest->start]))
        rest->start++;
    return rest->start > start;
}

static struct span skip_digits(const char *line, struct span *rest)
{
    size_t start = rest->start;
    while (rest->start < rest->end && hex_digit_value(line[rest->start]) >= 0)
        rest->start++;
    return (struct span){start, rest->start};
}

static bool read_hex(const char *line, struct span *rest, uint64_t *value)
{
    struct span digits = skip_digits(line, rest);
    return digits.start < digits.end && back_over_digits(line, &digits.end, value);
}

/* Returns where the last `text` that lies before `end` ends, or 0. */
static size_t find_last(const char *line, size_t end, const char *text)
{
    for (size_t at = end; at > 0; at--)
        if (line[at - 1] == text[strlen(text) - 1] && back_over(line, &(size_t){at}, text))
            return at;
    return 0;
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

/* Reads "(BuildId: HEX)" after any blanks at the start of `rest`. Returns where it ends, or else
 * that start. */
static size_t read_build_id(const char *line, struct span rest, struct span *build_id)
{
    size_t start = rest.start;
    skip_blanks(line, &rest);
    if (!skip(line, &rest, "(BuildId:"))
        return start;
    skip_blanks(line, &rest);
    struct span digits = skip_digits(line, &rest);
    if (!skip(line, &rest, ")"))
        return start;
    *build_id = digits;
    return rest.start;
}

/* In each of these, `at` is where the last number starts, and `whole` ends after its bracket. */

static bool parse_unspool(const char *line, size_t at, struct raw_frame *frame)
{
    static const char unnamed[] = "???[";
    bool square = line[frame->whole.end - 1] == ']';
    struct span number;
    bool is_spaced = back_over(line, &at, " + ");
    if (!(is_spaced || back_over(line, &at, " +")) ||
        !find_number(line, at, ": ", &number, &frame->number))
        return false;
    struct span body = {number.end, at};
    if (square && starts_with(line, body, unnamed))
        frame->path = (struct span){body.start + strlen(unnamed), at};
    else if (!find_inside(line, body, square ? "[]" : "()", &frame->path))
        return false;
    frame->style = square && !is_spaced ? RAW_MOZILLA : RAW_UNSPOOL;
    frame->whole.start = body.start;
    return frame->path.start < frame->path.end;
}

static bool parse_systemd(const char *line, size_t at, struct raw_frame *frame)
{
    struct span number;
    if (line[frame->whole.end - 1] != ')' || !back_over(line, &at, " + ") ||
        !find_inside(line, (struct span){0, at}, "()", &frame->path) ||
        !find_number(line, frame->path.start, " ", &number, &frame->number))
        return false;
    struct span rest = {number.end, frame->path.start};
    skip_blanks(line, &rest);
    frame->style = RAW_SYSTEMD;
    frame->whole.start = number.start;
    /* The function's name is one word, since it is mangled. */
    uint64_t pc;
    return skip(line, &rest, "0x") && read_hex(line, &rest, &pc) && skip_blanks(line, &rest) &&
           memchr(line + rest.start, ' ', rest.end - rest.start) ==
               line + rest.end - strlen(" (") &&
           !starts_with(line, frame->path, "n/a");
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

static bool parse_numbered(const char *line, size_t length, size_t at, struct raw_frame *frame)
{
    const struct raw_frame blank = *frame;
    if (parse_systemd(line, at, frame))
        return true;
    *frame = blank;
    if (parse_unspool(line, at, frame))
        return true;
    *frame = blank;
    if (parse_sanitizer(line, length, at, frame))
        return true;
    *frame = blank;
    /* Text such as "thread[0x1f]" may come before the frame, so a bare one must be last. */
    size_t end = blank.whole.end;
    return parse_glibc(line, at, frame) &&
           (frame->style != RAW_BARE || !memmem(line + end, length - end, "0x", 2));
}

/* `at` is the "+" of "in file[offset,start+size]". Before Linux 6.10 there is no offset, and the
 * address comes earlier in the line. */
static bool parse_kernel(const char *line, size_t at, struct raw_frame *frame)
{
    static const char *const pc_labels[] = {" ip ", " ip:", " nip "};
    struct faulting_mapping *mapping = &frame->mapping;
    uint64_t start, pc;
    mapping->distance = mapping->file_offset = UINT64_MAX;
    if (!back_over_digits(line, &at, &start) ||
        (back_over(line, &at, ",") && !back_over_digits(line, &at, &mapping->file_offset)) ||
        !back_over(line, &at, "["))
        return false;
    frame->style = RAW_KERNEL;
    frame->path = (struct span){find_last(line, at, " in "), at};
    frame->whole.start = frame->whole.end;
    for (size_t i = 0; i < sizeof pc_labels / sizeof *pc_labels; i++) {
        struct span rest = {find_last(line, frame->path.start, pc_labels[i]), at};
        if (rest.start > 0 && read_hex(line, &rest, &pc) && pc - start < mapping->size)
            mapping->distance = pc - start;
    }
    return frame->path.start > 0 && frame->path.start < at &&
           (mapping->distance != UINT64_MAX || mapping->file_offset != UINT64_MAX);
}

/* After a tombstone's path come "(deleted)", "(offset 0x1000)", "(name+28)" and the build ID, each
 * optional. Returns where they end. A name may have lost its closing bracket to a limit on length,
 * and the build ID after it still counts. */
static size_t read_groups(const char *line, struct span rest, struct span *build_id)
{
    size_t end = rest.start;
    for (size_t depth = 0; rest.start < rest.end; rest.start++) {
        /* A name holds neither, so a bracket that is never closed costs no more than one frame. */
        if (starts_with(line, rest, " #") || starts_with(line, rest, " pc "))
            break;
        char character = line[rest.start];
        size_t after = character == '(' ? read_build_id(line, rest, build_id) : rest.start;
        if (after > rest.start)
            return after;
        if (depth == 0 && character != '(' && !is_blank(character))
            break;
        depth += character == '(';
        if (character == ')' && --depth == 0)
            end = rest.start + 1;
    }
    return end;
}

/* An apostrophe may also be part of a path. */
static bool closes_quotation(const char *line, struct span rest)
{
    return skip(line, &rest, "'") && (rest.start == rest.end || strchr(" ,)]}", line[rest.start]));
}

/* `rest` starts at " pc ". Android has already moved each return address back into its call. */
static bool parse_tombstone(const char *line, struct span rest, struct raw_frame *frame)
{
    struct span number;
    if (!find_number(line, rest.start + 1, " ", &number, &frame->number) ||
        rest.start - (number.end - 1) > 1 || !skip(line, &rest, " pc "))
        return false;
    skip(line, &rest, "0x");
    if (!read_hex(line, &rest, &frame->offset) || !skip_blanks(line, &rest))
        return false;
    struct span *path = &frame->path;
    for (*path = (struct span){rest.start, rest.start}; rest.start < rest.end; rest.start++) {
        if (starts_with(line, rest, " (") || starts_with(line, rest, " #") ||
            strchr("\"`\r\t", line[rest.start]) || closes_quotation(line, rest))
            break;
        if (line[rest.start] == '!') /* A library that is mapped from inside an APK. */
            path->start = rest.start + 1;
        if (line[rest.start] != ' ')
            path->end = rest.start + 1;
    }
    rest.start = path->end;
    frame->style = RAW_TOMBSTONE;
    frame->whole = (struct span){number.start, read_groups(line, rest, &frame->build_id)};
    return path->start < path->end && line[path->start] != '[' && line[path->start] != '<';
}

/* `rest` starts at " (BuildId: " or " (Checksum: ". */
static bool parse_module(const char *line, struct span rest, struct raw_frame *frame)
{
    /* The word may also be in a logger's prefix, or in the path itself. */
    size_t absolute = find_last(line, rest.start, "module /");
    size_t end = rest.start;
    while (end > 0 && is_blank(line[end - 1]))
        end--;
    frame->style = RAW_MODULE;
    frame->path = (struct span){absolute ? absolute - 1 : find_last(line, end, "module "), end};
    frame->whole.end = read_build_id(line, rest, &frame->build_id);
    struct span tail = rest;
    if (skip(line, &tail, " (Checksum: ")) {
        frame->checksum = skip_digits(line, &tail);
        frame->whole.end = skip(line, &tail, ")") ? tail.start : rest.start;
    }
    return frame->path.start > 0 && frame->whole.end > rest.start;
}

/* `rest` starts at " with build-id". systemd 249 has "Found module" before, and a colon after. */
static bool parse_systemd_module(const char *line, struct span rest, struct raw_frame *frame)
{
    frame->style = RAW_SYSTEMD_MODULE;
    frame->path = (struct span){find_last(line, rest.start, "odule "), rest.start};
    skip(line, &rest, " with build-id");
    skip(line, &rest, ":");
    skip_blanks(line, &rest);
    frame->build_id = skip_digits(line, &rest);
    frame->whole.end = rest.start;
    return frame->path.start > 0;
}

/* `rest` starts at "Executable: ", which is a line of `coredumpctl info`. */
static bool parse_systemd_executable(const char *line, struct span rest, struct raw_frame *frame)
{
    skip(line, &rest, "Executable: ");
    while (rest.end > rest.start && is_blank(line[rest.end - 1]))
        rest.end--;
    frame->style = RAW_SYSTEMD_MODULE;
    frame->path = rest;
    frame->whole.end = rest.end;
    return !memmem(line + rest.start, rest.end - rest.start, "0x", 2);
}

enum attempt {
    NOTHING_HERE,
    NOT_A_FRAME,
    FOUND
};

static enum attempt attempt_of(bool found)
{
    return found ? FOUND : NOT_A_FRAME;
}

/* Tries the styles that can end in the bracket at `end`. */
static enum attempt parse_at_bracket(const char *line, size_t length, size_t end,
                                     struct raw_frame *frame)
{
    *frame = (struct raw_frame){.whole.end = end + 1};
    size_t at = end;
    if (back_over_hex(line, &at, &frame->offset))
        return attempt_of(parse_numbered(line, length, at, frame));
    /* A line that we have named before stays as it is. */
    if (line[end] == ']' && back_over_digits(line, &at, &frame->mapping.size) &&
        back_over(line, &at, "+") && !starts_with(line, (struct span){end, length}, "] at "))
        return attempt_of(parse_kernel(line, at, frame));
    return NOTHING_HERE;
}

/* Tries the styles that are known by a word at the start of `rest`. */
static enum attempt parse_at_word(const char *line, struct span rest, struct raw_frame *frame)
{
    static const struct {
        const char *word;
        bool (*parse)(const char *line, struct span rest, struct raw_frame *frame);
    } styles[] = {
        {" pc ", parse_tombstone},
        {" (BuildId: ", parse_module},
        {" (Checksum: ", parse_module},
        {" with build-id", parse_systemd_module},
        {"Executable: /", parse_systemd_executable},
    };
    for (size_t i = 0; i < sizeof styles / sizeof *styles; i++) {
        if (line[rest.start + 1] == styles[i].word[1] && starts_with(line, rest, styles[i].word)) {
            *frame = (struct raw_frame){0};
            return attempt_of(styles[i].parse(line, rest, frame));
        }
    }
    return NOTHING_HERE;
}

bool raw_frame_find(const char *text, size_t length, struct raw_frame *frame)
{
    for (size_t at = 0, tries = 0; at < length && tries < MAX_TRIES; at++) {
        enum attempt attempt = NOTHING_HERE;
        if (text[at] == ']' || text[at] == ')')
            attempt = parse_at_bracket(text, length, at, frame);
        else if ((text[at] == ' ' || text[at] == 'E') && at + 1 < length)
            attempt = parse_at_word(text, (struct span){at, length}, frame);
        if (attempt == FOUND)
            return true;
        tries += attempt == NOT_A_FRAME;
    }
    return false;
}
