AC_PREREQ([2.69])
AC_INIT([malt-dump], [0.1.0])
AC_CONFIG_SRCDIR([agent/process/state.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_AWK
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

dnl NEED(VARIABLE, module, Debian's package, Red Hat's package)
AC_DEFUN([NEED], [PKG_CHECK_MODULES([$1], [$2], [],
    [AS_VAR_APPEND([missing], ["
  $2: install $3 (Debian, Ubuntu) or $4 (RHEL, Fedora)"])])])
missing=
NEED([UNWIND], [libunwind-generic], [libunwind-dev], [libunwind-devel])
AC_ARG_VAR([UNWIND_LIBRARY], [the path of libunwind-ARCH.so.8 on the nodes, which the agent maps])
AS_IF([test -z "$UNWIND_LIBRARY"], [
    unwind_folder=`$PKG_CONFIG --variable=libdir libunwind-generic`
    unwind_arch=`$CC -dumpmachine | cut -d- -f1`
    UNWIND_LIBRARY=$unwind_folder/libunwind-$unwind_arch.so.8])
AC_DEFINE_UNQUOTED([UNWIND_LIBRARY], ["$UNWIND_LIBRARY"], [The libunwind that the agent maps.])
NEED([HWLOC], [hwloc >= 2.0], [libhwloc-dev], [hwloc-devel])
NEED([DW], [libdw libelf], [libdw-dev], [elfutils-devel])
NEED([JANSSON], [jansson >= 2.13], [libjansson-dev], [jansson-devel])
NEED([INIH], [inih], [libinih-dev], [inih-devel])
NEED([ZLIB], [zlib], [zlib1g-dev], [zlib-devel])
AC_CHECK_LIB([stdc++], [__cxa_demangle], [:], [AS_VAR_APPEND([missing], ["
  libstdc++: install g++ (Debian, Ubuntu) or gcc-c++ (RHEL, Fedora)"])])

AC_ARG_WITH([slurm],
    [AS_HELP_STRING([--with-slurm=PREFIX], [where Slurm is installed, if not with the system])
AS_HELP_STRING([--without-slurm], [build all but the Slurm plugin])],
    [], [with_slurm=yes])
AS_CASE([$with_slurm], [yes|no], [], [SLURM_CFLAGS="-I$with_slurm/include"])
AC_SUBST([SLURM_CFLAGS])
AS_IF([test "$with_slurm" != no], [
    saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $SLURM_CFLAGS"
    AC_CHECK_HEADER([slurm/spank.h], [], [AS_VAR_APPEND([missing], ["
  slurm/spank.h: install libslurm-dev (Debian, Ubuntu) or slurm-devel (RHEL, Fedora),
    or give --with-slurm=PREFIX or --without-slurm"])], [#include <stdint.h>])
    CPPFLAGS=$saved_CPPFLAGS])
AM_CONDITIONAL([WITH_SLURM], [test "$with_slurm" != no])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([these are missing:$missing])])

dnl The watcher runs without the job's LD_LIBRARY_PATH, and `malt-dump run` with it, whatever it is.
dnl DT_RPATH serves both: unlike DT_RUNPATH, it comes before that variable, and holds for the
dnl libraries' own libraries too. The system's folders come last.
AC_ARG_ENABLE([rpath],
    [AS_HELP_STRING([--disable-rpath], [do not build the folders of its libraries into the command])])
AS_IF([test "$enable_rpath" != no && test "$cross_compiling" = no], [
    AC_MSG_CHECKING([for the folders of the libraries])
    folders=
    saved_LIBS=$LIBS
    LIBS="-Wl,--no-as-needed $HWLOC_LIBS $DW_LIBS $JANSSON_LIBS $INIH_LIBS $ZLIB_LIBS -lstdc++ $LIBS"
    search=`echo $LDFLAGS $LIBS | tr ' ' '\n' | sed -n 's/^-L//p' | tr '\n' :`$LD_LIBRARY_PATH:$LIBRARY_PATH
    AC_LINK_IFELSE([AC_LANG_PROGRAM], [
        LD_LIBRARY_PATH=$search LD_TRACE_LOADED_OBJECTS=1 ./conftest$EXEEXT |
            sed -n 's|.* => \(/.*\)/.* (0x.*|\1|p' | sed 's|\(/\.\)*$||' |
            $AWK '!seen@<:@$(0)@:>@++' >conftest.folders
        folders=`{ grep -v -e '^/lib' -e '^/usr/lib' conftest.folders
                   grep -e '^/lib' -e '^/usr/lib' conftest.folders; } | paste -s -d : -`])
    LIBS=$saved_LIBS
    AC_MSG_RESULT([${folders:-none}])
    AS_IF([test -n "$folders"], [RPATH_FLAGS="-Wl,--disable-new-dtags -Wl,-rpath,$folders"])])
AC_SUBST([RPATH_FLAGS])

dnl Only the tests need these. `make check` names what it lacks.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [CMOCKA_LIBS=-lcmocka])
AC_PROG_CXX
AC_PROG_FC

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_SUBST([LAZY_BINDING], [-Wl,-z,lazy])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
