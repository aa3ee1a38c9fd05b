# Names, lines and inlined calls.

EXTENDED_TESTS += tests/symbol/accuracy.py tests/symbol/api.sh tests/symbol/command.py \
	tests/symbol/damage.py tests/symbol/files.py tests/symbol/foreign.py tests/symbol/formats.py tests/symbol/plt.py tests/symbol/search.py
