/* Turns a walk into frame and module events, leaving out those that the log already has. */
#include "trace/log/stack.h"

#include "space/space.h"
#include "trace/log/sink.h"
#include "trace/stack_table.h"
#include "unspool/script.h"

#include <limits.h>

/* Room for about 250,000 frames. When the table is full it is emptied, and what it stood for is
 * logged again when it is next met. */
enum {
    LOGGED_SIZE = 8 << 20
};

/* A frame as the log describes it. */
struct place {
    uint64_t frame;
    uint64_t module; /* Or a script frame's function. 0 if there is none. */
    uint64_t offset; /* An address if there is no module, and a script frame's line. */
    uint8_t method;
    uint8_t flags;
};

_Static_assert(UNSPOOL_TRACE_FRAMES_MAX * sizeof(struct place) <= WRITER_SCRATCH_SIZE,
               "a stack fits the scratch space");

/* The numbers of frames, modules and script functions whose events have been committed. A frame's
 * number is a hash of its callers too, so no node needs a parent, and the table can be emptied
 * while others use it. */
static unspool_stack_table *logged;
static _Atomic uint32_t code_generation;

int stack_log_prepare(void)
{
    return logged ? 0 : unspool_stack_table_open(LOGGED_SIZE, &logged);
}

void stack_log_discard(void)
{
    stack_table_clear(logged);
}

void stack_forget_generated_code(void)
{
    atomic_fetch_add_explicit(&code_generation, 1, memory_order_relaxed);
}

union logged_number {
    uint64_t number;
    uintptr_t words[UINTPTR_MAX == UINT64_MAX ? 1 : 2];
};

/* With the session in every key, neither a new log nor a child needs to clear the table. */
static struct stack_key logged_key(const struct writer *writer, union logged_number *own)
{
    own->number = hash_word(own->number, writer->session) | 1;
    return (struct stack_key){.count = sizeof own->words / sizeof *own->words,
                              .words = own->words,
                              .hash = (uint32_t)(own->number >> 32)};
}

static bool is_logged(const struct writer *writer, uint64_t number)
{
    union logged_number own = {number};
    const struct stack_key key = logged_key(writer, &own);
    return stack_table_find(logged, &key) != 0;
}

static void mark_logged(struct writer *writer, uint64_t number)
{
    union logged_number own = {number};
    const struct stack_key key = logged_key(writer, &own);
    /* If this writer never returned, others would otherwise refer to an event that was lost. */
    writer_commit(writer);
    if (!stack_table_add(logged, &key))
        stack_table_clear(logged);
}

/* With no build ID, only this can show a reader that the file has been replaced since. */
static NOINLINE void log_checksum(struct writer *writer, uint64_t number, uint64_t address)
{
    uint64_t values[EVENT_VALUES_MAX] = {number};
    struct module *module;
    const struct image *image;
    if (space_find_module(unspool_space_local(), address, USE_NAMES, &module) != 0)
        return;
    if (module_is_overwritten(module) || module_open_file(module, &image) != 0 ||
        file_checksum(&image->file, &values[1]) != 0)
        values[1] = 0;
    module_release(module);
    writer_add(writer, UNSPOOL_EVENT_CHECKSUM, values, 0);
}

uint64_t stack_log_module(struct writer *writer, const unspool_module *module)
{
    size_t length = strnlen(module->path, PATH_MAX);
    uint64_t number = hash_bytes(0, module->build_id, module->build_id_size);
    number = hash_bytes(number, module->path, length) | 1;
    uint64_t load = hash_word(number, module->bias);
    if (is_logged(writer, load))
        return number;

    const uint64_t values[EVENT_VALUES_MAX] = {number, module->bias, module->start, module->end,
                                               module->build_id_size};
    uint8_t *at = writer_add(writer, UNSPOOL_EVENT_MODULE, values, module->build_id_size + length);
    if (!at)
        return 0;
    memcpy(at, module->build_id, module->build_id_size);
    memcpy(at + module->build_id_size, module->path, length);
    if (module->build_id_size == 0)
        log_checksum(writer, number, module->start);
    mark_logged(writer, load);
    return number;
}

/* Logs a script frame's function, unless the log has it. Returns false if the event was dropped. */
static NOINLINE bool place_script_frame(struct writer *writer, const unspool_frame *frame,
                                        struct place *place)
{
    unspool_location location;
    const char *language;
    unspool_script_location(unspool_space_local(), frame, &location, &language);
    const char *const parts[] = {language ? language : "",
                                 location.function ? location.function : "",
                                 location.file ? location.file : ""};
    size_t sizes[3];
    for (size_t i = 0; i < 3; i++) {
        sizes[i] = strlen(parts[i]) + (i < 2); /* A NUL parts each from the next. */
        place->module = hash_bytes(place->module, parts[i], sizes[i]) | 1;
    }
    place->offset = location.line;
    if (is_logged(writer, place->module))
        return true;

