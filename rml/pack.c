/* Adds items to a buffer. Each call makes room for its whole item first, and so adds all or none.
 */
#include "rml/buffer.h"
#include "rml/item.h"

enum {
    RUN_HEADER_BYTES = ITEM_TYPE_BYTES + ITEM_LENGTH_BYTES,
    ARRAY_HEADER_BYTES = 2 * ITEM_TYPE_BYTES + ITEM_LENGTH_BYTES
};

/* Where a buffer's bytes were before it grew. What is being packed may point into them. */
struct origin {
    uintptr_t address;
    size_t length;
};

static struct origin origin_of(const bugle_buffer_t *buffer)
{
    return (struct origin){(uintptr_t)buffer->packed.bytes, buffer->packed.length};
}

static const void *follow_move(const bugle_buffer_t *buffer, struct origin origin,
                               const void *pointer)
{
    uintptr_t offset = (uintptr_t)pointer - origin.address;
    return offset < origin.length ? buffer->packed.bytes + offset : pointer;
}

static int fail_too_big(const bugle_buffer_t *buffer, size_t count, const char *unit)
{
    return fail(BUGLE_ETOOBIG, "cannot add %zu %s to a buffer of %zu bytes: it holds at most %zu",
                count, unit, buffer->packed.length, BUGLE_MAX_MESSAGE_BYTES);
}

static int grow(bugle_buffer_t *buffer, size_t more)
{
    if (more > BUGLE_MAX_MESSAGE_BYTES - buffer->packed.length)
        return fail_too_big(buffer, more, "bytes");
    if (writer_reserve(&buffer->packed, more))
        return 0;
    buffer->packed.failed = false; /* nothing was written, and a smaller item may still fit */
    return fail(BUGLE_ENOMEM, "no memory to add %zu bytes to a buffer of %zu", more,
                buffer->packed.length);
}

static inline int make_room(bugle_buffer_t *buffer, size_t more)
{
    size_t usable = MIN(buffer->packed.capacity, BUGLE_MAX_MESSAGE_BYTES);
    return more <= usable - buffer->packed.length ? 0 : grow(buffer, more);
}

/* Lengthens the buffer into the room that was made, and returns the bytes to fill. */
static inline uint8_t *extend(bugle_buffer_t *buffer, size_t more)
{
    uint8_t *place = buffer->packed.bytes + buffer->packed.length;
    buffer->packed.length += more;
    return place;
}

static void put_run(bugle_buffer_t *buffer, const void *bytes, size_t length)
{
    uint8_t *place = extend(buffer, ITEM_LENGTH_BYTES + length);
    store32(place, (uint32_t)length);
    if (length)
        memcpy(place + ITEM_LENGTH_BYTES, bytes, length);
}

static void put_array_header(bugle_buffer_t *buffer, bugle_type_t element, size_t count)
{
    uint8_t *place = extend(buffer, ARRAY_HEADER_BYTES);
    place[0] = BUGLE_ARRAY;
    place[1] = (uint8_t)element;
    store32(place + 2, (uint32_t)count);
}

__attribute__((always_inline)) static inline int pack_scalar(bugle_buffer_t *buffer,
                                                             bugle_type_t type, const void *value)
{
    if (!buffer)
        return fail_null("the buffer");
    size_t length = ITEM_TYPE_BYTES + item_types[type].bytes;
    int error = make_room(buffer, length);
    if (error)
        return error;
    uint8_t *place = extend(buffer, length);
    place[0] = (uint8_t)type;
    copy_values(place + ITEM_TYPE_BYTES, value, type, 1);
    return 0;
}

/* A run is a length and that many bytes. */
static int pack_run(bugle_buffer_t *buffer, bugle_type_t type, const void *bytes, size_t length)
{
    if (!buffer)
        return fail_null("the buffer");
    if (length > BUGLE_MAX_MESSAGE_BYTES)
        return fail_too_big(buffer, length, "bytes");
    struct origin origin = origin_of(buffer);
    int error = make_room(buffer, RUN_HEADER_BYTES + length);
    if (error)
        return error;
    *extend(buffer, ITEM_TYPE_BYTES) = (uint8_t)type;
    put_run(buffer, follow_move(buffer, origin, bytes), length);
    return 0;
}

static int pack_values(bugle_buffer_t *buffer, bugle_type_t element, const void *values,
                       size_t count)
{
    if (count > BUGLE_MAX_MESSAGE_BYTES / item_types[element].bytes)
        return fail_too_big(buffer, count, "elements");
    size_t length = count * item_types[element].bytes;
    struct origin origin = origin_of(buffer);
    int error = make_room(buffer, ARRAY_HEADER_BYTES + length);
    if (error)
        return error;
    put_array_header(buffer, element, count);
    copy_values(extend(buffer, length), follow_move(buffer, origin, values), element, count);
    return 0;
}

