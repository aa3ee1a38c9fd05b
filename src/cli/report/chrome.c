/* The Trace Event JSON that Perfetto and chrome://tracing show. A thread's samples become nested
 * slices, each lasting while its call stays on the stack. */
#include "cli/cli.h"
#include "cli/report/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Above any tid: capabilities get tracks of their own. */
#define CAPABILITY_TRACK_BASE UINT32_C(0x40000000)

#define STACK_KEY "stack"

struct track {
    uint32_t pid;
    uint32_t tid;
    uint32_t node; /* The innermost open slice. */
    uint64_t time; /* How far the open slices are known to last. */
};

struct timeline {
    FILE *out;
    const struct profile *profile;
    const char *separator;
    ARRAY(struct track) tracks;
    struct table track_numbers;
    ARRAY(uint32_t) opening; /* Nodes whose slices are about to begin, innermost first. */
};

/* Writes an event but for its closing brace. A NULL `name` is left out. */
static void put_start(struct timeline *timeline, char phase, const struct track *where,
                      const char *name)
{
    FILE *out = timeline->out;
    fprintf(out, "%s{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRIu64 ".%03u",
            timeline->separator, phase, where->pid, where->tid, where->time / 1000,
            (unsigned)(where->time % 1000));
    timeline->separator = ",\n";
    if (name) {
        fputs(",\"name\":", out);
        cli_put_json_string(out, name);
    }
}

static void put_name(struct timeline *timeline, const struct track *where, const char *kind,
                     const char *name)
{
    put_start(timeline, 'M', where, kind);
    fputs(",\"args\":{\"name\":", timeline->out);
    cli_put_json_string(timeline->out, name);
    fputs("}}", timeline->out);
}

static const char *node_name(const struct profile *profile, uint32_t node)
{
    return profile_string(profile, node_function(profile, &profile->nodes.items[node])->name);
}

/* Ends and begins slices at the track's time, until those of `target` are the ones open. */
static void track_move(struct timeline *timeline, struct track *track, uint32_t target)
{
    const struct node *nodes = timeline->profile->nodes.items;
    uint32_t open = track->node;
    track->node = target;
    while (open != target) {
        if (nodes[open].depth >= nodes[target].depth) {
            put_start(timeline, 'E', track, NULL);
            fputc('}', timeline->out);
            open = nodes[open].parent;
        } else {
            *array_add(&timeline->opening) = target;
            target = nodes[target].parent;
        }
    }
    while (timeline->opening.count > 0) {
        uint32_t node = timeline->opening.items[--timeline->opening.count];
        put_start(timeline, 'B', track, node_name(timeline->profile, node));
        fprintf(timeline->out, ",\"cat\":\"%s\"}", nodes[node].is_inlined ? "inlined" : "frame");
    }
}

static uint32_t stack_node(const struct profile *profile, const unspool_event *event)
{
    return profile->frames.items[table_find(&profile->frame_numbers, event->stack, 0)].node;
}

static void put_sample(struct timeline *timeline, const unspool_event *event)
{
    uint32_t *number = table_slot(&timeline->track_numbers, event->pid, event->tid);
    if (!*number) {
        *array_add(&timeline->tracks) = (struct track){.pid = event->pid, .tid = event->tid};
        *number = timeline->tracks.count;
    }
    struct track *track = &timeline->tracks.items[*number - 1];
    /* A sample stands for the time before it. Half as much again is jitter, and more is a gap. */
    uint64_t weight = event->values[0];
    if (event->time < track->time || event->time - track->time > weight + weight / 2) {
        track_move(timeline, track, 0);
        track->time = event->time > weight ? event->time - weight : 0;
    }
    track_move(timeline, track, stack_node(timeline->profile, event));
    track->time = event->time;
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
    put_start(timeline, 'i', &(struct track){event->pid, event->tid, 0, event->time}, name);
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
    struct track track = {event->pid, CAPABILITY_TRACK_BASE + event->capability, 0, event->time};
    if (event->type == UNSPOOL_EVENT_CAPABILITY_CREATE) {
        track.tid = CAPABILITY_TRACK_BASE + (uint32_t)event->values[0];
        snprintf(name, sizeof name, "capability %" PRIu64, event->values[0]);
        put_name(timeline, &track, "thread_name", name);
        return;
    }
    snprintf(name, sizeof name, "thread %" PRIu64, event->values[0]);
    put_start(timeline, event->type == UNSPOOL_EVENT_THREAD_RUN ? 'B' : 'E', &track, name);
    fputc('}', timeline->out);
}

static void put_event(struct timeline *timeline, const unspool_event *event, const char *text)
{
    const struct profile *profile = timeline->profile;
    const struct track here = {event->pid, event->tid, 0, event->time};
    const uint64_t *values = event->values;
    switch (event->type) {
    case UNSPOOL_EVENT_SAMPLE:
        put_sample(timeline, event);
        break;
    case UNSPOOL_EVENT_MESSAGE:
    case UNSPOOL_EVENT_MARKER:
        put_instant(timeline, event, text, "", values);
        break;
    case UNSPOOL_EVENT_DECLARED:
        put_instant(timeline, event, type_string(profile, &profile->type_names, event),
                    type_string(profile, &profile->type_fields, event), values + 1);
        break;
    case UNSPOOL_EVENT_RAISE:
        put_instant(timeline, event, *text ? text : "raise", "exception", values);
        break;
    case UNSPOOL_EVENT_JIT_ADD:
        put_instant(timeline, event, *text ? text : "code added", "start,size", values);
        break;
    case UNSPOOL_EVENT_JIT_REMOVE:
        put_instant(timeline, event, "code removed", "start", values);
        break;
    case UNSPOOL_EVENT_CACHE_FLUSH:
        put_instant(timeline, event, "cache flush", "", values);
        break;
    case UNSPOOL_EVENT_CACHE_RESIZE:
        put_instant(timeline, event, "cache resize", "entries", values);
        break;
    case UNSPOOL_EVENT_DROPPED:
        put_instant(timeline, event, "events dropped", "count", values);
        break;
    case UNSPOOL_EVENT_CAPABILITY_CREATE:
    case UNSPOOL_EVENT_THREAD_RUN:
    case UNSPOOL_EVENT_THREAD_STOP:
        put_scheduling(timeline, event);
        break;
    case UNSPOOL_EVENT_THREAD_LABEL:
        if (values[0] == event->tid)
            put_name(timeline, &here, "thread_name", text);
        else /* A runtime's own thread has no track to bear the name. */
            put_instant(timeline, event, text, "thread", values);
        break;
    case UNSPOOL_EVENT_ARGUMENTS: {
        char *command = event_command(event);
        put_name(timeline, &here, "process_name", command);
        free(command);
        break;
    }
    default:
        break;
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
    for (uint32_t i = 0; i < timeline.tracks.count; i++)
        track_move(&timeline, &timeline.tracks.items[i], 0);
    fputs("\n]}\n", out);
    free(timeline.tracks.items);
    free(timeline.opening.items);
    table_free(&timeline.track_numbers);
    return result < 0 ? result : 0;
}
