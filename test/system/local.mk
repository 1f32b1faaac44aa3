# System tests: bats files that drive real daemons. To run one by hand, from the build directory:
#   make check TESTS=test/system/NAME.bats
#   BUILD_DIR=$PWD bats SOURCE/test/system/NAME.bats --filter 'part of a name'
TEST_EXTENSIONS = .bats
BATS_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
BATS_LOG_COMPILER = env BUILD_DIR='$(abs_top_builddir)' bats
AM_BATS_LOG_FLAGS = --tap --print-output-on-failure

SYSTEM_TESTS = \
	test/system/callbacks.bats \
	test/system/examples.bats \
	test/system/flow.bats \
	test/system/messages.bats \
	test/system/opening.bats \
	test/system/wireup.bats
TESTS += $(SYSTEM_TESTS)
EXTRA_DIST += $(SYSTEM_TESTS) test/system/helpers.bash test/system/api/scenario.bash

check_PROGRAMS += test/system/api/scenario
test_system_api_scenario_SOURCES = \
	test/system/api/broadcast.c \
	test/system/api/callbacks.c \
	test/system/api/directory.c \
	test/system/api/exits.c \
	test/system/api/flow.c \
	test/system/api/forms.c \
	test/system/api/loop.c \
	test/system/api/matching.c \
	test/system/api/misuse.c \
	test/system/api/opening.c \
	test/system/api/scenario.c test/system/api/scenario.h \
	test/system/api/threads.c \
	test/system/api/timeouts.c \
	test/system/api/wireup.c
test_system_api_scenario_CFLAGS = $(BASE_CFLAGS)
test_system_api_scenario_LDADD = libclient/libbugle.la
test_system_api_scenario_LDFLAGS = -no-install

include test/system/launch.mk
include test/system/faults.mk
