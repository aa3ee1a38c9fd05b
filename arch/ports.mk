# AArch64, RISC-V 64, i386 and ARM.
