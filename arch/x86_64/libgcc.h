/* What libunspool-eh must know of libgcc on x86-64. */
#ifndef UNSPOOL_ARCH_LIBGCC_H
#define UNSPOOL_ARCH_LIBGCC_H

/* The number of registers in a struct _Unwind_Context: one more than DWARF_FRAME_REGISTERS. */
#define LIBGCC_COLUMNS 18

/* The description's `cfa_bias`. */
#define LIBGCC_CFA_BIAS 0

/* Whether the registers that carry an exception to its landing pad are callee-saved. */
#define LIBGCC_SAVES_EXCEPTION_REGISTERS 0

#endif
