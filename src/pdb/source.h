/* A PDB as a source of names: the one that a PE file refers to, or one given as the module. */
#ifndef UNSPOOL_PDB_SOURCE_H
#define UNSPOOL_PDB_SOURCE_H

#include "debugfile/name_source.h"

extern const struct name_source pdb_source;

#endif
