# Between a daemon and its clients.
noinst_LTLIBRARIES += oob/liblocal.la
oob_liblocal_la_SOURCES = \
	oob/boot.c oob/boot.h \
	oob/port.c oob/port.h \
	oob/ring.h \
	oob/rundir.c oob/rundir.h \
	oob/spin.c oob/spin.h

# Between daemons.
noinst_LTLIBRARIES += oob/libnetwork.la
oob_libnetwork_la_SOURCES = \
	oob/address.c oob/address.h \
	oob/connection.c oob/connection.h \
	oob/tls.c oob/tls.h
oob_libnetwork_la_CPPFLAGS = $(AM_CPPFLAGS) $(EVENT_CFLAGS) $(OPENSSL_CFLAGS)
oob_libnetwork_la_LIBADD = $(EVENT_LIBS) $(OPENSSL_LIBS)
