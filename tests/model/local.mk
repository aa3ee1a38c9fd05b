# The lock-free protocols, checked by spin.

EXTENDED_TESTS += tests/model/cache.sh tests/model/jit.sh tests/model/log_writer.sh
