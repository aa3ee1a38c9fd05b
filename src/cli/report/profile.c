/* Sums up the events of a log. */
#include "cli/report/profile.h"

#include "base/escape.h"
#include "base/hash.h"
#include "base/path.h"
#include "cli/report/progress.h"
#include "os/clock.h"
#include "unspool/cursor.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct process_state {
    const char *program;
    bool has_samples;
};

struct thread_state {
    const char *name;
    struct thread *current; /* NULL until it has a sample. */
    bool has_wanted_name;   /* Now or earlier. */
};

void profile_init(struct profile *profile, const char *path, const struct filter *filter)
{
    *profile = (struct profile){.path = path, .filter = *filter, .command_time = UINT64_MAX};
}

void profile_free(struct profile *profile)
{
    for (size_t i = 0; i < profile->modules.count; i++)
        unspool_space_close(profile->modules.items[i]->file);
    arena_release(&profile->arena);
}

void *profile_allocate(struct profile *profile, size_t size)
{
    return must_have(arena_allocate(&profile->arena, size));
}

void profile_put(struct profile *profile, struct map *map, uint64_t key, const void *value)
{
    must_succeed(map_put(map, key, (void *)value, &profile->arena));
}

/* Finds the struct under a key, and adds a zeroed one if there is none. */
static void *find_or_add(struct profile *profile, struct map *map, uint64_t key, size_t size)
{
    void *value = map_get(map, key);
    if (!value)
        profile_put(profile, map, key, value = profile_allocate(profile, size));
    return value;
}

const char *profile_intern(struct profile *profile, const char *text, size_t size)
{
    size = text ? strnlen(text, size) : 0;
    text = text ? text : "";
    /* Two strings with one hash take consecutive keys. */
    for (uint64_t key = hash_bytes(0, text, size);; key++) {
        char *copy = map_get(&profile->strings, key);
        if (!copy)
            profile_put(profile, &profile->strings, key,
                        copy = memcpy(profile_allocate(profile, size + 1), text, size));
        if (strncmp(copy, text, size) == 0 && copy[size] == '\0')
            return copy;
    }
}

const char *profile_format(struct profile *profile, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    must_succeed(length >= 0);
    const char *copy = profile_intern(profile, text, (size_t)length);
    free(text);
    return copy;
}

const char *profile_escape(struct profile *profile, const char *text)
{
    const size_t size = ESCAPE_GROWTH * strlen(text) + 1;
    struct text escaped = text_over(must_have(malloc(size)), size);
    text_add_escaped(&escaped, text);
    const char *copy = profile_intern(profile, escaped.bytes, escaped.length);
    free(escaped.bytes);
    return copy;
}

uint64_t profile_count_periods(const struct profile *profile, uint64_t weight, uint64_t *carry)
{
    const uint64_t period = profile->period, half = period / 2;
    const uint64_t before = (*carry + half) / period;
    *carry += weight;
    return (*carry + half) / period - before;
}

static const char *event_text(struct profile *profile, const unspool_event *event)
{
    return profile_intern(profile, event->text, event->text_size);
}

/* A frame or a module is made when it is first mentioned, which may be before its event. */
static struct frame *frame_numbered(struct profile *profile, uint64_t number)
{
    struct frame *frame = find_or_add(profile, &profile->frames, number, sizeof *frame);
    if (!frame->id)
        frame->id = (uint32_t)profile->frames.count;
    return frame;
}

static struct module *module_numbered(struct profile *profile, uint64_t number)
{
    struct module *module = find_or_add(profile, &profile->module_numbers, number, sizeof *module);
    if (!module->id) {
        APPEND(profile, profile->modules) = module;
        module->id = (uint32_t)profile->modules.count;
        module->module.path = module->name = "";
    }
    return module;
}

static struct process_state *process_of(struct profile *profile, const unspool_event *event)
{
    return find_or_add(profile, &profile->processes, event->pid, sizeof(struct process_state));
}

static struct thread_state *thread_of(struct profile *profile, const unspool_event *event)
{
    return find_or_add(profile, &profile->threads, key_of_pair(event->pid, event->tid),
                       sizeof(struct thread_state));
}

static enum trust trust_of(const unspool_event *frame)
{
    const uint64_t method = frame->values[4];
    if (frame->values[5] & UNSPOOL_LOG_FRAME_DOUBTFUL)
        return TRUST_DOUBTFUL;
    return method == UNSPOOL_METHOD_INFERRED || method == UNSPOOL_METHOD_FRAME_POINTER ||
                   method == UNSPOOL_METHOD_GUESS
               ? TRUST_INFERRED
               : TRUST_PROVED;
}

