/* Turns the state of a finished run into a row. */
#ifndef UNSPOOL_INFER_ROW_H
#define UNSPOOL_INFER_ROW_H

#include "cfi/row.h"
#include "infer/machine.h"

/* For a run that ended by leaving the function: the row at its start. Returns false, and leaves
 * the row alone, if the run lost the CFA or the return address. `row` may be NULL. */
bool row_from_exit(const struct machine *machine, struct cfi_row *row);

/* The same for a run that began at the function's entry: the row at its end. */
bool row_from_entry(const struct machine *machine, struct cfi_row *row);

/* Fills the row that holds at every function's first instruction. */
void row_at_entry(const struct code *code, struct cfi_row *row);

#endif
