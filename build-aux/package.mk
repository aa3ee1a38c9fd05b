# What a release holds beyond the compiled code.

PREFIX_SYMBOLS = NM='$(NM)' OBJCOPY='$(OBJCOPY)' AR='$(AR)' COMPILE='$(CC) $(CFLAGS)' \
	$(SHELL) $(srcdir)/build-aux/prefix-symbols

noinst_DATA += static/libunspool.a
CLEAN_DIRS += static
static/libunspool.a: libinternal.la build-aux/prefix-symbols
	$(AM_V_GEN)$(MKDIR_P) static && $(PREFIX_SYMBOLS) .libs/libinternal.a $@

INSTALL_EXEC_HOOKS += install-static-library
install-static-library: static/libunspool.a
	$(MKDIR_P) '$(DESTDIR)$(libdir)'
	$(INSTALL_DATA) static/libunspool.a '$(DESTDIR)$(libdir)/libunspool.a'

UNINSTALL_HOOKS += uninstall-static-library
uninstall-static-library:
	rm -f '$(DESTDIR)$(libdir)/libunspool.a'

# These find the prefix from where they lie, so that it may move. Under /usr they name it outright,
# which lets pkg-config leave out the system's own folders.
pkgconfig_DATA += unspool.pc
cmakedir = $(libdir)/cmake/unspool
cmake_DATA = unspool-config.cmake unspool-config-version.cmake
CLEANFILES += unspool.pc $(cmake_DATA)
unspool.pc $(cmake_DATA): %: build-aux/%.in Makefile
	$(AM_V_GEN)relative=`realpath -ms --relative-to='$(libdir)' '$(includedir)'` && \
	if [ '$(prefix)' = /usr ]; then lib='$(libdir)' include='$(includedir)'; \
	else lib='$${pcfiledir}/..' include='$${libdir}'/$$relative; fi && \
	sed -e "s|@pc_libdir[@]|$$lib|; s|@pc_includedir[@]|$$include|" \
		-e "s|@includedir_from_libdir[@]|$$relative|; s|@VERSION[@]|$(VERSION)|" \
		-e "s|@LIBS[@]|$(LIBS)|; s|@LIBS_LIST[@]|`echo $(LIBS) | tr ' ' ';'`|" $< >$@

noinst_DATA += man3/unspool.3
CLEAN_DIRS += man3
man3/unspool.3: $(include_HEADERS) $(pkginclude_HEADERS) build-aux/api-manual.awk
	$(AM_V_GEN)rm -rf man3 && $(MKDIR_P) man3 && \
	$(AWK) -v folder=man3 -v version=$(VERSION) -f $(srcdir)/build-aux/api-manual.awk \
		$(filter %.h,$^)

INSTALL_DATA_HOOKS += install-api-manual
install-api-manual: man3/unspool.3
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man3'
	$(INSTALL_DATA) man3/*.3 '$(DESTDIR)$(mandir)/man3'

UNINSTALL_HOOKS += uninstall-api-manual
uninstall-api-manual: man3/unspool.3
	for page in man3/*.3; do rm -f '$(DESTDIR)$(mandir)'/$$page; done

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = doc/completion/unspool

PHONY_TARGETS += amalgamation
CLEAN_DIRS += amalgamated
amalgamation:
	python3 $(srcdir)/build-aux/amalgamate.py amalgamated

# A release holds every file of the project, so no fragment has to list its scripts and data.
dist-hook:
	$(srcdir)/build-aux/list-sources >$(distdir)/MANIFEST
	chmod -R u+w $(distdir)
	tar -C $(srcdir) -cf - -T $(abs_builddir)/$(distdir)/MANIFEST | tar -C $(distdir) -xf -