static int make_room_for_strings(bugle_buffer_t *buffer, const char *const *strings, size_t count)
{
    if (count > BUGLE_MAX_MESSAGE_BYTES / (ITEM_LENGTH_BYTES + 1))
        return fail_too_big(buffer, count, "strings");
    size_t length = ARRAY_HEADER_BYTES;
    for (size_t i = 0; i < count; i++) {
        if (!strings[i])
            return fail(BUGLE_EINVAL, "string %zu of the array is NULL", i);
        length += ITEM_LENGTH_BYTES + strlen(strings[i]) + 1;
        if (length > BUGLE_MAX_MESSAGE_BYTES)
            return fail_too_big(buffer, count, "such strings");
    }
    return make_room(buffer, length);
}

static int pack_strings(bugle_buffer_t *buffer, const char *const *strings, size_t count)
{
    struct origin origin = origin_of(buffer);
    int error = make_room_for_strings(buffer, strings, count);
    if (error)
        return error;
    put_array_header(buffer, BUGLE_STRING, count);
    for (size_t i = 0; i < count; i++) {
        const char *string = follow_move(buffer, origin, strings[i]);
        put_run(buffer, string, strlen(string) + 1);
    }
    return 0;
}

int bugle_pack_int8(bugle_buffer_t *buffer, int8_t value)
{
    return pack_scalar(buffer, BUGLE_INT8, &value);
}

int bugle_pack_int16(bugle_buffer_t *buffer, int16_t value)
{
    return pack_scalar(buffer, BUGLE_INT16, &value);
}

int bugle_pack_int32(bugle_buffer_t *buffer, int32_t value)
{
    return pack_scalar(buffer, BUGLE_INT32, &value);
}

int bugle_pack_int64(bugle_buffer_t *buffer, int64_t value)
{
    return pack_scalar(buffer, BUGLE_INT64, &value);
}

int bugle_pack_uint8(bugle_buffer_t *buffer, uint8_t value)
{
    return pack_scalar(buffer, BUGLE_UINT8, &value);
}

int bugle_pack_uint16(bugle_buffer_t *buffer, uint16_t value)
{
    return pack_scalar(buffer, BUGLE_UINT16, &value);
}

int bugle_pack_uint32(bugle_buffer_t *buffer, uint32_t value)
{
    return pack_scalar(buffer, BUGLE_UINT32, &value);
}

int bugle_pack_uint64(bugle_buffer_t *buffer, uint64_t value)
{
    return pack_scalar(buffer, BUGLE_UINT64, &value);
}

int bugle_pack_bool(bugle_buffer_t *buffer, bool value)
{
    return pack_scalar(buffer, BUGLE_BOOL, &value);
}

int bugle_pack_float(bugle_buffer_t *buffer, float value)
{
    return pack_scalar(buffer, BUGLE_FLOAT, &value);
}

int bugle_pack_double(bugle_buffer_t *buffer, double value)
{
    return pack_scalar(buffer, BUGLE_DOUBLE, &value);
}

int bugle_pack_name(bugle_buffer_t *buffer, bugle_name_t value)
{
    return pack_scalar(buffer, BUGLE_NAME, &value);
}

int bugle_pack_string(bugle_buffer_t *buffer, const char *value)
{
    if (!value)
        return fail_null("the string to pack");
    return pack_run(buffer, BUGLE_STRING, value, strlen(value) + 1);
}

int bugle_pack_bytes(bugle_buffer_t *buffer, const void *bytes, size_t length)
{
    if (!bytes && length)
        return fail_null("the address of the bytes to pack");
    return pack_run(buffer, BUGLE_BYTES, bytes, length);
}

int bugle_pack_buffer(bugle_buffer_t *buffer, const bugle_buffer_t *inner)
{
    if (!inner)
        return fail_null("the buffer to pack");
    return pack_run(buffer, BUGLE_BUFFER, inner->packed.bytes, inner->packed.length);
}

int bugle_pack_array(bugle_buffer_t *buffer, bugle_type_t element, const void *values, size_t count)
{
    if (!buffer)
        return fail_null("the buffer");
    if (!values && count)
        return fail_null("the array to pack");
    if (!is_element_type(element))
        return fail_element(element);
    if (element == BUGLE_STRING)
        return pack_strings(buffer, values, count);
    return pack_values(buffer, element, values, count);
}

int bugle_buffer_append(bugle_buffer_t *buffer, const bugle_buffer_t *more)
{
    if (!buffer || !more)
        return fail_null(buffer ? "the buffer to append" : "the buffer");
    size_t length = more->packed.length - more->position;
    int error = make_room(buffer, length);
    if (!error && length)
        memcpy(extend(buffer, length), more->packed.bytes + more->position, length);
    return error;
}
