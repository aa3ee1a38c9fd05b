/* Finds the raw frames in a line, inside any JSON strings, and writes named ones in their place. */
#include "cli/fix/line.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/escape.h"
#include "cli/cli.h"
#include "cli/fix/rewrite.h"
#include "unspool/print.h"

enum {
    /* A container's log can hold a program's JSON, which holds a report. */
    FIX_JSON_DEPTH_MAX = 3,
    LABEL_SIZE = sizeof "#18446744073709551615: ",
    INDENT_MAX = 64,
};

struct line {
    struct fixer *fixer;
    struct rewrite rewrite;
    size_t length;
    size_t frame_count;
};

/* What its writer meant as one line. A logger may have put many of these into one. */
struct record {
    const struct view *view;
    struct span extent;
    const char *line_break; /* What separates it from its neighbours, or NULL if it has none. */
};

/* A frame with its names. Its spans count in the record's view. */
struct named_frame {
    struct raw_frame raw;
    char path[PATH_MAX];
    const unspool_location *calls;
    int call_count;
};

static void put_call(const struct line *line, const struct view *view,
                     const struct named_frame *frame, int call)
{
    unspool_location location = frame->calls[call];
    char short_name[UNSPOOL_SHORT_NAME_SIZE];
    if (location.function && !line->fixer->has_full_names && view->json_depth == 0) {
        unspool_shorten_name(location.function, short_name, sizeof short_name);
        location.function = short_name;
    }
    size_t size = UNSPOOL_LINE_MAX - LABEL_SIZE;
    if (location.function && view->json_depth > 0) /* Names in JSON are always whole. */
        size += ESCAPE_GROWTH * strlen(location.function);
    char *text = must_have(malloc(size));
    unspool_format_location(text, size, frame->path, frame->raw.offset, &location);
    rewrite_put(view, text);
    free(text);
}

static void put_label(const struct view *view, const struct raw_frame *raw)
{
    char label[LABEL_SIZE];
    snprintf(label, sizeof label, "#%02" PRIu64 ": ", raw->number);
    rewrite_put(view, raw->style == RAW_KERNEL ? " at " : label);
}

/* The number of our own frames and of Mozilla's stays as it was written. */
static void begin_frame(struct line *line, const struct view *view, const struct raw_frame *raw)
{
    rewrite_begin(&line->rewrite, view, raw->whole);
    if (raw->style != RAW_UNSPOOL && raw->style != RAW_MOZILLA)
        put_label(view, raw);
}

/* Writes the line once for each call, so that all keep the text around the frame. */
static void write_repeated(struct line *line, const struct view *view,
                           const struct named_frame *frame)
{
    for (int call = 0; call < frame->call_count; call++) {
        if (call > 0) {
            rewrite_copy(&line->rewrite, line->length);
            fputs(line->fixer->ending, stdout);
            line->rewrite.written = 0;
        }
        begin_frame(line, view, &frame->raw);
        put_call(line, view, frame, call);
        rewrite_end(&line->rewrite, view, frame->raw.whole);
    }
}

/* Starts a line within a line, in the way that the logger did, and as far indented. */
static void put_line_break(const struct record *record)
{
    const struct view *view = record->view;
    rewrite_put(view, record->line_break ? record->line_break : view->json_depth > 0 ? "\n" : " ");
    for (size_t at = record->extent.start;
         record->line_break && at < record->extent.end && at - record->extent.start < INDENT_MAX;
         at++) {
        if (view->text[at] != ' ')
            break;
        rewrite_put(view, " ");
    }
}

static void write_in_place(struct line *line, const struct record *record,
                           const struct named_frame *frame)
{
    begin_frame(line, record->view, &frame->raw);
    for (int call = 0; call < frame->call_count; call++) {
        if (call > 0 && frame->raw.style != RAW_KERNEL)
            put_line_break(record);
        if (call > 0)
            put_label(record->view, &frame->raw);
        put_call(line, record->view, frame, call);
    }
    rewrite_end(&line->rewrite, record->view, frame->raw.whole);
}

static void put_piece(void *view, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        rewrite_put(view, (char[]){bytes[i], '\0'});
}

/* fix-stacks changes the punctuation even of a frame that it cannot name. What it does not know
 * stays as it was written, escapes and all. */
static void write_as_fix_stacks(struct line *line, const struct view *view,
                                const struct named_frame *frame)
{
    const struct raw_frame *raw = &frame->raw;
    const unspool_location *call = frame->call_count > 0 ? frame->calls : NULL;
    bool has_name = call && call->function, has_line = has_name && call->file && call->line > 0;
    const char *brackets = line->fixer->has_square_brackets ? "[]" : "()";

    struct span head = {has_name ? raw->whole.start : raw->path.start - 1,
                        has_line ? raw->path.end : raw->path.start};
    rewrite_begin(&line->rewrite, view, head);
    escape_string(has_name ? call->function : "", ESCAPE_TEXT, put_piece, (void *)view);
    rewrite_put(view, (char[]){' ', brackets[0], '\0'});
    escape_string(has_line ? call->file : "", ESCAPE_TEXT, put_piece, (void *)view);
    rewrite_end(&line->rewrite, view, head);

    char place[sizeof " + 0x0123456789abcdef)"];
    if (has_line)
        snprintf(place, sizeof place, ":%" PRIu32 "%c", call->line, brackets[1]);
    else
        snprintf(place, sizeof place, " + 0x%" PRIx64 "%c", raw->offset, brackets[1]);
    struct span tail = {raw->path.end, raw->whole.end};
    rewrite_begin(&line->rewrite, view, tail);
    rewrite_put(view, place);
    rewrite_end(&line->rewrite, view, tail);
}

