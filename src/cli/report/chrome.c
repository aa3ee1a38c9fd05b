/* The Trace Event JSON that Perfetto and other viewers show. A thread's samples become nested
 * slices, each lasting while its call stays on the stack. */
#include "cli/cli.h"
#include "cli/report/profile.h"
#include "unspool/probe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Above any tid: capabilities get tracks of their own. */
#define CAPABILITY_TRACK_BASE UINT32_C(0x40000000)

#define STACK_KEY "stack"

struct place {
    uint32_t pid;
    uint32_t tid;
    uint64_t time;
};

/* A call that is still on its thread's stack. */
struct slice {
    uint32_t node;
    uint64_t start;
};

struct track {
    struct place end;         /* How far the open slices are known to last. */
    ARRAY(struct slice) open; /* Outermost first. */
};

struct timeline {
    FILE *out;
    const struct profile *profile;
    const char *separator;
    ARRAY(struct track) tracks;
    struct table track_numbers;
};

/* Writes an event but for its closing brace. Some viewers insist on a category and a name. */
static void put_start(struct timeline *timeline, char phase, const struct place *where,
                      const char *category, const char *name)
{
    FILE *out = timeline->out;
    fprintf(out,
            "%s{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64
            ".%03u,\"cat\":\"%s\",\"name\":",
            timeline->separator, phase, where->pid, where->tid, where->time / 1000,
            (unsigned)(where->time % 1000), category);
    timeline->separator = ",\n";
    cli_put_json_string(out, name);
}

static void put_name(struct timeline *timeline, const struct place *where, const char *kind,
                     const char *name)
{
    put_start(timeline, 'M', where, "__metadata", kind);
    fputs(",\"args\":{\"name\":", timeline->out);
    cli_put_json_string(timeline->out, name);
    fputs("}}", timeline->out);
}

static const char *node_name(const struct profile *profile, uint32_t node)
{
    return profile_string(profile, node_function(profile, &profile->nodes.items[node])->name);
}

/* A slice is one event, because viewers differ in how they pair ends with beginnings at the same
 * time. It is in whole microseconds, so that no rounding of theirs makes it outlast its caller. */
static void put_slice(struct timeline *timeline, const struct place *end, const struct slice *slice)
{
    const struct profile *profile = timeline->profile;
    const struct place start = {end->pid, end->tid, slice->start / 1000 * 1000};
    put_start(timeline, 'X', &start,
              profile->nodes.items[slice->node].is_inlined ? "inlined" : "frame",
              node_name(profile, slice->node));
    fprintf(timeline->out, ",\"dur\":%" PRIu64 "}", (end->time - start.time) / 1000);
}

static bool track_has_open(const struct track *track, uint32_t node, uint32_t depth)
{
    return depth <= track->open.count && track->open.items[depth - 1].node == node;
}

/* Ends and begins slices at the track's end, until those of `target` are the ones open. */
static void track_move(struct timeline *timeline, struct track *track, uint32_t target)
{
    const struct node *nodes = timeline->profile->nodes.items;
    uint32_t kept = target;
    while (kept && !track_has_open(track, kept, nodes[kept].depth))
        kept = nodes[kept].parent;
    /* Of slices with the same times, viewers take the first for the outermost. */
    for (uint32_t i = nodes[kept].depth; i < track->open.count; i++)
        put_slice(timeline, &track->end, &track->open.items[i]);
    for (track->open.count = nodes[kept].depth; track->open.count < nodes[target].depth;)
        array_add(&track->open)->start = track->end.time;
    for (; target != kept; target = nodes[target].parent)
        track->open.items[nodes[target].depth - 1].node = target;
}

static uint32_t stack_node(const struct profile *profile, const unspool_event *event)
{
    return profile->frames.items[table_find(&profile->frame_numbers, event->stack, 0)].node;
}

static void put_sample(struct timeline *timeline, const unspool_event *event)
{
    uint32_t *number = table_slot(&timeline->track_numbers, event->pid, event->tid);
    if (!*number) {
        *array_add(&timeline->tracks) = (struct track){.end = {event->pid, event->tid, 0}};
        *number = timeline->tracks.count;
    }
    struct track *track = &timeline->tracks.items[*number - 1];
    /* A sample stands for the time before it. Half as much again is jitter, and more is a gap. */
    uint64_t weight = event->values[0];
    if (event->time < track->end.time || event->time - track->end.time > weight + weight / 2) {
        track_move(timeline, track, 0);
        track->end.time = event->time > weight ? event->time - weight : 0;
    }
    track_move(timeline, track, stack_node(timeline->profile, event));
    track->end.time = event->time;
}

