/* Small thread-local values that share a word. Static TLS is scarce, and the linker would pad a
 * variable of each to that size. */
#ifndef UNSPOOL_OS_THREAD_NOTES_H
#define UNSPOOL_OS_THREAD_NOTES_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

struct thread_notes {
    bool has_no_filter;     /* It had no seccomp filter when it last looked. */
    uint32_t buffer_offset; /* Where its exception backtrace is among the others, or 0. */
};

extern __attribute__((visibility("hidden"))) THREAD_LOCAL struct thread_notes thread_notes;

#endif
