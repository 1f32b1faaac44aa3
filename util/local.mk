noinst_LTLIBRARIES += util/libutil.la
util_libutil_la_SOURCES = \
	util/base.h \
	util/clock.h \
	util/error.c util/error.h \
	util/hex.h \
	util/hostline.c util/hostline.h \
	util/hostlist.c util/hostlist.h \
	util/hostrange.c util/hostrange.h \
	util/list.h \
	util/process.c util/process.h \
	util/settings.c util/settings.h \
	util/table.c util/table.h

# What only the programs use. Some of it exits when memory runs out, which the library must not.
noinst_LTLIBRARIES += util/libprogram.la
util_libprogram_la_SOURCES = \
	util/environment.c util/environment.h \
	util/memory.c util/memory.h
