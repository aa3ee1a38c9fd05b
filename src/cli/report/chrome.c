/* The Trace Event JSON that Perfetto and other viewers show. A thread's samples become nested
 * slices, each lasting while its call stays on the stack. */
#include "base/number.h"
#include "cli/report/progress.h"
#include "cli/report/views.h"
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
    const struct node *node;
    uint64_t start;
};

struct track {
    struct place end;             /* How far the open slices are known to last. */
    VECTOR_OF(struct slice) open; /* Outermost first. */
};

/* A runtime's thread starts or stops running on a capability. */
struct turn {
    struct place place;
    size_t sequence;
    uint64_t thread;
    bool is_start;
};

struct timeline {
    FILE *out;
    struct profile *profile;
    const char *separator;
    struct tree_builder builder;
    struct node root;
    VECTOR_OF(struct track *) tracks;
    struct map threads;   /* The tracks, by pid and tid. */
    struct map arguments; /* The processes that have been named by theirs. */
    VECTOR_OF(struct turn) turns;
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

/* A slice is one event, because viewers differ in how they pair ends with beginnings at the same
 * time. It is in whole microseconds, so that no rounding of theirs makes it outlast its caller. */
static void put_slice(struct timeline *timeline, uint64_t start, const struct place *end,
                      const char *category, const char *name)
{
    const struct place begin = {end->pid, end->tid, start / 1000 * 1000};
    put_start(timeline, 'X', &begin, category, name);
    fprintf(timeline->out, ",\"dur\":%" PRIu64 "}", (end->time - begin.time) / 1000);
}

static bool track_has_open(const struct track *track, const struct node *node)
{
    return node->depth <= track->open.count && track->open.items[node->depth - 1].node == node;
}

/* Ends and begins slices at the track's end, until those of `target` are the ones open. */
static void track_move(struct timeline *timeline, struct track *track, const struct node *target)
{
    const struct node *kept = target;
    while (kept->parent && !track_has_open(track, kept))
        kept = kept->parent;
    /* Of slices with the same times, viewers take the first for the outermost. */
    for (size_t i = kept->depth; i < track->open.count; i++) {
        const struct slice *slice = &track->open.items[i];
        put_slice(timeline, slice->start, &track->end,
                  slice->node->is_inlined ? "inlined" : "frame", slice->node->function->name);
    }
    for (track->open.count = kept->depth; track->open.count < target->depth;)
        APPEND(timeline->profile, track->open).start = track->end.time;
    for (; target != kept; target = target->parent)
        track->open.items[target->depth - 1].node = target;
}

static const struct node *stack_node(struct timeline *timeline, const unspool_event *event)
{
    struct frame *frame = event->stack ? map_get(&timeline->profile->frames, event->stack) : NULL;
    return tree_place(&timeline->builder, &timeline->root, frame);
}

static void put_sample(struct timeline *timeline, const unspool_event *event)
{
    struct profile *profile = timeline->profile;
    struct track *track = map_get(&timeline->threads, key_of_pair(event->pid, event->tid));
    if (!track) {
        track = profile_allocate(profile, sizeof *track);
        track->end = (struct place){event->pid, event->tid, 0};
        APPEND(profile, timeline->tracks) = track;
        profile_put(profile, &timeline->threads, key_of_pair(event->pid, event->tid), track);
    }
    /* A sample stands for the time before it. Half as much again is jitter, and more is a gap. */
    const uint64_t length = event->values[event->values[1] == UNSPOOL_CLOCK_EVENTS ? 2 : 0];
    if (event->time < track->end.time || event->time - track->end.time > length + length / 2) {
        track_move(timeline, track, &timeline->root);
        track->end.time = event->time - min_u64(length, event->time);
    }
    track_move(timeline, track, stack_node(timeline, event));
    track->end.time = event->time;
}

/* Of two members with one key, a reader keeps only one. So a name that is taken gets its field's
 * number, after the comma that no name can hold. Names are escaped first, or all invalid bytes
 * would read alike. */
static const char *choose_key(struct profile *profile, const char *name, const char *const *earlier,
                              size_t count)
{
    const char *label = profile_escape(profile, name);
    bool is_taken = strcmp(label, STACK_KEY) == 0;
    for (size_t i = 0; i < count; i++)
        is_taken |= label == earlier[i];
    return is_taken ? profile_format(profile, "%s, field %zu", label, count + 1) : label;
}

static void put_fields(const struct timeline *timeline, const char *fields, const uint64_t *values)
{
    struct profile *profile = timeline->profile;
    const char *keys[UNSPOOL_TRACE_FIELDS_MAX];
    for (size_t count = 0; *fields && count < UNSPOOL_TRACE_FIELDS_MAX; count++) {
        size_t length = strcspn(fields, ",");
        keys[count] = choose_key(profile, profile_intern(profile, fields, length), keys, count);
        fputs(count > 0 ? "," : "", timeline->out);
        cli_put_json_string(timeline->out, keys[count]);
        fprintf(timeline->out, ":%" PRIu64, values[count]);
        fields += length + (fields[length] == ',');
    }
}

/* Writes an instant, with `values` under the names in `fields`, and its stack. */
static void put_instant(struct timeline *timeline, const unspool_event *event, const char *name,
                        const char *fields, const uint64_t *values)
{
    FILE *out = timeline->out;
    put_start(timeline, 'i', &(struct place){event->pid, event->tid, event->time}, "event", name);
    fprintf(out, ",\"s\":\"%c\",\"args\":{", event->type == UNSPOOL_EVENT_MARKER ? 'g' : 't');
    put_fields(timeline, fields, values);
    const struct node *node = stack_node(timeline, event);
    if (node->parent)
        fprintf(out, "%s\"" STACK_KEY "\":[", *fields ? "," : "");
    for (; node->parent; node = node->parent) {
        cli_put_json_string(out, node->function->name);
        fputc(node->depth > 1 ? ',' : ']', out);
    }
    fputs("}}", out);
}

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    const uint64_t a_track = key_of_pair(a->place.pid, a->place.tid);
    const uint64_t b_track = key_of_pair(b->place.pid, b->place.tid);
    if (a_track != b_track)
        return a_track < b_track ? -1 : 1;
    if (a->place.time != b->place.time)
        return a->place.time < b->place.time ? -1 : 1;
    return a->sequence < b->sequence ? -1 : 1;
}

