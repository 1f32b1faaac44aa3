EXTRA_DIST += contrib/cluster contrib/cluster-ssh contrib/setup

# contrib/bench/run builds the peers' programs, so that "make" needs none of their libraries.
EXTRA_DIST += \
	contrib/bench/faults \
	contrib/bench/prrte.c \
	contrib/bench/report.awk \
	contrib/bench/run \
	contrib/bench/trial \
	contrib/bench/zeromq.c
CLEANFILES += contrib/bench/prrte.so contrib/bench/samples contrib/bench/zeromq

noinst_PROGRAMS += contrib/bench/rml
contrib_bench_rml_SOURCES = contrib/bench/rml.c contrib/bench/measure.c contrib/bench/measure.h
contrib_bench_rml_LDADD = libclient/libbugle.la
contrib_bench_rml_LDFLAGS = -no-install

noinst_PROGRAMS += contrib/bench/patterns
contrib_bench_patterns_LDADD = libclient/libbugle.la
contrib_bench_patterns_LDFLAGS = -no-install

noinst_PROGRAMS += contrib/bench/strain
contrib_bench_strain_LDADD = libclient/libbugle.la
contrib_bench_strain_LDFLAGS = -no-install
