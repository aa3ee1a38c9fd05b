/* Proves a caller that no table gives: by what the frame holds, its call, or its prologue. */
#ifndef UNSPOOL_REMOTE_PROOFS_H
#define UNSPOOL_REMOTE_PROOFS_H

#include "walk/caller.h"

extern const struct frame_proofs remote_proofs;

#endif
