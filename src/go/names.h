/* Go's table as a source of names. */
#ifndef UNSPOOL_GO_NAMES_H
#define UNSPOOL_GO_NAMES_H

#include "debugfile/name_source.h"

extern const struct name_source go_names_source;

#endif
