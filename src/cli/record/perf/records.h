/* Feeds the records of perf events to a recording, whether they come from a ring or from a file. A
 * record is given as a reader over all of it, from its header on. */
#ifndef UNSPOOL_CLI_RECORD_PERF_RECORDS_H
#define UNSPOOL_CLI_RECORD_PERF_RECORDS_H

#include "base/reader.h"
#include "cli/record/perf/abi.h"
#include "cli/record/recording/recording.h"

/* What it takes to read the records of one event. */
struct perf_event {
    struct perf_event_attr attributes;
    unspool_arch machine; /* The kernel's. Its 32-bit processes are of another architecture. */
    enum byte_order order;
    /* Gives the build ID of a file whose mapping comes with none. May be NULL. */
    void (*find_build_id)(void *data, unspool_mapping *mapping);
    void *data;
};

/* Returns the mask of one flag. Big-endian compilers fill bit fields from the top. */
static inline uint64_t perf_flag(enum byte_order order, enum perf_attribute_flag flag)
{
    return UINT64_C(1) << (order == ORDER_BIG ? 63 - flag : flag);
}

/* Returns the size of those of `fields`, a word each, that `present` has. */
static inline size_t perf_fields_size(uint64_t present, uint64_t fields)
{
    return sizeof(uint64_t) * (size_t)__builtin_popcountll(present & fields);
}

/* Returns a record's time, or 0 if it has none. */
uint64_t perf_record_time(const struct perf_event *event, struct reader record);

/* Takes in one record, in order of time. Returns false if it is malformed. */
bool perf_record_take(struct recording *recording, const struct perf_event *event,
                      struct reader record);

#endif
