# The description of each CPU, which every host builds, and the host's own entry stubs.

include_HEADERS += include/unspool.h
pkginclude_HEADERS += include/unspool/arch.h

libinternal_la_SOURCES += \
	arch/arch.h arch/assembly.h arch/decoder.h arch/host_defaults.h arch/instruction.h \
	arch/machines.c arch/order.h arch/relocation.c arch/relocation.h arch/restart.c arch/restart.h \
	arch/go_abi.c arch/go_abi.h \
	arch/aarch64/decoder.c arch/aarch64/description.c \
	arch/arm/decoder.c arch/arm/description.c \
	arch/i386/description.c \
	arch/ppc64le/decoder.c arch/ppc64le/description.c \
	arch/riscv64/decoder.c arch/riscv64/description.c \
	arch/s390x/decoder.c arch/s390x/description.c \
	arch/x86/call.c arch/x86/call.h arch/x86/decoder.c \
	arch/x86_64/description.c

SMALL_FOLDERS += arch/aarch64 arch/arm arch/ppc64le arch/riscv64 arch/s390x arch/x86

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
if HOST_PPC64LE
libinternal_la_SOURCES += arch/ppc64le/host.h arch/ppc64le/global_entry.h arch/ppc64le/entry.S
endif
if HOST_RISCV64
libinternal_la_SOURCES += arch/riscv64/host.h arch/riscv64/entry.S
endif
if HOST_S390X
libinternal_la_SOURCES += arch/s390x/host.h arch/s390x/entry.S
endif
if HOST_X86_64
libinternal_la_SOURCES += arch/x86_64/host.h arch/x86_64/entry.S
endif
