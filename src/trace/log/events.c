/* Encodes what probes, samplers and the lower layers hand to the log. */
#include "trace/log/events.h"

#include "base/number.h"
#include "trace/log/buffer.h"
#include "trace/log/stack.h"
#include "unspool/probe.h"

#include <stdatomic.h>

enum {
    TYPE_TEXT_MAX = 127, /* The name, a NUL and the fields. */
    OWN_FRAMES_MAX = 8   /* More than lie between a probe and the start of its walk. */
};

struct declared_type {
    _Atomic bool ready;      /* Its store releases the other members. */
    _Atomic uint32_t logged; /* The last session that has its UNSPOOL_EVENT_TYPE. */
    bool with_stack;
    uint8_t field_count;
    uint8_t text_size;
    char text[TYPE_TEXT_MAX];
};

static _Atomic unsigned classes_with_stack;

static struct declared_type declared_types[UNSPOOL_TRACE_TYPES_MAX];
static _Atomic unsigned declared_count;

void events_select(unsigned classes, unsigned stack_classes)
{
    atomic_store_explicit(&classes_with_stack, stack_classes, memory_order_relaxed);
    __atomic_store_n(&unspool_trace_classes_, classes, __ATOMIC_RELAXED);
}

static bool class_has_stack(unsigned probe_class)
{
    return atomic_load_explicit(&classes_with_stack, memory_order_relaxed) & probe_class;
}

/* Logs the stack from the frame that `site` returns to, or from here if that is not found. */
static NOINLINE bool log_stack_from(struct writer *writer, const void *site, size_t size)
{
    unspool_cursor cursor;
    unspool_cursor_init(&cursor);
    for (unsigned i = 0; i < OWN_FRAMES_MAX && unspool_step(&cursor) > 0; i++) {
        /* Bit 0 of a return address may name the instruction set. */
        if ((unspool_cursor_pc(&cursor) | 1) == ((uintptr_t)site | 1))
            return stack_log(writer, &cursor, size);
    }
    unspool_cursor_init(&cursor);
    bool logged = stack_log(writer, &cursor, size);
    atomic_signal_fence(memory_order_seq_cst); /* No tail call: the cursor is in this frame. */
    return logged;
}

/* Copies text, and tells whether it is all ASCII. */
static ALWAYS_INLINE bool copy_text(uint8_t *to, const char *text, size_t size)
{
    uint64_t bits = 0;
    uint64_t word;
    size_t i = 0;
    for (; i + sizeof word <= size; i += sizeof word) {
        memcpy(&word, text + i, sizeof word);
        memcpy(to + i, &word, sizeof word);
        bits |= word;
    }
    for (; i < size; i++)
        bits |= to[i] = (uint8_t)text[i];
    return (bits & UINT64_C(0x8080808080808080)) == 0;
}

/* What a probe has to log. */
struct probe_event {
    unsigned type;
    const struct event_layout *layout;
    const uint64_t *values;
    const char *text;
    size_t text_size;
    const uint64_t *fields; /* Of a declared type, or NULL. They take the text's place. */
};

static ALWAYS_INLINE void put_probe_event(uint8_t *at, struct probe_event event, uint64_t time)
{
    at = format_put_event(at, event.type, time, event.layout, event.values, event.text_size);
    if (event.fields) {
        for (const uint8_t *end = at + event.text_size; at < end;)
            at = format_put_leb(at, *event.fields++);
        return;
    }
    if (!copy_text(at, event.text, event.text_size) && event.type < FIRST_OWN_EVENT)
        format_mend_text(at, event.text_size);
}

static bool log_type(struct writer *writer, struct declared_type *declared)
{
    if (atomic_load_explicit(&declared->logged, memory_order_relaxed) == writer->session)
        return true;
    const uint64_t values[EVENT_VALUES_MAX] = {UNSPOOL_TRACE_FIRST_TYPE_ +
                                               (uint64_t)(declared - declared_types)};
    uint8_t *at = writer_add(writer, UNSPOOL_EVENT_TYPE, values, declared->text_size);
    if (!at)
        return false;
    memcpy(at, declared->text, declared->text_size);
    writer_commit(writer);
    atomic_store_explicit(&declared->logged, writer->session, memory_order_relaxed);
    return true;
}

