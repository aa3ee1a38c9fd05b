/* What libunspool-eh must know of libgcc on RISC-V 64. */
#ifndef UNSPOOL_ARCH_LIBGCC_H
#define UNSPOOL_ARCH_LIBGCC_H

/* The number of registers in a struct _Unwind_Context: one more than DWARF_FRAME_REGISTERS. It grew
 * with the vector extension, so the library must be built by the compiler whose libgcc it meets. */
#if __GNUC__ >= 13
#define LIBGCC_COLUMNS 130
#else
#define LIBGCC_COLUMNS 67
#endif

#endif
