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

bin_PROGRAMS += bugle-shepherd
bugle_shepherd_SOURCES = \
	daemon/shepherd/input.c daemon/shepherd/input.h \
	daemon/shepherd/main.c \
	daemon/shepherd/output.c daemon/shepherd/output.h \
	daemon/shepherd/ranks.c daemon/shepherd/ranks.h \
	daemon/shepherd/shepherd.h
bugle_shepherd_CPPFLAGS = $(AM_CPPFLAGS) $(EVENT_CFLAGS)
bugle_shepherd_LDADD = util/libprogram.la libclient/libclient.la $(EVENT_LIBS)
