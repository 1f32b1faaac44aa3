# Tests of healing, overload, spawning and the daemon's guards.
FAULT_TESTS = \
	test/system/guards.bats \
	test/system/healing.bats \
	test/system/jobs.bats \
	test/system/network.bats \
	test/system/overload.bats \
	test/system/resizing.bats
TESTS += $(FAULT_TESTS)
EXTRA_DIST += $(FAULT_TESTS) test/system/faults.bash

check_PROGRAMS += test/system/faults/jobs test/system/faults/misfit test/system/faults/traffic
FAULT_SOURCES = test/system/faults/scenario.c test/system/faults/scenario.h

test_system_faults_jobs_SOURCES = test/system/faults/jobs.c $(FAULT_SOURCES)
test_system_faults_jobs_LDADD = libclient/libbugle.la
test_system_faults_jobs_LDFLAGS = -no-install

test_system_faults_misfit_SOURCES = test/system/faults/misfit.c $(FAULT_SOURCES)
test_system_faults_misfit_LDADD = libclient/libclient.la

test_system_faults_traffic_SOURCES = test/system/faults/traffic.c $(FAULT_SOURCES)
test_system_faults_traffic_LDADD = libclient/libbugle.la
test_system_faults_traffic_LDFLAGS = -no-install
