# Each example is one file, which automake finds by the program's name.
noinst_PROGRAMS += \
	contrib/examples/collector \
	contrib/examples/monitor \
	contrib/examples/workers \
	contrib/examples/farm \
	contrib/examples/ring

contrib_examples_ring_LDADD = libclient/libbugle.la
contrib_examples_ring_LDFLAGS = -no-install

contrib_examples_farm_LDADD = libclient/libbugle.la
contrib_examples_farm_LDFLAGS = -no-install

contrib_examples_collector_LDADD = libclient/libbugle.la
contrib_examples_collector_LDFLAGS = -no-install

contrib_examples_monitor_LDADD = libclient/libbugle.la
contrib_examples_monitor_LDFLAGS = -no-install

contrib_examples_workers_LDADD = libclient/libbugle.la
contrib_examples_workers_LDFLAGS = -no-install
