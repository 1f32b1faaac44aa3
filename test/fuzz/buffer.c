/* Any bytes either unpack or are called malformed, and what unpacks packs to the same bytes. */
#include <bugle/buffer.h>

#include "test/fuzz/fuzz.h"

#define COPY_SCALAR(name, type)                                                                    \
    static int copy_##name(bugle_buffer_t *to, bugle_buffer_t *from)                               \
    {                                                                                              \
        type value;                                                                                \
        int error = bugle_unpack_##name(from, &value);                                             \
        return error ? error : bugle_pack_##name(to, value);                                       \
    }

COPY_SCALAR(int8, int8_t)
COPY_SCALAR(int16, int16_t)
COPY_SCALAR(int32, int32_t)
COPY_SCALAR(int64, int64_t)
COPY_SCALAR(uint8, uint8_t)
COPY_SCALAR(uint16, uint16_t)
COPY_SCALAR(uint32, uint32_t)
COPY_SCALAR(uint64, uint64_t)
COPY_SCALAR(bool, bool)
COPY_SCALAR(float, float)
COPY_SCALAR(double, double)
COPY_SCALAR(name, bugle_name_t)
COPY_SCALAR(string, const char *)

static int copy_bytes(bugle_buffer_t *to, bugle_buffer_t *from)
{
    const void *bytes;
    size_t length;
    int error = bugle_unpack_bytes(from, &bytes, &length);
    return error ? error : bugle_pack_bytes(to, bytes, length);
}

static int copy_buffer(bugle_buffer_t *to, bugle_buffer_t *from)
{
    bugle_buffer_t *inner = NULL;
    int error = bugle_unpack_buffer(from, &inner);
    if (!error)
        error = bugle_pack_buffer(to, inner);
    bugle_buffer_destroy(inner);
    return error;
}

static int copy_array(bugle_buffer_t *to, bugle_buffer_t *from)
{
    bugle_item_t item;
    int error = bugle_buffer_peek(from, &item);
    if (error || item.type != BUGLE_ARRAY)
        return error ? error : BUGLE_ETYPE;
    void *values = calloc(item.count + 1, sizeof(uint64_t));
    error = bugle_unpack_array(from, item.element, values, item.count, &item.count);
    if (!error)
        error = bugle_pack_array(to, item.element, values, item.count);
    free(values);
    return error;
}

/* In the order of bugle_type_t. */
static int (*const copiers[])(bugle_buffer_t *to, bugle_buffer_t *from) = {
    copy_int8,   copy_int16,  copy_int32,  copy_int64, copy_uint8,  copy_uint16,
    copy_uint32, copy_uint64, copy_bool,   copy_float, copy_double, copy_name,
    copy_string, copy_bytes,  copy_buffer, copy_array,
};

/* Tries the wrong types first, which must agree with a peek and consume nothing. */
static int copy_item(bugle_buffer_t *to, bugle_buffer_t *from)
{
    bugle_item_t item = {0};
    int error = bugle_buffer_peek(from, &item);
    for (bugle_type_t type = BUGLE_INT8; type <= BUGLE_ARRAY; type++) {
        if (type == item.type)
            continue;
        int refusal = copiers[type - 1](to, from);
        assert(refusal == (error ? error : BUGLE_ETYPE));
    }
    if (error)
        return error;
    error = copiers[item.type - 1](to, from);
    assert(!error);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    bugle_buffer_t *buffer;
    bugle_buffer_t *copy;
    if (!length)
        return 0;
    if (bugle_buffer_create(&buffer) || bugle_buffer_create(&copy) ||
        bugle_buffer_load(buffer, memcpy(malloc(length), bytes, length), length))
        abort();
    int error = 0;
    while (!error)
        error = copy_item(copy, buffer);
    size_t copied = bugle_buffer_length(copy);
    assert(error == (copied == length ? BUGLE_EEND : BUGLE_EMALFORMED));
    assert(!copied || memcmp(bugle_buffer_data(copy), bytes, copied) == 0);
    bugle_buffer_destroy(buffer);
    bugle_buffer_destroy(copy);
    return 0;
}
