/* Reads a buffer's items. The bytes may come from anywhere, so each item is checked whole before
 * any of it is stored or consumed. */
#include "rml/buffer.h"
#include "rml/item.h"

/* The next item, found to be sound. */
struct item {
    bugle_item_t is;
    struct reader body; /* what follows its types and its length or count */
    size_t end;
};

static bool are_bools(const uint8_t *bytes, size_t count)
{
    uint8_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= bytes[i];
    return bits <= 1;
}

static bugle_type_t read_type(struct reader *reader)
{
    const uint8_t *byte = read_raw(reader, ITEM_TYPE_BYTES);
    return byte ? *byte : 0;
}

static void read_values(struct reader *reader, struct item *item)
{
    size_t length = item->is.count * item_types[item->is.element].bytes;
    item->body = reader_of(read_raw(reader, length), length);
    if (!reader->failed && item->is.element == BUGLE_BOOL)
        reader->failed = !are_bools(item->body.next, length);
}

static void read_array(struct reader *reader, struct item *item)
{
    item->is.element = read_type(reader);
    if (!is_element_type(item->is.element)) {
        reader->failed = true;
    } else if (item->is.element != BUGLE_STRING) {
        item->is.count = read_count(reader, item_types[item->is.element].bytes);
        read_values(reader, item);
    } else {
        item->is.count = read_count(reader, ITEM_LENGTH_BYTES + 1);
        item->body = *reader;
        for (size_t i = 0; i < item->is.count && !reader->failed; i++)
            read_string(reader);
    }
}

static void read_body(struct reader *reader, struct item *item)
{
    switch (item->is.type) {
    case BUGLE_STRING: {
        const char *string = read_string(reader);
        item->is.count = strlen(string);
        item->body = reader_of(string, item->is.count);
        break;
    }
    case BUGLE_BYTES:
    case BUGLE_BUFFER:
        item->body = read_bytes(reader);
        item->is.count = item->body.left;
        break;
    case BUGLE_ARRAY:
        read_array(reader, item);
        break;
    default:
        read_values(reader, item);
    }
}

static int next_item(const bugle_buffer_t *buffer, struct item *item)
{
    if (!buffer)
        return fail_null("the buffer");
    size_t position = buffer->position;
    size_t length = buffer->packed.length;
    if (position >= length)
        return fail_plainly(BUGLE_EEND);
    struct reader reader = reader_of(buffer->packed.bytes + position, length - position);
    bugle_type_t type = read_type(&reader);
    if (!is_item_type(type))
        return fail(BUGLE_EMALFORMED, "byte %zu of the buffer is %d, which is no item's type",
                    position, (int)type);
    *item = (struct item){.is = {.type = type, .element = type, .count = 1}};
    read_body(&reader, item);
    if (reader.failed)
        return fail(BUGLE_EMALFORMED, "the %s item at byte %zu of %zu is cut short or damaged",
                    item_types[type].name, position, length);
    item->end = length - reader.left;
    return 0;
}

static const char *array_suffix(bugle_type_t type)
{
    return type == BUGLE_ARRAY ? " array" : "";
}

static int expect_item(const bugle_buffer_t *buffer, bugle_type_t type, bugle_type_t element,
                       struct item *item)
{
    int error = next_item(buffer, item);
    if (error || (item->is.type == type && item->is.element == element))
        return error;
    return fail(BUGLE_ETYPE, "the item at byte %zu of the buffer has type %s%s, not %s%s",
                buffer->position, item_types[item->is.element].name, array_suffix(item->is.type),
                item_types[element].name, array_suffix(type));
}

int bugle_buffer_peek(const bugle_buffer_t *buffer, bugle_item_t *item)
{
    if (!item)
        return fail_null("the place for the item's description");
    struct item next;
    int error = next_item(buffer, &next);
    if (!error)
        *item = next.is;
    return error;
}

static inline bool is_scalar_next(const bugle_buffer_t *buffer, bugle_type_t type)
{
    if (buffer->packed.length - buffer->position < ITEM_TYPE_BYTES + item_types[type].bytes)
        return false;
    const uint8_t *next = buffer->packed.bytes + buffer->position;
    return next[0] == type && (type != BUGLE_BOOL || are_bools(next + ITEM_TYPE_BYTES, 1));
}

__attribute__((cold)) static int explain_no_scalar(const bugle_buffer_t *buffer, bugle_type_t type)
{
    struct item item;
    return expect_item(buffer, type, type, &item);
}

/* Scalars are most of what is unpacked, so they go through the general reader only to fail. */
__attribute__((always_inline)) static inline int unpack_scalar(bugle_buffer_t *buffer,
                                                               bugle_type_t type, void *value)
{
    if (!value)
        return fail_null("the place for the value");
    if (!buffer || !is_scalar_next(buffer, type))
        return explain_no_scalar(buffer, type);
    const uint8_t *packed = buffer->packed.bytes + buffer->position + ITEM_TYPE_BYTES;
    buffer->position += ITEM_TYPE_BYTES + item_types[type].bytes;
    copy_values(value, packed, type, 1);
    return 0;
}