static bool is_only_frame_of_line(const struct line *line, const struct record *record,
                                  const struct raw_frame *raw)
{
    const struct view *view = record->view;
    return line->frame_count == 1 && view->json_depth == 0 && !record->line_break &&
           !raw_frame_find(view->text + raw->whole.end, view->length - raw->whole.end,
                           &(struct raw_frame){0});
}

static void span_shift(struct span *span, size_t distance)
{
    span->start += distance;
    span->end += distance;
}

static void fix_record(struct line *line, const struct record *record)
{
    static struct named_frame frame;
    struct fixer *fixer = line->fixer;
    const struct view *view = record->view;
    struct raw_frame *raw = &frame.raw;
    for (size_t at = record->extent.start;
         raw_frame_find(view->text + at, record->extent.end - at, raw); at = raw->whole.end) {
        bool is_wanted =
            !fixer->is_fix_stacks || raw->style == RAW_MOZILLA || raw->style == RAW_MODULE;
        struct fix_module *module = is_wanted ? raw_frame_locate(&fixer->modules, &fixer->history,
                                                                 view->text + at, raw, frame.path)
                                              : NULL;
        span_shift(&raw->whole, at);
        span_shift(&raw->path, at);
        line->frame_count++;
        frame.call_count =
            module ? fix_module_symbolize(&fixer->modules, module, raw->offset, &frame.calls) : 0;
        if (fixer->omits_inlined_calls && frame.call_count > 1) {
            frame.calls += frame.call_count - 1;
            frame.call_count = 1;
        }
        if (fixer->is_fix_stacks && raw->style == RAW_MOZILLA)
            write_as_fix_stacks(line, view, &frame);
        else if (frame.call_count > 1 && raw->style != RAW_KERNEL &&
                 is_only_frame_of_line(line, record, raw))
            write_repeated(line, view, &frame);
        else if (frame.call_count > 0)
            write_in_place(line, record, &frame);
    }
}

static void fix_records(struct line *line, const struct view *view, struct span part)
{
    /* Nothing beyond the part is searched. */
    struct view bounded = *view;
    bounded.length = part.end;
    struct record record = {.view = view};
    for (size_t at = part.start; at < part.end;) {
        struct span found = {part.end, part.end};
        const char *line_break = view_find_break(&bounded, at, &found);
        record.extent = (struct span){at, found.start};
        record.line_break = line_break ? line_break : record.line_break;
        fix_record(line, &record);
        at = found.end;
    }
}

static void fix_view(struct line *line, const struct view *view);

static void fix_json_string(struct line *line, const struct view *outer, struct span inside)
{
    struct view view = view_open(outer, inside, true);
    fix_view(line, &view);
    view_close(&view);
}

/* Alternates between the text outside strings and that inside. */
static void fix_view(struct line *line, const struct view *view)
{
    bool is_all_json = line->fixer->is_json && view->json_depth == 0;
    size_t quote = is_all_json                             ? view_find_quote(view, 0)
                   : view->json_depth < FIX_JSON_DEPTH_MAX ? view_find_json(view)
                                                           : view->length;
    bool is_inside = false;
    for (size_t at = 0;; at = quote + 1, quote = view_find_quote(view, at)) {
        if (is_inside || is_all_json)
            fix_json_string(line, view, (struct span){at, quote});
        else
            fix_records(line, view, (struct span){at, quote});
        if (quote == view->length)
            return;
        is_inside = !is_inside;
    }
}

void fix_line(struct fixer *fixer, const char *bytes, size_t length, const char *ending)
{
    /* A byte order mark is written apart, so that a line that is repeated does not repeat it. */
    size_t mark = utf8_byte_order_mark_length(bytes, length);
    fwrite(bytes, 1, mark, stdout);
    if (ending[0] || !fixer->ending)
        fixer->ending = ending[0] ? ending : "\n";

    struct line line = {.fixer = fixer, .rewrite.line = bytes + mark, .length = length - mark};
    struct view whole = {.text = line.rewrite.line, .length = line.length};
    struct view plain = view_open(&whole, (struct span){0, line.length}, false);
    fix_view(&line, &plain);
    view_close(&plain);
    rewrite_copy(&line.rewrite, line.length);
    fputs(ending, stdout);
    /* A stack is either all on one line, or a frame to a line. */
    if (line.frame_count != 1)
        fixer->history = (struct frame_history){0};
}
