/* A log, summed up. Its size follows the number of distinct stacks, not of samples. Item 0 of each
 * array that others index stands for "none". */
#ifndef UNSPOOL_CLI_REPORT_PROFILE_H
#define UNSPOOL_CLI_REPORT_PROFILE_H

#include "cli/report/table.h"
#include "unspool/log.h"
#include "unspool/symbol.h"

#include <stdio.h>

enum {
    STOP_REASONS = 256
};

/* A frame of the log: a place in the code, under a chain of callers. */
struct frame {
    uint64_t offset;
    uint64_t time;   /* When it was logged, and by which process: for generated code. */
    uint64_t weight; /* Nanoseconds of the samples whose innermost frame it is. */
    uint32_t pid;
    uint32_t caller;
    uint32_t module;
    uint32_t location; /* Set by profile_build_tree, as are the rest. */
    uint32_t node;
    uint16_t depth;
    bool is_defined; /* A log that was cut short may only refer to it. */
    bool is_visited;
    bool lacks_frames; /* It or a caller is not defined. */
};

struct module {
    unspool_module module;
    uint32_t path; /* A string, as the log has it. */
    uint32_t name; /* A string: the last part of the path. */
    bool is_defined;
    bool is_prepared;
    bool is_readable;
    bool is_file_tried;
    unspool_space *file; /* Tells where unnamed functions start. */
};

/* The life of one piece of generated code. */
struct code {
    uint64_t start;
    uint64_t end; /* Equal to `start` for a removal. */
    uint64_t time;
    uint64_t reach; /* The highest end in this process so far, once they are sorted. */
    uint32_t pid;
    uint32_t name;
};

struct function {
    uint32_t name; /* Strings. */
    uint32_t linkage_name;
    uint32_t label; /* The name, with control characters and invalid UTF-8 spelled out. */
    uint32_t module;
    bool has_frames; /* It is not always inlined. */
};

struct line {
    uint32_t function;
    uint32_t file; /* A string. */
    uint32_t number;
};

/* An address, and the chain of calls there: `count` lines, innermost first. */
struct location {
    uint64_t offset;
    uint32_t module;
    uint32_t first_line;
    uint32_t count;
};

/* A function under a chain of callers. Node 0 is the root, and children are in order of name. */
struct node {
    uint64_t self;
    uint64_t total;
    uint32_t function;
    uint32_t parent;
    uint32_t first_child;
    uint32_t next_sibling;
    uint32_t depth;
    bool is_inlined;
};

struct profile {
    const char *path;
    struct strings strings;
    ARRAY(struct frame) frames;
    ARRAY(struct module) modules;
    ARRAY(struct code) codes;
    ARRAY(struct function) functions;
    ARRAY(struct line) lines;
    ARRAY(struct location) locations;
    ARRAY(struct node) nodes;
    struct table frame_numbers;
    struct table module_numbers;
    struct table type_names;  /* From a pid and a declared type to a string, plus one. */
    struct table type_fields; /* The same. */
    struct table threads;     /* Those with samples, and with a tid of 0 their processes. */

    uint32_t command; /* A string: the arguments of the first process. */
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
    uint64_t lost_weight; /* Of samples with a frame that the log lacks. */
    unspool_log_status status;
};

void profile_init(struct profile *profile, const char *path);
void profile_free(struct profile *profile);

/* Sums up a log of `size` bytes, or 0 if that is unknown. Returns 0 or a negative unspool_error. */
int profile_read(struct profile *profile, unspool_log *log, uint64_t size);

/* Names the frames and builds the tree of calls. */
struct namer;
void profile_build_tree(struct profile *profile, struct namer *namer);

/* Visits the tree in depth-first order, from the root's children. `leave` may be NULL, and `enter`
 * returns false to pass over a node's children. */
struct tree_visitor {
    bool (*enter)(void *data, const struct node *node);
    void (*leave)(void *data, const struct node *node);
    void *data;
};
void profile_visit(const struct profile *profile, const struct tree_visitor *visitor);

/* Returns a process's arguments with spaces between them, for the caller to free. */
char *event_command(const unspool_event *arguments);

static inline const char *profile_string(const struct profile *profile, uint32_t number)
{
    return profile->strings.all.items[number];
}

static inline const struct function *node_function(const struct profile *profile,
                                                   const struct node *node)
{
    return &profile->functions.items[node->function];
}

static inline double profile_percent(const struct profile *profile, uint64_t weight)
{
    return profile->weight ? 100.0 * (double)weight / (double)profile->weight : 0;
}

/* Returns `text` as cli_put_text writes it, for the caller to free. */
char *text_label(const char *text);

/* Shows how far a long task is, if stderr is a terminal. It is cheap enough to call for each item.
 */
void progress_show(const char *task, uint64_t done, uint64_t total);
void progress_clear(void);

/* The views. The summary starts each of its lines with `prefix`. */
void view_summary(FILE *out, const struct profile *profile, const char *prefix);
void view_text(FILE *out, const struct profile *profile, uint64_t top);
void view_folded(FILE *out, const struct profile *profile);
void view_svg(FILE *out, const struct profile *profile);
void view_pprof(FILE *out, struct profile *profile);

/* This view needs every event again, from a second reading of the log. Returns as profile_read. */
int view_chrome(FILE *out, const struct profile *profile, unspool_log *log);

#endif
