# The three programs find one another by sharing a directory, in the build tree too.
bin_PROGRAMS += bugled
bugled_SOURCES = \
	daemon/clients.c daemon/clients.h \
	daemon/daemon.c daemon/daemon.h \
	daemon/keeper.c daemon/keeper.h \
	daemon/knock.c daemon/knock.h \
	daemon/listener.c daemon/listener.h \
	daemon/main.c \
	daemon/peers.c daemon/peers.h \
	daemon/shepherds.c daemon/shepherds.h \
	daemon/uplink.c daemon/uplink.h
bugled_CPPFLAGS = $(AM_CPPFLAGS) $(EVENT_CFLAGS)
bugled_LDADD = rml/libnode.la oob/libnetwork.la oob/liblocal.la rml/librml.la \
	util/libprogram.la util/libutil.la

noinst_LTLIBRARIES += daemon/libpmi.la
daemon_libpmi_la_SOURCES = \
	daemon/shepherd/pmi/mapping.c daemon/shepherd/pmi/mapping.h \
	daemon/shepherd/pmi/message.c daemon/shepherd/pmi/message.h \
	daemon/shepherd/pmi/server.c daemon/shepherd/pmi/server.h

bin_PROGRAMS += bugle-shepherd
bugle_shepherd_SOURCES = \
	daemon/shepherd/input.c daemon/shepherd/input.h \
	daemon/shepherd/main.c \
	daemon/shepherd/output.c daemon/shepherd/output.h \
	daemon/shepherd/ranks.c daemon/shepherd/ranks.h \
	daemon/shepherd/shepherd.h \
	daemon/shepherd/wireup.c daemon/shepherd/wireup.h
bugle_shepherd_CPPFLAGS = $(AM_CPPFLAGS) $(EVENT_CFLAGS)
bugle_shepherd_LDADD = daemon/libpmi.la util/libprogram.la libclient/libclient.la $(EVENT_LIBS)
