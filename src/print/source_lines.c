/* Shows the source around the line that a stack has got to. */
#include "print/source_lines.h"

#include "base/number.h"
#include "os/file.h"

enum {
    CONTEXT_LINES = 2,       /* On each side. */
    FRAMES_TRIED = 16,       /* A program's own code is seldom further out than this. */
    SOURCE_LINE_SIZE = 160,  /* More of a line is cut off. */
    SEARCHED_SIZE = 1 << 26, /* A line further into its file is not shown. */
    TAB_WIDTH = 4,
    NUMBER_WIDTH = 6
};

/* Reads a file's bytes in order. */
struct byte_stream {
    const struct source *source;
    uint64_t offset;
    char piece[1024];
};

/* Returns the next byte, or -1 at the end. */
static int next_byte(struct byte_stream *in)
{
    uint64_t end = min_u64(in->source->size, SEARCHED_SIZE);
    size_t index = (size_t)(in->offset % sizeof in->piece);
    if (in->offset >= end ||
        (index == 0 && source_read(in->source, in->offset, in->piece,
                                   (size_t)min_u64(sizeof in->piece, end - in->offset)) != 0))
        return -1;
    in->offset++;
    return (uint8_t)in->piece[index];
}

/* Reads a line, with spaces for its tabs. Returns false at the end of the file. */
static bool read_line(struct byte_stream *in, char line[SOURCE_LINE_SIZE])
{
    struct text text = text_over(line, SOURCE_LINE_SIZE);
    int byte = next_byte(in);
    if (byte < 0)
        return false;
    for (; byte >= 0 && byte != '\n'; byte = next_byte(in)) {
        if (byte == '\t')
            text_add_bytes(&text, "    ", TAB_WIDTH - text.length % TAB_WIDTH);
        else if (byte != '\r')
            text_add_bytes(&text, &(char){(char)byte}, 1);
        if (in->offset == utf8_byte_order_mark_length(line, text.length))
            text = text_over(line, SOURCE_LINE_SIZE);
    }
    if (text_is_truncated(&text))
        text_cut_with_ellipsis(&text, SOURCE_LINE_SIZE - sizeof "...");
    return true;
}

static void print_line(struct printer *printer, uint64_t number, bool is_marked, const char *source)
{
    struct text digits = text_over(NULL, 0);
    text_add_decimal(&digits, number, 0);
    struct text line = printer_begin(printer);
    text_add(&line, is_marked ? ">" : " ");
    for (size_t width = digits.length; width < NUMBER_WIDTH; width++)
        text_add(&line, " ");
    text_add_decimal(&line, number, 0);
    text_add(&line, source[0] ? " | " : " |");
    text_add_escaped(&line, source);
    printer_end(printer, &line);
}

static bool is_newer_than_module(struct printer *printer, const struct file *file,
                                 const unspool_frame *frame)
{
    unspool_module module;
    struct file_stamp stamp;
    return frame->method != UNSPOOL_METHOD_SCRIPT &&
           unspool_space_module(printer->space, frame->lookup_address, &module) == 0 &&
           file_stamp_path(module.path, &stamp) == 0 && file->stamp.modified > stamp.modified;
}

static void print_heading(struct printer *printer, uint64_t number, const char *path, bool is_newer)
{
    struct text line = printer_begin(printer);
    text_add(&line, "source of frame ");
    text_add_decimal(&line, number, 0);
    text_add(&line, ", in ");
    text_add_escaped(&line, path);
    text_add(&line, is_newer ? ", which has changed since the build:" : ":");
    printer_end(printer, &line);
}

/* Returns false, having printed nothing, unless the file is there and has the line. */
static bool print_source(struct printer *printer, uint64_t number, const unspool_frame *frame,
                         const unspool_location *location)
{
    struct file file;
    if (!location->file || location->line == 0 || file_open(&file, location->file) != 0)
        return false;
    struct byte_stream in = {.source = &file.source};
    char lines[2 * CONTEXT_LINES + 1][SOURCE_LINE_SIZE];
    uint64_t first = location->line > CONTEXT_LINES ? location->line - CONTEXT_LINES : 1;
    uint64_t next = 1;
    while (next <= (uint64_t)location->line + CONTEXT_LINES &&
           read_line(&in, lines[next > first ? next - first : 0]))
        next++;
    bool has_line = next > location->line;
    if (has_line)
        print_heading(printer, number, location->file, is_newer_than_module(printer, &file, frame));
    file_close(&file);
    for (uint64_t line = first; has_line && line < next; line++)
        print_line(printer, line, line == location->line, lines[line - first]);
    return has_line;
}

void printer_source_lines(struct printer *printer, const struct fold *stack)
{
    for (size_t i = 0; i < stack->count && i < FRAMES_TRIED; i++) {
        unspool_frame frame = frame_restore(&stack->frames[i].frame);
        unspool_location script;
        const unspool_location *chain = NULL;
        int calls = frame.doubtful ? 0 : printer_name_frame(printer, &frame, &script, &chain);
        for (int call = 0; call < calls; call++) {
            if (print_source(printer, stack->frames[i].number, &frame, &chain[call]))
                return;
        }
    }
}