static const char *type_string(const struct profile *profile, const struct table *table,
                               const unspool_event *event)
{
    uint32_t number = table_find(table, event->pid, event->values[0]);
    return number ? profile_string(profile, number - 1) : "";
}

/* Of two members with one key, a reader keeps only one. So a name that is taken gets its field's
 * number, after the comma that no name can hold. Names are escaped first, or all invalid bytes
 * would read alike. */
static char *choose_key(const char *name, char *const *earlier, size_t count)
{
    char *label = text_label(name);
    bool is_taken = strcmp(label, STACK_KEY) == 0;
    for (size_t i = 0; i < count; i++)
        is_taken |= strcmp(label, earlier[i]) == 0;
    if (!is_taken)
        return label;
    char *key;
    int length = asprintf(&key, "%s, field %zu", label, count + 1);
    free(label);
    return must_have(length < 0 ? NULL : key);
}

static void put_fields(FILE *out, const char *fields, const uint64_t *values)
{
    char *keys[UNSPOOL_TRACE_FIELDS_MAX];
    size_t count = 0;
    for (; *fields && count < UNSPOOL_TRACE_FIELDS_MAX; count++) {
        size_t length = strcspn(fields, ",");
        char *name = must_have(strndup(fields, length));
        keys[count] = choose_key(name, keys, count);
        free(name);
        fputs(count > 0 ? "," : "", out);
        cli_put_json_string(out, keys[count]);
        fprintf(out, ":%" PRIu64, values[count]);
        fields += length + (fields[length] == ',');
    }
    while (count > 0)
        free(keys[--count]);
}

/* Writes an instant, with `values` under the names in `fields`, and its stack. */
static void put_instant(struct timeline *timeline, const unspool_event *event, const char *name,
                        const char *fields, const uint64_t *values)
{
    FILE *out = timeline->out;
    const struct profile *profile = timeline->profile;
    put_start(timeline, 'i', &(struct place){event->pid, event->tid, event->time}, "event", name);
    fprintf(out, ",\"s\":\"%c\",\"args\":{", event->type == UNSPOOL_EVENT_MARKER ? 'g' : 't');
    put_fields(out, fields, values);
    uint32_t node = event->stack ? stack_node(profile, event) : 0;
    if (node)
        fprintf(out, "%s\"" STACK_KEY "\":[", *fields ? "," : "");
    for (; node; node = profile->nodes.items[node].parent) {
        cli_put_json_string(out, node_name(profile, node));
        fputc(profile->nodes.items[node].parent ? ',' : ']', out);
    }
    fputs("}}", out);
}

static void put_scheduling(struct timeline *timeline, const unspool_event *event)
{
    char name[32];
    struct place track = {event->pid, CAPABILITY_TRACK_BASE + event->capability, event->time};
    if (event->type == UNSPOOL_EVENT_CAPABILITY_CREATE) {
        track.tid = CAPABILITY_TRACK_BASE + (uint32_t)event->values[0];
        snprintf(name, sizeof name, "capability %" PRIu64, event->values[0]);
        put_name(timeline, &track, "thread_name", name);
    } else if (event->capability != UNSPOOL_NO_CAPABILITY) { /* Or it ran before the log began. */
        snprintf(name, sizeof name, "thread %" PRIu64, event->values[0]);
        char phase = event->type == UNSPOOL_EVENT_THREAD_RUN ? 'B' : 'E';
        put_start(timeline, phase, &track, "thread", name);
        fputc('}', timeline->out);
    }
}

