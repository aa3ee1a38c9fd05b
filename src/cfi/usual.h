/* A shortcut from an address to its row, through an .eh_frame of the form that compilers write.
 *
 * A sample misses in the cache a few times, and finds none of our code in the CPU's caches either.
 * The general parser then costs more than the tables do. This one is a tenth of its size, reads
 * only in place, and leaves anything unusual or damaged to it. tests/cfi/usual.c holds the two to
 * the same rows.
 *
 * A walk refers to it weakly, so that the smallest static programs go without. */
#ifndef UNSPOOL_CFI_USUAL_H
#define UNSPOOL_CFI_USUAL_H

#include "cfi/rule_source.h"

/* Notes in the query's summary what the CIE of an FDE says, if it is of the usual form. The general
 * parser has just found that FDE in place. */
void cfi_learn_usual(const struct rule_query *query, const struct cfi_fde *fde);

/* Tells whether the shortcut knows enough of the module to be tried, and starts to bring in what it
 * will read first. It reads nothing of the module. */
bool cfi_prepare_usual(const struct rule_query *query);

/* Computes a row as cfi_find_row does with `tracked_only`, but without its range or the size of its
 * arguments. The module must be readable in place. Returns false if it takes the general parser, as
 * the last byte of a function does. */
bool cfi_find_usual_row(const struct rule_query *query, struct cfi_row *row);

#endif
