/* A log, summed up. Its size follows the number of distinct stacks and threads, not of samples.
 * All of it lives in one arena, and equal strings are one pointer. */
#ifndef UNSPOOL_CLI_REPORT_PROFILE_H
#define UNSPOOL_CLI_REPORT_PROFILE_H

#include "base/container/map.h"
#include "base/container/vector.h"
#include "cli/cli.h"
#include "unspool/log.h"
#include "unspool/symbol.h"

/* Adds an item to a VECTOR_OF, and is that item, to assign to. */
#define APPEND(profile, list)                                                                      \
    (*(__typeof__((list).items))must_have(                                                         \
        vector_add(&(list).vector, sizeof(__typeof__(*(list).items)), &(profile)->arena)))

enum {
    STOP_REASONS = 256
};

/* How far a stack can be believed, from best to worst. */
enum trust {
    TRUST_PROVED,   /* By unwind tables alone. */
    TRUST_INFERRED, /* Some step had no table, and its result was checked. */
    TRUST_DOUBTFUL, /* It rests on a guess. */
    TRUST_CUT,      /* It does not reach the outermost frame. */
    TRUST_LEVELS
};

struct module {
    uint32_t id; /* From 1, as are all IDs. */
    unspool_module module;
    const char *name;    /* The last part of the path. */
    uint64_t segment[3]; /* The start, end and file offset of its code, or zeros. */
    bool is_defined;     /* A log that was cut short may only refer to it. */
    bool has_checksum;
    uint64_t checksum; /* Of its file. 0 matches none. */
    /* If it is no module but a script's function, whose offsets are lines: its name and file. */
    const char *script_function;
    const char *script_file;
    bool is_prepared;      /* The namer sets this and the rest. */
    unspool_module sought; /* What the symbolizer is asked for. */
    bool is_readable;
    bool has_unnamed_code;
    bool has_lines;
    unspool_space *file;  /* Tells where functions start. May be NULL. */
    struct map locations; /* By offset. */
};

struct function {
    uint32_t id;
    const char *name;
    const char *linkage_name;
    const char
        *label;       /* The name for people: shortened, with any control characters spelled out. */
    const char *file; /* "" if unknown. */
    uint64_t start;   /* In its module, if it has no file. Otherwise 0. */
    const struct module *module; /* May be NULL. */
    const char *language;        /* Of a script's function. Otherwise NULL. */
    bool is_named;
    bool has_frames;   /* It is not always inlined. */
    bool has_namesake; /* Its module has another function of that name. */
    bool is_start_up;  /* It only starts programs or threads. */
    bool is_program;   /* It is no function, but the root of a program's stacks. */
};

struct line {
    struct function *function;
    const char *file;
    uint32_t number;
};

/* An address, and the chain of calls there, innermost first. */
struct location {
    uint32_t id;
    uint32_t count;
    const struct module *module;
    uint64_t offset;
    struct line lines[];
};

/* A frame of the log: a place in the code, under a chain of callers. */
struct frame {
    uint64_t offset;
    uint64_t time; /* When it was logged, and by which process: for generated code. */
    struct frame *caller;
    struct module *module;
    const struct location *location; /* Set with its node, as are `depth` and `lacks_frames`. */
    uint32_t id;
    uint32_t pid;
    uint16_t depth;
    uint8_t trust; /* An enum trust. Once it has a location, the worst among it and its callers. */
    bool is_defined;
    bool is_plumbing; /* An interpreter's own frame, which its script frames stand for. */
    bool is_visited;
    bool lacks_frames; /* It or a caller is not defined. */
};

/* The life of one piece of generated code. */
struct code {
    uint64_t start;
    uint64_t end; /* Equal to `start` for a removal. */
    uint64_t time;
    uint64_t reach; /* The highest end in this process so far, once they are sorted. */
    size_t sequence;
    const char *name;
    uint32_t pid;
};

