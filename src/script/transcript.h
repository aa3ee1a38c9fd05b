/* Script frames of a thread that has run on. Another process's walk reads copies of its memory. A
 * local runtime reads its own memory directly, so it is asked while the thread is at rest, and
 * later walks repeat its answers. Async-signal-safe on the local space. */
#ifndef UNSPOOL_SCRIPT_TRANSCRIPT_H
#define UNSPOOL_SCRIPT_TRANSCRIPT_H

#include "unspool/script.h"

/* Walks a thread that is at rest, for the sake of later walks. Returns as unspool_walk does. */
int script_rehearse(unspool_cursor *cursor, int tid);

/* Tells whether the cursor is on a thread of this process that may have run on. */
bool script_must_replay(const unspool_cursor *cursor);

/* Does unspool_walk for such a cursor. */
int script_replay(unspool_cursor *cursor, unspool_frame_handler *handler, void *data);

/* Does unspool_script_describe_thread for the moment at which the cursor's thread was taken. */
void script_describe_taken_thread(const unspool_cursor *cursor, int tid,
                                  unspool_script_thread *thread);

#endif
