# Each example is one file, which automake finds by the program's name.
noinst_PROGRAMS += \
	contrib/examples/ring

contrib_examples_ring_LDADD = libclient/libbugle.la
contrib_examples_ring_LDFLAGS = -no-install
