# The installed package, and the amalgamation.

EXTENDED_TESTS += tests/package/install.sh tests/package/amalgamation.sh \
	tests/package/fetch_content.sh

if BUILD_SHARED
EXTENDED_TESTS += tests/package/languages.sh
endif
