#include "rml/frame.h"

#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { SEEDS = 300 };

struct stored {
    struct frame frame;
    struct targets targets;
    size_t length;
    uint8_t bytes[FRAME_HEAD_MAX_BYTES + RUN_MAX_BYTES + 1];
};

static struct stored stored; /* too big for a small stack */

/* The payload is whatever lies after the head. */
static void store(void)
{
    frame_aim(&stored.frame, &stored.targets);
    stored.length = frame_store_head(stored.bytes, &stored.frame) + stored.frame.length;
}

static void store_small_frame(void)
{
    stored.frame = (struct frame){.type = FRAME_DATA};
    stored.targets.count = 0;
    targets_add(&stored.targets, 3);
    targets_add(&stored.targets, 7);
    store();
}

static void store_random_frame(uint64_t seed)
{
    struct random random = {seed};
    random_fill(&random, &stored.frame, sizeof stored.frame);
    stored.frame.type = random_one_in(&random, 2) ? FRAME_DATA : FRAME_ACK;
    stored.frame.origin %= MAX_DAEMONS;
    stored.frame.length %= RUN_MAX_BYTES + 1;
    stored.targets.count = 0;
    for (uint32_t left = 1 + random_below(&random, FRAME_MAX_RANGES), daemon = 0; left; left--)
        assert_true(targets_add(&stored.targets, daemon += 1 + random_below(&random, 3)));
    store();
}

/* From a copy of just that length, so that a sanitizer sees any read past it. */
static bool loads(size_t length)
{
    struct frame frame;
    uint8_t *copy = memcpy(malloc(MAX(length, 1)), stored.bytes, length);
    bool loaded = frame_load(&frame, copy, length);
    free(copy);
    return loaded;
}

static bool loads_with_ranges(uint32_t first, uint32_t last, uint32_t next_first,
                              uint32_t next_last)
{
    const uint32_t ends[] = {first, last, next_first, next_last};
    store_small_frame();
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        store32(stored.bytes + ROUTED_HEAD_BYTES + i * sizeof *ends, ends[i]);
    return loads(stored.length);
}

TEST(a_frame_has_fixed_bytes)
{
    static const char golden[] = "\x10\x37\x01\x00"                 /* type, body length */
                                 "\x01\x02\x00\x00"                 /* origin */
                                 "\x11\x12\x13\x14\x15\x16\x17\x18" /* from */
                                 "\x21\x22\x23\x24\x25\x26\x27\x28" /* to */
                                 "\x31\x32\x33\x34\x35\x36\x37\x38" /* offset */
                                 "\x41\x42\x43\x44\x45\x46\x47\x48" /* limit */
                                 "\x01\x00\x00\x00"                 /* flags */
                                 "\x01\x00\x00\x00"                 /* ranges */
                                 "\x05\x01\x00\x00\x06\x01\x00\x00";
    stored.frame = (struct frame){.type = FRAME_DATA,
                                  .flags = DATA_ACK_NOW,
                                  .origin = 0x201,
                                  .from = {0x14131211, 0x18171615},
                                  .to = {0x24232221, 0x28272625},
                                  .offset = 0x3837363534333231,
                                  .limit = 0x4847464544434241,
                                  .length = 0x103};
    stored.targets.count = 0;
    targets_add(&stored.targets, 0x105);
    targets_add(&stored.targets, 0x106);
    store();
    assert_int_equal(stored.length - stored.frame.length, sizeof golden - 1);
    assert_memory_equal(stored.bytes, golden, sizeof golden - 1);
}

TEST(a_frame_loads_as_it_was_stored)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct frame frame;
        store_random_frame(seed);
        assert_int_equal(header_span(load32(stored.bytes)), stored.length);
        assert_true(frame_load(&frame, stored.bytes, stored.length));
        assert_int_equal(frame.type, stored.frame.type);
        assert_int_equal(frame.flags, stored.frame.flags);
        assert_int_equal(frame.origin, stored.frame.origin);
        assert_true(name_equal(frame.from, stored.frame.from));
        assert_true(name_equal(frame.to, stored.frame.to));
        assert_int_equal(frame.offset, stored.frame.offset);
        assert_int_equal(frame.limit, stored.frame.limit);
        assert_int_equal(frame.range_count, stored.targets.count);
        assert_memory_equal(frame.ranges, stored.targets.ranges,
                            (size_t)frame.range_count * RANGE_BYTES);
        assert_int_equal(frame.length, stored.frame.length);
        assert_ptr_equal(frame.payload + frame.length, stored.bytes + stored.length);
    }
}

TEST(a_frame_cut_within_its_head_is_refused)
{
    store_small_frame();
    for (size_t length = 0; length <= stored.length; length++)
        assert_int_equal(loads(length), length == stored.length);
}

TEST(only_data_and_acknowledgements_are_routed)
{
    store_small_frame();
    for (unsigned type = 0; type <= UINT8_MAX; type++) {
        stored.bytes[0] = (uint8_t)type;
        assert_int_equal(loads(stored.length), type == FRAME_DATA || type == FRAME_ACK);
    }
}

