/* Folded stacks: a line for each, with its program and its functions from the outermost in. */
#include "cli/report/views.h"

#include <inttypes.h>
#include <string.h>

struct folder {
    FILE *out;
    struct profile *profile;
    const char **names;   /* By the function's ID: its whole name, escaped. */
    VECTOR_OF(char) line; /* The names from the root on, each followed by a semicolon. */
    uint64_t carry;
};

static bool folded_enter(void *data, const struct node *node)
{
    struct folder *folder = data;
    struct profile *profile = folder->profile;
    const char **name = &folder->names[node->function->id];
    if (!*name)
        *name = profile_escape(profile, node->function->name);
    for (const char *at = *name; *at; at++)
        APPEND(profile, folder->line) = (char)(*at == ';' ? ':' : *at);
    const uint64_t count = profile_count_periods(profile, node->self, &folder->carry);
    if (count > 0) {
        fwrite(folder->line.items, 1, folder->line.count, folder->out);
        fprintf(folder->out, " %" PRIu64 "\n", count);
    }
    APPEND(profile, folder->line) = ';';
    return true;
}

static void folded_leave(void *data, const struct node *node)
{
    struct folder *folder = data;
    folder->line.count -= strlen(folder->names[node->function->id]) + 1;
}

void view_folded(FILE *out, struct profile *profile)
{
    struct folder folder = {
        .out = out,
        .profile = profile,
        .names = profile_allocate(profile, (profile->functions.count + 1) * sizeof(char *))};
    profile_visit(profile, &(struct tree_visitor){folded_enter, folded_leave, &folder});
}
