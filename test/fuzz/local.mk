# libFuzzer targets. "make fuzz" runs each for FUZZ_SECONDS, in a tree configured with
#   CC=clang CFLAGS='-g -O1 -fsanitize=fuzzer-no-link,address,undefined'
# To add one, write test/fuzz/NAME.c, list it here and give it the two lines below. The words in
# test/fuzz/NAME.dict, if there is one, help it along. An input that fails is kept as
# test/fuzz/NAME-crash-*, and "test/fuzz/NAME FILE" runs it again.
FUZZERS = \
	test/fuzz/buffer \
	test/fuzz/decoders \
	test/fuzz/hostlist \
	test/fuzz/node \
	test/fuzz/pmi
EXTRA_PROGRAMS += $(FUZZERS)
CLEANFILES += $(FUZZERS)
EXTRA_DIST += test/fuzz/decoders.dict test/fuzz/fuzz.h test/fuzz/hostlist.dict test/fuzz/pmi.dict

FUZZ_SECONDS ?= 5
FUZZ_CFLAGS = $(BASE_CFLAGS) -fsanitize=fuzzer
FUZZ_LIBS = util/libprogram.la rml/librml.la util/libutil.la

test_fuzz_buffer_CFLAGS = $(FUZZ_CFLAGS)
test_fuzz_buffer_LDADD = $(FUZZ_LIBS)

test_fuzz_decoders_CFLAGS = $(FUZZ_CFLAGS)
test_fuzz_decoders_LDADD = libclient/libclient.la

test_fuzz_hostlist_CFLAGS = $(FUZZ_CFLAGS)
test_fuzz_hostlist_LDADD = $(FUZZ_LIBS)

test_fuzz_node_CFLAGS = $(FUZZ_CFLAGS)
test_fuzz_node_LDADD = rml/libnode.la $(FUZZ_LIBS)

test_fuzz_pmi_CFLAGS = $(FUZZ_CFLAGS)
test_fuzz_pmi_LDADD = daemon/libpmi.la $(FUZZ_LIBS)

.PHONY: fuzz
fuzz: $(FUZZERS)
	@set -e; for fuzzer in $(FUZZERS); do \
	    echo "  FUZZ     $$fuzzer"; \
	    words=$(srcdir)/$$fuzzer.dict; \
	    if test -f "$$words"; then set -- -dict="$$words"; else set --; fi; \
	    UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 ./$$fuzzer "$$@" -verbosity=0 \
	        -max_total_time=$(FUZZ_SECONDS) -timeout=60 -print_funcs=0 -print_final_stats=1 \
	        -artifact_prefix=$$fuzzer-; \
	done
