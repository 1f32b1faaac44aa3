# Tests of the commands.
LAUNCH_TESTS = \
	test/system/ending.bats \
	test/system/install.bats \
	test/system/instance.bats \
	test/system/pmi.bats \
	test/system/run.bats \
	test/system/ssh.bats \
	test/system/streams.bats
TESTS += $(LAUNCH_TESTS)
EXTRA_DIST += $(LAUNCH_TESTS) test/system/launch.bash test/system/pmi
