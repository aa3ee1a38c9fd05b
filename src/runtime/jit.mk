# The registry of generated code, and the CFI builder.
pkginclude_HEADERS += include/unspool/jit.h
libinternal_la_SOURCES += src/space/jit_layout.h
