/* The one printer, through which every frame that we show becomes text. All but printer_strings
 * are async-signal-safe. */
#ifndef UNSPOOL_PRINT_PRINT_H
#define UNSPOOL_PRINT_PRINT_H

#include "base/escape.h"
#include "print/workspace.h"
#include "unspool/script.h"

enum {
    SHORT_LINE_SIZE = 512,
    /* A flag beside the public ones. The printer shares no memory with earlier ones, which a crash
     * may have damaged, and it blocks no signal, so that a timer can end it. */
    PRINTER_ISOLATED = 1 << 30
};

/* What is said of a thread of this process that was taken in its sleep, or could not be taken. */
#define UNSEEN_THREAD_TEXT "ptrace is not allowed, and no signal can reach the thread safely"
#define PARTIAL_THREAD_LABEL " [asleep: only its pc and stack pointer are known]"

/* Turns frames into lines for a handler. After the handler's first error it does nothing. It must
 * not be moved while it is open. */
struct printer {
    unspool_space *space;
    unspool_symbolizer *symbolizer; /* NULL for raw frames, or if the kept ones are used. */
    bool owns_symbolizer;
    bool uses_kept_symbolizers;
    unsigned flags;
    unspool_line_handler *handler;
    void *data;
    int error;
    uint64_t last_note;   /* A hash. */
    uint64_t last_module; /* The end of the last one that printer_module met. */
    /* The end of one that another build was copied over, whose tables may have misled the walk, and
     * the number of the stack's first frame in it, plus 1. Each is 0 if there is none. */
    uint64_t overwritten_module;
    uint64_t doubt_after;
    struct workspace_loan loan;
    struct workspace *workspace; /* NULL if memory ran out. Lines are then short. */
    char short_line[SHORT_LINE_SIZE];
};

static inline bool print_flags_are_valid(unsigned flags)
{
    return !(flags & ~(unsigned)(UNSPOOL_PRINT_RAW | UNSPOOL_PRINT_FOLD | UNSPOOL_PRINT_PLUMBING |
                                 UNSPOOL_PRINT_FULL_NAMES));
}

/* It cannot fail. If `symbolizer` is NULL and the flags are not raw, it tries to find one. */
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

/* Finds the chain of calls in a native or script frame, which is good until the next call. Returns
 * its length, which is 0 if the frame has no name. `script` is room for a script frame's. */
int printer_name_frame(struct printer *printer, const unspool_frame *frame,
                       unspool_location *script, const unspool_location **chain);

/* Hands over the lines of one frame. */
void printer_frame(struct printer *printer, uint64_t number, const unspool_frame *frame);

/* Gives the build ID or checksum of a frame's module, once for each module. With that line before
 * its frames, `unspool fix` never names them from another build. */
void printer_module(struct printer *printer, const unspool_frame *frame);

/* Says why a walk stopped, unless it reached the outermost frame. */
void printer_stop(struct printer *printer, int stop);

/* Passes on a runtime's note, unless it is empty or the same as the last one. */
void printer_note(struct printer *printer, const char *note);

/* Adds a thread's name and status in its script language, as ` "MainThread" [holds the GIL]`. */
void text_add_script_thread(struct text *text, const unspool_script_thread *thread);

/* A handler that writes to the descriptor that `data` points to. */
int line_write(void *data, const char *line);

typedef void printer_job(struct printer *printer, void *data);

/* Run a job on the local space, for the public *_print and *_strings, and return as those do. */
int printer_print(int descriptor, unsigned flags, printer_job *job, void *data);
int printer_strings(char ***lines, unsigned flags, printer_job *job, void *data);

#endif
