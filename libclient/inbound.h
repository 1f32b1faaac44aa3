/* The way in: reads the ring, puts messages together, and holds senders back at the limit.
 *
 * A message has arrived, and is matched, only when it is whole, so a sender that stops halfway
 * delays nobody. Meanwhile the receive that would match it sponsors it: the fragments go straight
 * into that receive's memory, and move to the library's only if the receive is wanted elsewhere. */
#ifndef LIBCLIENT_INBOUND_H
#define LIBCLIENT_INBOUND_H

#include "libclient/peer.h"

/* Reads what is in the ring, until `*stop`. Returns whether there was anything. */
bool inbound_step(struct engine *engine, const bool *stop);
/* Reads no further than the next message. */
void inbound_take_notices(struct engine *engine);

/* Whether something has changed that may let a held sender go on. */
static inline bool inbound_may_release(const struct engine *engine)
{
    return engine->review_held && !list_is_empty(&engine->held_peers);
}

/* The receive that sponsors this peer's message is needed for something else. */
void inbound_drop_sponsor(struct engine *engine, struct peer *peer);
/* The peer has ended: takes in what was held back, and drops a message that it left unfinished. */
void inbound_finish(struct engine *engine, struct peer *peer);
void inbound_destroy(struct engine *engine);

#endif
