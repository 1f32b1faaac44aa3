noinst_LTLIBRARIES += util/libutil.la
util_libutil_la_SOURCES = \
	util/base.h \
	util/error.c util/error.h \
	util/hostline.c util/hostline.h \
	util/hostrange.c util/hostrange.h \
	util/list.h \
	util/table.c util/table.h
