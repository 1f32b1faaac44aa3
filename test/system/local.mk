# System tests: bats files that drive real daemons. To run one by hand, from the build directory:
#   make check TESTS=test/system/NAME.bats
#   BUILD_DIR=$PWD bats SOURCE/test/system/NAME.bats --filter 'part of a name'
TEST_EXTENSIONS = .bats
BATS_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
BATS_LOG_COMPILER = env BUILD_DIR='$(abs_top_builddir)' bats
AM_BATS_LOG_FLAGS = --tap --print-output-on-failure

SYSTEM_TESTS = \
	test/system/examples.bats
TESTS += $(SYSTEM_TESTS)
EXTRA_DIST += $(SYSTEM_TESTS) test/system/helpers.bash

include test/system/launch.mk
include test/system/faults.mk
