/* Frames: what links between daemons carry. docs/protocol.md gives each layout. */
#ifndef RML_FRAME_H
#define RML_FRAME_H

#include "rml/record.h"

enum frame_type {
    /* For the daemon at the other end of the link. */
    FRAME_HELLO = 1,
    FRAME_BEAT, /* a sign of life, with the link's credit */
    FRAME_TREE, /* the root's exceptions to the preferred tree */
    FRAME_STOP, /* the instance is ending */

    /* Routed. */
    FRAME_DATA = 16,
    FRAME_ACK
};

enum {
    DATA_ACK_NOW = 1,
    ACK_REWIND = 2, /* what followed the offset was lost or refused */
    ACK_CLOSED = 4  /* the receiver has ended */
};

enum {
    FRAME_MAX_BYTES = 512 * KIB,
    MAX_DAEMONS = 60000, /* a tree frame with an exception for each still fits */
    HELLO_BYTES = HEADER_BYTES + 16,
    ROUTED_HEAD_BYTES = HEADER_BYTES + 44,
    FRAME_MAX_RANGES = 128,
    RANGE_BYTES = 8
};

/* Its first field never changes, so that any two versions can tell each other apart. */
struct hello {
    uint32_t version, daemon;
    uint64_t attempt; /* rises with each parent that the daemon takes */
};

void hello_store(uint8_t *at, const struct hello *hello);
/* Of another version's hello, only the version is read. */
bool hello_load(struct hello *hello, const uint8_t *frame, size_t length);

/* The daemons that a frame is for, as ranges in rising order. */
struct targets {
    uint32_t count;
    uint8_t ranges[FRAME_MAX_RANGES * RANGE_BYTES];
};

/* Daemons come in rising order. Returns false if there is no room. */
bool targets_add(struct targets *targets, uint32_t daemon);

/* A DATA or ACK frame. Both name the stream by its sender and receiver. */
struct frame {
    unsigned type, flags;
    uint32_t origin; /* the daemon that made the frame */
    bugle_name_t from, to;
    uint64_t offset; /* DATA: of the payload in the stream. ACK: how much has been received. */
    union {
        uint64_t limit;      /* ACK: the sender may start a frame below this offset */
        uint64_t gones_sent; /* DATA: by the origin, when it sent this */
    };
    uint32_t range_count;
    const uint8_t *ranges;
    const uint8_t *payload;
    size_t length;
};

static inline void frame_aim(struct frame *frame, const struct targets *targets)
{
    frame->range_count = targets->count;
    frame->ranges = targets->ranges;
}

static inline uint32_t range_first(const uint8_t *ranges, size_t index)
{
    return load32(ranges + index * RANGE_BYTES);
}

static inline uint32_t range_last(const uint8_t *ranges, size_t index)
{
    return load32(ranges + index * RANGE_BYTES + 4);
}

enum { FRAME_HEAD_MAX_BYTES = ROUTED_HEAD_BYTES + FRAME_MAX_RANGES * RANGE_BYTES };

/* Stores all but the payload, and returns how many bytes that took. */
size_t frame_store_head(uint8_t *at, const struct frame *frame);
/* The frame borrows `bytes`, which hold exactly one. */
bool frame_load(struct frame *frame, const uint8_t *bytes, size_t length);

#endif