/* A capability may pass between threads of the system, whose blocks are in no order of time. So its
 * events are sorted, and a thread runs until the next of them, or else until the log ends. */
static void put_turns(struct timeline *timeline)
{
    const size_t count = timeline->turns.count;
    struct turn *turns = timeline->turns.items;
    if (count > 0)
        qsort(turns, count, sizeof *turns, compare_turns);
    for (size_t i = 0; i < count; i++) {
        if (!turns[i].is_start)
            continue;
        char name[32];
        struct place end = turns[i].place;
        bool has_next =
            i + 1 < count && turns[i + 1].place.pid == end.pid && turns[i + 1].place.tid == end.tid;
        end.time = has_next ? turns[i + 1].place.time : timeline->profile->duration;
        snprintf(name, sizeof name, "thread %" PRIu64, turns[i].thread);
        put_slice(timeline, turns[i].place.time, &end, "thread", name);
    }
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
        const struct turn turn = {track, timeline->turns.count, event->values[0],
                                  event->type == UNSPOOL_EVENT_THREAD_RUN};
        APPEND(timeline->profile, timeline->turns) = turn;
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
        profile_put(timeline->profile, &timeline->arguments, event->pid, timeline);
        free(command);
        return true;
    }
    case UNSPOOL_EVENT_PROGRAM:
        if (!map_get(&timeline->arguments, event->pid))
            put_name(timeline, &here, "process_name", text);
        return true;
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
    if (event->type == UNSPOOL_EVENT_DECLARED) {
        const char *type =
            map_get(&profile->types, key_of_pair(event->pid, (uint32_t)event->values[0]));
        put_instant(timeline, event, type ? type : "", type ? type + strlen(type) + 1 : "",
                    event->values + 1);
    }
    for (size_t i = 0; i < sizeof instants / sizeof *instants; i++) {
        if (instants[i].type == event->type)
            put_instant(timeline, event, *text ? text : instants[i].name, instants[i].fields,
                        event->values);
    }
}

int view_chrome(FILE *out, struct namer *namer, unspool_log *log)
{
    struct profile *profile = namer->profile;
    struct timeline timeline = {
        .out = out, .profile = profile, .separator = "", .builder.namer = namer};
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
        if (!profile_selects(profile, &event))
            continue;
        char *text = must_have(strndup(event.text, event.text_size));
        put_event(&timeline, &event, text);
        free(text);
    }
    for (size_t i = 0; i < timeline.tracks.count; i++)
        track_move(&timeline, timeline.tracks.items[i], &timeline.root);
    put_turns(&timeline);
    fputs("\n]}\n", out);
    return result < 0 ? result : 0;
}
