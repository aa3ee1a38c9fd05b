/* Lets the lower layers tell the event log what happens in this process, without linking it. */
#ifndef UNSPOOL_BASE_NOTICE_H
#define UNSPOOL_BASE_NOTICE_H

#include <stdint.h>

enum notice_kind {
    NOTICE_CACHE_FLUSH,  /* The value is 0. */
    NOTICE_CACHE_RESIZE, /* The value is the new number of entries. */
    NOTICE_MODULE_SEEN,  /* The value is an address in a module that a look-up has just met. */
    NOTICE_MODULE_GONE,  /* The value is the start of a module that was found to be unloaded. */
};

/* May run inside a walk, so it must be async-signal-safe and use little stack. */
typedef void notice_listener(enum notice_kind kind, uint64_t value);

/* Sets the one listener, or none. */
void notice_listen(notice_listener *listener);
void notice_post(enum notice_kind kind, uint64_t value);

#endif
