/* Replaces a line's raw frame with named ones, and keeps every other byte. */
#include "cli/fix_line.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/byte_order_mark.h"
#include "cli/cli.h"
#include "cli/fix_frame.h"
#include "unspool/print.h"

enum {
    ESCAPE = 0x1b,
    MAX_PATH_STARTS = 32 /* How many words before one of glibc's frames may be part of its path. */
};

struct line {
    const char *bytes;
    size_t length;
    const char *ending;
    const char *plain; /* Without colour codes. Spans count in this. */
    size_t plain_length;
};

/* Returns the length of the control sequence at `at`, such as a colour code (ECMA-48, 5.4), or 0.
 */
static size_t code_length(const struct line *line, size_t at)
{
    const char *bytes = line->bytes;
    size_t end = at + 2;
    if (end >= line->length || bytes[at] != ESCAPE ||
        (bytes[at + 1] != '[' && bytes[at + 1] != '('))
        return 0;
    while (end < line->length && bytes[end] >= ' ' && bytes[end] < '@')
        end++;
    return end < line->length && bytes[end] >= '@' && bytes[end] <= '~' ? end + 1 - at : 0;
}

static size_t strip_codes(const struct line *line, char *plain)
{
    size_t length = 0;
    for (size_t at = 0, code; at < line->length; at += code ? code : 1) {
        code = code_length(line, at);
        if (code == 0)
            plain[length++] = line->bytes[at];
    }
    return length;
}

/* Writes the line with `text` in the place of `replaced`. Codes from inside that follow the text,
 * so that what comes after keeps its colour. */
static void write_replaced(const struct line *line, struct span replaced, const char *text)
{
    size_t plain = 0;
    for (size_t at = 0, code; at < line->length; at += code ? code : 1) {
        code = code_length(line, at);
        if (code > 0) {
            fwrite(line->bytes + at, 1, code, stdout);
            continue;
        }
        if (plain == replaced.start)
            fputs(text, stdout);
        if (plain < replaced.start || plain >= replaced.end)
            putchar_unlocked(line->bytes[at]);
        plain++;
    }
}

/* Copies a span as a string, and undoes the \xNN that our own frames have for control characters.
 * Returns false if no file or function could be so named. */
static bool copy_span(const struct line *line, struct span span, char string[PATH_MAX])
{
    if (span.end - span.start >= PATH_MAX)
        return false;
    for (const char *at = line->plain + span.start, *end = line->plain + span.end; at < end;) {
        bool escaped = end - at >= 4 && at[0] == '\\' && at[1] == 'x' && hex_digit(at[2]) >= 0 &&
                       hex_digit(at[3]) >= 0;
        int byte = escaped ? 16 * hex_digit(at[2]) + hex_digit(at[3]) : 0;
        /* systemd's folders have printable characters spelled this way in their real names. */
        escaped = escaped && (byte < ' ' || byte >= 0x7f);
        *string = (char)(escaped ? byte : *at);
        at += escaped ? 4 : 1;
        if (*string++ == '\0')
            return false;
    }
    *string = '\0';
    return true;
}

