/* A ring of bytes in shared memory, with one writer and one reader.
 *
 * Its bytes are mapped twice in a row, so nothing ever wraps. Each side keeps its own position in
 * private memory and checks the other's, so neither can be led outside the ring. A side that sleeps
 * raises a flag first, and the other then rings its doorbell. */
#ifndef OOB_RING_H
#define OOB_RING_H

#include <stdalign.h>
#include <stdatomic.h>

#include "util/base.h"

enum { SHARING_BYTES = 128 }; /* CPUs fetch cache lines in pairs */

struct ring_shared {
    alignas(SHARING_BYTES) _Atomic uint64_t written;
    alignas(SHARING_BYTES) _Atomic uint64_t read;
    alignas(SHARING_BYTES) _Atomic uint32_t reader_sleeps;
    _Atomic uint32_t writer_sleeps;
};

struct ring {
    struct ring_shared *shared;
    uint8_t *bytes;
    size_t size;       /* a power of two */
    uint64_t position; /* this side's */
    uint64_t seen;     /* the other side's, when last looked at */
};

static inline uint8_t *ring_place(const struct ring *ring)
{
    return ring->bytes + (ring->position & (ring->size - 1));
}

static inline void flag_raise(_Atomic uint32_t *flag)
{
    atomic_store(flag, 1);
}

/* Lowers a flag, and returns whether it was up. */
static inline bool flag_take(_Atomic uint32_t *flag)
{
    return atomic_load(flag) && atomic_exchange(flag, 0);
}

/* ---- The writer ---- */

static inline bool ring_fits(const struct ring *ring, size_t length)
{
    return ring->position - ring->seen <= ring->size - length;
}

/* Where to write `length` bytes, or NULL. */
static inline uint8_t *ring_reserve(struct ring *ring, size_t length)
{
    if (!ring_fits(ring, length))
        ring->seen = atomic_load(&ring->shared->read);
    return ring_fits(ring, length) ? ring_place(ring) : NULL;
}

static inline void ring_advance(struct ring *ring, size_t length)
{
    ring->position += length;
}

/* Lets the reader see all that the writer has advanced over. */
static inline void ring_publish(struct ring *ring)
{
    atomic_store(&ring->shared->written, ring->position);
}

/* ---- The reader ---- */

/* How many bytes wait. More than the ring's size means that the writer has gone wrong. */
static inline size_t ring_available(struct ring *ring)
{
    ring->seen = atomic_load(&ring->shared->written);
    return (size_t)(ring->seen - ring->position);
}

/* Gives back all that the reader has advanced over. Returns whether the writer needs waking. */
static inline bool ring_release(struct ring *ring)
{
    atomic_store(&ring->shared->read, ring->position);
    return flag_take(&ring->shared->writer_sleeps);
}

#endif
