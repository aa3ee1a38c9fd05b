# Manual pages and examples on the core unwinder.

dist_examples_DATA += doc/examples/backtrace.c doc/examples/custom_cache.c \
	doc/examples/sampling_handler.c

PHONY_TARGETS += demo
demo: all
	@$(SHELL) $(srcdir)/build-aux/demo ./unspool
dist_man_MANS += doc/man/unspool.1
dist_doc_DATA += LICENSE doc/contributing.md doc/installing.md doc/api.md \
	doc/architecture.md doc/caches.md doc/signal-safety.md doc/performance.md doc/walk.svg

# The installed README lies beside the pages that it links to.
doc_DATA = installed/README.md
CLEAN_DIRS += installed
installed/README.md: README.md
	$(AM_V_GEN)$(MKDIR_P) installed && sed 's|](doc/|](|g' $< >$@
