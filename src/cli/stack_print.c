/* Prints the stacks of a process, as text or as JSON. */
#include "cli/stack.h"

#include "cli/cli.h"
#include "cli/draft.h"
#include "unspool/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *describe_stop(int stop)
{
    if (stop == UNSPOOL_ERROR_TRUNCATED)
        return "frame limit";
    return stop == UNSPOOL_ERROR_BUSY ? "thread did not stop" : unspool_stop_text(stop);
}

static bool share_a_label(const unspool_thread *a, const unspool_thread *b)
{
    return strcmp(a->name, b->name) == 0 && a->signal == b->signal && a->partial == b->partial;
}

static void print_label(const unspool_thread *thread)
{
    if (thread->name[0]) {
        fputs(" (", stdout);
        cli_put_text(stdout, thread->name);
        putchar(')');
    }
    if (thread->signal)
        printf(" [signal %d]", thread->signal);
    if (thread->partial)
        fputs(" [uninterruptible]", stdout);
}

/* "Threads 4313, 4314 (worker), 4315 (io):" */
static void print_heading(const struct stack_set *set, const struct stack *stack)
{
    cli_set_style(stdout, CLI_BOLD);
    fputs(stack->thread_count == 1 ? "Thread " : "Threads ", stdout);
    size_t index = stack->first_thread;
    for (size_t left = stack->thread_count; left > 0; left--) {
        const unspool_thread *thread = unspool_threads_get(set->threads, index);
        index = set->members[index].next_thread;
        printf("%d", thread->tid);
        if (left == 1 || !share_a_label(thread, unspool_threads_get(set->threads, index)))
            print_label(thread);
        fputs(left == 1 ? ":" : ", ", stdout);
    }
    cli_set_style(stdout, CLI_PLAIN);
    putchar('\n');
}

static int print_line(void *data, const char *line)
{
    (void)data;
    puts(line);
    return 0;
}

int stack_set_print_text(const struct stack_set *set, unspool_symbolizer *symbolizer)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct stack *stack = &set->stacks[i];
        if (i > 0)
            putchar('\n');
        print_heading(set, stack);
        int error = unspool_format_frames(set->space, symbolizer, stack->frames, stack->frame_count,
                                          symbolizer ? 0 : UNSPOOL_PRINT_RAW, print_line, NULL);
        if (error)
            return error;
        if (stack->stop)
            printf("(stopped: %s)\n", describe_stop(stack->stop));
    }
    return 0;
}

/* Writes a member that is not its object's first, unless the value is unknown. */
static void put_string_member(FILE *out, const char *key, const char *value)
{
    if (!value || !value[0])
        return;
    fprintf(out, ", \"%s\": ", key);
    cli_put_json_string(out, value);
}

static void put_module(FILE *out, const unspool_module *module, uint64_t address)
{
    const struct cli_build_id build_id =
        cli_spell_build_id(module->build_id, module->build_id_size);
    put_string_member(out, "module", module->path);
    put_string_member(out, "build_id", build_id.text);
    fprintf(out, ", \"offset\": \"0x%" PRIx64 "\"", address - module->bias);
}

static void put_location(FILE *out, const unspool_location *location)
{
    put_string_member(out, "function", location->function);
    put_string_member(out, "file", location->file);
    if (location->line)
        fprintf(out, ", \"line\": %" PRIu32, location->line);
    fprintf(out, ", \"inlined\": %s", location->inlined ? "true" : "false");
}

/* Writes one object for each call in the frame's chain, or one alone if it has no name. */
static void put_frame(FILE *out, unspool_space *space, unspool_symbolizer *symbolizer,
                      const unspool_frame *frame)
{
    unspool_module module;
    bool has_module = unspool_space_module(space, frame->lookup_address, &module) == 0;
    const unspool_location *chain = NULL;
    int length = symbolizer ? unspool_symbolize(symbolizer, frame->lookup_address, &chain) : 0;
    for (int i = 0; i == 0 || i < length; i++) {
        fprintf(out, "%s\n    {\"pc\": \"0x%" PRIx64 "\"", i ? "," : "", frame->pc);
        if (has_module)
            put_module(out, &module, frame->lookup_address);
        put_string_member(out, "method", unspool_method_name(frame->method));
        if (i < length)
            put_location(out, &chain[i]);
        fputc('}', out);
    }
}

static void put_frames(FILE *out, const struct stack_set *set, unspool_symbolizer *symbolizer,
                       const struct stack *stack)
{
    for (size_t i = 0; i < stack->frame_count; i++) {
        if (i > 0)
            fputc(',', out);
        put_frame(out, set->space, symbolizer, &stack->frames[i]);
    }
}

/* Returns a stack's frames as text on the heap, or NULL. */
static char *render_frames(const struct stack_set *set, unspool_symbolizer *symbolizer,
                           const struct stack *stack)
{
    struct draft draft;
    FILE *out = draft_open(&draft);
    if (!out)
        return NULL;
    put_frames(out, set, symbolizer, stack);
    return draft_close(&draft);
}

int stack_set_print_json(const struct stack_set *set, unspool_symbolizer *symbolizer)
{
    /* A stack that threads share is named once. */
    char **rendered = calloc(set->count + 1, sizeof *rendered);
    if (!rendered)
        return UNSPOOL_ERROR_NO_MEMORY;
    fputs("{\"threads\": [", stdout);
    for (size_t i = 0; i < unspool_threads_count(set->threads); i++) {
        const unspool_thread *thread = unspool_threads_get(set->threads, i);
        const struct stack *stack = &set->stacks[set->members[i].stack];
        char **text = &rendered[set->members[i].stack];
        printf("%s\n  {\"tid\": %d", i ? "," : "", thread->tid);
        put_string_member(stdout, "name", thread->name);
        if (thread->signal)
            printf(", \"signal\": %d", thread->signal);
        put_string_member(stdout, "stop", describe_stop(stack->stop));
        fputs(", \"frames\": [", stdout);
        if (!*text && stack->thread_count > 1)
            *text = render_frames(set, symbolizer, stack);
        if (*text)
            fputs(*text, stdout);
        else
            put_frames(stdout, set, symbolizer, stack);
        fputs("]}", stdout);
        if (i == stack->last_thread) {
            free(*text);
            *text = NULL;
        }
    }
    fputs("\n]}\n", stdout);
    free(rendered);
    return 0;
}
