# Each test is one file, which automake finds by the program's name.
UNIT_TESTS = \
	test/unit/buffer \
	test/unit/frame \
	test/unit/hostlist \
	test/unit/layout \
	test/unit/match \
	test/unit/match_cost \
	test/unit/port \
	test/unit/queue \
	test/unit/record \
	test/unit/settings \
	test/unit/table \
	test/unit/tree \
	test/unit/wire
check_PROGRAMS += $(UNIT_TESTS)
TESTS += $(UNIT_TESTS)
EXTRA_DIST += test/unit/memory.h test/unit/random.h test/unit/unit.h

UNIT_CFLAGS = $(BASE_CFLAGS) $(CMOCKA_CFLAGS)
UNIT_LIBS = util/libprogram.la rml/librml.la util/libutil.la $(CMOCKA_LIBS)
# For the tests that include memory.h.
WRAP_MEMORY = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup

test_unit_buffer_CFLAGS = $(UNIT_CFLAGS)
test_unit_buffer_LDADD = $(UNIT_LIBS)
test_unit_buffer_LDFLAGS = $(WRAP_MEMORY)

test_unit_frame_CFLAGS = $(UNIT_CFLAGS)
test_unit_frame_LDADD = $(UNIT_LIBS)

test_unit_hostlist_CFLAGS = $(UNIT_CFLAGS)
test_unit_hostlist_LDADD = $(UNIT_LIBS)
test_unit_hostlist_LDFLAGS = $(WRAP_MEMORY)

test_unit_layout_CFLAGS = $(UNIT_CFLAGS)
test_unit_layout_LDADD = $(UNIT_LIBS)

test_unit_match_CFLAGS = $(UNIT_CFLAGS)
test_unit_match_LDADD = $(UNIT_LIBS)
test_unit_match_LDFLAGS = $(WRAP_MEMORY)

test_unit_match_cost_CFLAGS = $(UNIT_CFLAGS)
test_unit_match_cost_LDADD = test/unit/libcounted.la $(UNIT_LIBS)
test_unit_match_cost_LDFLAGS = $(WRAP_MEMORY)

test_unit_port_CFLAGS = $(UNIT_CFLAGS)
test_unit_port_LDADD = oob/liblocal.la $(UNIT_LIBS)

test_unit_queue_CFLAGS = $(UNIT_CFLAGS)
test_unit_queue_LDADD = rml/libnode.la $(UNIT_LIBS)

test_unit_record_CFLAGS = $(UNIT_CFLAGS)
test_unit_record_LDADD = $(UNIT_LIBS)

test_unit_settings_CFLAGS = $(UNIT_CFLAGS)
test_unit_settings_LDADD = $(UNIT_LIBS)

test_unit_table_CFLAGS = $(UNIT_CFLAGS)
test_unit_table_LDADD = $(UNIT_LIBS)
test_unit_table_LDFLAGS = $(WRAP_MEMORY)

test_unit_tree_CFLAGS = $(UNIT_CFLAGS)
test_unit_tree_LDADD = $(UNIT_LIBS)

test_unit_wire_CFLAGS = $(UNIT_CFLAGS)
test_unit_wire_LDADD = $(UNIT_LIBS)
test_unit_wire_LDFLAGS = $(WRAP_MEMORY)

# A matcher that reports each basic block that it runs, for match_cost.
check_LTLIBRARIES = test/unit/libcounted.la
test_unit_libcounted_la_SOURCES = rml/match.c util/table.c
test_unit_libcounted_la_CFLAGS = $(BASE_CFLAGS) -fsanitize-coverage=trace-pc

include test/fuzz/local.mk
