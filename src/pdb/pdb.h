/* A program database: Microsoft's debug data, as LLVM's "The PDB File Format" describes it.
 *
 * Addresses count from the image base. Everything is parsed on first need and kept in the arena. A
 * function that meets damage notes it in `trouble` and finds nothing. */
#ifndef UNSPOOL_PDB_PDB_H
#define UNSPOOL_PDB_PDB_H

#include "base/container/intervals.h"
#include "base/container/map.h"
#include "debugfile/name_source.h"
#include "pe/msf.h"

enum {
    PDB_NESTING_MAX = 1024,       /* Inlined calls at one address. */
    PDB_TYPE_DEPTH_MAX = 16,      /* Types within types, in a parameter. */
    PDB_TYPE_STEPS_MAX = 256,     /* Types that are spelled for one function. */
    PDB_NAME_SIZE_MAX = 16 << 10, /* A function's name with its scopes and parameters. */
};

/* The TPI stream, or the IPI stream, which has the same layout. */
struct pdb_types {
    struct region bytes;
    uint32_t first_index;
    uint32_t header_size;
    struct region hashes;
    struct reader landmarks; /* The index and offset of a record in every 8 KiB. */
};

/* What one object file gave the program. */
struct pdb_unit {
    uint16_t stream;
    uint32_t symbols_size;
    uint32_t old_lines_size;
    uint32_t lines_size;

    bool is_read;
    int error;
    struct reader symbols;
    struct reader subsections;
    struct reader files;
    struct intervals procedures; /* Each value is an offset in `symbols`. */
    struct intervals lines;      /* Each value is an offset in `subsections`. */
    struct vector inlinees;      /* Of struct pair: an ID, and its file times 2^32 plus its line. */
};

struct pdb {
    const struct msf *msf;
    struct arena *arena;
    int trouble; /* The first unspool_error since it was last cleared. */
    /* The units read so far. Real ones do not share blocks, so the file's size bounds this. */
    uint64_t bytes_read;

    struct vector sections;         /* Of struct object_section. */
    struct vector units;            /* Of struct pdb_unit. */
    struct intervals contributions; /* Of code. Each value is a position in `units`. */
    struct region strings;
    struct region symbols; /* The public ones among others. */
    struct region publics;
    struct pdb_types types;
    struct pdb_types ids;
    struct map names; /* Those that have been spelled. */
    char *spelling;   /* Room to spell one in. */
};

struct pdb_procedure {
    struct pdb_unit *unit;
    uint64_t start;
    const char *name; /* In its scopes, with no parameters. */
    uint32_t type;    /* 0 if it has none. */
    struct reader body;
};

/* Returns 0 or a negative unspool_error. */
int pdb_open(struct pdb *pdb, const struct msf *msf, struct arena *arena);

/* Notes trouble, unless `error` is 0. Returns whether it is. */
bool pdb_check(struct pdb *pdb, int error);

/* Reads an offset and a section number. Returns the address, or UINT64_MAX if there is none. */
uint64_t pdb_read_address(struct reader *in, const struct pdb *pdb);

/* Reads a record of a symbol or a type. Returns what follows its kind. */
struct reader pdb_read_record(struct reader *in, uint16_t *kind);
struct reader pdb_record_at(const struct region *bytes, uint64_t offset, uint16_t *kind);

/* Returns a string of the table that holds the names of files, or NULL. */
const char *pdb_string(const struct pdb *pdb, uint32_t offset);

/* Finds the last public symbol at or below `address`. Its name may be mangled. */
bool pdb_find_public(const struct pdb *pdb, uint64_t address, struct function_symbol *symbol);

/* Finds the procedure that holds `address`, which is in the unit that is already set. */
bool pdb_find_procedure(struct pdb *pdb, uint64_t address, struct pdb_procedure *procedure);

/* Adds the procedure and the calls that are inlined at `address`, outermost first. It names all but
 * the procedure. */
void pdb_find_calls(struct pdb *pdb, const struct pdb_procedure *procedure, uint64_t address,
                    struct name_query *query);

int pdb_types_open(struct pdb *pdb, struct pdb_types *types, uint32_t stream);

/* Returns a name such as "shop::cart::add(int)" for a procedure, or NULL. */
const char *pdb_procedure_name(struct pdb *pdb, const struct pdb_procedure *procedure);

/* Returns the name of the function with an ID, or NULL. */
const char *pdb_inlinee_name(struct pdb *pdb, uint32_t id, bool wants_parameters);

#endif
