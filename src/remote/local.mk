# Live processes, core files and stack snapshots.
pkginclude_HEADERS += include/unspool/remote.h
