/* Writes the one text format for frames. */
#include "print/print.h"

#include "base/hash.h"
#include "os/system.h"
#include "print/kept_symbolizers.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/uio.h>

#define LONGEST_MARKS " [inferred] [guess]"

/* Adds all that follows the function's name. */
static void add_place(struct text *text, const char *module, uint64_t offset,
                      const unspool_location *location)
{
    bool has_line = location && location->file && location->line != 0;
    bool is_named = has_line || (location && location->function);
    text_add(text, is_named ? " (" : "[");
    if (has_line) {
        text_add_escaped(text, location->file);
        text_add(text, ":");
        text_add_decimal(text, location->line, 0);
    } else {
        text_add_escaped(text, module ? module : "");
        text_add(text, module ? " +0x" : "0x");
        text_add_hex(text, offset, 0);
    }
    text_add(text, is_named ? ")" : "]");
    if (location && location->inlined)
        text_add(text, " [inlined]");
}

size_t unspool_format_location(char *buffer, size_t size, const char *module, uint64_t offset,
                               const unspool_location *location)
{
    if (size == 0)
        return 0;
    struct text text = text_over(buffer, size);
    text_add_escaped(&text, location && location->function ? location->function : "???");
    size_t name_length = text.length;
    add_place(&text, module, offset, location);

    size_t tail_size = text.length - name_length + sizeof "...";
    if (text_is_truncated(&text) && tail_size < size) {
        text_cut_with_ellipsis(&text, size - tail_size);
        add_place(&text, module, offset, location);
    }
    return text_is_truncated(&text) ? size - 1 : text.length;
}

static void open_own_symbolizer(struct printer *printer)
{
    printer->uses_kept_symbolizers = false;
    /* An isolated printer names frames on a large stack of its own. */
    unspool_demangler *demangle =
        printer->flags & PRINTER_ISOLATED ? unspool_demangle_large : unspool_demangle;
    printer->owns_symbolizer =
        default_symbolizer_open(printer->space, demangle, &printer->symbolizer) == 0;
}

void printer_open(struct printer *printer, unspool_space *space, unspool_symbolizer *symbolizer,
                  unsigned flags, unspool_line_handler *handler, void *data)
{
    memset(printer, 0, offsetof(struct printer, short_line));
    printer->space = space;
    printer->flags = flags;
    printer->handler = handler;
    printer->data = data;
    printer->workspace = workspace_borrow(&printer->loan, !(flags & PRINTER_ISOLATED));
    if (printer->workspace)
        printer->workspace->module_count = 0;
    if (flags & UNSPOOL_PRINT_RAW)
        return;
    printer->symbolizer = symbolizer;
    printer->uses_kept_symbolizers = !symbolizer && printer->workspace &&
                                     space == unspool_space_local() && !(flags & PRINTER_ISOLATED);
    if (!symbolizer && !printer->uses_kept_symbolizers)
        open_own_symbolizer(printer);
}

int printer_close(struct printer *printer)
{
    if (printer->owns_symbolizer)
        unspool_symbolizer_close(printer->symbolizer);
    workspace_give_back(&printer->loan, printer->workspace);
    return printer->error;
}

struct text printer_begin(struct printer *printer)
{
    if (printer->workspace)
        return text_over(printer->workspace->line, UNSPOOL_LINE_MAX);
    return text_over(printer->short_line, sizeof printer->short_line);
}

void printer_say(struct printer *printer, const char *line)
{
    if (printer->error == 0)
        printer->error = printer->handler(printer->data, line);
}

void printer_end(struct printer *printer, const struct text *line)
{
    printer_say(printer, line->bytes);
}

struct text printer_begin_frame(struct printer *printer, uint64_t number)
{
    struct text line = printer_begin(printer);
    text_add(&line, "#");
    text_add_decimal(&line, number, 2);
    text_add(&line, ": ");
    return line;
}

int printer_name_frame(struct printer *printer, const unspool_frame *frame,
                       unspool_location *script, const unspool_location **chain)
{
    if (frame->method == UNSPOOL_METHOD_SCRIPT) {
        *chain = script;
        return unspool_script_location(printer->space, frame, script, NULL) == 0;
    }
    int length = 0;
    if (printer->uses_kept_symbolizers)
        length = kept_symbolize(frame->lookup_address, printer->workspace, chain);
    if (length == UNSPOOL_ERROR_BUSY)
        open_own_symbolizer(printer);
    if (printer->symbolizer)
        length = unspool_symbolize(printer->symbolizer, frame->lookup_address, chain);
    return length > 0 ? length : 0;
}