/* A thread, for as long as it keeps its name and its program. */
struct thread {
    uint32_t id;
    uint32_t pid;
    uint32_t tid;
    const char *name;    /* "" if unknown. */
    const char *program; /* The same. */
};

/* The samples of one thread that have one stack. */
struct stack {
    struct frame *frame;
    struct thread *thread;
    uint64_t weight;
    uint64_t cut_weight;
};

/* A function under a chain of callers. Children are in order of name. */
struct node {
    uint64_t self;
    uint64_t total;
    const struct function *function; /* NULL for a root. */
    struct node *parent;
    struct node *first_child;
    struct node *next_sibling;
    uint32_t id;
    uint32_t depth;
    bool is_inlined;
};

/* Which samples count. Zeros let all through. */
struct filter {
    uint32_t pid;
    uint32_t tid;
    const char *thread_name;
};

struct profile {
    const char *path;
    struct filter filter;
    struct arena arena;
    struct map strings;
    struct map frames;         /* By their numbers in the log. */
    struct map module_numbers; /* The same. */
    struct map processes;      /* By pid. */
    struct map threads;        /* By pid and tid. */
    struct map stack_keys;     /* By the IDs of their frame and thread. */
    struct map types;          /* By pid and declared type: its name, NUL, and its fields. */
    VECTOR_OF(struct module *) modules;
    VECTOR_OF(struct stack *) stacks;
    VECTOR_OF(struct code) codes;
    VECTOR_OF(struct function *) functions;
    VECTOR_OF(struct location *) locations;
    VECTOR_OF(const char *) notes;
    uint32_t thread_ids;
    struct node root; /* Its children are the programs, where the log names them. */

    const char *command; /* The arguments of the first process, or NULL. */
    uint64_t command_time;
    uint64_t start_of_day; /* Nanoseconds from 1970 to the log's time 0, or 0. */
    uint64_t duration;
    unspool_clock clock;
    uint64_t samples;
    uint64_t other_events;
    uint32_t thread_count;
    uint32_t process_count;
    uint64_t weight;
    uint64_t period; /* The timer's. If there were several, what divides them all. */
    uint64_t stop_weights[STOP_REASONS];
    uint64_t trust_weights[TRUST_LEVELS];
    uint64_t lost_weight; /* Of samples with a frame that the log lacks. */
    unspool_log_status status;
};

void profile_init(struct profile *profile, const char *path, const struct filter *filter);
void profile_free(struct profile *profile);

/* Returns zeroed memory that lasts as long as the profile. */
void *profile_allocate(struct profile *profile, size_t size) __attribute__((returns_nonnull));

/* Sets a key in a map that lasts as long as the profile. */
void profile_put(struct profile *profile, struct map *map, uint64_t key, const void *value);

/* Returns the one copy of the text up to `size` bytes or a NUL. NULL is taken for "". */
const char *profile_intern(struct profile *profile, const char *text, size_t size);

/* Returns the one copy of what printf would write. */
const char *profile_format(struct profile *profile, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns the one copy of `text` as cli_put_text writes it. */
const char *profile_escape(struct profile *profile, const char *text);

/* Sums up a log of `size` bytes, or 0 if that is unknown. Returns 0 or a negative unspool_error. */
int profile_read(struct profile *profile, unspool_log *log, uint64_t size);

/* Tells whether the filter lets the event's thread through, under any name that it has had. */
bool profile_selects(const struct profile *profile, const unspool_event *event);

/* Returns a process's arguments with spaces between them, for the caller to free. */
char *event_command(const unspool_event *arguments);

static inline uint64_t key_of_pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

static inline double profile_percent(const struct profile *profile, uint64_t weight)
{
    return profile->weight ? 100.0 * (double)weight / (double)profile->weight : 0;
}

/* Counts the periods in `weight`. What is rounded off goes to `*carry`, which starts at 0, and on
 * to the next count, so that the counts add up. */
uint64_t profile_count_periods(const struct profile *profile, uint64_t weight, uint64_t *carry);

#endif
