/* Posted receives, and the whole messages that wait for one. */
#ifndef LIBCLIENT_RECEIVE_H
#define LIBCLIENT_RECEIVE_H

#include "libclient/operation.h"
#include "libclient/peer.h"

/* A message in the library's memory. */
struct stored {
    struct match_message match;
    struct list of_backlog;
    size_t length;
    uint8_t *bytes; /* `short_bytes`, or a block of their own that a receive can take over */
    uint8_t short_bytes[];
};

/* The caller fills in the operation, the pattern and the flags. */
struct receive {
    struct operation operation;
    struct match_receive match;
    int flags;
    struct iovec allocated; /* what BUGLE_ALLOCATE brings, for the caller to free */

    struct peer *source; /* the one peer that it names, or the job's group, or NULL */
    struct list of_source;
    struct peer *sponsored; /* whose arriving message it expects */
    struct cursor cursor;   /* how far that has been written into it */

    /* A persistent receive is done while its callback is due, and claims messages meanwhile. */
    struct list backlog;
    struct list of_ending; /* it has been ended, and is finishing its backlog */
    int end_error;
    bool ended; /* this completion is its last */
};

/* May complete the receive. If it fails, nothing was posted. */
int receive_post(struct engine *engine, struct receive *receive);
/* Posts the receive and waits for it. */
int receive_and_wait(struct engine *engine, struct receive *receive, int timeout_ms);
/* Its callback has returned. Returns whether it is persistent, and goes on. */
bool receive_continue(struct engine *engine, struct receive *receive);

/* Ends the receives of one handle or all, that do not block and have this pattern, or all. */
void receives_cancel(struct engine *engine, const bugle_t *handle, const bugle_match_t *pattern,
                     int error);
/* Ends the receives that name a peer, leaving the persistent ones if asked. */
void receives_fail(struct engine *engine, struct peer *source, int error, bool persistent_too);
void receives_destroy(struct engine *engine);

/* The first posted receive that accepts such a message, or NULL. */
static inline struct receive *receive_find(const struct engine *engine, bugle_name_t from,
                                           uint64_t tag)
{
    struct match_receive *match = matcher_find_receive(&engine->matcher, from, tag);
    return match ? OWNER(match, struct receive, match) : NULL;
}

/* Gives a whole message to `first`, which receive_find returned, or else keeps it. */
void receive_deliver(struct engine *engine, struct receive *first, bugle_name_t from, uint64_t tag,
                     const uint8_t *bytes, size_t length);
/* The same for one that is stored already. */
void receive_deliver_stored(struct engine *engine, struct stored *stored);
/* The same for one that has been written into the receive already. */
void receive_deliver_in_place(struct engine *engine, struct receive *receive, bugle_name_t from,
                              uint64_t tag, size_t length);

/* Without memory it returns NULL, and the engine will break. */
struct stored *stored_create(struct engine *engine, bugle_name_t from, uint64_t tag, size_t length);
void stored_destroy(struct stored *stored); /* accepts NULL */

/* What such a message counts for against the limit on unmatched messages. */
static inline size_t stored_cost(size_t length)
{
    enum { INDEX_BYTES = 48 };
    return length + sizeof(struct stored) + INDEX_BYTES;
}

#endif
