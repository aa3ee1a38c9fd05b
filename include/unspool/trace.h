/* The event log: starting it, choosing what goes in, and ending it. probe.h writes the events and
 * log.h reads them back.
 *
 * A process has one log, a file in GHC's eventlog format. It also starts with no call, when the
 * environment has UNSPOOL_TRACE=CLASSES; UNSPOOL_TRACE_FILE then names the file. */
#ifndef UNSPOOL_TRACE_H
#define UNSPOOL_TRACE_H

#include "base.h"

UNSPOOL_BEGIN_DECLS

#define UNSPOOL_TRACE_TEXT_MAX 16384  /* Bytes of text in an event. More is cut off. */
#define UNSPOOL_TRACE_FRAMES_MAX 2048 /* Frames in a stack. A deeper one keeps its innermost. */
#define UNSPOOL_TRACE_TYPES_MAX 256   /* Types that a program can declare. */
#define UNSPOOL_TRACE_FIELDS_MAX 4    /* Fields of a declared type. */

/* Classes of events. In text, a class goes by the last word of its name, in lower case. */
enum {
    UNSPOOL_TRACE_USER = 1 << 0,        /* Messages, markers and declared types. */
    UNSPOOL_TRACE_THREAD = 1 << 1,      /* The life of a runtime's threads. */
    UNSPOOL_TRACE_CAPABILITY = 1 << 2,  /* Capabilities, which run threads, and sets of them. */
    UNSPOOL_TRACE_PROCESS = 1 << 3,     /* Pid, parent, arguments and wall clock, once a log. */
    UNSPOOL_TRACE_MODULE = 1 << 4,      /* Modules. Those that a stack needs are always logged. */
    UNSPOOL_TRACE_JIT = 1 << 5,         /* Registration and removal of generated code. */
    UNSPOOL_TRACE_RAISE = 1 << 6,       /* Exceptions. */
    UNSPOOL_TRACE_CACHE = 1 << 7,       /* Flushes and resizes of the rule cache. */
    UNSPOOL_TRACE_SAMPLE = 1 << 8,      /* A profiler's samples. They always carry a stack. */
    UNSPOOL_TRACE_ALL = 0xffff,         /* Every class but the next. */
    UNSPOOL_TRACE_ENVIRONMENT = 1 << 16 /* The environment, once a log. It may hold secrets. */
};

/* Flags for unspool_trace_start. */
enum {
    /* Let other processes join the log until it stops. A child of fork joins it too. */
    UNSPOOL_TRACE_SHARE = 1 << 0,
    /* Add to the log that another process is sharing at `path`. */
    UNSPOOL_TRACE_JOIN = 1 << 1
};

/* Zero is the default for every member. */
typedef struct unspool_trace_options {
    size_t size;
    /* The default is PROGRAM.eventlog in the working folder. "%p" stands for the pid. */
    const char *path;
    unsigned classes;       /* The default is UNSPOOL_TRACE_ALL. */
    unsigned stack_classes; /* The classes whose events carry a stack. */
    unsigned flags;
} unspool_trace_options;

/* The events of a log, numbered as in the file, with their values and text. Those under 1000 are
 * GHC's. Later releases may add events, and values at the end of an event that has no text. */
