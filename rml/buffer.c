/* A buffer as a whole. Its items are the business of pack.c and unpack.c. */
#include "rml/buffer.h"

#include <stdlib.h>

#include "rml/item.h"

int bugle_buffer_create(bugle_buffer_t **buffer)
{
    if (!buffer)
        return fail_null("the place for the new buffer");
    *buffer = calloc(1, sizeof **buffer);
    return *buffer ? 0 : fail(BUGLE_ENOMEM, "no memory for a new buffer");
}

void bugle_buffer_destroy(bugle_buffer_t *buffer)
{
    if (!buffer)
        return;
    writer_free(&buffer->packed);
    free(buffer);
}

int bugle_buffer_take(bugle_buffer_t *buffer, bugle_buffer_t **taken)
{
    if (!buffer)
        return fail_null("the buffer");
    int error = bugle_buffer_create(taken);
    if (error)
        return error;
    **taken = *buffer;
    *buffer = (bugle_buffer_t){0};
    return 0;
}

int bugle_buffer_load(bugle_buffer_t *buffer, void *bytes, size_t length)
{
    if (!buffer)
        return fail_null("the buffer");
    if (!bytes && length)
        return fail_null("the address of the bytes to load");
    if (length > BUGLE_MAX_MESSAGE_BYTES)
        return fail(BUGLE_ETOOBIG, "cannot load %zu bytes: a buffer holds at most %zu", length,
                    BUGLE_MAX_MESSAGE_BYTES);
    if (bytes != buffer->packed.bytes)
        writer_free(&buffer->packed);
    *buffer = (bugle_buffer_t){.packed = {.bytes = bytes, .length = length, .capacity = length}};
    return 0;
}

int bugle_buffer_unload(bugle_buffer_t *buffer, void **bytes, size_t *length)
{
    if (!buffer)
        return fail_null("the buffer");
    if (!bytes || !length)
        return fail_null("the place for the bytes or their length");
    *bytes = buffer->packed.bytes;
    *length = buffer->packed.length;
    *buffer = (bugle_buffer_t){0};
    return 0;
}

const void *bugle_buffer_data(const bugle_buffer_t *buffer)
{
    return buffer ? buffer->packed.bytes : NULL;
}

size_t bugle_buffer_length(const bugle_buffer_t *buffer)
{
    return buffer ? buffer->packed.length : 0;
}

void bugle_buffer_rewind(bugle_buffer_t *buffer)
{
    if (buffer)
        buffer->position = 0;
}

void bugle_buffer_clear(bugle_buffer_t *buffer)
{
    if (!buffer)
        return;
    buffer->packed.length = 0;
    buffer->position = 0;
}
