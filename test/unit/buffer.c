#include <bugle/buffer.h>

#include "test/unit/memory.h"
#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { SEEDS = 100, ITEMS = 100, MAX_ELEMENTS = 40, STRING_BYTES = 24 };

/* Users keep packed buffers in files. These bytes must read the same for ever. */
static const char golden[] = "\x01\xfe"
                             "\x02\xfd\xff"
                             "\x03\xfc\xff\xff\xff"
                             "\x04\xfb\xff\xff\xff\xff\xff\xff\xff"
                             "\x05\x81"
                             "\x06\x01\x02"
                             "\x07\x01\x02\x03\x04"
                             "\x08\x01\x02\x03\x04\x05\x06\x07\x08"
                             "\x09\x01"
                             "\x0a\0\0\xc0\x3f"
                             "\x0b\0\0\0\0\0\0\x04\xc0"
                             "\x0c\x07\0\0\0\x09\0\0\0"
                             "\x0d\x03\0\0\0hi\0"
                             "\x0e\x02\0\0\0\0\xff"
                             "\x0f\x02\0\0\0\x09\0"
                             "\x10\x06\x02\0\0\0\x01\0\0\x01"
                             "\x10\x0d\x02\0\0\0\x02\0\0\0x\0\x01\0\0\0\0";
enum { GOLDEN_BYTES = sizeof golden - 1, GOLDEN_ITEMS = 17 };

static const size_t value_bytes[] = {
    [BUGLE_INT8] = 1,  [BUGLE_INT16] = 2,  [BUGLE_INT32] = 4,  [BUGLE_INT64] = 8,
    [BUGLE_UINT8] = 1, [BUGLE_UINT16] = 2, [BUGLE_UINT32] = 4, [BUGLE_UINT64] = 8,
    [BUGLE_BOOL] = 1,  [BUGLE_FLOAT] = 4,  [BUGLE_DOUBLE] = 8, [BUGLE_NAME] = 8,
};

union values {
    int8_t int8;
    int16_t int16;
    int32_t int32;
    int64_t int64;
    uint8_t uint8;
    uint16_t uint16;
    uint32_t uint32;
    uint64_t uint64;
    bool boolean;
    float single;
    double real;
    bugle_name_t name;
    uint8_t bytes[MAX_ELEMENTS * sizeof(uint64_t)];
    const char *strings[MAX_ELEMENTS];
};

/* An item of any type. One whose element is BUGLE_STRING has its values in `texts`. */
struct sample {
    bugle_item_t is;
    union values values;
    char texts[MAX_ELEMENTS][STRING_BYTES];
};

static bugle_buffer_t *created(void)
{
    bugle_buffer_t *buffer;
    assert_ok(bugle_buffer_create(&buffer));
    return buffer;
}

static bugle_buffer_t *loaded(const void *bytes, size_t length)
{
    bugle_buffer_t *buffer = created();
    assert_ok(
        bugle_buffer_load(buffer, length ? memcpy(malloc(length), bytes, length) : NULL, length));
    return buffer;
}

static void assert_holds(const bugle_buffer_t *buffer, const void *bytes, size_t length)
{
    assert_int_equal(bugle_buffer_length(buffer), length);
    assert_memory_equal(bugle_buffer_data(buffer), bytes, length);
}

static void choose_sample(struct random *random, struct sample *sample)
{
    bugle_type_t type =
        random_one_in(random, 4) ? BUGLE_ARRAY : 1 + random_below(random, BUGLE_BUFFER);
    bugle_type_t element = type == BUGLE_ARRAY ? 1 + random_below(random, BUGLE_STRING) : type;
    size_t count = type > BUGLE_STRING ? random_below(random, MAX_ELEMENTS) : 1;
    random_fill(random, &sample->values, sizeof sample->values);
    for (size_t i = 0; i < count && element == BUGLE_BOOL; i++)
        sample->values.bytes[i] &= 1;
    for (size_t i = 0; i < count && element == BUGLE_STRING; i++) {
        random_string(random, sample->texts[i], STRING_BYTES);
        sample->values.strings[i] = sample->texts[i];
    }
    sample->is =
        (bugle_item_t){type, element, type == BUGLE_STRING ? strlen(sample->texts[0]) : count};
}