static void take_frame(struct profile *profile, const unspool_event *event)
{
    struct frame *frame = frame_numbered(profile, event->values[0]);
    if (frame->is_defined)
        return;
    frame->caller = event->values[1] ? frame_numbered(profile, event->values[1]) : NULL;
    frame->module = event->values[2] ? module_numbered(profile, event->values[2]) : NULL;
    frame->offset = event->values[3];
    frame->trust = (uint8_t)trust_of(event);
    frame->is_plumbing = event->values[5] & UNSPOOL_LOG_FRAME_PLUMBING;
    frame->time = event->time;
    frame->pid = event->pid;
    frame->is_defined = true;
}

static void take_module(struct profile *profile, const unspool_event *event)
{
    const size_t id_size = (size_t)event->values[4];
    struct module *module = module_numbered(profile, event->values[0]);
    if (module->is_defined || id_size > UNSPOOL_BUILD_ID_MAX || id_size > event->text_size)
        return;
    module->is_defined = true;
    const char *path = profile_intern(profile, event->text + id_size, event->text_size - id_size);
    module->name = path_last_name(path);
    module->module = (unspool_module){.path = path,
                                      .bias = event->values[1],
                                      .start = event->values[2],
                                      .end = event->values[3],
                                      .build_id_size = id_size};
    memcpy(module->module.build_id, event->text, id_size);
}

static void take_script_function(struct profile *profile, const unspool_event *event)
{
    struct module *module = module_numbered(profile, event->values[0]);
    const char *parts[3], *at = event->text, *end = at + event->text_size;
    for (size_t i = 0; i < 3; i++) {
        parts[i] = profile_intern(profile, at, (size_t)(end - at));
        at += min_size(strlen(parts[i]) + 1, (size_t)(end - at));
    }
    module->name = parts[0];
    module->script_function = parts[1];
    module->script_file = parts[2];
}

