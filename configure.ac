dnl Finds the compiler and the host CPU. The library itself needs no feature tests.
AC_PREREQ([2.69])
AC_INIT([unspool], [1.1.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux/autotools])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([unspool runs on Linux only, not on $host_os])])
AS_CASE([$host_cpu],
    [x86_64], [HOST_ARCH=x86_64],
    [aarch64], [HOST_ARCH=aarch64],
    [riscv64], [HOST_ARCH=riscv64],
    [powerpc64le], [HOST_ARCH=ppc64le],
    [s390x], [HOST_ARCH=s390x],
    [i?86], [HOST_ARCH=i386],
    [arm*], [HOST_ARCH=arm],
    [AC_MSG_ERROR([unspool has no port to $host_cpu; see arch/arch.h for what one needs])])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
AC_PROG_AWK
AC_PROG_LN_S
dnl Only tests and benchmarks use C++, so a missing compiler is not an error here.
AC_PROG_CXX

dnl CC="gcc -m32" changes the CPU without changing the triplet.
AS_IF([test "$HOST_ARCH" = x86_64], [AC_CHECK_DECL([__i386__], [HOST_ARCH=i386])])
AC_SUBST([HOST_ARCH])
AM_CONDITIONAL([HOST_X86_64], [test "$HOST_ARCH" = x86_64])
AM_CONDITIONAL([HOST_AARCH64], [test "$HOST_ARCH" = aarch64])
AM_CONDITIONAL([HOST_RISCV64], [test "$HOST_ARCH" = riscv64])
AM_CONDITIONAL([HOST_PPC64LE], [test "$HOST_ARCH" = ppc64le])
AM_CONDITIONAL([HOST_S390X], [test "$HOST_ARCH" = s390x])
AM_CONDITIONAL([HOST_I386], [test "$HOST_ARCH" = i386])
AM_CONDITIONAL([HOST_ARM], [test "$HOST_ARCH" = arm])

dnl Each file is compiled once. Makefile.am makes libunspool.a from the same objects.
LT_INIT([pic-only disable-static])
AM_CONDITIONAL([BUILD_SHARED], [test "$enable_shared" = yes])
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])

dnl Before 2.34, glibc kept these in libraries of their own.
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([timer_create], [rt])

dnl libunwind's name for the CPU, which is part of the drop-in's file and symbol names.
AS_CASE([$HOST_ARCH], [i386], [unw_arch=x86], [riscv64], [unw_arch=riscv], [ppc64le], [unw_arch=ppc64],
    [unw_arch=$HOST_ARCH])
AC_SUBST([unw_arch])

dnl Programs linked with Debian's libunwind took _Unwind_* from it, so with glibc the drop-in
dnl brings in libgcc_s to provide them.
AC_CACHE_CHECK([whether the drop-in can link libgcc_s], [unspool_cv_libgcc_s], [
    saved_LIBS=$LIBS
    LIBS="-lgcc_s $LIBS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <stdio.h>]], [[return __GLIBC__;]])],
        [unspool_cv_libgcc_s=yes], [unspool_cv_libgcc_s=no])
    LIBS=$saved_LIBS])
AS_IF([test "$unspool_cv_libgcc_s" = yes],
    [COMPAT_LIBGCC=-Wl,--push-state,--no-as-needed,-lgcc_s,--pop-state])
AC_SUBST([COMPAT_LIBGCC])

dnl libgcc lies in a folder that is named for its release. Clang finds the newest that is installed.
LIBGCC_RELEASE=$($CC -print-file-name=libgcc.a | sed -n 's|.*/\([[0-9]][[0-9]]*\)[[^/]]*/libgcc.a$|\1|p')
AC_SUBST([LIBGCC_RELEASE], [${LIBGCC_RELEASE:-0}])

dnl A compiler such as musl-gcc has no cmocka, C++ library or kernel headers to build tests with.
AC_CHECK_DECL([__GLIBC__], [], [], [[#include <stdio.h>]])
AM_CONDITIONAL([HOST_GLIBC], [test "$ac_cv_have_decl___GLIBC__" = yes])

dnl For the folders in SMALL_FOLDERS. These passes of GCC's copy code or keep values in registers
dnl even under -Os, and without them such code is 5% smaller. Clang refuses the names, and keeps -Os.
dnl -Oz will not do: GCC then loads constants by a push and a pop, and writes no CFI for those.
AC_CACHE_CHECK([how to optimize for size], [unspool_cv_small_flags], [
    unspool_cv_small_flags='-Os -fno-tree-sra -fno-tree-pre -fno-code-hoisting -fno-caller-saves -fno-tree-dominator-opts'
    unspool_cv_small_flags="$unspool_cv_small_flags -fno-move-loop-invariants -fno-expensive-optimizations"
    user_flags=$CFLAGS
    CFLAGS="$CFLAGS -Werror $unspool_cv_small_flags"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([int word;])], [], [unspool_cv_small_flags=-Os])
    CFLAGS=$user_flags])
AC_SUBST([SMALL_FLAGS], [$unspool_cv_small_flags])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])
AC_ARG_VAR([EMULATOR], [command that runs the host's test programs, such as qemu-aarch64])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
