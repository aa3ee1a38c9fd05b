# The manual and the examples.

dist_man_MANS += doc/man/unspool.1
dist_doc_DATA += LICENSE doc/api.md doc/architecture.md doc/caches.md doc/contributing.md \
	doc/crash-reports.md doc/exception-backtraces.md doc/fix.md doc/formats.md doc/inference.md doc/installing.md \
	doc/libunwind.md doc/limits.md doc/performance.md doc/platforms.md doc/porting.md \
	doc/profiling.md doc/promises.md doc/remote.md doc/runtimes.md doc/sanitizers.md doc/script-frames.md \
	doc/signal-safety.md doc/stack-ids.md \
	doc/symbols.md doc/tracing.md doc/flame-graph.png doc/walk.svg
dist_examples_DATA += doc/examples/backtrace.c doc/examples/crash_handler.c \
	doc/examples/custom_cache.c doc/examples/inlined_calls.c doc/examples/remote_walk.c \
	doc/examples/runtime.c doc/examples/sampling_handler.c doc/examples/tracing.c
dist_doc_DATA += doc/languages.md
dist_examples_DATA += doc/examples/cgo_traceback.go doc/examples/panic_hook.rs \
	doc/examples/traced_error.cc
luaexampledir = $(examplesdir)/lua
dist_luaexample_DATA = doc/examples/lua/host.c

# The installed README lies beside the pages that it links to.
doc_DATA = installed/README.md
CLEAN_DIRS += installed
installed/README.md: README.md
	$(AM_V_GEN)$(MKDIR_P) installed && sed 's|](doc/|](|g' $< >$@

PHONY_TARGETS += demo
demo: all
	@$(SHELL) $(srcdir)/build-aux/demo ./unspool
