dnl Finds the compiler and the host CPU. The library itself needs no feature tests.
AC_PREREQ([2.69])
AC_INIT([unspool], [1.0.0])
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
AS_CASE([$HOST_ARCH], [i386], [unw_arch=x86], [riscv64], [unw_arch=riscv], [unw_arch=$HOST_ARCH])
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

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])
AC_ARG_VAR([EMULATOR], [command that runs the host's test programs, such as qemu-aarch64])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
