/* A part of a log's line as its writer meant it: without colour codes, and without the escapes of
 * the JSON strings that it was put in. Each byte of it knows where in the line it came from. */
#ifndef UNSPOOL_CLI_FIX_VIEW_H
#define UNSPOOL_CLI_FIX_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    size_t start;
    size_t end;
};

struct view {
    const char *text;
    size_t length;
    unsigned json_depth; /* How many JSON strings it is inside. */
    /* Where each byte is in the line. If this is NULL, `text` is the line's own from `offset`. */
    const struct line_range *origins;
    size_t offset;
    void *storage;
};

/* Makes a view of part of another, which must outlive it. With `is_json_string`, that part is the
 * inside of a JSON string. */
struct view view_open(const struct view *outer, struct span part, bool is_json_string);
void view_close(struct view *view);

/* Returns the bytes of the line that the byte at `index` stands for. */
struct span view_origin(const struct view *view, size_t index);

/* Returns where the first JSON string opens, or the view's length. Not every
 * quote does: a line must look like JSON, or like logfmt's key="value", from there on. */
size_t view_find_json(const struct view *view);

/* Returns where the next quote is that no backslash escapes, or the view's length. */
size_t view_find_quote(const struct view *view, size_t from);

/* Finds what stands for the next line break at or after `from`: a real one, syslog's "#012", or a
 * backslash and "n". Returns it as a string and sets `*found`, or returns NULL. */
const char *view_find_break(const struct view *view, size_t from, struct span *found);

#endif