/* Logs an event after its type, if it has a `declared` one, and its stack, if it has a `site`. */
static NOINLINE void log_in_general(struct probe_event event, struct declared_type *declared,
                                    const void *site)
{
    size_t size = format_event_size(event.layout, event.text_size);
    struct writer writer;
    if (!writer_begin(&writer))
        return;
    uint8_t *at;
    if ((!declared || log_type(&writer, declared)) &&
        (!site || log_stack_from(&writer, site, size)) && (at = writer_reserve(&writer, size)))
        put_probe_event(at, event, writer.time);
    writer_end(&writer);
}

/* Returns false if the event needs log_in_general. */
static ALWAYS_INLINE bool log_quickly(struct probe_event event)
{
    struct quick_claim claim;
    uint8_t *at = quick_begin(&claim, format_event_size(event.layout, event.text_size));
    if (UNLIKELY(!at))
        return false;
    put_probe_event(at, event, claim.time);
    quick_end(&claim);
    return true;
}

static ALWAYS_INLINE void log_probe(unsigned type, const char *text, const uint64_t *values,
                                    const void *site)
{
    const struct event_layout *layout = format_find_layout(type);
    if (!layout || !layout->probe_class)
        return;
    size_t size = text && layout->varies ? strnlen(text, UNSPOOL_TRACE_TEXT_MAX) : 0;
    struct probe_event event = {type, layout, values, text, size, NULL};
    bool with_stack = class_has_stack(layout->probe_class);
    if (with_stack || !log_quickly(event))
        log_in_general(event, NULL, with_stack ? site : NULL);
}

static ALWAYS_INLINE void log_declared(unsigned type, const uint64_t *fields, const void *site)
{
    struct declared_type *declared = &declared_types[type - UNSPOOL_TRACE_FIRST_TYPE_];
    if (!atomic_load_explicit(&declared->ready, memory_order_acquire))
        return;
    size_t size = 0;
    for (size_t i = 0; i < declared->field_count; i++)
        size += format_leb_size(fields[i]);
    const uint64_t values[EVENT_VALUES_MAX] = {type};
    const struct event_layout *layout = format_layout(UNSPOOL_EVENT_DECLARED);
    struct probe_event event = {UNSPOOL_EVENT_DECLARED, layout, values, NULL, size, fields};
    bool with_stack = declared->with_stack || class_has_stack(UNSPOOL_TRACE_USER);
    bool is_described = atomic_load_explicit(&declared->logged, memory_order_relaxed) ==
                        atomic_load_explicit(&log_pool.session, memory_order_relaxed);
    if (with_stack || !is_described || !log_quickly(event))
        log_in_general(event, declared, with_stack ? site : NULL);
}

NOINLINE void unspool_trace_write_(int type, const char *text, uint64_t a, uint64_t b, uint64_t c,
                                   uint64_t d)
{
    const uint64_t values[EVENT_VALUES_MAX] = {a, b, c, d};
    const void *site = __builtin_return_address(0);
    if (type >= UNSPOOL_TRACE_FIRST_TYPE_ &&
        type < UNSPOOL_TRACE_FIRST_TYPE_ + UNSPOOL_TRACE_TYPES_MAX) {
        log_declared((unsigned)type, values, site);
        return;
    }
    if (type == UNSPOOL_EVENT_THREAD_RUN)
        writer_set_capability((uint16_t)b);
    if (type == UNSPOOL_EVENT_JIT_REMOVE)
        stack_forget_generated_code();
    log_probe((unsigned)type, text, values, site);
    if (type == UNSPOOL_EVENT_THREAD_STOP)
        writer_set_capability(UNSPOOL_NO_CAPABILITY);
}

/* Returns how many names `fields` lists, or -1 if one is empty. */
static int count_fields(const char *fields)
{
    int count = *fields != '\0';
    for (const char *at = fields; *at; at++) {
        if (*at == ',' && (at == fields || at[1] == ',' || at[1] == '\0'))
            return -1;
        count += *at == ',';
    }
    return count;
}

