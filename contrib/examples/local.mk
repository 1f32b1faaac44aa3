# Each example is one file, which automake finds by the program's name.
noinst_PROGRAMS += \
	contrib/examples/farm \
	contrib/examples/ring

contrib_examples_ring_LDADD = libclient/libbugle.la
contrib_examples_ring_LDFLAGS = -no-install

contrib_examples_farm_LDADD = libclient/libbugle.la
contrib_examples_farm_LDFLAGS = -no-install