static int pack_nested(bugle_buffer_t *buffer, const void *bytes, size_t length)
{
    bugle_buffer_t *inner = loaded(bytes, length);
    int error = bugle_pack_buffer(buffer, inner);
    bugle_buffer_destroy(inner);
    return error;
}

static int pack_any(bugle_buffer_t *buffer, bugle_item_t item, const union values *values)
{
    switch (item.type) {
    case BUGLE_INT8:
        return bugle_pack_int8(buffer, values->int8);
    case BUGLE_INT16:
        return bugle_pack_int16(buffer, values->int16);
    case BUGLE_INT32:
        return bugle_pack_int32(buffer, values->int32);
    case BUGLE_INT64:
        return bugle_pack_int64(buffer, values->int64);
    case BUGLE_UINT8:
        return bugle_pack_uint8(buffer, values->uint8);
    case BUGLE_UINT16:
        return bugle_pack_uint16(buffer, values->uint16);
    case BUGLE_UINT32:
        return bugle_pack_uint32(buffer, values->uint32);
    case BUGLE_UINT64:
        return bugle_pack_uint64(buffer, values->uint64);
    case BUGLE_BOOL:
        return bugle_pack_bool(buffer, values->boolean);
    case BUGLE_FLOAT:
        return bugle_pack_float(buffer, values->single);
    case BUGLE_DOUBLE:
        return bugle_pack_double(buffer, values->real);
    case BUGLE_NAME:
        return bugle_pack_name(buffer, values->name);
    case BUGLE_STRING:
        return bugle_pack_string(buffer, values->strings[0]);
    case BUGLE_BYTES:
        return bugle_pack_bytes(buffer, values->bytes, item.count);
    case BUGLE_BUFFER:
        return pack_nested(buffer, values->bytes, item.count);
    default:
        return bugle_pack_array(buffer, item.element, values, item.count);
    }
}

static int unpack_bytes(bugle_buffer_t *buffer, uint8_t *copy)
{
    const void *bytes;
    size_t length;
    int error = bugle_unpack_bytes(buffer, &bytes, &length);
    if (!error)
        memcpy(copy, bytes, length);
    return error;
}

static int unpack_nested(bugle_buffer_t *buffer, uint8_t *copy)
{
    bugle_buffer_t *inner = NULL;
    int error = bugle_unpack_buffer(buffer, &inner);
    if (bugle_buffer_length(inner))
        memcpy(copy, bugle_buffer_data(inner), bugle_buffer_length(inner));
    bugle_buffer_destroy(inner);
    return error;
}

static int unpack_any(bugle_buffer_t *buffer, bugle_item_t item, union values *values)
{
    switch (item.type) {
    case BUGLE_INT8:
        return bugle_unpack_int8(buffer, &values->int8);
    case BUGLE_INT16:
        return bugle_unpack_int16(buffer, &values->int16);
    case BUGLE_INT32:
        return bugle_unpack_int32(buffer, &values->int32);
    case BUGLE_INT64:
        return bugle_unpack_int64(buffer, &values->int64);
    case BUGLE_UINT8:
        return bugle_unpack_uint8(buffer, &values->uint8);
    case BUGLE_UINT16:
        return bugle_unpack_uint16(buffer, &values->uint16);
    case BUGLE_UINT32:
        return bugle_unpack_uint32(buffer, &values->uint32);
    case BUGLE_UINT64:
        return bugle_unpack_uint64(buffer, &values->uint64);
    case BUGLE_BOOL:
        return bugle_unpack_bool(buffer, &values->boolean);
    case BUGLE_FLOAT:
        return bugle_unpack_float(buffer, &values->single);
    case BUGLE_DOUBLE:
        return bugle_unpack_double(buffer, &values->real);
    case BUGLE_NAME:
        return bugle_unpack_name(buffer, &values->name);
    case BUGLE_STRING:
        return bugle_unpack_string(buffer, &values->strings[0]);
    case BUGLE_BYTES:
        return unpack_bytes(buffer, values->bytes);
    case BUGLE_BUFFER:
        return unpack_nested(buffer, values->bytes);
    default:
        return bugle_unpack_array(buffer, item.element, values, MAX_ELEMENTS, &item.count);
    }
}

