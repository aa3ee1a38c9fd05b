# Exceptions through libunspool-eh.

if BUILD_SHARED
if !HOST_ARM
SCRIPT_TESTS += tests/eh/exceptions.sh
EXTENDED_TESTS += tests/eh/languages.sh
endif
endif
