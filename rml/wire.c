#include "rml/wire.h"

#include <stdlib.h>

enum { FIRST_CAPACITY_BYTES = 256, LENGTH_BYTES = 4 };

uint8_t *writer_reserve(struct writer *writer, size_t more)
{
    if (writer->failed)
        return NULL;
    if (!writer->bytes || more > writer->capacity - writer->length) {
        size_t capacity = MAX(writer->length + more, writer->capacity * 2 + FIRST_CAPACITY_BYTES);
        uint8_t *bytes = more < SIZE_MAX / 2 ? realloc(writer->bytes, capacity) : NULL;
        writer->failed = !bytes;
        if (!bytes)
            return NULL;
        writer->bytes = bytes;
        writer->capacity = capacity;
    }
    return writer->bytes + writer->length;
}

void writer_consume(struct writer *writer, size_t length)
{
    writer->length -= length;
    if (length && writer->length)
        memmove(writer->bytes, writer->bytes + length, writer->length);
}

void writer_free(struct writer *writer)
{
    free(writer->bytes);
    *writer = (struct writer){0};
}

void write_raw(struct writer *writer, const void *bytes, size_t length)
{
    uint8_t *place = length ? writer_reserve(writer, length) : NULL;
    if (!place)
        return;
    memcpy(place, bytes, length);
    writer->length += length;
}

void write_u32(struct writer *writer, uint32_t value)
{
    value = htole32(value);
    write_raw(writer, &value, sizeof value);
}

void write_u64(struct writer *writer, uint64_t value)
{
    value = htole64(value);
    write_raw(writer, &value, sizeof value);
}

void write_int(struct writer *writer, int value)
{
    write_u32(writer, (uint32_t)value);
}

void write_name(struct writer *writer, bugle_name_t name)
{
    write_u64(writer, name_number(name));
}

void write_bytes(struct writer *writer, const void *bytes, size_t length)
{
    writer->failed |= length > UINT32_MAX;
    write_u32(writer, (uint32_t)length);
    write_raw(writer, bytes, length);
}

void write_string(struct writer *writer, const char *string)
{
    write_bytes(writer, string, strlen(string) + 1);
}

void write_strings(struct writer *writer, const char *const *strings)
{
    uint32_t count = 0;
    while (strings[count])
        count++;
    write_u32(writer, count);
    for (uint32_t i = 0; i < count; i++)
        write_string(writer, strings[i]);
}

const uint8_t *read_raw(struct reader *reader, size_t length)
{
    reader->failed |= length > reader->left;
    if (reader->failed)
        return NULL;
    const uint8_t *bytes = reader->next;
    if (length)
        reader->next += length;
    reader->left -= length;
    return bytes;
}

uint32_t read_u32(struct reader *reader)
{
    const uint8_t *bytes = read_raw(reader, sizeof(uint32_t));
    return bytes ? load32(bytes) : 0;
}

uint64_t read_u64(struct reader *reader)
{
    const uint8_t *bytes = read_raw(reader, sizeof(uint64_t));
    return bytes ? load64(bytes) : 0;
}

int read_int(struct reader *reader)
{
    return (int32_t)read_u32(reader);
}

bugle_name_t read_name(struct reader *reader)
{
    const uint8_t *bytes = read_raw(reader, sizeof(uint64_t));
    return bytes ? load_name(bytes) : (bugle_name_t){0};
}

uint32_t read_count(struct reader *reader, size_t item_bytes)
{
    uint32_t count = read_u32(reader);
    reader->failed |= count > reader->left / item_bytes;
    return reader->failed ? 0 : count;
}

struct reader read_bytes(struct reader *reader)
{
    uint32_t length = read_count(reader, 1);
    const uint8_t *bytes = read_raw(reader, length);
    return (struct reader){.next = bytes, .left = length, .failed = reader->failed};
}

const char *read_string(struct reader *reader)
{
    struct reader string = read_bytes(reader);
    const char *text = (const char *)string.next;
    reader->failed |= !text || strnlen(text, string.left) + 1 != string.left;
    return reader->failed ? "" : text;
}

const char **read_strings(struct reader *reader)
{
    uint32_t count = read_count(reader, LENGTH_BYTES + 1);
    const char **strings = calloc((size_t)count + 1, sizeof *strings);
    reader->failed |= !strings;
    for (uint32_t i = 0; strings && i < count; i++)
        strings[i] = read_string(reader);
    if (!reader->failed)
        return strings;
    free(strings);
    return NULL;
}
