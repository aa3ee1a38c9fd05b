# AArch64, RISC-V 64, i386 and ARM.
libinternal_la_SOURCES += arch/machines.c arch/instruction.h arch/assembly.h \
	arch/aarch64/description.c arch/arm/description.c arch/i386/description.c \
	arch/riscv64/description.c src/cfi/exidx.c

if HOST_AARCH64
libinternal_la_SOURCES += arch/aarch64/host.h arch/aarch64/entry.S
endif
if HOST_ARM
libinternal_la_SOURCES += arch/arm/host.h arch/arm/entry.S
# Each EXIDX entry names a personality routine only to make a program link one. An unwinder calls
# its own copy, so these spare the library a dependency on libgcc_s.
libunspool_la_LDFLAGS += -Wl,--defsym=__aeabi_unwind_cpp_pr0=0 -Wl,--defsym=__aeabi_unwind_cpp_pr1=0
endif
if HOST_I386
libinternal_la_SOURCES += arch/i386/host.h arch/i386/entry.S
endif
if HOST_RISCV64
libinternal_la_SOURCES += arch/riscv64/host.h arch/riscv64/entry.S
endif
