/* libunwind's interface, served by unspool. It has the ABI of libunwind 1.8, and also serves
 * programs built for earlier releases. libunwind.md in the manual lists every difference.
 *
 * Define UNW_LOCAL_ONLY first to link with -lunwind alone. Otherwise add -lunwind-generic. */
#if defined __x86_64__
#include "libunwind-x86_64.h"
#elif defined __i386__
#include "libunwind-x86.h"
#elif defined __aarch64__
#include "libunwind-aarch64.h"
#elif defined __arm__
#include "libunwind-arm.h"
#elif defined __riscv && __riscv_xlen == 64
#include "libunwind-riscv.h"
#elif defined __powerpc64__ && _CALL_ELF == 2
#include "libunwind-ppc64.h"
#elif defined __s390x__
#include "libunwind-s390x.h"
#else
#error "unspool has no port to this architecture"
#endif