/* A program that logs its own samples numbers two builds at one path alike. */
static void take_checksum(struct profile *profile, const unspool_event *event)
{
    struct module *module = module_numbered(profile, event->values[0]);
    const bool is_contradicted = module->has_checksum && module->checksum != event->values[1];
    module->checksum = is_contradicted ? 0 : event->values[1];
    module->has_checksum = true;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static bool has_wanted_ids(const struct filter *filter, const unspool_event *event)
{
    return (!filter->pid || filter->pid == event->pid) &&
           (!filter->tid || filter->tid == event->tid);
}

static bool has_wanted_name(const struct filter *filter, const struct thread_state *thread)
{
    return !filter->thread_name || (thread->name && !strcmp(thread->name, filter->thread_name));
}

bool profile_selects(const struct profile *profile, const unspool_event *event)
{
    const struct thread_state *thread =
        map_get(&profile->threads, key_of_pair(event->pid, event->tid));
    return has_wanted_ids(&profile->filter, event) &&
           (!profile->filter.thread_name || (thread && thread->has_wanted_name));
}

static struct thread *sampled_thread(struct profile *profile, const unspool_event *event,
                                     struct thread_state *state)
{
    struct process_state *process = process_of(profile, event);
    const char *name = state->name ? state->name : "";
    const char *program = process->program ? process->program : "";
    profile->process_count += !process->has_samples;
    profile->thread_count += !state->current;
    process->has_samples = true;
    if (!state->current || strcmp(state->current->name, name) != 0 ||
        strcmp(state->current->program, program) != 0) {
        struct thread *thread = profile_allocate(profile, sizeof *thread);
        *thread = (struct thread){++profile->thread_ids, event->pid, event->tid, name, program};
        state->current = thread;
    }
    return state->current;
}

static void take_sample(struct profile *profile, const unspool_event *event)
{
    const uint64_t weight = event->values[0], period = event->values[2];
    struct thread_state *state = thread_of(profile, event);
    if (weight == 0 || weight > INT64_MAX - profile->weight ||
        !has_wanted_ids(&profile->filter, event) || !has_wanted_name(&profile->filter, state))
        return;
    struct thread *thread = sampled_thread(profile, event, state);
    struct frame *frame = frame_numbered(profile, event->stack);
    struct stack *stack = find_or_add(profile, &profile->stack_keys,
                                      key_of_pair(frame->id, thread->id), sizeof *stack);
    if (!stack->frame) {
        *stack = (struct stack){.frame = frame, .thread = thread};
        APPEND(profile, profile->stacks) = stack;
    }
    stack->weight += weight;
    stack->cut_weight += event->stop ? weight : 0;
    profile->samples++;
    profile->weight += weight;
    profile->stop_weights[(uint8_t)-event->stop] += weight;
    profile->clock = (unspool_clock)min_u64(event->values[1], UNSPOOL_CLOCK_EVENTS);
    profile->period = profile->clock == UNSPOOL_CLOCK_EVENTS
                          ? 1
                          : common_divisor(period ? period : weight, profile->period);
}

static void take_type(struct profile *profile, const unspool_event *event)
{
    char *text = profile_allocate(profile, event->text_size + 2);
    memcpy(text, event->text, event->text_size);
    profile_put(profile, &profile->types, key_of_pair(event->pid, (uint32_t)event->values[0]),
                text);
}

char *event_command(const unspool_event *arguments)
{
    char *text = must_have(calloc(1, arguments->text_size + 1));
    memcpy(text, arguments->text, arguments->text_size);
    for (size_t i = 0; i + 1 < arguments->text_size; i++) {
        if (text[i] == '\0' || text[i] == '\n')
            text[i] = ' ';
    }
    return text;
}

static void take_arguments(struct profile *profile, const unspool_event *event)
{
    process_of(profile, event)->program = path_last_name(event_text(profile, event));
    if (event->time >= profile->command_time)
        return;
    char *command = event_command(event);
    profile->command = profile_intern(profile, command, event->text_size);
    profile->command_time = event->time;
    free(command);
}

static void take_label(struct profile *profile, const unspool_event *event)
{
    /* Any other label is that of a runtime's own thread. */
    if (event->values[0] != event->tid)
        return;
    struct thread_state *thread = thread_of(profile, event);
    thread->name = event_text(profile, event);
    thread->has_wanted_name |= has_wanted_name(&profile->filter, thread);
}

static void take_code(struct profile *profile, const unspool_event *event)
{
    const uint64_t size = event->type == UNSPOOL_EVENT_CODE_NAME ? 1 : event->values[1];
    const struct code code = {.start = event->values[0],
                              .end = event->values[0] + size,
                              .time = event->time,
                              .sequence = profile->codes.count,
                              .name = event_text(profile, event),
                              .pid = event->pid};
    APPEND(profile, profile->codes) = code;
}

/* Returns false if the event is not one of those that only describe others. */
static bool take_description(struct profile *profile, const unspool_event *event)
{
    switch (event->type) {
    case UNSPOOL_EVENT_FRAME:
        take_frame(profile, event);
        return true;
    case UNSPOOL_EVENT_MODULE:
        take_module(profile, event);
        return true;
    case UNSPOOL_EVENT_SEGMENT: {
        struct module *module = module_numbered(profile, event->values[0]);
        memcpy(module->segment, event->values + 1, sizeof module->segment);
        return true;
    }
    case UNSPOOL_EVENT_CHECKSUM:
        take_checksum(profile, event);
        return true;
    case UNSPOOL_EVENT_SCRIPT_FUNCTION:
        take_script_function(profile, event);
        return true;
    case UNSPOOL_EVENT_TYPE:
        take_type(profile, event);
        return true;
    case UNSPOOL_EVENT_PROGRAM:
        process_of(profile, event)->program = event_text(profile, event);
        return true;
    case UNSPOOL_EVENT_CODE_NAME:
        take_code(profile, event);
        return true;
    case UNSPOOL_EVENT_NOTE: {
        const char *note = profile_escape(profile, event_text(profile, event));
        APPEND(profile, profile->notes) = note;
        return true;
    }
    default:
        return false;
    }
}

static void take_event(struct profile *profile, const unspool_event *event)
{
    profile->duration = max_u64(profile->duration, event->time);
    if (take_description(profile, event))
        return;
    if (event->type == UNSPOOL_EVENT_SAMPLE)
        take_sample(profile, event);
    else if (event->type == UNSPOOL_EVENT_JIT_ADD || event->type == UNSPOOL_EVENT_JIT_REMOVE)
        take_code(profile, event);
    else if (event->type == UNSPOOL_EVENT_ARGUMENTS)
        take_arguments(profile, event);
    else if (event->type == UNSPOOL_EVENT_THREAD_LABEL)
        take_label(profile, event);
    else if (event->type == UNSPOOL_EVENT_WALL_CLOCK)
        profile->start_of_day =
            event->values[1] * NANOSECONDS_PER_SECOND + event->values[2] - event->time;
    profile->other_events += event->type != UNSPOOL_EVENT_SAMPLE;
    if (event->stack)
        frame_numbered(profile, event->stack);
}

int profile_read(struct profile *profile, unspool_log *log, uint64_t size)
{
    unspool_event event;
    int result;
    do {
        result = unspool_log_next(log, &event);
        if (result > 0)
            take_event(profile, &event);
        unspool_log_get_status(log, &profile->status);
        progress_show("reading", profile->status.position, size);
    } while (result > 0);
    /* A program that logs its own samples may write some before its arguments. */
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct thread *thread = profile->stacks.items[i]->thread;
        const struct process_state *process = map_get(&profile->processes, thread->pid);
        if (!thread->program[0] && process->program)
            thread->program = process->program;
    }
    return result;
}
