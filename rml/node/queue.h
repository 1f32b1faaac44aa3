/* A stretch of a stream, kept in blocks that each hold whole records. */
#ifndef RML_NODE_QUEUE_H
#define RML_NODE_QUEUE_H

#include "rml/wire.h"

struct queue_block;

/* A zeroed queue is empty, at offset 0. */
struct queue {
    struct queue_block *first, *last;
    uint64_t start, end;
};

struct slice {
    const uint8_t *bytes;
    size_t length;
};

static inline size_t queue_length(const struct queue *queue)
{
    return (size_t)(queue->end - queue->start);
}

/* Appends whole records of at most RUN_MAX_BYTES. Returns how much memory that took. */
size_t queue_append(struct queue *queue, const uint8_t *records, size_t length);

/* Records that several queues hold, in one copy. */
struct parcel {
    struct writer records;
    size_t holders;
};

/* Appends them without copying. */
void queue_share(struct queue *queue, struct parcel *parcel);
void parcel_release(struct parcel *parcel); /* accepts NULL */

/* The bytes from `offset` to the end of its block, which are none at the end of the queue. */
struct slice queue_slice(const struct queue *queue, uint64_t offset);
/* Drops what lies before `offset`. Returns how much memory that freed. */
size_t queue_release(struct queue *queue, uint64_t offset);

#endif
