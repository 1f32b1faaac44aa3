# The simulator: see docs/simulator.md.
check_PROGRAMS += test/sim/sim
TESTS += test/sim/sim
test_sim_sim_SOURCES = \
	test/sim/check.c \
	test/sim/client.c \
	test/sim/dial.c \
	test/sim/faults.c \
	test/sim/heap.c \
	test/sim/host.c \
	test/sim/inspect.c test/sim/inspect.h \
	test/sim/launch.c \
	test/sim/main.c \
	test/sim/port.c \
	test/sim/rank.c \
	test/sim/receive.c \
	test/sim/scenario.c \
	test/sim/send.c \
	test/sim/sim.h \
	test/sim/timer.c \
	test/sim/wire.c
test_sim_sim_CFLAGS = $(BASE_CFLAGS)
test_sim_sim_LDADD = rml/libnode.la util/libprogram.la rml/librml.la util/libutil.la
test_sim_sim_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,--wrap=strdup,--wrap=free
