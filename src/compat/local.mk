# The libunwind drop-in. libtool links none of its libraries: it could not give one a name that
# depends on the CPU, and it would write the prefix into them. The build tree has them where a
# prefix does, so in both it is enough to put lib/unspool/compat in LD_LIBRARY_PATH.

if BUILD_SHARED

compatdir = $(pkglibdir)/compat
compatincludedir = $(pkgincludedir)/compat
compatinclude_HEADERS = include/compat/libunwind.h include/compat/libunwind-common.h \
	include/compat/libunwind-dynamic.h include/compat/libunwind-ptrace.h \
	include/compat/libunwind-coredump.h include/compat/libunwind-x86_64.h \
	include/compat/libunwind-x86.h include/compat/libunwind-aarch64.h \
	include/compat/libunwind-arm.h include/compat/libunwind-riscv.h \
	include/compat/libunwind-ppc64.h include/compat/libunwind-s390x.h

# Archives of objects: for every library, for the two that walk, and for the local one.
noinst_LTLIBRARIES += libcompat_base.la libcompat_walk.la libcompat_local.la
libcompat_base_la_SOURCES = arch/compat.h src/compat/shared.c src/compat/target.c \
	src/compat/target.h src/compat/translate.c src/compat/translate.h
libcompat_walk_la_SOURCES = src/compat/adapter.h src/compat/announce.c src/compat/announce.h \
	src/compat/bridge.c src/compat/cursor.c src/compat/dyn_info.c src/compat/dyn_info.h \
	src/compat/errors.c src/compat/local.c src/compat/procedure.c src/compat/registers.c \
	src/compat/space.c src/compat/states.c src/compat/table.c
libcompat_local_la_SOURCES = src/compat/dynamic.c
libcompat_base_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
libcompat_walk_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)
libcompat_local_la_CFLAGS = $(LIBRARY_COMPILE_FLAGS)

# Automake takes no variable in a source's name, so it is told of every port's and links the host's.
EXTRA_libcompat_base_la_SOURCES = arch/x86_64/compat.c arch/i386/compat.c arch/aarch64/compat.c \
	arch/arm/compat.c arch/riscv64/compat.c arch/ppc64le/compat.c arch/s390x/compat.c
EXTRA_libcompat_local_la_SOURCES = arch/x86_64/compat_entry.S arch/i386/compat_entry.S \
	arch/aarch64/compat_entry.S arch/arm/compat_entry.S arch/riscv64/compat_entry.S \
	arch/ppc64le/compat_entry.S arch/s390x/compat_entry.S
libcompat_base_la_LIBADD = arch/$(HOST_ARCH)/libcompat_base_la-compat.lo
libcompat_local_la_LIBADD = arch/$(HOST_ARCH)/compat_entry.lo

COMPAT = lib/unspool/compat
COMPAT_LOCAL = $(COMPAT)/libunwind.so.8
COMPAT_GENERIC = $(COMPAT)/libunwind-$(unw_arch).so.8
COMPAT_FILES = $(COMPAT_LOCAL) $(COMPAT_GENERIC) $(COMPAT)/libunwind-ptrace.so.0 \
	$(COMPAT)/libunwind-coredump.so.0 $(COMPAT)/libunwind-setjmp.so.0
COMPAT_ARCHIVE = $(COMPAT)/libunwind.a
COMPAT_PACKAGES = $(COMPAT)/pkgconfig/libunwind.pc $(COMPAT)/pkgconfig/libunwind-generic.pc \
	$(COMPAT)/pkgconfig/libunwind-ptrace.pc $(COMPAT)/pkgconfig/libunwind-coredump.pc \
	$(COMPAT)/pkgconfig/libunwind-setjmp.pc
noinst_DATA += $(COMPAT_FILES) $(COMPAT_ARCHIVE) $(COMPAT_PACKAGES)
CLEAN_DIRS += lib

# A library's prerequisites are its version script, its archives and the libraries that it needs.
# Tickets hold the addresses of its functions, so it is never unloaded.
COMPAT_LINK = $(AM_V_CCLD)$(MKDIR_P) $(COMPAT) && \
	$(CC) $(CFLAGS) $(LDFLAGS) $(LIBRARY_LINK_FLAGS) -shared -o $@ \
	-Wl,-soname,$(@F),-z,defs,-z,nodelete,--version-script=$(filter %.map,$^) \
	-Wl,--enable-new-dtags,-rpath,'$$ORIGIN:$$ORIGIN/../..' \
	-Wl,--whole-archive $(patsubst %.la,.libs/%.a,$(filter %.la,$^)) -Wl,--no-whole-archive \
	-Wl,--no-as-needed $(filter %.so.8 %.so.1,$^) $(LIBS)
