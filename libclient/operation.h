/* What sends and receives have in common: the caller's memory, and completing exactly once. */
#ifndef LIBCLIENT_OPERATION_H
#define LIBCLIENT_OPERATION_H

#include "libclient/engine.h"

/* A place in an array of iovecs. */
struct cursor {
    const struct iovec *iov;
    size_t offset;
};

/* The caller knows that the iovecs hold `length` more bytes. */
static inline void cursor_copy(struct cursor *cursor, uint8_t *bytes, size_t length, bool to_iovecs)
{
    while (length) {
        size_t part = MIN(length, cursor->iov->iov_len - cursor->offset);
        if (!part) {
            *cursor = (struct cursor){cursor->iov + 1, 0};
            continue;
        }
        uint8_t *place = (uint8_t *)cursor->iov->iov_base + cursor->offset;
        memcpy(to_iovecs ? place : bytes, to_iovecs ? bytes : place, part);
        cursor->offset += part;
        bytes += part;
        length -= part;
    }
}

static inline void cursor_gather(struct cursor *cursor, uint8_t *to, size_t length)
{
    cursor_copy(cursor, to, length, false);
}

static inline void cursor_scatter(struct cursor *cursor, const uint8_t *from, size_t length)
{
    cursor_copy(cursor, (uint8_t *)from, length, true);
}

struct operation;

/* How a non-blocking operation ends. */
struct ending {
    /* Runs the caller's callback, without the lock. */
    void (*call)(struct operation *operation);
    /* Runs after it, with the lock, and frees the operation unless that goes on. */
    void (*after)(struct engine *engine, struct operation *operation);
};

struct operation {
    bugle_t *handle;
    const struct iovec *iov;
    int count;
    size_t length; /* of the iovecs together */
    bugle_status_t status;
    bool done;

    /* NULL for a blocking call, whose operation is on its stack. */
    const struct ending *ending;
    union {
        bugle_rml_cb *iovecs;
        bugle_rml_buffer_cb *buffer;
    } callback;
    void *arg;
    struct list completed;
    /* A persistent receive brings messages from its backlog one turn at a time, and events must not
     * pass them. These count in arrivals, and are 0 where they do not apply. */
    uint64_t brings, follows;
};

static inline void operation_complete(struct engine *engine, struct operation *operation, int error)
{
    operation->status.error = error;
    operation->done = true;
    engine_stir(engine);
    if (!operation->ending)
        return;
    list_append(&engine->completed, &operation->completed);
    engine->completed_count++;
    engine->has_callbacks = !engine->in_callback;
}

#endif
