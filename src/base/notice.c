/* Passes notices to the listener. */
#include "base/notice.h"

#include <stdatomic.h>

/* Release and acquire: the listener finds whatever was set up for it. */
static _Atomic(notice_listener *) current_listener;

void notice_listen(notice_listener *listener)
{
    atomic_store_explicit(&current_listener, listener, memory_order_release);
}

void notice_post(enum notice_kind kind, uint64_t value)
{
    notice_listener *listener = atomic_load_explicit(&current_listener, memory_order_acquire);
    if (listener)
        listener(kind, value);
}
