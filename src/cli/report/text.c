/* The views that are plain text: the summary, the table of functions, and folded stacks. */
#include "cli/cli.h"
#include "cli/draft.h"
#include "cli/report/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

char *text_label(const char *text)
{
    struct draft label;
    cli_put_text(must_have(draft_open(&label)), text);
    return must_have(draft_close(&label));
}

static const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void put_stops(FILE *out, const struct profile *profile, const char *prefix)
{
    fprintf(out, "%s%.1f%% of stacks are complete", prefix,
            profile_percent(profile, profile->stop_weights[0]));
    for (int stop = 1; stop < STOP_REASONS; stop++) {
        if (profile->stop_weights[stop] == 0)
            continue;
        fprintf(out, "; %.2f%% stopped: ", profile_percent(profile, profile->stop_weights[stop]));
        if (-stop == UNSPOOL_ERROR_TRUNCATED)
            fprintf(out, "deeper than %d frames", UNSPOOL_TRACE_FRAMES_MAX);
        else
            fputs(unspool_stop_text(-stop), out);
    }
    fputc('\n', out);
}

void view_summary(FILE *out, const struct profile *profile, const char *prefix)
{
    const unspool_log_status *status = &profile->status;
    if (profile->samples == 0) {
        fprintf(out, "%sno samples, and %" PRIu64 " other event%s\n", prefix, profile->other_events,
                plural(profile->other_events, "s"));
    } else {
        fprintf(out, "%s%" PRIu64 " sample%s, %.3f s of %s time, %u thread%s in %u process%s\n",
                prefix, profile->samples, plural(profile->samples, "s"),
                (double)profile->weight / 1e9, profile->clock == UNSPOOL_CLOCK_CPU ? "CPU" : "wall",
                profile->thread_count, plural(profile->thread_count, "s"), profile->process_count,
                plural(profile->process_count, "es"));
        put_stops(out, profile, prefix);
    }
    if (!status->ended)
        fprintf(out, "%sthe log was cut short, and is read up to its last whole block\n", prefix);
    if (status->skipped > 0)
        fprintf(out, "%s%" PRIu64 " byte%s in no whole block passed over\n", prefix,
                status->skipped, plural(status->skipped, "s"));
    if (status->dropped > 0)
        fprintf(out, "%s%" PRIu64 " event%s dropped while logging\n", prefix, status->dropped,
                plural(status->dropped, "s"));
    if (profile->lost_weight > 0)
        fprintf(out, "%s%.2f%% of stacks have frames that the log lacks, shown as [lost]\n", prefix,
                profile_percent(profile, profile->lost_weight));
}

struct row {
    uint64_t self;
    uint64_t total;
    uint32_t function;
    uint32_t nesting; /* How often it is among the callers of the node in hand. */
};

static bool row_enter(void *rows, const struct node *node)
{
    struct row *row = (struct row *)rows + node->function;
    row->function = node->function;
    row->self += node->self;
    /* Recursion must not count a sample twice. */
    if (row->nesting++ == 0)
        row->total += node->total;
    return true;
}

static void row_leave(void *rows, const struct node *node)
{
    ((struct row *)rows)[node->function].nesting--;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return (a->function > b->function) - (a->function < b->function);
}

static void put_row(FILE *out, const struct profile *profile, const struct row *row)
{
    const struct function *function = &profile->functions.items[row->function];
    fprintf(out, "%5.1f%%  %5.1f%%  %s", profile_percent(profile, row->self),
            profile_percent(profile, row->total), profile_string(profile, function->label));
    cli_set_style(out, CLI_DIM);
    const char *module = profile_string(profile, profile->modules.items[function->module].name);
    if (*module && strncmp(profile_string(profile, function->name), "???[", 4) != 0) {
        fputs(" (", out);
        cli_put_text(out, module);
        fputc(')', out);
    }
    if (!function->has_frames)
        fputs(" [inlined]", out);
    cli_set_style(out, CLI_PLAIN);
    fputc('\n', out);
}

static int compare_totals(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->total == b->total ? compare_rows(a, b) : a->total > b->total ? -1 : 1;
}

void view_text(FILE *out, const struct profile *profile, uint64_t top)
{
    if (profile->command) {
        cli_put_text(out, profile_string(profile, profile->command));
        fputc('\n', out);
    }
    view_summary(out, profile, "");
    if (profile->samples == 0)
        return;
    size_t count = profile->functions.count;
    struct row *rows = must_have(calloc(count, sizeof *rows));
    profile_visit(profile, &(struct tree_visitor){row_enter, row_leave, rows});
    qsort(rows, count, sizeof *rows, compare_rows);
    /* The top by their own time, then the top of the rest by their total. */
    size_t first = 0;
    while (first < count && first < top && rows[first].self > 0)
        first++;
    qsort(rows + first, count - first, sizeof *rows, compare_totals);

    cli_set_style(out, CLI_BOLD);
    fputs("\n  Self   Total  Function", out);
    cli_set_style(out, CLI_PLAIN);
    fputc('\n', out);
    for (size_t i = 0; i < count && rows[i].total > 0 && (i < first || i - first < top); i++)
        put_row(out, profile, &rows[i]);
    free(rows);
}

struct folder {
    FILE *out;
    const struct profile *profile;
    ARRAY(char) line; /* The names from the root on, each followed by a semicolon. */
};

static const char *node_label(const struct profile *profile, const struct node *node)
{
    return profile_string(profile, node_function(profile, node)->label);
}

static bool folded_enter(void *data, const struct node *node)
{
    struct folder *folder = data;
    for (const char *at = node_label(folder->profile, node); *at; at++)
        *array_add(&folder->line) = (char)(*at == ';' ? ':' : *at);
    if (node->self > 0) {
        fwrite(folder->line.items, 1, folder->line.count, folder->out);
        fprintf(folder->out, " %" PRIu64 "\n", node->self / folder->profile->period);
    }
    *array_add(&folder->line) = ';';
    return true;
}

static void folded_leave(void *data, const struct node *node)
{
    struct folder *folder = data;
    folder->line.count -= (uint32_t)strlen(node_label(folder->profile, node)) + 1;
}

void view_folded(FILE *out, const struct profile *profile)
{
    struct folder folder = {.out = out, .profile = profile};
    profile_visit(profile, &(struct tree_visitor){folded_enter, folded_leave, &folder});
    free(folder.line.items);
}
