/* The packed form of a buffer's items, which docs/buffers.md sets out. Users store packed buffers,
 * so it may gain types but never change. */
#ifndef RML_ITEM_H
#define RML_ITEM_H

#include <bugle/buffer.h>

#include "rml/wire.h"
#include "util/error.h"

enum { ITEM_TYPE_BYTES = 1, ITEM_LENGTH_BYTES = 4 };

struct item_type {
    const char *name;
    size_t bytes;      /* of one value, packed and in memory alike; 0 where a length says */
    size_t word_bytes; /* of each little-endian number in it */
};

_Static_assert(sizeof(bool) == 1 && sizeof(float) == 4 && sizeof(double) == 8 &&
                   sizeof(bugle_name_t) == 8,
               "values are as long in memory as they are packed");

/* Here, not in a source file, so that a scalar's size is a constant where it is packed. */
static const struct item_type item_types[] = {
    [BUGLE_INT8] = {"int8", 1, 1},     [BUGLE_INT16] = {"int16", 2, 2},
    [BUGLE_INT32] = {"int32", 4, 4},   [BUGLE_INT64] = {"int64", 8, 8},
    [BUGLE_UINT8] = {"uint8", 1, 1},   [BUGLE_UINT16] = {"uint16", 2, 2},
    [BUGLE_UINT32] = {"uint32", 4, 4}, [BUGLE_UINT64] = {"uint64", 8, 8},
    [BUGLE_BOOL] = {"bool", 1, 1},     [BUGLE_FLOAT] = {"float", 4, 4},
    [BUGLE_DOUBLE] = {"double", 8, 8}, [BUGLE_NAME] = {"name", 8, 4},
    [BUGLE_STRING] = {"string", 0, 0}, [BUGLE_BYTES] = {"bytes", 0, 0},
    [BUGLE_BUFFER] = {"buffer", 0, 0}, [BUGLE_ARRAY] = {"array", 0, 0},
};

static inline bool is_item_type(bugle_type_t type)
{
    return type >= BUGLE_INT8 && type <= BUGLE_ARRAY;
}

static inline bool is_element_type(bugle_type_t type)
{
    return type >= BUGLE_INT8 && type <= BUGLE_STRING;
}

/* Copies values of a fixed size to their packed form, or back. */
static inline void copy_values(void *to, const void *from, bugle_type_t type, size_t count)
{
    size_t length = count * item_types[type].bytes;
    if (BYTE_ORDER == LITTLE_ENDIAN && length) {
        memcpy(to, from, length);
        return;
    }
    /* A word's size is a power of two, so this mirrors each index within its word. */
    size_t mirror = item_types[type].word_bytes - 1;
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i ^ mirror];
}

#define fail_null(what) fail(BUGLE_EINVAL, "%s is NULL", what)
#define fail_element(type)                                                                         \
    fail(BUGLE_EINVAL, "an array cannot hold type %d, only BUGLE_INT8 to BUGLE_STRING", (int)(type))

#endif
