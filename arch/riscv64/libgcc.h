/* What libunspool-eh must know of libgcc on RISC-V 64. */
#ifndef UNSPOOL_ARCH_LIBGCC_H
#define UNSPOOL_ARCH_LIBGCC_H

/* The number of registers in a struct _Unwind_Context: one more than DWARF_FRAME_REGISTERS. It grew
 * with the vector extension, so the library must be built against the libgcc that it meets. Clang's
 * __GNUC__ says nothing of that, so configure finds the release. */
#if (defined(__clang__) ? LIBGCC_RELEASE : __GNUC__) >= 13
#define LIBGCC_COLUMNS 130
#else
#define LIBGCC_COLUMNS 67
#endif

/* The description's `cfa_bias`. */
#define LIBGCC_CFA_BIAS 0

/* Whether the registers that carry an exception to its landing pad are callee-saved. */
#define LIBGCC_SAVES_EXCEPTION_REGISTERS 0

#endif
