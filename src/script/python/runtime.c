/* CPython as a runtime of script frames: it places each activation among the native frames. */
#include "unspool/python.h"

#include "script/python/locate.h"
#include "script/python/threads.h"
#include "unspool/script.h"

enum python_status {
    STATUS_NOT_SEEN,
    STATUS_NOT_COPIED, /* The target was running. A later walk may find it stopped. */
    STATUS_UNKNOWN_VERSION,
    STATUS_DAMAGED,
    STATUS_READY,
};

struct unspool_python {
    struct arena arena;
    unspool_space *space;
    int handle;
    atomic_int is_stale;
    atomic_int is_busy; /* A callback is using all that follows. */
    enum python_status status;
    struct extent module;       /* The interpreter's code, once it has been seen. */
    struct extent other_module; /* The last that turned out not to be it. */
    bool is_whole_module;
    uint32_t version;
    uint64_t version_address;
    struct python_target target;
    struct vector threads;
    struct arena threads_arena;
    bool has_other_ids; /* The interpreter's thread IDs are not the ones that we see. */
    char function[UNSPOOL_SCRIPT_NAME_MAX];
    char file[UNSPOOL_SCRIPT_NAME_MAX];
};

/* What one walk has found, in the words that it keeps for us. */
struct __attribute__((may_alias)) progress {
    struct python_activation next;
    uint64_t thread;       /* The index, from 1, of the thread that `next` is from. */
    uint64_t is_placed;    /* Some activation has been found on this stack. */
    uint64_t is_following; /* So has the one inside `next`, so the thread is the right one. */
};

_Static_assert(sizeof(struct progress) <= UNSPOOL_SCRIPT_STATE_WORDS * sizeof(uint64_t),
               "a walk must have room for this");

static bool extent_holds(struct extent extent, uint64_t address)
{
    return address - extent.address < extent.size;
}

static struct python_thread *thread_at(const unspool_python *python, uint64_t index)
{
    return (struct python_thread *)python->threads.items + (size_t)index;
}

static void examine_module(unspool_python *python, uint64_t address)
{
    struct module *module;
    if (extent_holds(python->other_module, address) ||
        space_find_module(python->space, address, USE_NAMES, &module) != 0)
        return;
    python->target.runtime = python_find_runtime(module);
    if (python->target.runtime == 0) {
        python->other_module = module->layout.code;
    } else {
        python->module = module->layout.code;
        python->is_whole_module = python_is_whole_module(module);
        python->version_address = python_find_variable(module, "Py_Version");
    }
    module_release(module);
}

static enum python_status read_interpreter(unspool_python *python)
{
    struct python_target *target = &python->target;
    target->memory = &python->space->memory;
    target->word_size = python->space->arch->word_size;
    target->order = python->space->arch->order;
    python->has_other_ids = false;
    python->threads = (struct vector){0};
    arena_release(&python->threads_arena);
    python->version = python_declared_version(target);
    if (python->version == 0 && python->version_address != 0)
        python->version = (uint32_t)python_word(target, python->version_address);
    if (!target->error && !python_choose_layout(target, python->version))
        return STATUS_UNKNOWN_VERSION;
    python_list_threads(target, &python->threads, &python->threads_arena);
    if (!target->error)
        return STATUS_READY;
    python->threads.count = 0;
    return target->error == UNSPOOL_ERROR_END_OF_SNAPSHOT ? STATUS_NOT_COPIED : STATUS_DAMAGED;
}

/* Thread IDs differ between PID namespaces and go stale in a fork, so a thread is known by its
 * stack: the likeliest is the one whose innermost activation is nearest. */
static void choose_thread(unspool_python *python, uint64_t sp, struct progress *progress)
{
    uint64_t best = 0;
    uint64_t least = UINT64_MAX;
    for (uint64_t index = 1; index <= python->threads.count; index++) {
        uint64_t marker = thread_at(python, index - 1)->marker;
        bool is_finished = progress->is_placed && marker < sp;
        uint64_t distance = marker < sp ? sp - marker : marker - sp;
        if (marker != 0 && !is_finished && distance < least) {
            least = distance;
            best = index;
        }
    }
    if (best == progress->thread || best == 0)
        return;
    progress->thread = best;
    uint64_t state = thread_at(python, best - 1)->state;
    uint64_t link = python_field(&python->target, state, PYTHON_THREAD_FRAME);
    progress->next = python_find_activation(&python->target, link);
}

static void add_frames(unspool_python *python, const struct python_activation *activation,
                       unspool_script_walk *walk)
{
    struct python_target *target = &python->target;
    uint64_t frame = activation->first;
    for (uint64_t i = 0; i < activation->count && !target->error; i++) {
        struct text function = text_over(python->function, sizeof python->function);
        struct text file = text_over(python->file, sizeof python->file);
        uint32_t line;
        if (python_describe_frame(target, frame, &function, &file, &line) &&
            unspool_script_add(walk, python->function, python->file, line) != 0)
            return;
        frame = python_field(target, frame, PYTHON_FRAME_PREVIOUS);
    }
}

static bool frame_holds(const unspool_cursor *cursor, uint64_t sp, uint64_t address)
{
    uint64_t cfa;
    return address >= sp && unspool_cursor_cfa(cursor, &cfa) == 0 && address < cfa;
}

