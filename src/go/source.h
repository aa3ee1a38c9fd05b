/* Go's table as a source of rules. */
#ifndef UNSPOOL_GO_SOURCE_H
#define UNSPOOL_GO_SOURCE_H

#include "cfi/rule_source.h"

/* Its tables are a `struct go_table`. */
extern const struct rule_source go_source;

#endif
