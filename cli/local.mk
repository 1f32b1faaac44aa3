bin_PROGRAMS += bugle
bugle_SOURCES = \
	cli/command.c cli/command.h \
	cli/console.c cli/console.h \
	cli/drain.c \
	cli/grow.c \
	cli/hosts.c \
	cli/instance.c cli/instance.h \
	cli/keyfile.c cli/keyfile.h \
	cli/keygen.c \
	cli/main.c \
	cli/plan.c cli/plan.h \
	cli/roll.c cli/roll.h \
	cli/run.c \
	cli/start.c \
	cli/status.c \
	cli/stop.c
bugle_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
bugle_LDADD = util/libprogram.la libclient/libclient.la $(JANSSON_LIBS)

install-exec-hook:
	cd '$(DESTDIR)$(bindir)' && rm -f buglerun && $(LN_S) bugle buglerun

uninstall-hook:
	rm -f '$(DESTDIR)$(bindir)/buglerun'
