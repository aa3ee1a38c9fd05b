/* The table of functions, with each one's callers and hot lines on request. */
#include "cli/report/views.h"

#include "base/hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    DETAILS_SHOWN = 5 /* Callers of a function, and lines of it. */
};

/* The part of a function's time that is under one caller, or at one line. */
struct detail {
    uint64_t weight;
    const struct function *caller;
    const struct line *line;
    struct detail *next;
};

struct row {
    const struct function *function;
    uint64_t self;
    uint64_t total;
    uint32_t nesting; /* How often it is among the callers of the node in hand. */
    struct detail *callers;
    struct detail *lines;
};

struct function_table {
    FILE *out;
    struct profile *profile;
    const struct text_options *options;
    struct row *rows; /* By the function's ID, until they are sorted. */
    struct map callers;
    struct map lines;
};

static struct detail *find_detail(struct profile *profile, struct map *known, uint64_t key,
                                  struct detail **list)
{
    struct detail *detail = map_get(known, key);
    if (!detail) {
        detail = profile_allocate(profile, sizeof *detail);
        detail->next = *list;
        *list = detail;
        profile_put(profile, known, key, detail);
    }
    return detail;
}

static bool row_enter(void *data, const struct node *node)
{
    struct function_table *table = data;
    const struct function *caller = node->parent->function;
    struct row *row = &table->rows[node->function->id];
    row->function = node->function;
    row->self += node->self;
    /* Recursion must not count a sample twice. */
    if (row->nesting++ > 0)
        return true;
    row->total += node->total;
    if (table->options->shows_callers && caller && !caller->is_program) {
        struct detail *detail =
            find_detail(table->profile, &table->callers,
                        key_of_pair(node->function->id, caller->id), &row->callers);
        detail->caller = caller;
        detail->weight += node->total;
    }
    return true;
}

static void row_leave(void *data, const struct node *node)
{
    ((struct function_table *)data)->rows[node->function->id].nesting--;
}

static void count_lines(struct function_table *table)
{
    for (size_t i = 0; i < table->profile->stacks.count; i++) {
        const struct stack *stack = table->profile->stacks.items[i];
        const struct line *line = stack->frame->location->lines;
        if (line->number == 0)
            continue;
        const uint64_t key = hash_word(hash_word(0, (uintptr_t)line->file),
                                       key_of_pair(line->function->id, line->number));
        struct detail *detail =
            find_detail(table->profile, &table->lines, key, &table->rows[line->function->id].lines);
        detail->line = line;
        detail->weight += stack->weight;
    }
}

static int compare_selves(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return a->function->id < b->function->id ? -1 : 1;
}

static int compare_totals(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->total == b->total ? compare_selves(a, b) : a->total > b->total ? -1 : 1;
}

/* Ends a line with a function, and with what tells it from others of its name. */
static void put_function(FILE *out, const struct function *function)
{
    fputs(function->label, out);
    cli_set_style(out, CLI_DIM);
    if (function->module && function->is_named) {
        fputs(" (", out);
        cli_put_text(out, function->module->name);
        if (function->has_namesake && function->file[0]) {
            fputs(", ", out);
            cli_put_text(out, function->file);
        } else if (function->has_namesake) {
            fprintf(out, " +0x%" PRIx64, function->start);
        }
        fputc(')', out);
    }
    if (function->language) {
        fputs(" (", out);
        cli_put_text(out, function->file);
        fputs(") [", out);
        cli_put_text(out, function->language);
        fputc(']', out);
    }
    if (!function->has_frames)
        fputs(" [inlined]", out);
    cli_set_style(out, CLI_PLAIN);
    fputc('\n', out);
}

/* Takes the heaviest out of a list. Returns NULL if it is empty. */
static const struct detail *take_heaviest(struct detail **list)
{
    struct detail **heaviest = list;
    for (; *list; list = &(*list)->next) {
        if ((*list)->weight >= (*heaviest)->weight)
            heaviest = list;
    }
    struct detail *detail = *heaviest;
    if (detail)
        *heaviest = detail->next;
    return detail;
}

static void put_row(const struct function_table *table, struct row *row)
{
    FILE *out = table->out;
    const struct profile *profile = table->profile;
    const struct detail *detail;
    fprintf(out, "%5.1f%%  %5.1f%%  ", profile_percent(profile, row->self),
            profile_percent(profile, row->total));
    put_function(out, row->function);
    for (int i = 0; i < DETAILS_SHOWN && (detail = take_heaviest(&row->lines)); i++) {
        fprintf(out, "%5.1f%%%12sat ", profile_percent(profile, detail->weight), "");
        cli_put_text(out, detail->line->file);
        fprintf(out, ":%u\n", detail->line->number);
    }
    for (int i = 0; i < DETAILS_SHOWN && (detail = take_heaviest(&row->callers)); i++) {
        fprintf(out, "%13.1f%%    from ", profile_percent(profile, detail->weight));
        put_function(out, detail->caller);
    }
}

/* Moves the rows that are worth showing to the front. Returns how many there are. */
static size_t select_rows(const struct function_table *table)
{
    size_t count = 0;
    for (size_t id = 1; id <= table->profile->functions.count; id++) {
        const struct row *row = &table->rows[id];
        if (row->total > 0 && !row->function->is_program &&
            (row->self > 0 || !row->function->is_start_up || table->options->top == 0))
            table->rows[count++] = *row;
    }
    return count;
}

void view_text(FILE *out, struct profile *profile, const struct text_options *options)
{
    if (profile->command) {
        cli_put_text(out, profile->command);
        fputc('\n', out);
    }
    view_summary(out, profile, "");
    if (profile->samples == 0)
        return;
    struct row *rows = profile_allocate(profile, (profile->functions.count + 1) * sizeof *rows);
    struct function_table table = {
        .out = out, .profile = profile, .options = options, .rows = rows};
    profile_visit(profile, &(struct tree_visitor){row_enter, row_leave, &table});
    if (options->shows_lines)
        count_lines(&table);
    const size_t count = select_rows(&table);
    const uint64_t top = options->top ? options->top : UINT64_MAX;
    qsort(rows, count, sizeof *rows, compare_selves);
    /* The top by their own time, then the top of the rest by their total. */
    size_t first = 0;
    while (first < count && first < top && rows[first].self > 0)
        first++;
    qsort(rows + first, count - first, sizeof *rows, compare_totals);

    cli_set_style(out, CLI_BOLD);
    fputs("\n  Self   Total  Function", out);
    cli_set_style(out, CLI_PLAIN);
    fputc('\n', out);
    for (size_t i = 0; i < count && (i < first || i - first < top); i++)
        put_row(&table, &rows[i]);
}