static bool is_file(const struct line *line, struct span span)
{
    char path[PATH_MAX];
    struct stat status;
    return copy_span(line, span, path) && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Decides where a path starts, which glibc does not mark: at the earliest word that makes it a
 * file; or else at the last word that starts as a path does; or else at the last word. Returns
 * whether it is a file. */
static bool narrow_path(const struct line *line, struct span *path)
{
    size_t file = SIZE_MAX;
    size_t rooted = SIZE_MAX;
    size_t word = SIZE_MAX;
    for (size_t at = path->end, starts = 0; at-- > 0 && starts < MAX_PATH_STARTS;) {
        const char *start = line->plain + at;
        if (at > 0 && (unsigned char)start[-1] > ' ' && !strchr("\"'`:=|,;<>[](){}", start[-1]))
            continue;
        starts++;
        if (is_file(line, (struct span){at, path->end}))
            file = at;
        if (rooted == SIZE_MAX && (start[0] == '/' || (start[0] == '.' && strchr("./", start[1]))))
            rooted = at;
        if (word == SIZE_MAX)
            word = at;
    }
    path->start = file != SIZE_MAX ? file : rooted != SIZE_MAX ? rooted : word;
    return file != SIZE_MAX;
}

/* Gives one of glibc's frames what the others state: its extent, number and lookup address. */
static struct fix_module *complete_glibc_frame(struct fixer *fixer, const struct line *line,
                                               struct raw_frame *frame, char path[PATH_MAX])
{
    bool interrupted = fixer->after_trampoline;
    bool elsewhere = fixer->modules.local.count + fixer->modules.breakpad.count > 0;
    bool exists = narrow_path(line, &frame->path);
    char function[PATH_MAX];
    frame->whole.start = frame->path.start;
    frame->number = fixer->glibc_frames++;
    fixer->after_trampoline = false;
    if (!copy_span(line, frame->path, path) || !copy_span(line, frame->function, function) ||
        (frame->style == RAW_BARE && !exists && !(elsewhere && strchr(path, '/'))))
        return NULL;

    /* Where the trampoline is in the vDSO, which has no file, it has a name. */
    bool trampoline = strstr(function, "sigreturn") != NULL;
    struct fix_module *module = trampoline ? NULL : fix_module_get(&fixer->modules, path);
    if (module && function[0] &&
        !fix_module_locate(&fixer->modules, module, function, &frame->offset))
        return NULL;
    fixer->after_trampoline =
        trampoline || (module && fix_module_is_trampoline(&fixer->modules, module, frame->offset));
    if (!interrupted && !fixer->after_trampoline)
        frame->offset--;
    return module;
}

/* Returns false if the line is to stay as it is. */
static bool fix_frame(struct fixer *fixer, const struct line *line)
{
    struct raw_frame frame;
    struct fix_module *module = NULL;
    char path[PATH_MAX];
    bool found = raw_frame_find(line->plain, line->plain_length, &frame);
    if (found && (frame.style == RAW_GLIBC || frame.style == RAW_BARE)) {
        module = complete_glibc_frame(fixer, line, &frame, path);
    } else {
        fixer->glibc_frames = 0;
        fixer->after_trampoline = false;
        if (found && copy_span(line, frame.path, path))
            module = fix_module_get(&fixer->modules, path);
    }
    if (!module)
        return false;
    fix_module_identify(module, line->plain + frame.build_id.start,
                        frame.build_id.end - frame.build_id.start);
    if (frame.style == RAW_MODULE)
        return false;

    const unspool_location *chain = NULL;
    int calls = fix_module_symbolize(&fixer->modules, module, frame.offset, &chain);
    for (int call = 0; call < calls; call++) {
        char text[UNSPOOL_LINE_MAX];
        size_t length = 0;
        if (frame.style != RAW_UNSPOOL)
            length = (size_t)snprintf(text, sizeof text, "#%02" PRIu64 ": ", frame.number);
        unspool_format_location(text + length, sizeof text - length, path, frame.offset,
                                &chain[call]);
        write_replaced(line, frame.whole, text);
        fputs(call + 1 < calls ? fixer->ending : line->ending, stdout);
    }
    return calls > 0;
}

void fix_line(struct fixer *fixer, const char *bytes, size_t length, const char *ending)
{
    /* It marks the file, not the line, so it is not repeated. */
    size_t mark = byte_order_mark_length(bytes, length);
    fwrite(bytes, 1, mark, stdout);
    if (ending[0] || !fixer->ending)
        fixer->ending = ending[0] ? ending : "\n";

    struct line line = {bytes + mark, length - mark, ending, bytes + mark, length - mark};
    char *plain = memchr(line.bytes, ESCAPE, line.length) ? must_have(malloc(line.length)) : NULL;
    if (plain) {
        line.plain = plain;
        line.plain_length = strip_codes(&line, plain);
    }
    if (!fix_frame(fixer, &line)) {
        fwrite(line.bytes, 1, line.length, stdout);
        fputs(ending, stdout);
    }
    free(plain);
}
