# This process as an address space.

libinternal_la_SOURCES +=
