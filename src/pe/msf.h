/* The multi-stream file (MSF 7.0) that holds a PDB, and the identity that ties it to a program.
 *
 * The search for debug files needs that identity, so the container is here. What the streams mean
 * is in pdb/. */
#ifndef UNSPOOL_PE_MSF_H
#define UNSPOOL_PE_MSF_H

#include "pe/pe.h"

/* The streams that have fixed numbers. */
enum {
    MSF_STREAM_INFO = 1,
    MSF_STREAM_TYPES = 2,
    MSF_STREAM_DBI = 3,
    MSF_STREAM_IDS = 4,
};

enum {
    PDB_INFO_HEADER_SIZE = 28,
    PDB_DBI_HEADER_SIZE = 64,
};

/* It lasts as long as its source and arena do. */
struct msf {
    const struct source *file;
    uint32_t block_size;
    uint32_t stream_count;
    struct region directory;
    uint32_t *block_lists; /* By stream: where the directory lists its blocks. */
    uint8_t word_size;
    uint8_t pdb_id[PDB_ID_SIZE];
};

/* Returns 0, UNSPOOL_ERROR_NOT_FOUND if the file is of another format, or another negative
 * unspool_error. */
int msf_open(struct msf *msf, const struct source *file, struct arena *arena);

/* Opens a stream, which is read as it is used. One that the file does not have is empty. Returns 0
 * or a negative unspool_error. */
int msf_open_stream(const struct msf *msf, uint32_t number, struct region *bytes,
                    struct arena *arena);

#endif
