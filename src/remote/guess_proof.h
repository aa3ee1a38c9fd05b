/* Proves a guess at a caller by the call that it made. */
#ifndef UNSPOOL_REMOTE_GUESS_PROOF_H
#define UNSPOOL_REMOTE_GUESS_PROOF_H

#include "walk/caller.h"

/* A space's `prove_guess`. */
void guess_prove(struct cursor *cursor, struct caller *guess);

#endif
