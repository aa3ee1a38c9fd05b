/* Breakpad's symbol files as a source of names. */
#ifndef UNSPOOL_BREAKPAD_SOURCE_H
#define UNSPOOL_BREAKPAD_SOURCE_H

#include "debugfile/name_source.h"

/* Those in the options' `breakpad_folders`. */
extern const struct name_source preferred_breakpad_source;

/* Those in the debug folders, and one that is itself given as the module. */
extern const struct name_source breakpad_source;

#endif