/* The name serves for an event that has no text. */
static const struct instant {
    unspool_event_type type;
    const char *name;
    const char *fields;
} instants[] = {
    {UNSPOOL_EVENT_MESSAGE, "message", ""},
    {UNSPOOL_EVENT_MARKER, "marker", ""},
    {UNSPOOL_EVENT_RAISE, "raise", "exception"},
    {UNSPOOL_EVENT_JIT_ADD, "code added", "start,size"},
    {UNSPOOL_EVENT_JIT_REMOVE, "code removed", "start"},
    {UNSPOOL_EVENT_CACHE_FLUSH, "cache flush", ""},
    {UNSPOOL_EVENT_CACHE_RESIZE, "cache resize", "entries"},
    {UNSPOOL_EVENT_DROPPED, "events dropped", "count"},
    {UNSPOOL_EVENT_THREAD_CREATE, "thread created", "thread"},
    {UNSPOOL_EVENT_THREAD_LABEL, "thread labelled", "thread"},
    {UNSPOOL_EVENT_THREAD_RUN, "thread run", "thread"},
    {UNSPOOL_EVENT_THREAD_STOP, "thread stopped", "thread,status"},
    {UNSPOOL_EVENT_CAPABILITY_CREATE, "capability created", "capability"},
    {UNSPOOL_EVENT_CAPABILITY_DELETE, "capability deleted", "capability"},
    {UNSPOOL_EVENT_CAPSET_CREATE, "set created", "set,type"},
    {UNSPOOL_EVENT_CAPSET_DELETE, "set deleted", "set"},
    {UNSPOOL_EVENT_CAPSET_ASSIGN, "added to set", "set,capability"},
    {UNSPOOL_EVENT_CAPSET_REMOVE, "removed from set", "set,capability"},
};

/* Shows an event as part of a track. Returns false if it has no place in one. */
static bool put_in_track(struct timeline *timeline, const unspool_event *event, const char *text)
{
    const struct place here = {event->pid, event->tid, event->time};
    switch (event->type) {
    case UNSPOOL_EVENT_SAMPLE:
        put_sample(timeline, event);
        return true;
    case UNSPOOL_EVENT_CAPABILITY_CREATE:
    case UNSPOOL_EVENT_THREAD_RUN:
    case UNSPOOL_EVENT_THREAD_STOP:
        put_scheduling(timeline, event);
        return true;
    case UNSPOOL_EVENT_THREAD_LABEL:
        if (event->values[0] != event->tid)
            return false; /* A runtime's own thread has no track to bear the name. */
        put_name(timeline, &here, "thread_name", text);
        return true;
    case UNSPOOL_EVENT_ARGUMENTS: {
        char *command = event_command(event);
        put_name(timeline, &here, "process_name", command);
        free(command);
        return true;
    }
    case UNSPOOL_EVENT_CAPSET_CREATE: /* A process has its own tracks. */
        return event->values[1] == UNSPOOL_CAPSET_PROCESS;
    default:
        return false;
    }
}

static void put_event(struct timeline *timeline, const unspool_event *event, const char *text)
{
    const struct profile *profile = timeline->profile;
    if (put_in_track(timeline, event, text) && !event->stack)
        return;
    if (event->type == UNSPOOL_EVENT_DECLARED)
        put_instant(timeline, event, type_string(profile, &profile->type_names, event),
                    type_string(profile, &profile->type_fields, event), event->values + 1);
    for (size_t i = 0; i < sizeof instants / sizeof *instants; i++) {
        if (instants[i].type == event->type)
            put_instant(timeline, event, *text ? text : instants[i].name, instants[i].fields,
                        event->values);
    }
}

int view_chrome(FILE *out, const struct profile *profile, unspool_log *log)
{
    struct timeline timeline = {.out = out, .profile = profile, .separator = ""};
    unspool_event event;
    unspool_log_status status;
    int result;
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n", out);
    while ((result = unspool_log_next(log, &event)) > 0) {
        /* A log that is still being written has grown, by stacks that the profile lacks. */
        unspool_log_get_status(log, &status);
        if (status.position > profile->status.position)
            break;
        progress_show("writing", status.position, profile->status.position);
        char *text = must_have(strndup(event.text, event.text_size));
        put_event(&timeline, &event, text);
        free(text);
    }
    for (uint32_t i = 0; i < timeline.tracks.count; i++) {
        track_move(&timeline, &timeline.tracks.items[i], 0);
        free(timeline.tracks.items[i].open.items);
    }
    fputs("\n]}\n", out);
    free(timeline.tracks.items);
    table_free(&timeline.track_numbers);
    return result < 0 ? result : 0;
}
