/* Copies a line to standard output, around the parts that are replaced. */
#include "cli/fix/rewrite.h"

#include <stdio.h>
#include <string.h>

void rewrite_copy(struct rewrite *rewrite, size_t offset)
{
    if (offset <= rewrite->written)
        return;
    fwrite(rewrite->line + rewrite->written, 1, offset - rewrite->written, stdout);
    rewrite->written = offset;
}

void rewrite_begin(struct rewrite *rewrite, const struct view *view, struct span part)
{
    rewrite_copy(rewrite, part.start < part.end ? view_origin(view, part.start).start
                                                : view_origin(view, part.start - 1).end);
}

/* A name has its other control characters and its invalid UTF-8 spelled out already. */
static void put_escaped(char character, unsigned depth)
{
    if (depth == 0 || !strchr("\"\\\n\t", character)) {
        putchar_unlocked(character);
        return;
    }
    put_escaped('\\', depth - 1);
    put_escaped((char)(character == '\n' ? 'n' : character == '\t' ? 't' : character), depth - 1);
}

void rewrite_put(const struct view *view, const char *text)
{
    for (; *text; text++)
        put_escaped(*text, view->json_depth);
}

void rewrite_end(struct rewrite *rewrite, const struct view *view, struct span part)
{
    for (size_t at = part.start; at < part.end; at++) {
        struct span origin = view_origin(view, at);
        rewrite_copy(rewrite, origin.start);
        rewrite->written = origin.end;
    }
}
