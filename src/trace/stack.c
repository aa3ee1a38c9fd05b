/* Turns a walk into frame and module events, leaving out those that the log already has. */
#include "trace/stack.h"

#include "base/hash.h"
#include "base/number.h"
#include "base/system.h"
#include "trace/sink.h"

#include <limits.h>
#include <stdatomic.h>

/* The table of what has been logged has two levels of sets. A key goes to the large one only when
 * its set in the small one is full, so that most programs touch only a few pages. When both are
 * full an entry is replaced, and what it stood for is logged again when it is next met. */
enum {
    SMALL_SETS = 1 << 9,
    LARGE_SETS = 1 << 15,
    WAYS = 8,
    LOGGED_SIZE = sizeof(uint64_t) * (SMALL_SETS + LARGE_SETS) * WAYS
};

struct place {
    uint64_t frame;
    uint64_t module; /* 0 if there is none, and the offset is an address. */
    uint64_t offset;
};

_Static_assert(UNSPOOL_TRACE_FRAMES_MAX * sizeof(struct place) <= WRITER_SCRATCH_SIZE,
               "a stack fits the scratch space");

/* An entry is stored with release after its event was committed, and loaded with acquire, so that
 * whoever relies on it can rely on the event. */
static _Atomic uint64_t *logged;
static _Atomic uint32_t code_generation;

int stack_table_prepare(void)
{
    if (!logged)
        logged = pages_map(LOGGED_SIZE);
    return logged ? 0 : UNSPOOL_ERROR_NO_MEMORY;
}

void stack_table_discard(void)
{
    pages_discard((void *)logged, LOGGED_SIZE);
}

void stack_forget_generated_code(void)
{
    atomic_fetch_add_explicit(&code_generation, 1, memory_order_relaxed);
}

/* With the session in every key, neither a new log nor a child needs to clear the table. */
static uint64_t logged_key(const struct writer *writer, uint64_t number)
{
    return hash_word(number, writer->session) | 1;
}

/* Returns the entry that holds `key`, or else the one that it should go in. */
static _Atomic uint64_t *logged_entry(uint64_t key)
{
    size_t hash = (size_t)(key >> 32);
    _Atomic uint64_t *sets[] = {logged + hash % SMALL_SETS * WAYS,
                                logged + (SMALL_SETS + hash % LARGE_SETS) * WAYS};
    for (size_t i = 0; i < 2 * WAYS; i++) {
        _Atomic uint64_t *entry = &sets[i / WAYS][i % WAYS];
        uint64_t found = atomic_load_explicit(entry, memory_order_relaxed);
        if (found == key || found == 0)
            return entry;
    }
    return &sets[1][(key >> 1) % WAYS];
}

static bool is_logged(const struct writer *writer, uint64_t number)
{
    uint64_t key = logged_key(writer, number);
    return atomic_load_explicit(logged_entry(key), memory_order_acquire) == key;
}

static void mark_logged(struct writer *writer, uint64_t number)
{
    uint64_t key = logged_key(writer, number);
    /* If this writer never returned, others would otherwise refer to an event that was lost. */
    writer_commit(writer);
    atomic_store_explicit(logged_entry(key), key, memory_order_release);
}

uint64_t stack_log_module(struct writer *writer, const unspool_module *module)
{
    size_t length = strnlen(module->path, PATH_MAX);
    uint64_t number = hash_bytes(0, module->build_id, module->build_id_size);
    number = hash_bytes(number, module->path, length) | 1;
    uint64_t load = hash_word(number, module->bias);
    if (is_logged(writer, load))
        return number;

    const uint64_t values[] = {number, module->bias, module->start, module->end,
                               module->build_id_size};
    uint8_t *at = writer_add(writer, UNSPOOL_EVENT_MODULE, values, module->build_id_size + length);
    if (!at)
        return 0;
    memcpy(at, module->build_id, module->build_id_size);
    memcpy(at + module->build_id_size, module->path, length);
    mark_logged(writer, load);
    return number;
}

/* Fills in the module and offset of each frame, innermost first. Returns how many there are, or 0
 * if the event was dropped. */
static size_t walk_places(struct writer *writer, unspool_cursor *cursor, int *stop)
{
    struct place *places = writer->scratch;
    unspool_module module = {0};
    uint64_t number = 0;
    for (size_t count = 0; count < UNSPOOL_TRACE_FRAMES_MAX;) {
        unspool_frame frame;
        unspool_cursor_frame(cursor, &frame);
        if (!range_holds(module.start, module.end, frame.lookup_address)) {
            if (unspool_space_module(unspool_space_local(), frame.lookup_address, &module) != 0)
                number = module.start = module.end = module.bias = 0;
            else if (!(number = stack_log_module(writer, &module)))
                return 0;
        }
        places[count++] = (struct place){0, number, frame.lookup_address - module.bias};
        *stop = unspool_step(cursor);
        if (*stop <= 0)
            return count;
    }
    *stop = UNSPOOL_ERROR_TRUNCATED;
    return UNSPOOL_TRACE_FRAMES_MAX;
}

/* The same stack gets the same numbers in every process, unless it runs through generated code. */
static void number_frames(struct place *places, size_t count)
{
    uint64_t generation = atomic_load_explicit(&code_generation, memory_order_relaxed);
    uint64_t generated = hash_word(0, generation << 32 | sink_process());
    uint64_t frame = 0;
    while (count-- > 0) {
        struct place *place = &places[count];
        frame = hash_word(frame, place->module ? place->module : generated);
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
        const uint64_t values[EVENT_VALUES_MAX] = {place->frame, caller, place->module,
                                                   place->offset};
        if (!writer_add(writer, UNSPOOL_EVENT_FRAME, values, 0))
            return false;
        mark_logged(writer, place->frame);
    }
    return true;
}

bool stack_log(struct writer *writer, unspool_cursor *cursor, size_t size)
{
    struct place *places = writer->scratch;
    int stop = 0;
    size_t count = walk_places(writer, cursor, &stop);
    number_frames(places, count);
    /* Once the log is ending, a frame that another writer has marked may have come too late. */
    if (count == 0 || !log_new_frames(writer, places, count) || !writer_is_current(writer))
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
