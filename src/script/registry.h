/* The runtimes of an address space, and the names of their functions. Everything in it is immutable
 * once published and lives as long as the space, so readers take no lock and no pin, and a frame
 * can be a plain value. Async-signal-safe. */
#ifndef UNSPOOL_SCRIPT_REGISTRY_H
#define UNSPOOL_SCRIPT_REGISTRY_H

#include "space/space.h"
#include "unspool/script.h"

enum {
    SCRIPT_RECORDS_MAX = 1 << 18,
    SCRIPT_BYTES_MAX = 64 << 20,
    SCRIPT_BUCKETS = 1 << 14
};

struct script_runtime {
    unspool_script_runtime callbacks; /* Without its `language` and `ranges`, which follow. */
    char language[16];
    unspool_script_range ranges[UNSPOOL_SCRIPT_RANGES_MAX];
};

/* What a frame's `script` stands for: a function, or for a token the runtime that can name it. */
struct script_record {
    const struct script_record *next;  /* In its bucket. */
    const struct script_record *owner; /* A function's runtime. NULL in a runtime's own record. */
    uint64_t hash;
    uint32_t id; /* From 1. */
    uint32_t size;
    /* A struct script_runtime, or a function's name and then its file, each terminated. */
    _Alignas(8) char bytes[];
};

/* Each pointer is stored with release once its record is whole, and loaded with acquire. */
struct script_registry {
    _Atomic(const struct script_record *) runtimes[UNSPOOL_SCRIPT_RUNTIMES_MAX];
    atomic_uint record_count;
    atomic_uint byte_count;
    _Atomic(const struct script_record *) buckets[SCRIPT_BUCKETS];
    _Atomic(const struct script_record *) by_id[SCRIPT_RECORDS_MAX + 1];
};

/* Returns NULL unless a runtime has been registered. */
static inline struct script_registry *script_registry_of(unspool_space *space)
{
    return atomic_load_explicit(&space->scripts, memory_order_acquire);
}

static inline const struct script_runtime *script_runtime_of(const struct script_record *record)
{
    return (const struct script_runtime *)(const void *)record->bytes;
}

/* Finds or makes the record of one of a runtime's functions. Returns NULL if there is no room. */
const struct script_record *script_intern_function(unspool_space *space,
                                                   const struct script_record *runtime,
                                                   const char *function, const char *file);

/* Returns the record with any `id`, or NULL. */
const struct script_record *script_find_record(unspool_space *space, uint32_t id);

#endif
