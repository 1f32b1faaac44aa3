#include "rml/wire.h"

#include "test/unit/memory.h"
#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { SEEDS = 200, TEXT_BYTES = 300 };

/* One of everything that can be written. */
struct record {
    uint32_t u32;
    uint64_t u64;
    int number;
    bugle_name_t name;
    uint8_t bytes[TEXT_BYTES];
    size_t length;
    char texts[3][TEXT_BYTES];
};

static struct record record_of(uint64_t seed)
{
    struct random random = {seed};
    struct record record;
    random_fill(&random, &record, sizeof record);
    record.length %= TEXT_BYTES;
    for (size_t i = 0; i < COUNT_OF(record.texts); i++)
        random_string(&random, record.texts[i], TEXT_BYTES);
    return record;
}

static struct writer written(const struct record *record)
{
    struct writer writer = {0};
    write_u32(&writer, record->u32);
    write_u64(&writer, record->u64);
    write_int(&writer, record->number);
    write_name(&writer, record->name);
    write_bytes(&writer, record->bytes, record->length);
    write_string(&writer, record->texts[0]);
    write_strings(&writer, (const char *[]){record->texts[1], record->texts[2], NULL});
    assert_false(writer.failed);
    return writer;
}

static bool reads_back(struct reader *reader, const struct record *record)
{
    bool same = read_u32(reader) == record->u32;
    same &= read_u64(reader) == record->u64;
    same &= read_int(reader) == record->number;
    same &= name_equal(read_name(reader), record->name);
    struct reader bytes = read_bytes(reader);
    same &= bytes.next && bytes.left == record->length &&
            memcmp(bytes.next, record->bytes, bytes.left) == 0;
    same &= strcmp(read_string(reader), record->texts[0]) == 0;
    const char **strings = read_strings(reader);
    same &= strings && strcmp(strings[0], record->texts[1]) == 0 &&
            strcmp(strings[1], record->texts[2]) == 0 && !strings[2];
    free(strings);
    return same;
}

TEST(what_is_written_reads_back)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct record record = record_of(seed);
        struct writer writer = written(&record);
        struct reader reader = reader_of(writer.bytes, writer.length);
        assert_true(reads_back(&reader, &record));
        assert_false(reader.failed);
        assert_int_equal(reader.left, 0);
        writer_free(&writer);
    }
}

TEST(input_cut_anywhere_fails_the_reader)
{
    struct record record = record_of(0);
    struct writer writer = written(&record);
    for (size_t length = 0; length < writer.length; length++) {
        struct reader reader = reader_of(writer.bytes, length);
        assert_false(reads_back(&reader, &record));
        assert_true(reader.failed);
    }
    writer_free(&writer);
}

TEST(numbers_are_little_endian_with_no_padding)
{
    struct writer writer = {0};
    write_int(&writer, -2);
    write_u64(&writer, 0x0807060504030201U);
    write_name(&writer, (bugle_name_t){.job = 1, .rank = 2});
    static const uint8_t expected[] = {254, 255, 255, 255, 1, 2, 3, 4, 5, 6,
                                       7,   8,   1,   0,   0, 0, 2, 0, 0, 0};
    assert_int_equal(writer.length, sizeof expected);
    assert_memory_equal(writer.bytes, expected, sizeof expected);
    writer_free(&writer);
}

TEST(a_string_must_end_at_its_only_nul)
{
    static const char strings[][6] = {"\0\0\0\0\0", "\2\0\0\0ab", "\2\0\0\0\0"};
    for (size_t i = 0; i < COUNT_OF(strings); i++) {
        struct reader reader = reader_of(strings[i], sizeof strings[i]);
        assert_string_equal(read_string(&reader), "");
        assert_true(reader.failed);
    }
}

TEST(a_count_of_more_than_is_there_fails)
{
    struct reader reader = reader_of("\3\0\0\0abcde", 9);
    assert_int_equal(read_count(&reader, 2), 0);
    assert_true(reader.failed);
}

TEST(consuming_keeps_the_rest)
{
    struct writer writer = {0};
    write_raw(&writer, "abcdef", 6);
    writer_consume(&writer, 2);
    assert_int_equal(writer.length, 4);
    assert_memory_equal(writer.bytes, "cdef", 4);
    writer_free(&writer);
}

TEST(a_writer_that_ran_out_of_memory_writes_no_more)
{
    struct writer writer = {0};
    allocations_left = 0;
    write_u32(&writer, 1);
    allocations_left = SIZE_MAX;
    write_u32(&writer, 2);
    assert_true(writer.failed);
    assert_int_equal(writer.length, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_reads_back),
        cmocka_unit_test(input_cut_anywhere_fails_the_reader),
        cmocka_unit_test(numbers_are_little_endian_with_no_padding),
        cmocka_unit_test(a_string_must_end_at_its_only_nul),
        cmocka_unit_test(a_count_of_more_than_is_there_fails),
        cmocka_unit_test(consuming_keeps_the_rest),
        cmocka_unit_test(a_writer_that_ran_out_of_memory_writes_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
