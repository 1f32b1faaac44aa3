#include "rml/record.h"

#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { SEEDS = 100, MESSAGE_BYTES = 4 * FRAGMENT_BYTES };

static void assert_head(struct fragment fragment, const char *golden, size_t length)
{
    uint8_t head[FIRST_HEAD_BYTES];
    assert_int_equal(fragment_store_head(head, &fragment) - head, length);
    assert_memory_equal(head, golden, length);
}

TEST(message_records_have_fixed_bytes)
{
    const uint64_t tag = 0x1817161514131211, serial = 0x2827262524232221;
    assert_head(fragment_at(tag, serial, 0x102, 0),
                "\x01\x0a\x01\x00\x11\x12\x13\x14\x15\x16\x17\x18", 12);
    assert_head(fragment_at(tag, serial, 0x34333231, 0),
                "\x02\xfc\x3f\x00\x11\x12\x13\x14\x15\x16\x17\x18"
                "\x21\x22\x23\x24\x25\x26\x27\x28\x31\x32\x33\x34",
                24);
    assert_head(fragment_at(tag, serial, 0x10203, 0x10000), "\x03\x03\x02\x00", 4);
}

TEST(a_note_has_fixed_bytes_and_loads_back)
{
    const struct note note = {
        NOTICE_CREDIT, {0x14131211, 0x18171615}, 0x2827262524232221, 0x3837363534333231};
    uint8_t bytes[NOTE_BYTES];
    note_store(bytes, &note);
    assert_memory_equal(bytes,
                        "\x21\x18\x00\x00\x11\x12\x13\x14\x15\x16\x17\x18"
                        "\x21\x22\x23\x24\x25\x26\x27\x28\x31\x32\x33\x34\x35\x36\x37\x38",
                        NOTE_BYTES);
    struct note loaded = note_load(bytes);
    assert_int_equal(loaded.type, note.type);
    assert_true(name_equal(loaded.peer, note.peer));
    assert_int_equal(loaded.first, note.first);
    assert_int_equal(loaded.second, note.second);
}

static void assert_round_trip(struct random *random, size_t total)
{
    static uint8_t message[MESSAGE_BYTES], record[RECORD_MAX_BYTES];
    uint64_t tag = random_next(random), serial = random_next(random);
    size_t done = 0;
    random_fill(random, message, total);
    do {
        struct fragment stored = fragment_at(tag, serial, total, done), loaded = {0};
        assert_true(fragment_head_bytes(stored.type) + stored.length <= RECORD_MAX_BYTES);
        uint8_t *end = mempcpy(fragment_store_head(record, &stored), message + done, stored.length);
        assert_int_equal(fragment_load(&loaded, record, sizeof record), end - record);
        assert_int_equal(loaded.type == RECORD_MORE, done > 0);
        assert_int_equal(loaded.type == RECORD_WHOLE, loaded.length == total);
        assert_true(done || (loaded.tag == tag && loaded.total == total));
        assert_true(loaded.type != RECORD_FIRST || loaded.serial == serial);
        assert_memory_equal(loaded.bytes, message + done, loaded.length);
        done += loaded.length;
    } while (done < total);
    assert_int_equal(done, total);
}

TEST(a_message_of_any_length_comes_back_from_its_records)
{
    struct random random = {0};
    for (size_t edge = 0; edge < MESSAGE_BYTES; edge += FRAGMENT_BYTES)
        for (size_t total = edge - (edge > 0); total <= edge + 1; total++)
            assert_round_trip(&random, total);
    for (int i = 0; i < SEEDS; i++)
        assert_round_trip(&random, random_below(&random, MESSAGE_BYTES));
}

TEST(a_record_that_is_cut_short_is_refused)
{
    uint8_t record[FIRST_HEAD_BYTES + 5] = {0};
    struct fragment loaded;
    for (unsigned type = RECORD_WHOLE; type <= RECORD_MORE; type++) {
        size_t span = fragment_head_bytes(type) + 5;
        fragment_store_head(record, &(struct fragment){.type = type, .total = 9, .length = 5});
        for (size_t length = 0; length <= span; length++)
            assert_int_equal(fragment_load(&loaded, record, length), length == span ? span : 0);
    }
}

TEST(a_record_of_another_type_or_shorter_than_its_head_is_refused)
{
    uint8_t record[FIRST_HEAD_BYTES] = {0};
    const size_t heads[UINT8_MAX + 1] = {
        [RECORD_WHOLE] = 12, [RECORD_FIRST] = 24, [RECORD_MORE] = 4};
    struct fragment loaded;
    for (unsigned type = 0; type <= UINT8_MAX; type++)
        for (size_t span = HEADER_BYTES; span <= sizeof record; span++) {
            store_header(record, type, span - HEADER_BYTES);
            assert_int_equal(fragment_load(&loaded, record, sizeof record),
                             heads[type] && span >= heads[type] ? span : 0);
        }
}

static bool first_record_loads(size_t length, size_t total)
{
    uint8_t record[RECORD_MAX_BYTES];
    struct fragment fragment = {.type = RECORD_FIRST, .total = total, .length = length};
    fragment_store_head(record, &fragment);
    return fragment_load(&fragment, record, sizeof record);
}

TEST(a_first_record_with_an_impossible_total_is_refused)
{
    assert_true(first_record_loads(10, 11));
    assert_false(first_record_loads(10, 9));
    assert_true(first_record_loads(10, BUGLE_MAX_MESSAGE_BYTES));
    assert_false(first_record_loads(10, (size_t)BUGLE_MAX_MESSAGE_BYTES + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(message_records_have_fixed_bytes),
        cmocka_unit_test(a_note_has_fixed_bytes_and_loads_back),
        cmocka_unit_test(a_message_of_any_length_comes_back_from_its_records),
        cmocka_unit_test(a_record_that_is_cut_short_is_refused),
        cmocka_unit_test(a_record_of_another_type_or_shorter_than_its_head_is_refused),
        cmocka_unit_test(a_first_record_with_an_impossible_total_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
