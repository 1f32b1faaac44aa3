/* The encoding of everything that leaves a process: little-endian, with no padding. */
#ifndef RML_WIRE_H
#define RML_WIRE_H

#include <endian.h>
#include <string.h>

#include "rml/name.h"

static inline uint32_t load32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return le32toh(value);
}

static inline uint64_t load64(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static inline bugle_name_t load_name(const uint8_t *at)
{
    return (bugle_name_t){load32(at), load32(at + 4)};
}

static inline void store32(uint8_t *at, uint32_t value)
{
    value = htole32(value);
    memcpy(at, &value, sizeof value);
}

static inline void store64(uint8_t *at, uint64_t value)
{
    value = htole64(value);
    memcpy(at, &value, sizeof value);
}

static inline void store_name(uint8_t *at, bugle_name_t name)
{
    store64(at, name_number(name));
}

/* Bytes that grow. A zeroed writer is empty. Running out of memory sets `failed` and makes later
 * writes do nothing, so that one check at the end serves. */
struct writer {
    uint8_t *bytes;
    size_t length, capacity;
    bool failed;
};

/* Makes room for `more` bytes past the length, and returns where they start, or NULL. */
uint8_t *writer_reserve(struct writer *writer, size_t more);
/* Drops the first `length` bytes. */
void writer_consume(struct writer *writer, size_t length);
void writer_free(struct writer *writer);

void write_raw(struct writer *writer, const void *bytes, size_t length);
void write_u32(struct writer *writer, uint32_t value);
void write_u64(struct writer *writer, uint64_t value);
void write_int(struct writer *writer, int value);
void write_name(struct writer *writer, bugle_name_t name);
/* A 32-bit length, then the bytes. A string's include its NUL. */
void write_bytes(struct writer *writer, const void *bytes, size_t length);
void write_string(struct writer *writer, const char *string);
/* A 32-bit count, then each string of an array that ends with NULL. */
void write_strings(struct writer *writer, const char *const *strings);

/* Reads borrowed bytes. A read past the end sets `failed` and yields zero or something empty, so
 * that one check at the end serves. */
struct reader {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(const void *bytes, size_t length)
{
    return (struct reader){.next = bytes, .left = length};
}

/* Returns NULL on failure. */
const uint8_t *read_raw(struct reader *reader, size_t length);
uint32_t read_u32(struct reader *reader);
uint64_t read_u64(struct reader *reader);
int read_int(struct reader *reader);
bugle_name_t read_name(struct reader *reader);
/* A count of items that take at least `item_bytes` each; fails if they cannot all be there. */
uint32_t read_count(struct reader *reader, size_t item_bytes);
/* These point into the reader's bytes. */
struct reader read_bytes(struct reader *reader);
const char *read_string(struct reader *reader);
/* Returns an array to free(), which ends with NULL, or NULL on failure. */
const char **read_strings(struct reader *reader);

#endif