static void assert_next_is(bugle_buffer_t *buffer, const struct sample *sample)
{
    bugle_item_t item;
    assert_ok(bugle_buffer_peek(buffer, &item));
    assert_int_equal(item.type, sample->is.type);
    assert_int_equal(item.element, sample->is.element);
    assert_int_equal(item.count, sample->is.count);
    union values values = {0};
    assert_ok(unpack_any(buffer, item, &values));
    if (item.element == BUGLE_STRING) {
        for (size_t i = 0; i < (item.type == BUGLE_ARRAY ? item.count : 1); i++)
            assert_string_equal(values.strings[i], sample->texts[i]);
        return;
    }
    size_t each = item.element < BUGLE_STRING ? value_bytes[item.element] : 1;
    assert_memory_equal(&values, &sample->values, item.count * each);
}

/* Returns the error that stopped it. */
static int copy_items(bugle_buffer_t *to, bugle_buffer_t *from)
{
    bugle_item_t item;
    int error;
    while ((error = bugle_buffer_peek(from, &item)) == 0) {
        union values values = {0};
        assert_ok(unpack_any(from, item, &values));
        assert_ok(pack_any(to, item, &values));
    }
    return error;
}

TEST(the_packed_format_never_changes)
{
    bugle_buffer_t *buffer = created();
    assert_ok(bugle_pack_int8(buffer, -2));
    assert_ok(bugle_pack_int16(buffer, -3));
    assert_ok(bugle_pack_int32(buffer, -4));
    assert_ok(bugle_pack_int64(buffer, -5));
    assert_ok(bugle_pack_uint8(buffer, 0x81));
    assert_ok(bugle_pack_uint16(buffer, 0x0201));
    assert_ok(bugle_pack_uint32(buffer, 0x04030201));
    assert_ok(bugle_pack_uint64(buffer, 0x0807060504030201));
    assert_ok(bugle_pack_bool(buffer, true));
    assert_ok(bugle_pack_float(buffer, 1.5F));
    assert_ok(bugle_pack_double(buffer, -2.5));
    assert_ok(bugle_pack_name(buffer, (bugle_name_t){.job = 7, .rank = 9}));
    assert_ok(bugle_pack_string(buffer, "hi"));
    assert_ok(bugle_pack_bytes(buffer, "\0\xff", 2));
    assert_ok(pack_nested(buffer, "\x09\0", 2));
    assert_ok(bugle_pack_array(buffer, BUGLE_UINT16, (uint16_t[]){1, 256}, 2));
    assert_ok(bugle_pack_array(buffer, BUGLE_STRING, (const char *[]){"x", ""}, 2));
    assert_holds(buffer, golden, GOLDEN_BYTES);
    bugle_buffer_destroy(buffer);
}

TEST(stored_bytes_read_up_to_where_they_were_cut)
{
    size_t clean_ends = 0;
    for (size_t length = 1; length <= GOLDEN_BYTES; length++) {
        bugle_buffer_t *buffer = loaded(golden, length);
        bugle_buffer_t *copy = created();
        int error = copy_items(copy, buffer);
        assert_int_equal(error,
                         bugle_buffer_length(copy) == length ? BUGLE_EEND : BUGLE_EMALFORMED);
        assert_memory_equal(bugle_buffer_data(copy), golden, bugle_buffer_length(copy));
        clean_ends += error == BUGLE_EEND;
        bugle_buffer_destroy(buffer);
        bugle_buffer_destroy(copy);
    }
    assert_int_equal(clean_ends, GOLDEN_ITEMS);
}

TEST(random_items_come_back_and_a_wrong_type_consumes_nothing)
{
    static struct sample samples[ITEMS];
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random random = {seed};
        bugle_buffer_t *buffer = created();
        for (size_t i = 0; i < ITEMS; i++) {
            choose_sample(&random, &samples[i]);
            assert_ok(pack_any(buffer, samples[i].is, &samples[i].values));
        }
        union values unused;
        for (size_t i = 0; i < ITEMS; i++) {
            bugle_item_t other = samples[random_below(&random, ITEMS)].is;
            if (other.type != samples[i].is.type || other.element != samples[i].is.element)
                assert_int_equal(unpack_any(buffer, other, &unused), BUGLE_ETYPE);
            assert_next_is(buffer, &samples[i]);
        }
        assert_int_equal(unpack_any(buffer, samples[0].is, &unused), BUGLE_EEND);
        bugle_buffer_destroy(buffer);
    }
}

