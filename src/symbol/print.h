/* The parts of the text format that the ring, exception backtraces and crash reports share. All but
 * printer_strings are async-signal-safe. */
#ifndef UNSPOOL_SYMBOL_PRINT_H
#define UNSPOOL_SYMBOL_PRINT_H

#include "base/text.h"
#include "unspool/print.h"

enum {
    SHORT_LINE_SIZE = 512
};

/* Turns frames into lines for a handler. After the handler's first error it does nothing. */
struct printer {
    unspool_space *space;
    unspool_symbolizer *symbolizer; /* NULL for raw frames. */
    bool owns_symbolizer;
    unspool_line_handler *handler;
    void *data;
    int error;
    char *long_line; /* UNSPOOL_LINE_MAX bytes, kept off the stack, or NULL if memory ran out. */
    char short_line[SHORT_LINE_SIZE];
};

/* It cannot fail. If `symbolizer` is NULL and the flags are not raw, it tries to open one. */
void printer_open(struct printer *printer, unspool_space *space, unspool_symbolizer *symbolizer,
                  unsigned flags, unspool_line_handler *handler, void *data);

/* Returns 0 or the handler's error. */
int printer_close(struct printer *printer);

/* Starts a line of any kind, and hands it over. */
struct text printer_begin(struct printer *printer);
void printer_end(struct printer *printer, const struct text *line);

/* Starts a line with "#NN: ". */
struct text printer_begin_frame(struct printer *printer, uint64_t number);

/* Hands over a line that is a constant. */
void printer_say(struct printer *printer, const char *line);

/* Hands over the lines of one frame. */
void printer_frame(struct printer *printer, uint64_t number, uint64_t lookup_address,
                   unspool_method method);

/* Says why a walk stopped, unless it reached the outermost frame. */
void printer_stop(struct printer *printer, int stop);

/* A handler that writes to the descriptor that `data` points to. */
int line_write(void *data, const char *line);

/* Adds untrusted text, with control characters as \xNN. */
void text_add_escaped(struct text *text, const char *string);

typedef void printer_job(struct printer *printer, void *data);

/* Run a job on the local space, for the public *_print and *_strings, and return as those do. */
int printer_print(int descriptor, unsigned flags, printer_job *job, void *data);
int printer_strings(char ***lines, unsigned flags, printer_job *job, void *data);

#endif
