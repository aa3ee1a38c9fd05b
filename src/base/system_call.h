/* A raw system call. It leaves errno alone, is no cancellation point, and cannot be interposed. */
#ifndef UNSPOOL_BASE_SYSTEM_CALL_H
#define UNSPOOL_BASE_SYSTEM_CALL_H

#include "host.h"

#include <sys/syscall.h>

/* system_call(SYS_name, arguments...) returns the result, or a negative errno. */
#define system_call(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(number, a, b, c, d, e, f, ...)                                          \
    host_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#endif