static void run_activation(unspool_python *python, struct progress *progress,
                           unspool_script_walk *walk)
{
    struct python_thread *thread = thread_at(python, progress->thread - 1);
    thread->tid = walk->tid;
    python->has_other_ids |= walk->tid != 0 && thread->native_id != (uint64_t)walk->tid;
    add_frames(python, &progress->next, walk);
    progress->next = python_find_activation(&python->target, progress->next.outer);
    /* A copy that was too short is made again, so only the last walk's outcome counts. */
    thread->is_damaged = python->target.error != 0;
    progress->is_placed = true;
    progress->is_following = progress->next.marker != 0;
}

static int expand_frame(unspool_python *python, const unspool_cursor *cursor,
                        unspool_script_walk *walk)
{
    struct progress *progress = (struct progress *)walk->state;
    unspool_frame frame;
    unspool_cursor_frame(cursor, &frame);
    if (python->module.size == 0)
        examine_module(python, frame.lookup_address);
    if (!extent_holds(python->module, frame.lookup_address))
        return 0;
    python->target.error = 0;
    if (python->status <= STATUS_NOT_COPIED)
        python->status = read_interpreter(python);
    if (progress->thread > python->threads.count) /* They were listed again during this walk. */
        *progress = (struct progress){0};
    /* Beyond a subinterpreter's frames are those of the interpreter that entered it. */
    if (!progress->is_following)
        choose_thread(python, frame.sp, progress);
    if (frame_holds(cursor, frame.sp, progress->next.marker)) {
        run_activation(python, progress, walk);
        return python->target.error ? 0 : UNSPOOL_SCRIPT_PLUMBING;
    }
    return progress->is_following && python->is_whole_module ? UNSPOOL_SCRIPT_PLUMBING : 0;
}

/* Nobody waits, since the holder may be the code that a signal has interrupted. */
static bool take_reader(unspool_python *python)
{
    if (atomic_exchange(&python->is_busy, true))
        return false;
    if (atomic_exchange(&python->is_stale, false)) {
        python->status = STATUS_NOT_SEEN;
        python->module = python->other_module = (struct extent){0};
        python->threads.count = 0;
    }
    return true;
}

static int expand(void *data, const unspool_cursor *cursor, unspool_script_walk *walk)
{
    unspool_python *python = data;
    if (!take_reader(python))
        return 0;
    int result = expand_frame(python, cursor, walk);
    atomic_store(&python->is_busy, false);
    return result;
}

static void write_note(const unspool_python *python, bool is_damaged, struct text *note)
{
    if (python->status == STATUS_UNKNOWN_VERSION) {
        text_add(note, "Python frames are not shown: this is ");
        if (python->version == 0) {
            text_add(note, "an older CPython");
        } else {
            text_add(note, python->target.word_size == sizeof(uint32_t) ? "a 32-bit " : "");
            text_add(note, "CPython ");
            text_add_decimal(note, python->version >> 24, 1);
            text_add(note, ".");
            text_add_decimal(note, python->version >> 16 & 0xff, 1);
        }
        text_add(note, ", and unspool knows the final releases 3.11 to 3.15 (from 3.13 if 32-bit)");
    } else if (python->status == STATUS_NOT_COPIED) {
        text_add(note, "Python frames are not shown: the interpreter's state was not copied");
    } else if (python->status == STATUS_DAMAGED || is_damaged) {
        text_add(note, "Python frames are missing: the interpreter's state is damaged or changing");
    }
}

static void describe_thread(void *data, int tid, unspool_script_thread *description)
{
    unspool_python *python = data;
    if (!take_reader(python))
        return;
    bool is_damaged = false;
    for (size_t i = 0; i < python->threads.count; i++) {
        const struct python_thread *thread = thread_at(python, i);
        bool has_id = !python->has_other_ids && thread->native_id == (uint64_t)tid;
        bool is_same = thread->tid ? thread->tid == tid : has_id;
        is_damaged |= thread->is_damaged && (is_same || python->has_other_ids);
        if (!is_same)
            continue;
        if (thread->name[0] != '\0')
            memcpy(description->name, thread->name, sizeof thread->name);
        if (thread->holds_gil)
            memcpy(description->status, "holds the GIL", sizeof "holds the GIL");
    }
    struct text note = text_over(description->note, sizeof description->note);
    write_note(python, is_damaged, &note);
    atomic_store(&python->is_busy, false);
}

_Static_assert(sizeof((unspool_script_thread){0}).name == PYTHON_THREAD_NAME_SIZE,
               "a name is copied whole");

int unspool_python_open(unspool_space *space, unspool_python **python)
{
    *python = NULL;
    struct arena arena = {0};
    unspool_python *own = arena_allocate(&arena, sizeof *own);
    if (!own)
        return UNSPOOL_ERROR_NO_MEMORY;
    own->arena = arena;
    own->space = space;
    const unspool_script_runtime runtime = {.size = sizeof runtime,
                                            .language = "python",
                                            .ranges = &(unspool_script_range){1, UINT64_MAX},
                                            .range_count = 1,
                                            .expand = expand,
                                            .describe_thread = describe_thread,
                                            .data = own};
    int handle = own->handle = unspool_script_register(space, &runtime);
    if (handle < 0) {
        arena_release(&own->arena);
        return handle;
    }
    *python = own;
    return 0;
}

void unspool_python_refresh(unspool_python *python)
{
    atomic_store(&python->is_stale, true);
}

void unspool_python_close(unspool_python *python)
{
    if (!python)
        return;
    unspool_script_unregister(python->space, python->handle);
    arena_release(&python->threads_arena);
    arena_release(&python->arena);
}
