/* Writes the one text format for frames. */
#include "symbol/print.h"

#include "base/system.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/uio.h>

/* Returns how many bytes at `at` make a control character, of ASCII or of UTF-8's C1 range. */
static size_t control_length(const unsigned char *at)
{
    if (at[0] < ' ' || at[0] == 0x7f)
        return 1;
    return at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0 ? 2 : 0;
}

void text_add_escaped(struct text *text, const char *string)
{
    const unsigned char *at = (const unsigned char *)string;
    while (*at) {
        const unsigned char *start = at;
        while (control_length(at) == 0)
            at++;
        text_add_bytes(text, (const char *)start, (size_t)(at - start));
        for (size_t left = *at ? control_length(at) : 0; left > 0; left--) {
            text_add(text, "\\x");
            text_add_hex(text, *at++, 2);
        }
    }
}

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
    static const char ellipsis[] = "...";
    if (size == 0)
        return 0;
    struct text text = text_over(buffer, size);
    text_add_escaped(&text, location && location->function ? location->function : "???");
    size_t name_length = text.length;
    add_place(&text, module, offset, location);

    size_t tail_size = text.length - name_length + sizeof ellipsis;
    if (text_is_truncated(&text) && tail_size < size) {
        text.length = size - tail_size;
        while (text.length > 0 && (buffer[text.length] & 0xc0) == 0x80) /* Inside a character. */
            text.length--;
        text_add(&text, ellipsis);
        add_place(&text, module, offset, location);
    }
    return text_is_truncated(&text) ? size - 1 : text.length;
}

void printer_open(struct printer *printer, unspool_space *space, unspool_symbolizer *symbolizer,
                  unsigned flags, unspool_line_handler *handler, void *data)
{
    bool raw = flags & UNSPOOL_PRINT_RAW;
    printer->space = space;
    printer->symbolizer = raw ? NULL : symbolizer;
    printer->owns_symbolizer =
        !raw && !symbolizer && unspool_symbolizer_open(space, NULL, &printer->symbolizer) == 0;
    printer->handler = handler;
    printer->data = data;
    printer->error = flags & ~(unsigned)(UNSPOOL_PRINT_RAW | UNSPOOL_PRINT_FOLD)
                         ? UNSPOOL_ERROR_INVALID_ARGUMENT
                         : 0;
    printer->long_line = pages_map(UNSPOOL_LINE_MAX);
}

int printer_close(struct printer *printer)
{
    if (printer->owns_symbolizer)
        unspool_symbolizer_close(printer->symbolizer);
    if (printer->long_line)
        pages_unmap(printer->long_line, UNSPOOL_LINE_MAX);
    return printer->error;
}

struct text printer_begin(struct printer *printer)
{
    if (printer->long_line)
        return text_over(printer->long_line, UNSPOOL_LINE_MAX);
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

void printer_frame(struct printer *printer, uint64_t number, uint64_t lookup_address,
                   unspool_method method)
{
    if (printer->error != 0)
        return;
    const unspool_location *chain = NULL;
    int calls = 0;
    if (printer->symbolizer)
        calls = unspool_symbolize(printer->symbolizer, lookup_address, &chain);
    unspool_module module;
    bool in_file =
        unspool_space_module(printer->space, lookup_address, &module) == 0 && module.path[0];

    for (int call = 0; call == 0 || call < calls; call++) {
        struct text line = printer_begin_frame(printer, number);
        line.length += unspool_format_location(
            line.bytes + line.length, line.size - line.length - sizeof " [frame pointer]",
            in_file ? module.path : NULL, lookup_address - (in_file ? module.bias : 0),
            calls > 0 ? &chain[call] : NULL);
        if (method == UNSPOOL_METHOD_FRAME_POINTER || method == UNSPOOL_METHOD_GUESS) {
            text_add(&line, " [");
            text_add(&line, unspool_method_name(method));
            text_add(&line, "]");
        }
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
    struct printer printer;
    printer_open(&printer, unspool_space_local(), NULL, flags, line_write, &descriptor);
    job(&printer, data);
    return printer_close(&printer);
}
