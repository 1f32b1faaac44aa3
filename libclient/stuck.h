/* Ends the waits that the limit on unmatched messages would otherwise make endless. */
#ifndef LIBCLIENT_STUCK_H
#define LIBCLIENT_STUCK_H

#include "libclient/peer.h"

/* Whether time passing could change anything. */
bool stuck_is_possible(const struct engine *engine);
/* A wait has gone on for so long with nothing to do. */
void stuck_note_idle(struct engine *engine, uint64_t idle_ns);
/* The peer holds this process back, and is itself blocked in a send to it. */
void stuck_take_stalled(struct engine *engine, struct peer *peer);

/* Something of the held peer's has come in. */
static inline void stuck_reset(struct peer *peer)
{
    peer->stuck_ns = 0;
    peer->told_stalled = false;
}

#endif
