# The description interface, x86-64, and the core's public headers.

include_HEADERS += include/unspool.h
pkginclude_HEADERS += include/unspool/arch.h include/unspool/backtrace.h include/unspool/base.h \
	include/unspool/cache.h include/unspool/cfi.h include/unspool/cursor.h include/unspool/space.h

libinternal_la_SOURCES += arch/arch.h arch/x86/call.c arch/x86/call.h arch/x86_64/description.c \
	arch/relocation.c arch/relocation.h

if HOST_X86_64
libinternal_la_SOURCES += arch/x86_64/host.h arch/x86_64/entry.S
endif
