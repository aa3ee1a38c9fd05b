/* The symbolizer as every subcommand wants it: demangling, debuginfod and warnings. */
#ifndef UNSPOOL_CLI_SYMBOLS_H
#define UNSPOOL_CLI_SYMBOLS_H

#include "unspool/symbol.h"

/* Fills in options that demangle, ask debuginfod-find when DEBUGINFOD_URLS is set, and print
 * warnings on stderr. */
void cli_symbolizer_options(unsigned flags, unspool_symbolizer_options *options);

#endif
