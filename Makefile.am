# One non-recursive build. Each folder lists its own files in a local.mk.

ACLOCAL_AMFLAGS = -I build-aux
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/include
# Tests are built with BASE_CFLAGS, and everything else with AM_CFLAGS.
BASE_CFLAGS = -std=c17 -pthread -Wall -Wextra -fno-semantic-interposition
AM_CFLAGS = $(BASE_CFLAGS) $(STRICT_CFLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LTLIBRARIES =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE CHANGELOG.md README.md docs

pkginclude_HEADERS = \
	include/bugle/buffer.h \
	include/bugle/bugle.h \
	include/bugle/directory.h \
	include/bugle/jobs.h \
	include/bugle/types.h

include util/local.mk
include rml/local.mk
include oob/local.mk
include libclient/local.mk
include daemon/local.mk
include cli/local.mk
include contrib/local.mk
include contrib/examples/local.mk
include test/unit/local.mk
include test/sim/local.mk
include test/system/local.mk