TEST(a_frame_past_a_limit_is_refused)
{
    for (unsigned excess = 0; excess <= 1; excess++) {
        store_small_frame();
        assert_int_equal(loads(stored.length + RUN_MAX_BYTES + excess), !excess);
        stored.frame.origin = MAX_DAEMONS - 1 + excess;
        store();
        assert_int_equal(loads(stored.length), !excess);
    }
}

TEST(a_frame_needs_at_least_one_range_and_no_more_than_fit)
{
    const uint32_t counts[] = {0, 1, FRAME_MAX_RANGES, FRAME_MAX_RANGES + 1, 1U << 29, UINT32_MAX};
    store_small_frame();
    for (size_t i = 0; i < 2 * (size_t)(FRAME_MAX_RANGES + 1); i++)
        store32(stored.bytes + ROUTED_HEAD_BYTES + i * 4, (uint32_t)i);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        store32(stored.bytes + ROUTED_HEAD_BYTES - 4, counts[i]);
        assert_int_equal(loads(FRAME_HEAD_MAX_BYTES + RANGE_BYTES),
                         counts[i] >= 1 && counts[i] <= FRAME_MAX_RANGES);
    }
}

TEST(ranges_must_rise_and_name_possible_daemons)
{
    assert_true(loads_with_ranges(0, 0, 1, MAX_DAEMONS - 1));
    assert_false(loads_with_ranges(0, 0, 1, MAX_DAEMONS));
    assert_false(loads_with_ranges(2, 1, 5, 6));
    assert_false(loads_with_ranges(1, 5, 5, 6));
    assert_false(loads_with_ranges(5, 6, 1, 2));
}

TEST(full_targets_take_only_a_neighbour_of_the_last)
{
    struct targets targets = {0};
    const uint32_t last = 2 * (FRAME_MAX_RANGES - 1);
    for (uint32_t daemon = 0; daemon <= last; daemon += 2)
        assert_true(targets_add(&targets, daemon));
    assert_false(targets_add(&targets, last + 2));
    assert_true(targets_add(&targets, last + 1));
    assert_int_equal(targets.count, FRAME_MAX_RANGES);
    assert_int_equal(range_first(targets.ranges, FRAME_MAX_RANGES - 1), last);
    assert_int_equal(range_last(targets.ranges, FRAME_MAX_RANGES - 1), last + 1);
}

TEST(a_hello_has_fixed_bytes_and_loads_only_when_whole)
{
    uint8_t bytes[HELLO_BYTES];
    struct hello hello = {0x04030201, 0x1211, 0x2827262524232221}, loaded;
    hello_store(bytes, &hello);
    assert_memory_equal(bytes,
                        "\x01\x10\x00\x00\x01\x02\x03\x04\x11\x12\x00\x00"
                        "\x21\x22\x23\x24\x25\x26\x27\x28",
                        HELLO_BYTES);
    hello.version = PROTOCOL_VERSION;
    hello_store(bytes, &hello);
    for (size_t length = 0; length <= HELLO_BYTES; length++)
        assert_int_equal(hello_load(&loaded, bytes, length), length == HELLO_BYTES);
    assert_memory_equal(&loaded, &hello, sizeof hello);
}

TEST(a_hello_of_another_type_or_an_impossible_daemon_is_refused)
{
    uint8_t bytes[HELLO_BYTES];
    struct hello loaded;
    hello_store(bytes, &(struct hello){PROTOCOL_VERSION, MAX_DAEMONS, 0});
    assert_false(hello_load(&loaded, bytes, sizeof bytes));
    hello_store(bytes, &(struct hello){PROTOCOL_VERSION, 1, 0});
    bytes[0] = FRAME_BEAT;
    assert_false(hello_load(&loaded, bytes, sizeof bytes));
}

TEST(the_version_of_a_foreign_hello_is_read_whatever_follows)
{
    uint8_t bytes[HELLO_BYTES];
    struct hello loaded;
    hello_store(bytes, &(struct hello){PROTOCOL_VERSION + 1, UINT32_MAX, 0});
    for (size_t length = HEADER_BYTES + 4; length <= HELLO_BYTES; length++) {
        assert_true(hello_load(&loaded, bytes, length));
        assert_int_equal(loaded.version, PROTOCOL_VERSION + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_has_fixed_bytes),
        cmocka_unit_test(a_frame_loads_as_it_was_stored),
        cmocka_unit_test(a_frame_cut_within_its_head_is_refused),
        cmocka_unit_test(only_data_and_acknowledgements_are_routed),
        cmocka_unit_test(a_frame_past_a_limit_is_refused),
        cmocka_unit_test(a_frame_needs_at_least_one_range_and_no_more_than_fit),
        cmocka_unit_test(ranges_must_rise_and_name_possible_daemons),
        cmocka_unit_test(full_targets_take_only_a_neighbour_of_the_last),
        cmocka_unit_test(a_hello_has_fixed_bytes_and_loads_only_when_whole),
        cmocka_unit_test(a_hello_of_another_type_or_an_impossible_daemon_is_refused),
        cmocka_unit_test(the_version_of_a_foreign_hello_is_read_whatever_follows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
