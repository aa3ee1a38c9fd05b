/* Registers runtimes, and keeps one copy of each name that they give. */
#include "script/registry.h"

#include "base/hash.h"
#include "base/options.h"
#include "script/transcript.h"

/* A record's bytes before they are copied. Each part is followed by a NUL. */
struct record_key {
    const struct script_record *owner;
    const void *parts[2];
    size_t sizes[2];
};

static size_t key_size(const struct record_key *key)
{
    return key->sizes[0] + key->sizes[1] + 2;
}

static bool record_matches(const struct script_record *record, const struct record_key *key)
{
    return record->owner == key->owner && record->size == key_size(key) &&
           memcmp(record->bytes, key->parts[0], key->sizes[0]) == 0 &&
           record->bytes[key->sizes[0]] == '\0' &&
           memcmp(record->bytes + key->sizes[0] + 1, key->parts[1], key->sizes[1]) == 0;
}

/* Adds `amount` to a count, unless it would pass `limit`. Returns the sum, or 0. */
static unsigned take_allowance(atomic_uint *count, unsigned amount, unsigned limit)
{
    unsigned used = atomic_load(count);
    do {
        if (amount > limit - used)
            return 0;
    } while (!atomic_compare_exchange_weak(count, &used, used + amount));
    return used + amount;
}

static struct script_record *record_create(unspool_space *space, const struct record_key *key)
{
    struct script_registry *registry = script_registry_of(space);
    unsigned size = (unsigned)key_size(key);
    unsigned id = take_allowance(&registry->byte_count, size, SCRIPT_BYTES_MAX)
                      ? take_allowance(&registry->record_count, 1, SCRIPT_RECORDS_MAX)
                      : 0;
    struct script_record *record = id ? arena_allocate(&space->arena, sizeof *record + size) : NULL;
    if (!record)
        return NULL;
    record->owner = key->owner;
    record->id = id;
    record->size = size;
    memcpy(record->bytes, key->parts[0], key->sizes[0]);
    memcpy(record->bytes + key->sizes[0] + 1, key->parts[1], key->sizes[1]);
    atomic_store_explicit(&registry->by_id[id], record, memory_order_release);
    return record;
}

/* A writer that loses the race for a bucket searches it again, so equal keys share one record. */
static const struct script_record *record_intern(unspool_space *space, const struct record_key *key)
{
    uint64_t hash = hash_bytes((uintptr_t)key->owner, key->parts[0], key->sizes[0]);
    hash = hash_bytes(hash, key->parts[1], key->sizes[1]);
    _Atomic(const struct script_record *) *bucket =
        &script_registry_of(space)->buckets[hash % SCRIPT_BUCKETS];
    const struct script_record *first = atomic_load(bucket);
    struct script_record *made = NULL;
    do {
        for (const struct script_record *record = first; record; record = record->next) {
            if (record->hash == hash && record_matches(record, key))
                return record;
        }
        if (!made && !(made = record_create(space, key)))
            return NULL;
        made->hash = hash;
        made->next = first;
    } while (!atomic_compare_exchange_weak(bucket, &first, made));
    return made;
}

const struct script_record *script_intern_function(unspool_space *space,
                                                   const struct script_record *runtime,
                                                   const char *function, const char *file)
{
    struct record_key key = {runtime, {function ? function : "", file ? file : ""}, {0}};
    key.sizes[0] = strnlen(key.parts[0], UNSPOOL_SCRIPT_NAME_MAX);
    key.sizes[1] = strnlen(key.parts[1], UNSPOOL_SCRIPT_NAME_MAX);
    return record_intern(space, &key);
}

const struct script_record *script_find_record(unspool_space *space, uint32_t id)
{
    struct script_registry *registry = script_registry_of(space);
    if (!registry || id > SCRIPT_RECORDS_MAX)
        return NULL;
    return atomic_load_explicit(&registry->by_id[id], memory_order_acquire);
}

