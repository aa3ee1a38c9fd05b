# The address-space interface and the module table.

libinternal_la_SOURCES += \
	src/space/code.h \
	src/space/module.h \
	src/space/space.h
