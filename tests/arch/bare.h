/* Functions that are compiled with frame pointers and without unwind tables. */
#ifndef UNSPOOL_TESTS_PORTS_BARE_H
#define UNSPOOL_TESTS_PORTS_BARE_H

/* Calls `callee` under `depth` more frames of its own, and expects each in a walk. */
void bare_call(int depth, void (*callee)(void));

#endif