static int range_resolve(unspool_space *space, unspool_script_range *range)
{
    if (range->end != 0)
        return range->start < range->end ? 0 : UNSPOOL_ERROR_INVALID_ARGUMENT;
    unspool_procedure procedure;
    int error = unspool_space_procedure(space, range->start, &procedure);
    if (!error)
        *range = (unspool_script_range){procedure.start, procedure.end};
    return error;
}

/* The copy is zeroed first, padding included, since its bytes are the key of its record. */
static int runtime_copy(struct script_runtime *own, unspool_space *space,
                        const unspool_script_runtime *runtime)
{
    unspool_script_runtime *callbacks = &own->callbacks;
    memset(own, 0, sizeof *own);
    int error = options_copy(callbacks, sizeof *callbacks, runtime);
    if (error)
        return error;
    if (!space || !runtime || (callbacks->range_count && !(callbacks->ranges && callbacks->expand)))
        return UNSPOOL_ERROR_INVALID_ARGUMENT;
    if (callbacks->range_count > UNSPOOL_SCRIPT_RANGES_MAX)
        return UNSPOOL_ERROR_LIMIT;
    for (size_t i = 0; !error && i < callbacks->range_count; i++) {
        own->ranges[i] = callbacks->ranges[i];
        error = range_resolve(space, &own->ranges[i]);
    }
    struct text language = text_over(own->language, sizeof own->language);
    text_add(&language, callbacks->language ? callbacks->language : "");
    callbacks->language = NULL;
    callbacks->ranges = NULL;
    return error;
}

/* Most of a registry is never touched, and so costs only address space. */
static struct script_registry *registry_get(unspool_space *space)
{
    struct script_registry *found = script_registry_of(space);
    struct script_registry *made = found ? NULL : arena_allocate(&space->arena, sizeof *made);
    return made && atomic_compare_exchange_strong(&space->scripts, &found, made) ? made : found;
}

int unspool_script_register(unspool_space *space, const unspool_script_runtime *runtime)
{
    struct script_runtime own;
    int error = runtime_copy(&own, space, runtime);
    if (error)
        return error;
    struct script_registry *registry = registry_get(space);
    if (!registry)
        return UNSPOOL_ERROR_NO_MEMORY;
    space->rehearse_scripts = script_rehearse;
    /* Interning means that a runtime that comes and goes takes no more and more memory. */
    const struct script_record *record =
        record_intern(space, &(struct record_key){NULL, {&own, ""}, {sizeof own, 0}});
    for (int slot = 0; record && slot < UNSPOOL_SCRIPT_RUNTIMES_MAX; slot++) {
        const struct script_record *none = NULL;
        if (atomic_compare_exchange_strong(&registry->runtimes[slot], &none, record))
            return slot + 1;
    }
    return UNSPOOL_ERROR_LIMIT;
}

int unspool_script_unregister(unspool_space *space, int handle)
{
    struct script_registry *registry = script_registry_of(space);
    if (!registry || handle < 1 || handle > UNSPOOL_SCRIPT_RUNTIMES_MAX)
        return UNSPOOL_ERROR_NOT_FOUND;
    return atomic_exchange(&registry->runtimes[handle - 1], NULL) ? 0 : UNSPOOL_ERROR_NOT_FOUND;
}

void unspool_script_describe_thread(unspool_space *space, int tid, unspool_script_thread *thread)
{
    struct script_registry *registry = script_registry_of(space);
    memset(thread, 0, sizeof *thread);
    for (size_t slot = 0; registry && slot < UNSPOOL_SCRIPT_RUNTIMES_MAX; slot++) {
        const struct script_record *record = atomic_load(&registry->runtimes[slot]);
        const struct script_runtime *runtime = record ? script_runtime_of(record) : NULL;
        if (runtime && runtime->callbacks.describe_thread)
            runtime->callbacks.describe_thread(runtime->callbacks.data, tid, thread);
        if (thread->name[0] || thread->status[0] || thread->note[0])
            break;
    }
    thread->name[sizeof thread->name - 1] = '\0';
    thread->status[sizeof thread->status - 1] = '\0';
    thread->note[sizeof thread->note - 1] = '\0';
}