COMPAT_NEEDS = libcompat_base.la lib/libunspool.so.1

# Makes the names that the linker looks for, in the current folder.
COMPAT_MAKE_LINKS = for library in $(notdir $(COMPAT_FILES)); do \
	ln -sf $$library $${library%.*} || exit; done && \
	ln -sf $(notdir $(COMPAT_GENERIC)) libunwind-generic.so && \
	for part in $(unw_arch) generic ptrace coredump setjmp; do \
	ln -sf libunwind.a libunwind-$$part.a || exit; done

lib/libunspool.so.1: libunspool.la
	$(AM_V_at)$(MKDIR_P) $(COMPAT) && ln -sf ../.libs/$(@F) $@ && touch $@ && \
		cd $(COMPAT) && $(COMPAT_MAKE_LINKS)

$(COMPAT_LOCAL): src/compat/libunwind.map libcompat_walk.la libcompat_local.la $(COMPAT_NEEDS)
	$(COMPAT_LINK) $(COMPAT_LIBGCC)

$(COMPAT_GENERIC): src/compat/generic.map libcompat_walk.la $(COMPAT_NEEDS) $(COMPAT_LOCAL)
	$(COMPAT_LINK)

include src/compat/accessors/local.mk

$(COMPAT)/libunwind-setjmp.so.0: src/compat/setjmp.map $(COMPAT_NEEDS) $(COMPAT_LOCAL)
	$(COMPAT_LINK)

# Static users name libunwind's archives and no other, so this one holds libunspool too. A linker
# takes only the members that it needs, which lets the one archive stand for all of them.
$(COMPAT_ARCHIVE): libcompat_walk.la libcompat_local.la libcompat_ptrace.la libcompat_coredump.la \
		libcompat_accessors.la libcompat_base.la libinternal.la build-aux/prefix-symbols
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		printf '%s\n' 'create $@.all' $(patsubst %.la,'addlib .libs/%.a',$(filter %.la,$^)) save | \
		$(AR) -M && $(PREFIX_SYMBOLS) $@.all $@ && rm $@.all

# Writes a pkg-config file for the library $$name, given its path to the headers in $$headers.
COMPAT_WRITE_PACKAGE = case $$name in unwind) requires= ;; unwind-generic | unwind-setjmp) \
	requires=libunwind ;; \
	*) requires='libunwind-generic libunwind' ;; esac && \
	sed -e "s|@NAME@|$$name|" -e "s|@REQUIRES@|$$requires|" -e "s|@INCLUDEDIR@|$$headers|" \
	-e "s|@LIBS[@]|$(LIBS)|" $(srcdir)/src/compat/libunwind.pc.in

$(COMPAT_PACKAGES): src/compat/libunwind.pc.in
	$(AM_V_GEN)$(MKDIR_P) $(@D) && name=$(@F:lib%.pc=%) && \
		headers=$$(realpath --relative-to=$(@D) $(srcdir)/include/compat) && \
		$(COMPAT_WRITE_PACKAGE) >$@

PHONY_TARGETS += compat
compat: $(COMPAT_FILES) $(COMPAT_ARCHIVE) $(COMPAT_PACKAGES)

INSTALL_EXEC_HOOKS += install-compat
install-compat: $(COMPAT_FILES) $(COMPAT_ARCHIVE)
	$(MKDIR_P) '$(DESTDIR)$(compatdir)/pkgconfig'
	$(INSTALL_PROGRAM) $(COMPAT_FILES) '$(DESTDIR)$(compatdir)'
	$(INSTALL_DATA) $(COMPAT_ARCHIVE) '$(DESTDIR)$(compatdir)'
	cd '$(DESTDIR)$(compatdir)' && $(COMPAT_MAKE_LINKS)
	headers=$$(realpath -ms --relative-to='$(compatdir)/pkgconfig' '$(compatincludedir)') && \
		for name in $(patsubst lib%.pc,%,$(notdir $(COMPAT_PACKAGES))); do \
		$(COMPAT_WRITE_PACKAGE) >'$(DESTDIR)$(compatdir)'/pkgconfig/lib$$name.pc || exit; done
	chmod 644 '$(DESTDIR)$(compatdir)'/pkgconfig/libunwind*.pc

UNINSTALL_HOOKS += uninstall-compat
uninstall-compat:
	rm -f '$(DESTDIR)$(compatdir)'/libunwind*.so* '$(DESTDIR)$(compatdir)'/libunwind*.a \
		'$(DESTDIR)$(compatdir)'/pkgconfig/libunwind*.pc

endif
