# The registry of generated code, and the CFI builder.
pkginclude_HEADERS += include/unspool/jit.h
libinternal_la_SOURCES += src/space/jit_layout.h
pkginclude_HEADERS += include/unspool/cfi_builder.h
libinternal_la_SOURCES += src/runtime/cfi_builder.c
