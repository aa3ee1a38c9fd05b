/* The one walk that describes frames: it steps a cursor, and asks the runtimes for their frames. */
#include "script/registry.h"
#include "script/transcript.h"
#include "walk/cursor.h"

/* It lives on the walker's stack, so a walk that is cut short leaves nothing behind. */
struct mixed_walk {
    unspool_script_walk view; /* What a callback sees. */
    unspool_space *space;
    unspool_frame_handler *handler;
    void *data;
    int result; /* Once it is not 0, the walk is over. */
    uint32_t script_frames;
    const struct script_record *runtime; /* Whose callback is running. */
    unspool_frame native;
};

/* A runtime's words, and whose they are, since a slot can change hands during a walk. */
struct runtime_state {
    const struct script_record *runtime;
    uint64_t words[UNSPOOL_SCRIPT_STATE_WORDS];
};

static int add_script_frame(struct mixed_walk *walk, uint32_t script, uint64_t token)
{
    if (walk->result == 0 && walk->script_frames++ == UNSPOOL_SCRIPT_FRAMES_MAX)
        walk->result = UNSPOOL_ERROR_LIMIT;
    if (walk->result != 0)
        return walk->result;
    const unspool_frame frame = {.sp = walk->native.sp,
                                 .method = UNSPOOL_METHOD_SCRIPT,
                                 .interrupted = walk->native.interrupted,
                                 .doubtful = walk->native.doubtful,
                                 .script = script,
                                 .token = token};
    return walk->result = walk->handler(walk->data, &frame);
}

int unspool_script_add(unspool_script_walk *walk, const char *function, const char *file,
                       uint32_t line)
{
    struct mixed_walk *own = CONTAINER_OF(walk, struct mixed_walk, view);
    const struct script_record *record =
        script_intern_function(own->space, own->runtime, function, file);
    return add_script_frame(own, record ? record->id : 0, line);
}

int unspool_script_add_token(unspool_script_walk *walk, uint64_t token)
{
    struct mixed_walk *own = CONTAINER_OF(walk, struct mixed_walk, view);
    return add_script_frame(own, own->runtime->id, token);
}

static bool runtime_wants(const struct script_runtime *runtime, uint64_t address)
{
    for (size_t i = 0; i < runtime->callbacks.range_count; i++) {
        if (range_holds(runtime->ranges[i].start, runtime->ranges[i].end, address))
            return true;
    }
    return false;
}

static void ask_runtime(struct mixed_walk *walk, const unspool_cursor *cursor,
                        struct runtime_state *state)
{
    const unspool_script_runtime *callbacks = &script_runtime_of(walk->runtime)->callbacks;
    const struct memory *memory = &const_cursor_of(cursor)->memory;
    if (state->runtime != walk->runtime)
        *state = (struct runtime_state){.runtime = walk->runtime};
    walk->view.state = state->words;
    /* With the cursor's argument in force, the callback reads the same copy of memory as a step. */
    void *outer = memory_enter(memory);
    if (callbacks->expand(callbacks->data, cursor, &walk->view) == UNSPOOL_SCRIPT_PLUMBING)
        walk->native.plumbing = true;
    memory_leave(memory, outer);
}

/* `states` is NULL if the space has no runtimes. */
static int walk_frames(struct mixed_walk *walk, unspool_cursor *cursor,
                       struct runtime_state *states)
{
    struct script_registry *registry = script_registry_of(walk->space);
    int stop;
    do {
        unspool_cursor_frame(cursor, &walk->native);
        for (size_t slot = 0; states && !walk->result && slot < UNSPOOL_SCRIPT_RUNTIMES_MAX;
             slot++) {
            walk->runtime = atomic_load_explicit(&registry->runtimes[slot], memory_order_acquire);
            if (walk->runtime &&
                runtime_wants(script_runtime_of(walk->runtime), walk->native.lookup_address))
                ask_runtime(walk, cursor, &states[slot]);
        }
        if (walk->result || (walk->result = walk->handler(walk->data, &walk->native)))
            return walk->result;
    } while ((stop = unspool_step(cursor)) > 0);
    return stop;
}