int bugle_unpack_int8(bugle_buffer_t *buffer, int8_t *value)
{
    return unpack_scalar(buffer, BUGLE_INT8, value);
}

int bugle_unpack_int16(bugle_buffer_t *buffer, int16_t *value)
{
    return unpack_scalar(buffer, BUGLE_INT16, value);
}

int bugle_unpack_int32(bugle_buffer_t *buffer, int32_t *value)
{
    return unpack_scalar(buffer, BUGLE_INT32, value);
}

int bugle_unpack_int64(bugle_buffer_t *buffer, int64_t *value)
{
    return unpack_scalar(buffer, BUGLE_INT64, value);
}

int bugle_unpack_uint8(bugle_buffer_t *buffer, uint8_t *value)
{
    return unpack_scalar(buffer, BUGLE_UINT8, value);
}

int bugle_unpack_uint16(bugle_buffer_t *buffer, uint16_t *value)
{
    return unpack_scalar(buffer, BUGLE_UINT16, value);
}

int bugle_unpack_uint32(bugle_buffer_t *buffer, uint32_t *value)
{
    return unpack_scalar(buffer, BUGLE_UINT32, value);
}

int bugle_unpack_uint64(bugle_buffer_t *buffer, uint64_t *value)
{
    return unpack_scalar(buffer, BUGLE_UINT64, value);
}

int bugle_unpack_bool(bugle_buffer_t *buffer, bool *value)
{
    return unpack_scalar(buffer, BUGLE_BOOL, value);
}

int bugle_unpack_float(bugle_buffer_t *buffer, float *value)
{
    return unpack_scalar(buffer, BUGLE_FLOAT, value);
}

int bugle_unpack_double(bugle_buffer_t *buffer, double *value)
{
    return unpack_scalar(buffer, BUGLE_DOUBLE, value);
}

int bugle_unpack_name(bugle_buffer_t *buffer, bugle_name_t *value)
{
    return unpack_scalar(buffer, BUGLE_NAME, value);
}

int bugle_unpack_string(bugle_buffer_t *buffer, const char **value)
{
    if (!value)
        return fail_null("the place for the string");
    struct item item;
    int error = expect_item(buffer, BUGLE_STRING, BUGLE_STRING, &item);
    if (error)
        return error;
    *value = (const char *)item.body.next;
    buffer->position = item.end;
    return 0;
}

int bugle_unpack_bytes(bugle_buffer_t *buffer, const void **bytes, size_t *length)
{
    if (!bytes || !length)
        return fail_null("the place for the bytes or their length");
    struct item item;
    int error = expect_item(buffer, BUGLE_BYTES, BUGLE_BYTES, &item);
    if (error)
        return error;
    *bytes = item.body.next;
    *length = item.body.left;
    buffer->position = item.end;
    return 0;
}

/* The inner items are not looked at until they are unpacked in turn, so any depth is safe. */
int bugle_unpack_buffer(bugle_buffer_t *buffer, bugle_buffer_t **inner)
{
    if (!inner)
        return fail_null("the place for the new buffer");
    struct item item;
    int error = expect_item(buffer, BUGLE_BUFFER, BUGLE_BUFFER, &item);
    if (error)
        return error;
    bugle_buffer_t copy = {0};
    write_raw(&copy.packed, item.body.next, item.body.left);
    if (copy.packed.failed || bugle_buffer_take(&copy, inner)) {
        writer_free(&copy.packed);
        return fail(BUGLE_ENOMEM, "no memory for a nested buffer of %zu bytes", item.body.left);
    }
    buffer->position = item.end;
    return 0;
}

static void store_elements(struct item *item, void *values)
{
    if (item->is.element != BUGLE_STRING) {
        copy_values(values, item->body.next, item->is.element, item->is.count);
        return;
    }
    const char **strings = values;
    for (size_t i = 0; i < item->is.count; i++)
        strings[i] = read_string(&item->body);
}

int bugle_unpack_array(bugle_buffer_t *buffer, bugle_type_t element, void *values, size_t capacity,
                       size_t *count)
{
    if (!count || (!values && capacity))
        return fail_null("the place for the elements or their count");
    if (!is_element_type(element))
        return fail_element(element);
    struct item item;
    int error = expect_item(buffer, BUGLE_ARRAY, element, &item);
    if (error)
        return error;
    *count = item.is.count;
    if (item.is.count > capacity)
        return fail(BUGLE_ETRUNCATED, "the array has %zu elements, and there is room for %zu",
                    item.is.count, capacity);
    if (capacity)
        store_elements(&item, values);
    buffer->position = item.end;
    return 0;
}
