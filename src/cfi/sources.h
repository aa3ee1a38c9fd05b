/* The sources of rules that read call frame information. */
#ifndef UNSPOOL_CFI_SOURCES_H
#define UNSPOOL_CFI_SOURCES_H

#include "cfi/rule_source.h"
#include "cfi/table.h"

/* The tables of these two start with a struct cfi_table. One that is absent has no bytes. */
extern const struct rule_source eh_frame_source;
extern const struct rule_source debug_frame_source;

extern const struct rule_source exidx_source;

struct cfi_format cfi_format_for(const struct rule_query *query, uint64_t bias);

/* Finishes a table whose opening gave `error`. Returns as a source's `open` does. */
int cfi_finish_table(const struct rule_query *query, struct cfi_table *table, int error,
                     struct arena *arena);

#endif
