/* Steps a sleeping thread's frame whose size varies, as with alloca. Only the frame pointer says
 * where that frame ends, and the kernel shows it only in a stop. */
#ifndef UNSPOOL_REMOTE_FRAME_SEARCH_H
#define UNSPOOL_REMOTE_FRAME_SEARCH_H

#include "unspool/cursor.h"

/* A space's `search_for_caller`. The caller that it finds is doubtful. Async-signal-safe on the
 * local space. */
int frame_search(unspool_cursor *cursor);

#endif