typedef enum unspool_event_type {
    UNSPOOL_EVENT_THREAD_CREATE = 0,      /* thread */
    UNSPOOL_EVENT_THREAD_RUN = 1,         /* thread */
    UNSPOOL_EVENT_THREAD_STOP = 2,        /* thread, unspool_thread_status, 0 */
    UNSPOOL_EVENT_MESSAGE = 19,           /* text */
    UNSPOOL_EVENT_CAPSET_CREATE = 25,     /* set, unspool_capset_type */
    UNSPOOL_EVENT_CAPSET_DELETE = 26,     /* set */
    UNSPOOL_EVENT_CAPSET_ASSIGN = 27,     /* set, capability */
    UNSPOOL_EVENT_CAPSET_REMOVE = 28,     /* set, capability */
    UNSPOOL_EVENT_RUNTIME = 29,           /* set; our name and version */
    UNSPOOL_EVENT_ARGUMENTS = 30,         /* set; strings, each ending in NUL */
    UNSPOOL_EVENT_ENVIRONMENT = 31,       /* set; strings, each ending in NUL */
    UNSPOOL_EVENT_PID = 32,               /* set, pid */
    UNSPOOL_EVENT_PARENT = 33,            /* set, the parent's pid */
    UNSPOOL_EVENT_WALL_CLOCK = 43,        /* set, seconds since 1970, nanoseconds */
    UNSPOOL_EVENT_THREAD_LABEL = 44,      /* thread; label */
    UNSPOOL_EVENT_CAPABILITY_CREATE = 45, /* capability */
    UNSPOOL_EVENT_CAPABILITY_DELETE = 46, /* capability */
    UNSPOOL_EVENT_MARKER = 58,            /* text */
    UNSPOOL_EVENT_DROPPED = 1001,         /* events lost since the last such count */
    UNSPOOL_EVENT_MODULE = 1002,          /* module, bias, start, end, ID size; build ID, path */
    UNSPOOL_EVENT_FRAME = 1003,           /* frame, caller, module, offset, method, flags */
    UNSPOOL_EVENT_SAMPLE = 1005,          /* nanoseconds in all, unspool_clock, the period */
    UNSPOOL_EVENT_TYPE = 1006,            /* type; name, NUL, fields */
    UNSPOOL_EVENT_DECLARED = 1007,        /* type, then its values */
    UNSPOOL_EVENT_JIT_ADD = 1008,         /* start, size; name */
    UNSPOOL_EVENT_JIT_REMOVE = 1009,      /* start */
    UNSPOOL_EVENT_RAISE = 1010,           /* the exception's address; its type */
    UNSPOOL_EVENT_CACHE_FLUSH = 1011,     /* nothing */
    UNSPOOL_EVENT_CACHE_RESIZE = 1012,    /* entries */
    UNSPOOL_EVENT_SCRIPT_FUNCTION = 1013, /* function; language, NUL, name, NUL, file */
    UNSPOOL_EVENT_PROGRAM = 1014,         /* the name of what the process runs from now on */
    UNSPOOL_EVENT_NOTE = 1015,            /* what a reader should know of the recording */
    UNSPOOL_EVENT_CODE_NAME = 1016,       /* address; the generated code's name from now on */
    UNSPOOL_EVENT_SEGMENT = 1017,         /* module, start, end, offset in the file */
    UNSPOOL_EVENT_CHECKSUM = 1018         /* module, that of its file or 0 */
} unspool_event_type;

/* What a sample's time was measured by. */
typedef enum unspool_clock {
    UNSPOOL_CLOCK_CPU,
    UNSPOOL_CLOCK_WALL,
    /* The sample stands for a count of events, such as cycles. Only its period is a time. */
    UNSPOOL_CLOCK_EVENTS
} unspool_clock;

/* Creates the log and switches its classes on. `options` may be NULL. No file is ever overwritten:
 * if the name is taken, the log gets ".PID" after it, and if need be a count. A child of fork logs
 * to a file of its own, named by the same rule. The log stops by itself at exit.
 *
 * Returns 0, UNSPOOL_ERROR_BUSY if a log is open, or another negative unspool_error.
 *
 * Not async-signal-safe. */
UNSPOOL_API int unspool_trace_start(const unspool_trace_options *options);

/* Gives the name that the log's file got.
 *
 * Returns an absolute path, good until the next log starts, or "" if there is no file yet.
 *
 * Async-signal-safe. */
UNSPOOL_API const char *unspool_trace_path(void);

/* Chooses which classes the open log takes from now on, and which of them carry a stack.
 *
 * Returns 0, or UNSPOOL_ERROR_NOT_FOUND if no log is open.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_trace_select(unsigned classes, unsigned stack_classes);

/* Reads a list of classes as UNSPOOL_TRACE holds it, such as "all,-cache,raise+stack".
 *
 * Returns 0 and sets both masks, or UNSPOOL_ERROR_INVALID_ARGUMENT if a word is unknown.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_trace_parse_classes(const char *text, unsigned *classes,
                                            unsigned *stack_classes);

/* Declares a type for unspool_trace_event, for this and every later log. `fields` names its values,
 * with commas between, as in "generation,bytes". The two strings are copied, and may have 126 bytes
 * together. With `with_stack`, each event of the type carries a stack.
 *
 * Returns the type, which is positive, UNSPOOL_ERROR_LIMIT or UNSPOOL_ERROR_INVALID_ARGUMENT.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_trace_declare(const char *name, const char *fields, bool with_stack);

/* Logs a sample with the stack of the ucontext_t that a signal handler receives. It stands for
 * `count` periods of this thread's timer, of `period` nanoseconds each: one, and any overruns.
 *
 * Async-signal-safe. */
UNSPOOL_API void unspool_trace_sample(const void *context, unspool_clock clock, uint64_t period,
                                      uint64_t count);

/* Writes buffered events to the file. Call it before exec or _exit.
 *
 * Returns 0, UNSPOOL_ERROR_BUSY if some stay behind in a buffer that is being written to,
 * UNSPOOL_ERROR_NOT_FOUND if no log is open, or UNSPOOL_ERROR_IO if the file takes no more.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_trace_flush(void);

/* Writes all that is left and ends the log. Other threads may go on calling probes meanwhile.
 *
 * Returns 0, UNSPOOL_ERROR_NOT_FOUND if no log is open, or UNSPOOL_ERROR_IO if it was cut short.
 *
 * Async-signal-safe. */
UNSPOOL_API int unspool_trace_stop(void);

UNSPOOL_END_DECLS

#endif
