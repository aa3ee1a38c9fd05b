# What a release holds beyond the compiled code.

noinst_DATA += static/libunspool.a
CLEAN_DIRS += static
static/libunspool.a: libinternal.la build-aux/prefix-symbols
	$(AM_V_GEN)$(MKDIR_P) static && NM='$(NM)' OBJCOPY='$(OBJCOPY)' \
		$(SHELL) $(srcdir)/build-aux/prefix-symbols .libs/libinternal.a $@

INSTALL_EXEC_HOOKS += install-static-library
install-static-library: static/libunspool.a
	$(MKDIR_P) '$(DESTDIR)$(libdir)'
	$(INSTALL_DATA) static/libunspool.a '$(DESTDIR)$(libdir)/libunspool.a'

UNINSTALL_HOOKS += uninstall-static-library
uninstall-static-library:
	rm -f '$(DESTDIR)$(libdir)/libunspool.a'
