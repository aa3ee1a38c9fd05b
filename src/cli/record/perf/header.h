/* What perf.data says of its records: the events, the machine, the command and the build IDs. Linux
 * describes the format in tools/perf/Documentation/perf.data-file-format.txt. */
#ifndef UNSPOOL_CLI_RECORD_PERF_HEADER_H
#define UNSPOOL_CLI_RECORD_PERF_HEADER_H

#include "cli/record/perf/records.h"

#include <stdio.h>

/* The records that perf itself adds. */
enum {
    PERF_RECORD_HEADER_ATTR = 64,
    PERF_RECORD_HEADER_TRACING_DATA = 66,
    PERF_RECORD_HEADER_BUILD_ID = 67,
    PERF_RECORD_FINISHED_ROUND = 68,
    PERF_RECORD_AUXTRACE = 71,
    PERF_RECORD_HEADER_FEATURE = 80,
    PERF_RECORD_COMPRESSED = 81,
    PERF_RECORD_COMPRESSED2 = 83
};

/* Set `order`, and zero the rest. */
struct perf_header {
    enum byte_order order;
    struct arena arena;
    unspool_arch machine; /* 0 until the file names one. */
    bool is_machine_unknown;
    bool is_in_folder;          /* The records are in other files, as --threads leaves them. */
    struct perf_event *first;   /* NULL until there is an event. */
    struct perf_event *sampled; /* The first event that is no dummy. */
    struct map events;          /* By the IDs that their records carry. */
    struct map build_ids;       /* By a hash of the path. */
    char *arguments;
    size_t arguments_size;
};

/* Reads the header and the sections of a seekable file, and goes to its records. Sets `*size` to
 * theirs, which is 0 if perf did not live to write it. Returns false if the header is damaged. */
bool perf_header_read(struct perf_header *header, FILE *file, uint64_t *size);

/* Takes in the body of one of the records that a stream has in place of those sections. */
void perf_header_take(struct perf_header *header, unsigned type, unsigned misc, struct reader body);

/* Returns the event that a record of the kernel's is from, or NULL if there is none yet. */
struct perf_event *perf_header_find_event(struct perf_header *header, struct reader record);

/* Tells whether an event counts what the sampled one does, as on the two kinds of core of a hybrid
 * CPU. */
bool perf_header_is_sampled(const struct perf_header *header, const struct perf_event *event);

#endif
