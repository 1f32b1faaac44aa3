/* Records: what streams and rings carry. docs/protocol.md gives each layout.
 *
 * Every record, like every frame, starts with one byte of type and three of body length. */
#ifndef RML_RECORD_H
#define RML_RECORD_H

#include "rml/wire.h"

/* Covers frames, records, control messages and the layout of the shared memory. */
enum { PROTOCOL_VERSION = 1 };

enum record_type {
    /* Messages. These alone travel in streams, and daemons pass them on unopened. */
    RECORD_WHOLE = 1, /* tag, payload */
    RECORD_FIRST,     /* tag, serial, total length, payload */
    RECORD_MORE,      /* payload */

    /* Orders, from a client to its daemon. Each body starts with a peer's name. */
    ORDER_TO = 16, /* the messages that follow are for this peer */
    ORDER_ASK,     /* limit, acknowledged: tell me when you know better than this */
    ORDER_HOLD,    /* keep back what this peer sends me */
    ORDER_RESUME,
    ORDER_WATCH, /* tell me when this peer has ended */
    /* These two go aside from the stream, which may be held back, and become notices there. */
    ORDER_VOID,    /* serial: I will never finish that message */
    ORDER_STALLED, /* origin, hops: I am blocked in a send to it, and the origin waits for me */

    /* Notices, from a daemon to its client. Each body starts with a peer's name. */
    NOTICE_RUN = 32, /* message records from this peer */
    NOTICE_CREDIT,   /* limit, acknowledged: of my stream to this peer */
    NOTICE_CLOSED,   /* error, acknowledged: nothing more can reach this peer */
    NOTICE_GONE,     /* error, wait status and GONE_UNREAD: nothing more will come from it */
    NOTICE_VOID,     /* serial: this peer will never finish that message */
    NOTICE_STALLED,  /* the same from this peer */
    NOTICE_ENDED,    /* as NOTICE_CLOSED, for a peer to which there is no stream; wakes nobody */
    NOTICE_INHERITED /* bytes: that an earlier client of this name sent it, and are unacknowledged
                      */
};

enum {
    HEADER_BYTES = 4,
    NAME_BYTES = 8,
    WHOLE_HEAD_BYTES = HEADER_BYTES + 8,
    FIRST_HEAD_BYTES = HEADER_BYTES + 8 + 8 + 4,
    NOTE_HEAD_BYTES = HEADER_BYTES + NAME_BYTES,
    NOTE_BYTES = NOTE_HEAD_BYTES + 8 + 8,

    RECORD_MAX_BYTES = 16 * KIB,
    FRAGMENT_BYTES = RECORD_MAX_BYTES - FIRST_HEAD_BYTES,
    RUN_MAX_BYTES = 64 * KIB,

    /* What a new stream may carry before its receiver has said anything. */
    WINDOW_FIRST_BYTES = 64 * KIB,
    WINDOW_MAX_BYTES = 2 * MIB
};

/* The wait status of a peer whose end nobody saw. */
enum { STATUS_UNKNOWN = -1 };

/* Above the wait status: the peer ended with messages of ours still queued for it. */
#define GONE_UNREAD (UINT64_C(1) << 32)

static inline void store_header(uint8_t *at, unsigned type, size_t body_length)
{
    store32(at, type | (uint32_t)body_length << 8);
}

static inline unsigned header_type(uint32_t header)
{
    return header & UINT8_MAX;
}

/* Of the header and body together. */
static inline size_t header_span(uint32_t header)
{
    return HEADER_BYTES + (size_t)(header >> 8);
}

/* An order, or a notice other than a run. All have one size, and unused values are zero. */
struct note {
    unsigned type;
    bugle_name_t peer;
    uint64_t first, second;
};

static inline void note_store(uint8_t *at, const struct note *note)
{
    store_header(at, note->type, NOTE_BYTES - HEADER_BYTES);
    store_name(at + HEADER_BYTES, note->peer);
    store64(at + NOTE_HEAD_BYTES, note->first);
    store64(at + NOTE_HEAD_BYTES + 8, note->second);
}

static inline struct note note_load(const uint8_t *at)
{
    return (struct note){header_type(load32(at)), load_name(at + HEADER_BYTES),
                         load64(at + NOTE_HEAD_BYTES), load64(at + NOTE_HEAD_BYTES + 8)};
}

static inline void write_note(struct writer *writer, const struct note *note)
{
    uint8_t bytes[NOTE_BYTES];
    note_store(bytes, note);
    write_raw(writer, bytes, sizeof bytes);
}

/* One record's share of a message. RECORD_MORE has only `bytes` and `length`. */
struct fragment {
    unsigned type;
    uint64_t tag, serial;
    size_t total;
    const uint8_t *bytes;
    size_t length;
};

/* The fragment, without its bytes, that carries a message on from `done` bytes. */
static inline struct fragment fragment_at(uint64_t tag, uint64_t serial, size_t total, size_t done)
{
    unsigned type = done ? RECORD_MORE : total <= FRAGMENT_BYTES ? RECORD_WHOLE : RECORD_FIRST;
    return (struct fragment){type, tag, serial, total, NULL, MIN(total - done, FRAGMENT_BYTES)};
}

static inline size_t fragment_head_bytes(unsigned type)
{
    if (type == RECORD_WHOLE)
        return WHOLE_HEAD_BYTES;
    return type == RECORD_FIRST ? FIRST_HEAD_BYTES : HEADER_BYTES;
}

/* Returns where the payload goes. */
static inline uint8_t *fragment_store_head(uint8_t *at, const struct fragment *fragment)
{
    size_t head = fragment_head_bytes(fragment->type);
    store_header(at, fragment->type, head - HEADER_BYTES + fragment->length);
    if (fragment->type != RECORD_MORE)
        store64(at + HEADER_BYTES, fragment->tag);
    if (fragment->type == RECORD_FIRST) {
        store64(at + WHOLE_HEAD_BYTES, fragment->serial);
        store32(at + WHOLE_HEAD_BYTES + 8, (uint32_t)fragment->total);
    }
    return at + head;
}

static inline bool is_message_record(unsigned type)
{
    return type >= RECORD_WHOLE && type <= RECORD_MORE;
}

/* Reads one message record, and returns its span, or 0 if the bytes do not start with one. */
static inline size_t fragment_load(struct fragment *fragment, const uint8_t *at, size_t available)
{
    if (available < HEADER_BYTES)
        return 0;
    uint32_t header = load32(at);
    unsigned type = header_type(header);
    size_t span = header_span(header), head = fragment_head_bytes(type);
    if (!is_message_record(type) || span > available || span < head)
        return 0;
    *fragment = (struct fragment){type, 0, 0, span - head, at + head, span - head};
    if (type != RECORD_MORE)
        fragment->tag = load64(at + HEADER_BYTES);
    if (type == RECORD_FIRST) {
        fragment->serial = load64(at + WHOLE_HEAD_BYTES);
        fragment->total = load32(at + WHOLE_HEAD_BYTES + 8);
    }
    bool fits = fragment->length <= fragment->total && fragment->total <= BUGLE_MAX_MESSAGE_BYTES;
    return fits ? span : 0;
}

#endif
