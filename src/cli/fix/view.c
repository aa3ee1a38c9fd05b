/* Takes off the layers that loggers put around text: colours, JSON strings and escaped newlines. */
#include "cli/fix/view.h"

#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "cli/cli.h"

#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    ESCAPE = 0x1b,
    UNICODE_ESCAPE_SIZE = sizeof "\\u0000" - 1,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATE_COUNT = 0x400,
};

/* Half the size of a span, which is enough for the longest line. */
struct line_range {
    uint32_t start, end;
};

struct span view_origin(const struct view *view, size_t index)
{
    if (!view->origins)
        return (struct span){view->offset + index, view->offset + index + 1};
    return (struct span){view->origins[index].start, view->origins[index].end};
}

/* Returns the length of the control sequence at `at`, such as a colour (ECMA-48, 5.4), or 0. */
static size_t control_sequence_length(const char *at, const char *end)
{
    if (end - at < 3 || at[0] != ESCAPE || (at[1] != '[' && at[1] != '('))
        return 0;
    const char *last = at + 2;
    while (last < end && *last >= ' ' && *last < '@')
        last++;
    return last < end && *last >= '@' && *last <= '~' ? (size_t)(last + 1 - at) : 0;
}

/* Returns the value of a "\uXXXX" at `at`, or -1. */
static int32_t unicode_escape(const char *at, const char *end)
{
    if (end - at < UNICODE_ESCAPE_SIZE || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t code = 0;
    for (size_t i = 2; i < UNICODE_ESCAPE_SIZE; i++) {
        if (hex_digit_value(at[i]) < 0)
            return -1;
        code = 16 * code + hex_digit_value(at[i]);
    }
    return code;
}

/* Reads an escape of RFC 8259, section 7. Returns its length, or 0 if there is none at `at`. */
static size_t json_escape_read(const char *at, const char *end, uint32_t *code)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter =
        end - at >= 2 && at[0] == '\\' ? memchr(letters, at[1], sizeof letters - 1) : NULL;
    if (letter) {
        *code = (uint32_t)meanings[letter - letters];
        return 2;
    }
    int32_t first = unicode_escape(at, end);
    if (first < 0)
        return 0;
    uint32_t high = (uint32_t)(first - HIGH_SURROGATES);
    uint32_t low = (uint32_t)(unicode_escape(at + UNICODE_ESCAPE_SIZE, end) - LOW_SURROGATES);
    bool is_pair = high < SURROGATE_COUNT && low < SURROGATE_COUNT;
    *code = is_pair ? 0x10000 + high * SURROGATE_COUNT + low : (uint32_t)first;
    return is_pair ? 2 * UNICODE_ESCAPE_SIZE : UNICODE_ESCAPE_SIZE;
}

/* Copies `part` with its escapes decoded, and returns the new length, which is never greater. */
static size_t unescape(const struct view *outer, struct span part, bool is_json_string, char *text,
                       struct line_range *origins)
{
    size_t length = 0;
    for (size_t at = part.start, size; at < part.end; at += size) {
        uint32_t code;
        size =
            is_json_string ? json_escape_read(outer->text + at, outer->text + part.end, &code) : 0;
        size_t count = size > 0 ? utf8_encode(code, text + length) : 1;
        if (size == 0) {
            text[length] = outer->text[at];
            size = 1;
        }
        while (count-- > 0)
            origins[length++] =
                (struct line_range){(uint32_t)view_origin(outer, at).start,
                                    (uint32_t)view_origin(outer, at + size - 1).end};
    }
    return length;
}

/* Text that was copied from a web page has no-break spaces, and an editor may have put in tabs.
 * Returns the length of either at `at`, or 0. One within a path is left alone. */
