/* Keeps what the runtimes say of a resting thread, and repeats it. */
#include "script/transcript.h"

#include "base/container/vector.h"
#include "walk/cursor.h"

struct script_transcript {
    struct vector
        frames; /* Of unspool_frame: native ones too, which give the others their places. */
    unspool_script_thread thread;
};

static struct window_source *copy_of(const unspool_cursor *cursor)
{
    const struct memory *memory = &const_cursor_of(cursor)->memory;
    return memory->space->is_local && memory->is_snapshot ? memory->argument : NULL;
}

static int keep_frame(void *data, const unspool_frame *frame)
{
    struct window_source *copy = data;
    if (!copy || !copy->transcript)
        return 0;
    unspool_frame *kept = vector_add(&copy->transcript->frames, sizeof *kept, copy->arena);
    if (kept)
        *kept = *frame;
    else
        copy->transcript = NULL;
    return 0;
}

int script_rehearse(unspool_cursor *cursor, int tid)
{
    struct window_source *copy = copy_of(cursor);
    if (copy)
        copy->transcript = arena_allocate(copy->arena, sizeof *copy->transcript);
    int stop = unspool_walk(cursor, tid, keep_frame, copy);
    if (copy && copy->transcript)
        unspool_script_describe_thread(unspool_cursor_space(cursor), tid,
                                       &copy->transcript->thread);
    return stop;
}

bool script_must_replay(const unspool_cursor *cursor)
{
    const struct window_source *copy = copy_of(cursor);
    return copy && !copy->arena;
}

/* Returns the kept frame that is `native`, or `end`. A cursor may start at any frame. */
static const unspool_frame *find_native(const unspool_frame *next, const unspool_frame *end,
                                        const unspool_frame *native)
{
    while (next < end && (next->method == UNSPOOL_METHOD_SCRIPT || next->sp != native->sp ||
                          next->pc != native->pc))
        next++;
    return next;
}

int script_replay(unspool_cursor *cursor, unspool_frame_handler *handler, void *data)
{
    const struct script_transcript *transcript = copy_of(cursor)->transcript;
    const unspool_frame *next = transcript ? transcript->frames.items : NULL;
    const unspool_frame *end = next ? next + transcript->frames.count : NULL;
    int result;
    do {
        unspool_frame native;
        unspool_cursor_frame(cursor, &native);
        const unspool_frame *kept = next ? find_native(next, end, &native) : end;
        result = 0;
        if (kept != end) {
            const unspool_frame *script = kept;
            while (script > next && script[-1].method == UNSPOOL_METHOD_SCRIPT)
                script--;
            while (script < kept && !result)
                result = handler(data, script++);
            native.plumbing = kept->plumbing;
        }
        next = kept != end ? kept + 1 : end;
        if (result || (result = handler(data, &native)))
            return result;
    } while ((result = unspool_step(cursor)) > 0);
    return result;
}

void script_describe_taken_thread(const unspool_cursor *cursor, int tid,
                                  unspool_script_thread *thread)
{
    if (!script_must_replay(cursor)) {
        unspool_script_describe_thread(unspool_cursor_space(cursor), tid, thread);
        return;
    }
    const struct script_transcript *transcript = copy_of(cursor)->transcript;
    *thread = transcript ? transcript->thread : (unspool_script_thread){.name = ""};
}