int unspool_trace_declare(const char *name, const char *fields, bool with_stack)
{
    int field_count = fields ? count_fields(fields) : -1;
    if (!name || !*name || field_count < 0)
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    size_t name_size = strlen(name) + 1;
    size_t text_size = name_size + strlen(fields);
    if (text_size > TYPE_TEXT_MAX || field_count > UNSPOOL_TRACE_FIELDS_MAX)
        return UNSPOOL_ERROR_LIMIT;
    unsigned index = atomic_load(&declared_count);
    do {
        if (index == UNSPOOL_TRACE_TYPES_MAX)
            return UNSPOOL_ERROR_LIMIT;
    } while (!atomic_compare_exchange_weak(&declared_count, &index, index + 1));

    struct declared_type *declared = &declared_types[index];
    declared->with_stack = with_stack;
    declared->field_count = (uint8_t)field_count;
    declared->text_size = (uint8_t)text_size;
    memcpy(declared->text, name, name_size);
    memcpy(declared->text + name_size, fields, text_size - name_size);
    atomic_store_explicit(&declared->ready, true, memory_order_release);
    return UNSPOOL_TRACE_FIRST_TYPE_ + (int)index;
}

void unspool_trace_sample(const void *context, unspool_clock clock, uint64_t period, uint64_t count)
{
    UNSPOOL_USDT_(4, sample, context, clock, period, count);
    unspool_cursor cursor;
    struct writer writer;
    if (!unspool_trace_enabled(UNSPOOL_TRACE_SAMPLE) ||
        unspool_cursor_init_context(&cursor, (void *)context, 0) != 0 || !writer_begin(&writer))
        return;
    const uint64_t values[EVENT_VALUES_MAX] = {period * count, clock, period};
    if (stack_log(&writer, &cursor, format_event_size(format_layout(UNSPOOL_EVENT_SAMPLE), 0)))
        writer_add(&writer, UNSPOOL_EVENT_SAMPLE, values, 0);
    writer_end(&writer);
}

/* This runs inside walks, so a module never carries a stack. */
NOINLINE void events_log_module(uint64_t address)
{
    unspool_module module;
    struct writer writer;
    if (unspool_space_module(unspool_space_local(), address, &module) != 0 ||
        !writer_begin(&writer))
        return;
    stack_log_module(&writer, &module);
    writer_end(&writer);
}

void events_from_hook(enum trace_hook_event kind, uint64_t value)
{
    switch (kind) {
    case TRACE_HOOK_CACHE_FLUSH:
        UNSPOOL_USDT_(1, cache_flush, value);
        UNSPOOL_LOG_(UNSPOOL_TRACE_CACHE, UNSPOOL_EVENT_CACHE_FLUSH, NULL, 0, 0, 0, 0);
        break;
    case TRACE_HOOK_CACHE_RESIZE:
        UNSPOOL_USDT_(1, cache_resize, value);
        UNSPOOL_LOG_(UNSPOOL_TRACE_CACHE, UNSPOOL_EVENT_CACHE_RESIZE, NULL, value, 0, 0, 0);
        break;
    case TRACE_HOOK_MODULE_SEEN:
        UNSPOOL_USDT_(1, module, value);
        if (unspool_trace_enabled(UNSPOOL_TRACE_MODULE))
            events_log_module(value);
        break;
    case TRACE_HOOK_CODE_ADDED: {
        const struct trace_hook_code *code = pointer_to(value);
        UNSPOOL_LOG_(UNSPOOL_TRACE_JIT, UNSPOOL_EVENT_JIT_ADD, code->name, code->start, code->size,
                     0, 0);
        break;
    }
    case TRACE_HOOK_CODE_REMOVED:
        UNSPOOL_LOG_(UNSPOOL_TRACE_JIT, UNSPOOL_EVENT_JIT_REMOVE, NULL, value, 0, 0, 0);
        break;
    case TRACE_HOOK_MODULE_GONE: /* Frames name their module, so no reader needs to know. */
        break;
    }
}
