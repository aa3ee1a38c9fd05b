/* Shows that the drop-in is in use, to a user who has set UNSPOOL_VERBOSE. */
#ifndef UNSPOOL_COMPAT_ANNOUNCE_H
#define UNSPOOL_COMPAT_ANNOUNCE_H

/* Neither is async-signal-safe. A local walk must be, and fast, so those are told of at exit. */
void announce_remote_walk(void);
void announce_local_walks(void);

#endif
