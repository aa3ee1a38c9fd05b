/* What the fuzzers of sources of names share. */
#ifndef UNSPOOL_TESTS_FUZZ_NAMES_H
#define UNSPOOL_TESTS_FUZZ_NAMES_H

#include "debugfile/name_source.h"

static const unspool_symbolizer_options every_name = {.size = sizeof every_name,
                                                      .flags = UNSPOOL_SYMBOLIZER_ALL_PARAMETERS};

static volatile size_t sink;

static inline void touch(const char *string)
{
    sink += string ? strlen(string) : 0;
}

/* Reads every string of the chain, and empties it. */
static inline void chain_touch(struct name_query *query)
{
    for (; query->chain.count > 0; query->chain.count--) {
        const unspool_location *call =
            (unspool_location *)query->chain.items + query->chain.count - 1;
        touch(call->function);
        touch(call->linkage_name);
        touch(call->file);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