    const uint64_t values[EVENT_VALUES_MAX] = {place->module};
    uint8_t *at =
        writer_add(writer, UNSPOOL_EVENT_SCRIPT_FUNCTION, values, sizes[0] + sizes[1] + sizes[2]);
    if (!at)
        return false;
    for (size_t i = 0; i < 3; at += sizes[i++])
        memcpy(at, parts[i], sizes[i]);
    mark_logged(writer, place->module);
    return true;
}

/* A walk that is filling the writer's scratch space with places, innermost first. */
struct place_walk {
    struct writer *writer;
    size_t count;
    /* The last module. Only its code is taken to be its own without asking, since the gaps between
     * its segments may hold another module, or generated code. */
    struct extent code;
    uint64_t number;
    uint64_t bias;
};

enum {
    EVENT_WAS_DROPPED = 1
};

/* Returns false if the module's event was dropped. */
static NOINLINE bool enter_module(struct place_walk *walk, uint64_t address)
{
    unspool_module description;
    struct module *module;
    walk->code.size = walk->number = walk->bias = 0;
    if (unspool_space_module(unspool_space_local(), address, &description) != 0)
        return true;
    if (space_find_module(unspool_space_local(), address, USE_FRAME, &module) == 0) {
        walk->code = module->layout.code;
        module_release(module);
    }
    walk->bias = description.bias;
    walk->number = stack_log_module(walk->writer, &description);
    return walk->number != 0;
}

static int add_place(void *data, const unspool_frame *frame)
{
    struct place_walk *walk = data;
    if (walk->count == UNSPOOL_TRACE_FRAMES_MAX)
        return UNSPOOL_ERROR_TRUNCATED;
    struct place *place = (struct place *)walk->writer->scratch + walk->count++;
    *place = (struct place){.method = (uint8_t)frame->method,
                            .flags = (frame->doubtful ? UNSPOOL_LOG_FRAME_DOUBTFUL : 0) |
                                     (frame->plumbing ? UNSPOOL_LOG_FRAME_PLUMBING : 0)};
    if (frame->method == UNSPOOL_METHOD_SCRIPT)
        return place_script_frame(walk->writer, frame, place) ? 0 : EVENT_WAS_DROPPED;
    uint64_t address = frame->lookup_address;
    if (address - walk->code.address >= walk->code.size && !enter_module(walk, address))
        return EVENT_WAS_DROPPED;
    place->module = walk->number;
    place->offset = address - walk->bias;
    return 0;
}

/* The same stack gets the same numbers in every process, unless it runs through generated code. */
static void number_frames(struct place *places, size_t count)
{
    uint64_t generation = atomic_load_explicit(&code_generation, memory_order_relaxed);
    uint64_t generated = hash_word(0, generation << 32 | sink_process());
    uint64_t frame = 0;
    while (count-- > 0) {
        struct place *place = &places[count];
        uint64_t details = (uint64_t)place->method << 8 | place->flags;
        frame = hash_word(frame, (place->module ? place->module : generated) + details);
        frame = hash_word(frame, place->offset) | 1;
        place->frame = frame;
    }
}

/* A frame is logged only after its caller, so the search for new ones ends at the first old one. */
static bool log_new_frames(struct writer *writer, const struct place *places, size_t count)
{
    size_t fresh = 0;
    while (fresh < count && !is_logged(writer, places[fresh].frame))
        fresh++;
    while (fresh-- > 0) {
        const struct place *place = &places[fresh];
        uint64_t caller = fresh + 1 < count ? place[1].frame : 0;
        const uint64_t values[EVENT_VALUES_MAX] = {place->frame,  caller,        place->module,
                                                   place->offset, place->method, place->flags};
        if (!writer_add(writer, UNSPOOL_EVENT_FRAME, values, 0))
            return false;
        mark_logged(writer, place->frame);
    }
    return true;
}

bool stack_log(struct writer *writer, unspool_cursor *cursor, size_t size)
{
    struct place *places = writer->scratch;
    struct place_walk walk = {.writer = writer};
    int stop = unspool_walk(cursor, 0, add_place, &walk);
    if (stop == EVENT_WAS_DROPPED)
        return false;
    number_frames(places, walk.count);
    /* Once the log is ending, a frame that another writer has marked may have come too late. */
    if (!log_new_frames(writer, places, walk.count) || !writer_is_current(writer))
        return false;

    const struct event_layout *layout = format_layout(EVENT_STACK);
    uint8_t *at = writer_reserve(writer, format_event_size(layout, 0) + size);
    if (!at)
        return false;
    const uint64_t values[EVENT_VALUES_MAX] = {places[0].frame, (uint64_t)-stop};
    format_put_event(at, EVENT_STACK, writer->time, layout, values, 0);
    /* Handed back, for the caller to take with no risk of a new block in between. */
    writer->length -= (uint32_t)size;
    return true;
}
