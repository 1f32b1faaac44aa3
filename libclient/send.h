/* The way out: sends wait in one queue for each peer, and enter the ring against its credit. */
#ifndef LIBCLIENT_SEND_H
#define LIBCLIENT_SEND_H

#include "libclient/operation.h"
#include "libclient/peer.h"

/* The caller fills in the operation, with the peer and tag in its status. */
struct send {
    struct operation operation;
    struct peer *peer;
    struct list queued;
    struct cursor cursor;
    size_t written;
    uint64_t order, serial;
};

/* Writes what it can at once, and may complete the send. If it fails, nothing was posted. */
int send_post(struct engine *engine, struct send *send);
/* Posts the send and waits for it. */
int send_and_wait(struct engine *engine, struct send *send, int timeout_ms);

/* Completes a send that is under way. With an error, its receiver drops what has been written. */
void send_finish(struct engine *engine, struct send *send, int error);

/* Writes whatever now has room and credit. Returns whether there was any. */
bool sends_advance(struct engine *engine);
/* Ends the sends of one handle, or of all with NULL. Returns how many there were. */
size_t sends_cancel(struct engine *engine, const bugle_t *handle, int error);
bool sends_remain(const struct engine *engine, const bugle_t *handle);
int sends_flush(bugle_t *b, int timeout_ms);

void send_order(struct engine *engine, const struct note *order);
void send_take_credit(struct engine *engine, struct peer *peer, uint64_t limit, uint64_t acked);
/* Ordering and flushing must cover what an earlier attachment of this name has sent. */
void send_take_inherited(struct engine *engine, struct peer *peer, uint64_t bytes);
/* Nothing more can reach the peer, or with BUGLE_ENOTFOUND nothing can as yet. */
void send_take_closed(struct engine *engine, struct peer *peer, int error, uint64_t acked);

#endif
