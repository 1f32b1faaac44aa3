# Bugle's own programs link this, and so reach its private calls too.
noinst_LTLIBRARIES += libclient/libclient.la
libclient_libclient_la_SOURCES = \
	libclient/attach.c libclient/attach.h \
	libclient/directory.c \
	libclient/engine.c libclient/engine.h \
	libclient/events.c libclient/events.h \
	libclient/gone.c libclient/gone.h \
	libclient/inbound.c libclient/inbound.h \
	libclient/launch.c libclient/launch.h \
	libclient/open.c libclient/open.h \
	libclient/operation.h \
	libclient/peer.c libclient/peer.h \
	libclient/progress.c libclient/progress.h \
	libclient/receive.c libclient/receive.h \
	libclient/request.c libclient/request.h \
	libclient/rml.c \
	libclient/send.c libclient/send.h \
	libclient/spawn.c libclient/spawn.h \
	libclient/stuck.c libclient/stuck.h \
	libclient/wireup.c libclient/wireup.h
libclient_libclient_la_CPPFLAGS = $(AM_CPPFLAGS) -DBINDIR='"$(bindir)"'
libclient_libclient_la_LIBADD = oob/liblocal.la rml/librml.la util/libutil.la

lib_LTLIBRARIES = libclient/libbugle.la
libclient_libbugle_la_SOURCES =
libclient_libbugle_la_LIBADD = libclient/libclient.la
libclient_libbugle_la_LDFLAGS = -version-info 0:0:0 -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(srcdir)/libclient/exports.map
EXTRA_libclient_libbugle_la_DEPENDENCIES = libclient/exports.map
EXTRA_DIST += libclient/exports.map

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = libclient/bugle.pc
