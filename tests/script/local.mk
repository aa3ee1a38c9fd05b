# Script frames.

PROGRAM_TESTS += tests/script/frames
tests_script_frames_LDADD = $(LIVE_LINK)

# CPython, against `traceback`.
PROGRAM_TESTS += tests/script/python/limits
EXTENDED_TESTS += tests/script/python/debian.py tests/script/python/releases.py

EXTENDED_TESTS += tests/script/lua.py
