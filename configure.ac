AC_PREREQ([2.69])
AC_INIT([Bugle], [0.1.0], [], [bugle])
AC_CONFIG_SRCDIR([include/bugle/bugle.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_LN_S
LT_INIT([disable-static])
AC_REQUIRE_AUX_FILE([tap-driver.sh])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing: install the package pkgconf])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install the package pkgconf])])

dnl BUGLE_MISSING(what, Debian package, Fedora package): all are reported together, at the end.
AC_DEFUN([BUGLE_MISSING], [missing="$missing
  $1: install $2 (Debian, Ubuntu) or $3 (Fedora, RHEL)"])

PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1], [],
    [BUGLE_MISSING([libevent 2.1], [libevent-dev], [libevent-devel])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
    [BUGLE_MISSING([jansson 2.11], [libjansson-dev], [jansson-devel])])
PKG_CHECK_MODULES([OPENSSL], [openssl >= 3.0], [],
    [BUGLE_MISSING([OpenSSL 3.0], [libssl-dev], [openssl-devel])])
AC_CHECK_HEADER([uthash.h], [], [BUGLE_MISSING([uthash], [uthash-dev], [uthash-devel])])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([Bugle needs these, which were not found:$missing])])

dnl Only "make check" needs these.
PKG_CHECK_MODULES([CMOCKA], [cmocka], [],
    [BUGLE_MISSING([cmocka], [libcmocka-dev], [libcmocka-devel])])
AC_CHECK_PROG([BATS], [bats], [bats])
AS_IF([test -z "$BATS"], [BUGLE_MISSING([bats], [bats], [bats])])
AC_CHECK_PROG([JQ], [jq], [jq])
AS_IF([test -z "$JQ"], [BUGLE_MISSING([jq], [jq], [jq])])
AS_IF([test -n "$missing"], [AC_MSG_WARN([The tests need these, which were not found:$missing])])

AC_ARG_ENABLE([strict],
    [AS_HELP_STRING([--enable-strict], [make the compiler's warnings about the source errors])])
AS_IF([test "$enable_strict" = yes], [STRICT_CFLAGS="-Wconversion -Wshadow -Werror"])
AC_SUBST([STRICT_CFLAGS])

AC_CONFIG_FILES([Makefile libclient/bugle.pc])
AC_OUTPUT