static size_t odd_space_length(const char *at, const char *end, bool in_path)
{
    size_t length = *at == '\t' ? 1 : end - at > 2 && memcmp(at, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
    if (length == 0 || !in_path)
        return length;
    const char *next = at + length;
    for (size_t size; (size = control_sequence_length(next, end)) > 0;)
        next += size;
    return next < end && (*next == '(' || *next == '+') ? length : 0;
}

/* Takes out colours, and makes spaces plain. Returns the new length. */
static size_t strip_decoration(char *text, struct line_range *origins, size_t length)
{
    size_t kept = 0;
    bool in_path = false;
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        size = control_sequence_length(text + at, text + length);
        if (size > 0)
            continue;
        origins[kept] = origins[at];
        text[kept] = text[at];
        size = odd_space_length(text + at, text + length, in_path);
        if (size > 0) {
            origins[kept].end = origins[at + size - 1].end;
            text[kept] = ' ';
        }
        in_path = text[kept] == '/' || (in_path && text[kept] != ' ' && text[kept] != '\t');
        kept++;
    }
    return kept;
}

struct view view_open(const struct view *outer, struct span part, bool is_json_string)
{
    struct view view = {
        .text = outer->text + part.start,
        .length = part.end - part.start,
        .json_depth = outer->json_depth + is_json_string,
        .origins = outer->origins ? outer->origins + part.start : NULL,
        .offset = outer->offset + part.start,
    };
    if (!memchr(view.text, ESCAPE, view.length) && !memchr(view.text, '\t', view.length) &&
        !memmem(view.text, view.length, NO_BREAK_SPACE, 2) &&
        !(is_json_string && memchr(view.text, '\\', view.length)))
        return view;
    struct line_range *origins = must_have(malloc(view.length * (sizeof *origins + 1)));
    char *text = (char *)(origins + view.length);
    view.length =
        strip_decoration(text, origins, unescape(outer, part, is_json_string, text, origins));
    view.text = text;
    view.origins = view.storage = origins;
    return view;
}

void view_close(struct view *view)
{
    free(view->storage);
}

size_t view_find_json(const struct view *view)
{
    const char *text = view->text, *end = text + view->length;
    for (const char *at = text; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *before = at;
        while (before > text && (before[-1] == ' ' || before[-1] == '\t'))
            before--;
        if (before == text || before[-1] == '{' || before[-1] == '[' || at[-1] == '=')
            return (size_t)(at - text);
    }
    return view->length;
}

size_t view_find_quote(const struct view *view, size_t from)
{
    for (size_t at = from; at < view->length; at += view->text[at] == '\\' ? 2 : 1)
        if (view->text[at] == '"')
            return at;
    return view->length;
}

static bool has_at(const struct view *view, size_t at, const char *string)
{
    size_t length = strlen(string);
    return view->length - at >= length && memcmp(view->text + at, string, length) == 0;
}

/* Outside JSON, a backslash and "n" may be part of a Windows path. So they count only before what
 * can start a frame or a note of a module. */
static bool starts_report_line(const struct view *view, size_t at)
{
    static const char *const starts[] = {"#", "/", "./", "module ", "Module "};
    while (has_at(view, at, " ") || has_at(view, at, "\\t"))
        at += view->text[at] == ' ' ? 1 : 2;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (has_at(view, at, starts[i]))
            return true;
    return false;
}

/* "#012" is also the number of a frame, in a stack of over a hundred. */
static bool continues_as_frame(const struct view *view, size_t at)
{
    return has_at(view, at, ": ") || has_at(view, at, " 0x") || has_at(view, at, " pc ");
}

const char *view_find_break(const struct view *view, size_t from, struct span *found)
{
    bool in_path = false; /* Of a raw frame, where a careless writer left a backslash unescaped. */
    for (size_t at = from; at < view->length; at++) {
        const char *mark = NULL;
        char character = view->text[at];
        if (character == '[' || character == ']')
            in_path = character == '[' && at >= 3 && has_at(view, at - 3, "???");
        else if (character == '\n' && !in_path)
            mark = "\n";
        else if (character == '#' && has_at(view, at, "#012") && !continues_as_frame(view, at + 4))
            mark = "#012";
        else if (character == '\\' && has_at(view, at, "\\n") && starts_report_line(view, at + 2))
            mark = "\\n";
        if (mark) {
            *found = (struct span){at, at + strlen(mark)};
            return mark;
        }
    }
    return NULL;
}
