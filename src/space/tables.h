/* What the sources of rules keep of a module, each opened on first use. */
#ifndef UNSPOOL_SPACE_TABLES_H
#define UNSPOOL_SPACE_TABLES_H

#include "cfi/rule_source.h"
#include "space/space.h"

/* A question about an address, and the module that holds it, if any. */
struct module_query {
    struct rule_query rules;
    struct module *module;
    /* Opening tables may search for files, which takes half of a walk's stack. With this set, a
     * source whose tables are not open passes instead, and the first such is noted. */
    bool defers_opening;
    const struct rule_source *unopened;
};

/* Points a query at a module, to which the caller holds a reference. */
void module_query_start(struct module_query *query, struct module *module, enum module_use use);

/* Gives a source's tables. Returns 0, or a negative unspool_error that may pass. */
int module_open_tables(struct module *module, const struct rule_source *source,
                       const void **tables);

void module_free_tables(struct module *module);

#endif
