/* unspool: a stack unwinder that is fast, safe and right.
 *
 * Conventions:
 * - A function that can fail returns a negative unspool_error. No result is in errno, which an
 *   async-signal-safe function leaves alone. None aborts, or prints unless that is its job.
 * - An object from unspool_*_open* is freed by the matching _close, and the lines from
 *   unspool_*_strings by free. Everything else is a plain value that the caller owns.
 *   An _open that fails sets its result to NULL, which every _close takes.
 * - A pointer may be NULL only where its comment says so. An unknown flag is an invalid argument.
 * - A struct of options or callbacks starts with `size`. Zero the struct and set that to its
 *   sizeof, and the program keeps working when later releases add members.
 * - A struct that the library fills in ends in `reserved`, where later releases add members.
 * - A name that ends in an underscore serves the headers themselves, and is not for programs.
 * - Target addresses are uint64_t on every host. */
#ifndef UNSPOOL_H
#define UNSPOOL_H

#include "unspool/arch.h"
#include "unspool/backtrace.h"
#include "unspool/base.h"
#include "unspool/cache.h"
#include "unspool/cfi.h"
#include "unspool/cfi_builder.h"
#include "unspool/cgo.h"
#include "unspool/crash.h"
#include "unspool/cursor.h"
#include "unspool/demangle.h"
#include "unspool/exception.h"
#include "unspool/jit.h"
#include "unspool/log.h"
#include "unspool/print.h"
#include "unspool/probe.h"
#include "unspool/python.h"
#include "unspool/remote.h"
#include "unspool/ring.h"
#include "unspool/script.h"
#include "unspool/space.h"
#include "unspool/stack_id.h"
#include "unspool/symbol.h"
#include "unspool/trace.h"

/* It has macros with the names of the functions above, so it comes last. */
#include "unspool/msan.h"

#endif
