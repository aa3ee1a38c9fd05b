# Windows programs, and the container of their debug data.

libinternal_la_SOURCES += \
	src/pe/msf.c src/pe/msf.h \
	src/pe/pe.c src/pe/pe.h
