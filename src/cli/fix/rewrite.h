/* Writes a line of a log with some parts replaced, and every other byte as it was. */
#ifndef UNSPOOL_CLI_FIX_REWRITE_H
#define UNSPOOL_CLI_FIX_REWRITE_H

#include "cli/fix/view.h"

/* Set `line`, and zero the rest. */
struct rewrite {
    const char *line;
    size_t written; /* How much of it has gone out, or been replaced. */
};

/* Copies the line up to the start of `part` of `view`, and drops that part. Parts must come in
 * order. An empty one is the place after a byte. */
void rewrite_begin(struct rewrite *rewrite, const struct view *view, struct span part);

/* Writes part of a replacement, escaped for the JSON strings that `view` is inside. */
void rewrite_put(const struct view *view, const char *text);

/* Ends a replacement with the colour codes from inside it, so that what follows keeps its colour.
 */
void rewrite_end(struct rewrite *rewrite, const struct view *view, struct span part);

/* Copies the line up to `offset`. */
void rewrite_copy(struct rewrite *rewrite, size_t offset);

#endif
