/* Punycode (RFC 3492), in which Rust's v0 mangling stores identifiers that are not ASCII. */
#ifndef UNSPOOL_DEMANGLE_PUNYCODE_H
#define UNSPOOL_DEMANGLE_PUNYCODE_H

#include "demangle/job.h"

/* Decodes text whose delimiter is "_", or fails the job. */
void punycode_print(struct demangle_job *job, const char *start, const char *end);

#endif
