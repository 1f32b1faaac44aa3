/* Buffers of typed items, which read the same on every architecture. <bugle/bugle.h> includes this.
 *
 * Packing appends an item. Unpacking reads the next one, and consumes nothing if it fails: with
 * BUGLE_ETYPE if the item has another type, BUGLE_EEND if there is none, and BUGLE_EMALFORMED if
 * the bytes are not a packed buffer. A buffer holds up to BUGLE_MAX_MESSAGE_BYTES. It needs no
 * daemon, and one thread uses it at a time. */
#ifndef BUGLE_BUFFER_H
#define BUGLE_BUFFER_H

#include <stdbool.h>

#include <bugle/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bugle_buffer bugle_buffer_t;

/* These numbers are part of the packed format. */
typedef enum {
    BUGLE_INT8 = 1,
    BUGLE_INT16 = 2,
    BUGLE_INT32 = 3,
    BUGLE_INT64 = 4,
    BUGLE_UINT8 = 5,
    BUGLE_UINT16 = 6,
    BUGLE_UINT32 = 7,
    BUGLE_UINT64 = 8,
    BUGLE_BOOL = 9,
    BUGLE_FLOAT = 10,
    BUGLE_DOUBLE = 11,
    BUGLE_NAME = 12,
    BUGLE_STRING = 13,
    BUGLE_BYTES = 14,
    BUGLE_BUFFER = 15,
    BUGLE_ARRAY = 16
} bugle_type_t;

int bugle_buffer_create(bugle_buffer_t **buffer);
void bugle_buffer_destroy(bugle_buffer_t *buffer); /* accepts NULL */

/* Moves the contents and read position into a new buffer, and leaves `buffer` empty. That is how a
 * receive's callback keeps what it was lent. */
int bugle_buffer_take(bugle_buffer_t *buffer, bugle_buffer_t **taken);

/* Replaces the contents with packed bytes from malloc(), which the buffer then owns. */
int bugle_buffer_load(bugle_buffer_t *buffer, void *bytes, size_t length);
/* Hands all the packed bytes to the caller, to pass to free(), and leaves the buffer empty. */
int bugle_buffer_unload(bugle_buffer_t *buffer, void **bytes, size_t *length);
/* Copies the unread items of `more` to the end of `buffer`. */
int bugle_buffer_append(bugle_buffer_t *buffer, const bugle_buffer_t *more);

/* All the packed bytes, until the buffer next changes. */
const void *bugle_buffer_data(const bugle_buffer_t *buffer);
size_t bugle_buffer_length(const bugle_buffer_t *buffer);

void bugle_buffer_rewind(bugle_buffer_t *buffer); /* reads from the first item again */
void bugle_buffer_clear(bugle_buffer_t *buffer);  /* empties it, and keeps its memory */

typedef struct {
    bugle_type_t type;
    bugle_type_t element; /* of an array; otherwise the same as `type` */
    size_t count;         /* an array's elements; the bytes of a string, bytes or buffer; or 1 */
} bugle_item_t;

/* Describes the next item without consuming it. */
int bugle_buffer_peek(const bugle_buffer_t *buffer, bugle_item_t *item);

int bugle_pack_int8(bugle_buffer_t *buffer, int8_t value);
int bugle_pack_int16(bugle_buffer_t *buffer, int16_t value);
int bugle_pack_int32(bugle_buffer_t *buffer, int32_t value);
int bugle_pack_int64(bugle_buffer_t *buffer, int64_t value);
int bugle_pack_uint8(bugle_buffer_t *buffer, uint8_t value);
int bugle_pack_uint16(bugle_buffer_t *buffer, uint16_t value);
int bugle_pack_uint32(bugle_buffer_t *buffer, uint32_t value);
int bugle_pack_uint64(bugle_buffer_t *buffer, uint64_t value);
int bugle_pack_bool(bugle_buffer_t *buffer, bool value);
int bugle_pack_float(bugle_buffer_t *buffer, float value);
int bugle_pack_double(bugle_buffer_t *buffer, double value);
int bugle_pack_name(bugle_buffer_t *buffer, bugle_name_t value);
int bugle_pack_string(bugle_buffer_t *buffer, const char *value);
int bugle_pack_bytes(bugle_buffer_t *buffer, const void *bytes, size_t length);
/* Copies the whole of `inner` as one item. */
int bugle_pack_buffer(bugle_buffer_t *buffer, const bugle_buffer_t *inner);
/* `element` is BUGLE_INT8 to BUGLE_NAME, or BUGLE_STRING for an array of `const char *`. */
int bugle_pack_array(bugle_buffer_t *buffer, bugle_type_t element, const void *values,
                     size_t count);

int bugle_unpack_int8(bugle_buffer_t *buffer, int8_t *value);
int bugle_unpack_int16(bugle_buffer_t *buffer, int16_t *value);
int bugle_unpack_int32(bugle_buffer_t *buffer, int32_t *value);
int bugle_unpack_int64(bugle_buffer_t *buffer, int64_t *value);
int bugle_unpack_uint8(bugle_buffer_t *buffer, uint8_t *value);
int bugle_unpack_uint16(bugle_buffer_t *buffer, uint16_t *value);
int bugle_unpack_uint32(bugle_buffer_t *buffer, uint32_t *value);
int bugle_unpack_uint64(bugle_buffer_t *buffer, uint64_t *value);
int bugle_unpack_bool(bugle_buffer_t *buffer, bool *value);
int bugle_unpack_float(bugle_buffer_t *buffer, float *value);
int bugle_unpack_double(bugle_buffer_t *buffer, double *value);
int bugle_unpack_name(bugle_buffer_t *buffer, bugle_name_t *value);
/* Strings and bytes point into the buffer, and last until it next changes. */
int bugle_unpack_string(bugle_buffer_t *buffer, const char **value);
int bugle_unpack_bytes(bugle_buffer_t *buffer, const void **bytes, size_t *length);
/* Makes a new buffer, which the caller destroys. */
int bugle_unpack_buffer(bugle_buffer_t *buffer, bugle_buffer_t **inner);
/* `values` has room for `capacity` elements. A longer array gives BUGLE_ETRUNCATED and is not
 * consumed. Either way `*count` is its length. */
int bugle_unpack_array(bugle_buffer_t *buffer, bugle_type_t element, void *values, size_t capacity,
                       size_t *count);

#ifdef __cplusplus
}
#endif

#endif