/* A frame pointer may always mislead, so that mark needs no "[guess]" beside it. */
static void add_marks(struct text *line, const unspool_frame *frame)
{
    if (frame->method == UNSPOOL_METHOD_INFERRED)
        text_add(line, " [inferred]");
    if (frame->method == UNSPOOL_METHOD_FRAME_POINTER)
        text_add(line, " [frame pointer]");
    else if (frame->method == UNSPOOL_METHOD_GUESS || frame->doubtful)
        text_add(line, " [guess]");
    if (frame->method == UNSPOOL_METHOD_SCRIPT)
        text_add(line, " [script]");
}

/* A script frame has no address to stand in for a file or a line that it lacks. */
static void add_script_call(struct text *line, size_t room, const unspool_location *location)
{
    if (location->file && location->line != 0) {
        line->length +=
            unspool_format_location(line->bytes + line->length, room, NULL, 0, location);
        return;
    }
    struct text call = text_over(line->bytes + line->length, room);
    text_add_escaped(&call, location->function ? location->function : "???");
    if (location->file) {
        text_add(&call, " (");
        text_add_escaped(&call, location->file);
        text_add(&call, ")");
    }
    line->length += min_size(call.length, room - 1);
}

void printer_frame(struct printer *printer, uint64_t number, const unspool_frame *frame)
{
    if (printer->error != 0)
        return;
    unspool_location script;
    const unspool_location *chain = NULL;
    int calls = printer_name_frame(printer, frame, &script, &chain);
    bool is_script = frame->method == UNSPOOL_METHOD_SCRIPT;
    uint64_t address = frame->lookup_address;
    unspool_module module;
    bool in_file =
        !is_script && unspool_space_module(printer->space, address, &module) == 0 && module.path[0];
    if (number < printer->doubt_after)
        printer->doubt_after = 0; /* Another stack has begun. */
    unspool_frame marked = *frame;
    marked.doubtful |= printer->doubt_after != 0;
    if (in_file && module.end == printer->overwritten_module && !printer->doubt_after)
        printer->doubt_after = number + 1;

    for (int call = 0; call == 0 || call < calls; call++) {
        unspool_location location = calls > 0 ? chain[call] : (unspool_location){0};
        char short_name[UNSPOOL_SHORT_NAME_SIZE];
        if (location.function && !(printer->flags & UNSPOOL_PRINT_FULL_NAMES)) {
            unspool_shorten_name(location.function, short_name, sizeof short_name);
            location.function = short_name;
        }
        struct text line = printer_begin_frame(printer, number);
        size_t room = line.size - line.length - sizeof LONGEST_MARKS;
        if (is_script)
            add_script_call(&line, room, &script);
        else
            line.length += unspool_format_location(
                line.bytes + line.length, room, in_file ? module.path : NULL,
                address - (in_file ? module.bias : 0), &location);
        add_marks(&line, &marked);
        printer_end(printer, &line);
    }
}

void printer_stop(struct printer *printer, int stop)
{
    if (stop == 0)
        return;
    struct text line = printer_begin(printer);
    text_add(&line, "... the walk stopped: ");
    text_add(&line, unspool_stop_text(stop));
    printer_end(printer, &line);
}

void printer_note(struct printer *printer, const char *note)
{
    uint64_t hash = hash_bytes(0, note, strlen(note));
    if (!note[0] || hash == printer->last_note)
        return;
    printer->last_note = hash;
    struct text line = printer_begin(printer);
    text_add(&line, "note: ");
    text_add_escaped(&line, note);
    printer_end(printer, &line);
}

void text_add_script_thread(struct text *text, const unspool_script_thread *thread)
{
    if (thread->name[0]) {
        text_add(text, " \"");
        text_add_escaped(text, thread->name);
        text_add(text, "\"");
    }
    if (thread->status[0]) {
        text_add(text, " [");
        text_add_escaped(text, thread->status);
        text_add(text, "]");
    }
}

int line_write(void *data, const char *line)
{
    int descriptor = *(const int *)data;
    size_t length = strlen(line);
    for (size_t done = 0; done <= length;) {
        struct iovec parts[] = {{(void *)(line + done), length - done}, {"\n", 1}};
        long result = system_call(SYS_writev, descriptor, parts, 2);
        if (result > 0) {
            done += (size_t)result;
        } else if (result == -EAGAIN) {
            /* An event loop makes its pipes non-blocking, for every process that shares them. */
            struct pollfd room = {.fd = descriptor, .events = POLLOUT};
            system_call(SYS_ppoll, &room, 1, NULL, NULL, 0);
        } else if (result != -EINTR) {
            return system_error(result);
        }
    }
    return 0;
}

int printer_print(int descriptor, unsigned flags, printer_job *job, void *data)
{
    if (!print_flags_are_valid(flags))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    struct printer printer;
    printer_open(&printer, unspool_space_local(), NULL, flags, line_write, &descriptor);
    job(&printer, data);
    return printer_close(&printer);
}
