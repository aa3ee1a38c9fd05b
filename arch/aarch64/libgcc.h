/* What libunspool-eh must know of libgcc on AArch64. */
#ifndef UNSPOOL_ARCH_LIBGCC_H
#define UNSPOOL_ARCH_LIBGCC_H

/* The number of registers in a struct _Unwind_Context: one more than DWARF_FRAME_REGISTERS. */
#define LIBGCC_COLUMNS 98

/* The description's `cfa_bias`. */
#define LIBGCC_CFA_BIAS 0

#endif