/* Only a program that has a runtime pays for their states in stack. */
static NOINLINE int walk_with_runtimes(struct mixed_walk *walk, unspool_cursor *cursor)
{
    struct runtime_state states[UNSPOOL_SCRIPT_RUNTIMES_MAX];
    for (size_t slot = 0; slot < UNSPOOL_SCRIPT_RUNTIMES_MAX; slot++)
        states[slot].runtime = NULL;
    return walk_frames(walk, cursor, states);
}

int unspool_walk(unspool_cursor *cursor, int tid, unspool_frame_handler *handler, void *data)
{
    if (script_must_replay(cursor))
        return script_replay(cursor, handler, data);
    struct mixed_walk walk = {
        .view.tid = tid, .space = unspool_cursor_space(cursor), .handler = handler, .data = data};
    return script_registry_of(walk.space) ? walk_with_runtimes(&walk, cursor)
                                          : walk_frames(&walk, cursor, NULL);
}

struct frame_array {
    unspool_frame *frames;
    size_t capacity;
    size_t count;
};

static int frame_array_add(void *data, const unspool_frame *frame)
{
    struct frame_array *array = data;
    if (array->count == array->capacity)
        return UNSPOOL_ERROR_TRUNCATED;
    array->frames[array->count++] = *frame;
    return 0;
}

size_t unspool_script_backtrace(unspool_cursor *cursor, int tid, unspool_frame *frames,
                                size_t capacity, int *stop)
{
    struct frame_array array = {frames, capacity, 0};
    int result = unspool_walk(cursor, tid, frame_array_add, &array);
    if (stop)
        *stop = result;
    return array.count;
}

static bool is_registered(unspool_space *space, const struct script_record *runtime)
{
    for (size_t slot = 0; slot < UNSPOOL_SCRIPT_RUNTIMES_MAX; slot++) {
        if (atomic_load(&script_registry_of(space)->runtimes[slot]) == runtime)
            return true;
    }
    return false;
}

/* Returns the frame that the runtime adds for a token, or else one with no name. */
static unspool_frame name_token(unspool_space *space, const struct script_record *runtime,
                                uint64_t token)
{
    const unspool_script_runtime *callbacks = &script_runtime_of(runtime)->callbacks;
    uint64_t state[UNSPOOL_SCRIPT_STATE_WORDS] = {0};
    unspool_frame named = {0};
    struct frame_array array = {&named, 1, 0};
    struct mixed_walk walk = {.view.state = state,
                              .space = space,
                              .handler = frame_array_add,
                              .data = &array,
                              .runtime = runtime};
    if (callbacks->name_token && is_registered(space, runtime))
        callbacks->name_token(callbacks->data, token, &walk.view);
    return named;
}

int unspool_script_location(unspool_space *space, const unspool_frame *frame,
                            unspool_location *location, const char **language)
{
    const struct script_record *record =
        frame->method == UNSPOOL_METHOD_SCRIPT ? script_find_record(space, frame->script) : NULL;
    *location = (unspool_location){0};
    if (language)
        *language =
            !record ? NULL : script_runtime_of(record->owner ? record->owner : record)->language;
    if (!record)
        return UNSPOOL_ERROR_NOT_FOUND;
    uint64_t line = frame->token;
    if (!record->owner) {
        unspool_frame named = name_token(space, record, frame->token);
        record = script_find_record(space, named.script);
        line = named.token;
    }
    if (!record || !record->owner)
        return UNSPOOL_ERROR_NOT_FOUND;
    const char *file = record->bytes + strlen(record->bytes) + 1;
    location->function = location->linkage_name = record->bytes[0] ? record->bytes : NULL;
    location->file = file[0] ? file : NULL;
    location->line = (uint32_t)line;
    return 0;
}