TEST(a_wrong_type_is_named_beside_the_right_one)
{
    bugle_buffer_t *buffer = created();
    assert_ok(bugle_pack_array(buffer, BUGLE_DOUBLE, NULL, 0));
    assert_fails(bugle_unpack_int32(buffer, &(int32_t){0}), BUGLE_ETYPE, "double array, not int32");
    bugle_buffer_destroy(buffer);
}

TEST(damaged_items_are_malformed)
{
    static const struct {
        char bytes[12];
        bugle_item_t read_as;
    } cases[] = {
        {"\0", {.type = BUGLE_INT8}},
        {"\x11", {.type = BUGLE_INT8}},
        {"\x09\x02", {.type = BUGLE_BOOL}},
        {"\x0d\0\0\0\0", {.type = BUGLE_STRING}},
        {"\x0d\x02\0\0\0xy", {.type = BUGLE_STRING}},
        {"\x0d\x03\0\0\0x\0\0", {.type = BUGLE_STRING}},
        {"\x0e\xff\xff\xff\xff", {.type = BUGLE_BYTES}},
        {"\x10\x09\x02\0\0\0\x01\x02", {BUGLE_ARRAY, BUGLE_BOOL, 0}},
        {"\x10\x08\0\0\0\x20", {BUGLE_ARRAY, BUGLE_UINT64, 0}},
        {"\x10\x0e\0\0\0\0", {BUGLE_ARRAY, BUGLE_UINT8, 0}},
        {"\x10\x0d\x01\0\0\0\x01\0\0\0x", {BUGLE_ARRAY, BUGLE_STRING, 0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bugle_buffer_t *buffer = loaded(cases[i].bytes, sizeof cases[i].bytes);
        union values unused;
        assert_fails(unpack_any(buffer, cases[i].read_as, &unused), BUGLE_EMALFORMED, "byte 0");
        bugle_buffer_destroy(buffer);
    }
}

TEST(an_array_with_too_little_room_is_measured_and_kept)
{
    bugle_buffer_t *buffer = created();
    assert_ok(bugle_pack_array(buffer, BUGLE_INT32, (int32_t[]){1, 2, 3}, 3));
    int32_t values[3] = {0};
    size_t count = 0;
    assert_int_equal(bugle_unpack_array(buffer, BUGLE_INT32, NULL, 0, &count), BUGLE_ETRUNCATED);
    assert_int_equal(count, 3);
    assert_int_equal(bugle_unpack_array(buffer, BUGLE_INT32, values, 2, &count), BUGLE_ETRUNCATED);
    assert_ok(bugle_unpack_array(buffer, BUGLE_INT32, values, 3, &count));
    assert_int_equal(values[2], 3);
    bugle_buffer_destroy(buffer);
}

/* Here and below, a loaded buffer has no room to spare, so it must grow as it reads itself. */
TEST(a_buffer_packs_into_itself)
{
    bugle_buffer_t *buffer = loaded("\x05\x2a", 2);
    assert_ok(bugle_pack_buffer(buffer, buffer));
    assert_holds(buffer, "\x05\x2a\x0f\x02\0\0\0\x05\x2a", 9);
    bugle_buffer_destroy(buffer);
}

TEST(a_buffer_appends_its_own_unread_items)
{
    bugle_buffer_t *buffer = loaded("\x05\x01\x05\x02", 4);
    assert_ok(bugle_unpack_uint8(buffer, &(uint8_t){0}));
    assert_ok(bugle_buffer_append(buffer, buffer));
    assert_holds(buffer, "\x05\x01\x05\x02\x05\x02", 6);
    bugle_buffer_destroy(buffer);
}

static void pack_four_ways(bugle_buffer_t *buffer, size_t way, const char *string)
{
    if (way == 0)
        assert_ok(bugle_pack_string(buffer, string));
    else if (way == 1)
        assert_ok(bugle_pack_bytes(buffer, string, 2));
    else if (way == 2)
        assert_ok(bugle_pack_array(buffer, BUGLE_UINT8, string, 2));
    else
        assert_ok(bugle_pack_array(buffer, BUGLE_STRING, (const char *[]){string, string}, 2));
}

TEST(what_points_into_a_buffer_packs_into_it)
{
    static const char packed[] = "\x0d\x03\0\0\0hi";
    for (size_t way = 0; way < 4; way++) {
        bugle_buffer_t *buffer = loaded(packed, sizeof packed);
        bugle_buffer_t *expected = loaded(packed, sizeof packed);
        const char *string;
        assert_ok(bugle_unpack_string(buffer, &string));
        pack_four_ways(buffer, way, string);
        pack_four_ways(expected, way, "hi");
        assert_holds(buffer, bugle_buffer_data(expected), bugle_buffer_length(expected));
        bugle_buffer_destroy(buffer);
        bugle_buffer_destroy(expected);
    }
}

TEST(taking_moves_the_bytes_and_the_position)
{
    bugle_buffer_t *buffer = loaded("\x05\x01\x05\x02", 4);
    uint8_t value;
    assert_ok(bugle_unpack_uint8(buffer, &value));
    bugle_buffer_t *taken;
    assert_ok(bugle_buffer_take(buffer, &taken));
    assert_int_equal(bugle_unpack_uint8(buffer, &value), BUGLE_EEND);
    assert_ok(bugle_unpack_uint8(taken, &value));
    assert_int_equal(value, 2);
    bugle_buffer_rewind(taken);
    assert_ok(bugle_unpack_uint8(taken, &value));
    assert_int_equal(value, 1);
    bugle_buffer_destroy(buffer);
    bugle_buffer_destroy(taken);
}

TEST(unloading_hands_over_read_items_too)
{
    bugle_buffer_t *buffer = loaded(golden, GOLDEN_BYTES);
    assert_ok(bugle_unpack_int8(buffer, &(int8_t){0}));
    void *bytes;
    size_t length;
    assert_ok(bugle_buffer_unload(buffer, &bytes, &length));
    assert_int_equal(bugle_buffer_length(buffer), 0);
    assert_ok(bugle_pack_bool(buffer, true));
    assert_ok(bugle_buffer_load(buffer, bytes, length));
    assert_holds(buffer, golden, GOLDEN_BYTES);
    bugle_buffer_destroy(buffer);
}

TEST(clearing_keeps_the_memory)
{
    bugle_buffer_t *buffer = loaded(golden, GOLDEN_BYTES);
    assert_ok(bugle_unpack_int8(buffer, &(int8_t){0}));
    bugle_buffer_clear(buffer);
    allocations = 0;
    assert_ok(bugle_pack_bool(buffer, true));
    assert_int_equal(allocations, 0);
    assert_ok(bugle_unpack_bool(buffer, &(bool){false}));
    bugle_buffer_destroy(buffer);
}

TEST(running_out_of_memory_changes_nothing)
{
    bugle_buffer_t *buffer = loaded("\x0f\x02\0\0\0\x09\x01", 7);
    uint8_t inner[2];
    for (size_t allowed = 0; allowed < 2; allowed++) {
        allocations_left = allowed;
        assert_fails(unpack_nested(buffer, inner), BUGLE_ENOMEM, "no memory");
    }
    assert_fails(bugle_pack_string(buffer, "more"), BUGLE_ENOMEM, "no memory");
    allocations_left = SIZE_MAX;
    assert_ok(bugle_pack_uint8(buffer, 3));
    assert_holds(buffer, "\x0f\x02\0\0\0\x09\x01\x05\x03", 9);
    assert_ok(unpack_nested(buffer, inner));
    bugle_buffer_destroy(buffer);
}

TEST(oversized_arguments_are_refused_unread)
{
    bugle_buffer_t *buffer = loaded("\x05\x01", 2);
    const size_t sizes[] = {BUGLE_MAX_MESSAGE_BYTES - 6, SIZE_MAX / 8 + 1, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_fails(bugle_pack_bytes(buffer, "", sizes[i]), BUGLE_ETOOBIG, "1073741824");
        assert_fails(bugle_pack_array(buffer, BUGLE_INT64, "", sizes[i]), BUGLE_ETOOBIG, "at most");
        assert_fails(bugle_pack_array(buffer, BUGLE_STRING, "", sizes[i]), BUGLE_ETOOBIG,
                     "at most");
    }
    assert_fails(bugle_buffer_load(buffer, &buffer, SIZE_MAX), BUGLE_ETOOBIG, "at most");
    assert_holds(buffer, "\x05\x01", 2);
    bugle_buffer_destroy(buffer);
}

TEST(every_call_refuses_a_null_buffer)
{
    for (bugle_type_t type = BUGLE_INT8; type <= BUGLE_ARRAY; type++) {
        bugle_item_t item = {type, BUGLE_INT8, 1};
        union values values = {.strings = {type == BUGLE_STRING ? "" : NULL}};
        assert_fails(pack_any(NULL, item, &values), BUGLE_EINVAL, "NULL");
        assert_fails(unpack_any(NULL, item, &values), BUGLE_EINVAL, "NULL");
    }
    assert_int_equal(bugle_buffer_create(NULL), BUGLE_EINVAL);
    assert_int_equal(bugle_buffer_take(NULL, &(bugle_buffer_t *){NULL}), BUGLE_EINVAL);
    assert_int_equal(bugle_buffer_load(NULL, NULL, 0), BUGLE_EINVAL);
    assert_int_equal(bugle_buffer_unload(NULL, &(void *){NULL}, &(size_t){0}), BUGLE_EINVAL);
    assert_int_equal(bugle_buffer_append(NULL, NULL), BUGLE_EINVAL);
    assert_int_equal(bugle_buffer_peek(NULL, &(bugle_item_t){0}), BUGLE_EINVAL);
    assert_null(bugle_buffer_data(NULL));
    bugle_buffer_rewind(NULL);
    bugle_buffer_clear(NULL);
}

TEST(bad_arguments_leave_a_buffer_as_it_was)
{
    bugle_buffer_t *buffer = loaded("\x05\x01", 2);
    size_t count;
    const int errors[] = {
        bugle_pack_string(buffer, NULL),
        bugle_pack_bytes(buffer, NULL, 1),
        bugle_pack_buffer(buffer, NULL),
        bugle_pack_array(buffer, BUGLE_INT8, NULL, 1),
        bugle_pack_array(buffer, BUGLE_BYTES, "", 1),
        bugle_pack_array(buffer, BUGLE_STRING, (const char *[]){"a", NULL}, 2),
        bugle_unpack_uint8(buffer, NULL),
        bugle_unpack_string(buffer, NULL),
        bugle_unpack_bytes(buffer, NULL, &count),
        bugle_unpack_buffer(buffer, NULL),
        bugle_unpack_array(buffer, BUGLE_INT8, NULL, 1, &count),
        bugle_unpack_array(buffer, BUGLE_INT8, NULL, 0, NULL),
        bugle_unpack_array(buffer, 99, NULL, 0, &count),
        bugle_buffer_take(buffer, NULL),
        bugle_buffer_load(buffer, NULL, 1),
        bugle_buffer_unload(buffer, NULL, &count),
        bugle_buffer_append(buffer, NULL),
        bugle_buffer_peek(buffer, NULL),
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        assert_int_equal(errors[i], BUGLE_EINVAL);
    assert_holds(buffer, "\x05\x01", 2);
    assert_ok(bugle_unpack_uint8(buffer, &(uint8_t){0}));
    bugle_buffer_destroy(buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_packed_format_never_changes),
        cmocka_unit_test(stored_bytes_read_up_to_where_they_were_cut),
        cmocka_unit_test(random_items_come_back_and_a_wrong_type_consumes_nothing),
        cmocka_unit_test(a_wrong_type_is_named_beside_the_right_one),
        cmocka_unit_test(damaged_items_are_malformed),
        cmocka_unit_test(an_array_with_too_little_room_is_measured_and_kept),
        cmocka_unit_test(a_buffer_packs_into_itself),
        cmocka_unit_test(a_buffer_appends_its_own_unread_items),
        cmocka_unit_test(what_points_into_a_buffer_packs_into_it),
        cmocka_unit_test(taking_moves_the_bytes_and_the_position),
        cmocka_unit_test(unloading_hands_over_read_items_too),
        cmocka_unit_test(clearing_keeps_the_memory),
        cmocka_unit_test(running_out_of_memory_changes_nothing),
        cmocka_unit_test(oversized_arguments_are_refused_unread),
        cmocka_unit_test(every_call_refuses_a_null_buffer),
        cmocka_unit_test(bad_arguments_leave_a_buffer_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
