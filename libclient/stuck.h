/* Ends the waits that the limit on unmatched messages would otherwise make endless. */
#ifndef LIBCLIENT_STUCK_H
#define LIBCLIENT_STUCK_H

#include "libclient/peer.h"

/* Long enough for another thread to make room, or for the sender to give up on its message. */
enum { STUCK_MS = 2000 };

/* Whether time passing could change anything. */
bool stuck_is_possible(const struct engine *engine);
/* A wait has gone on for so long with nothing to do. */
void stuck_note_idle(struct engine *engine, uint64_t idle_ns);
/* A blocking send has not moved for STUCK_MS. */
void stuck_note_stall(struct engine *engine, struct send *send);
/* The peer is blocked in a send to this process, and `origin` waits for it, so many hops back. */
void stuck_take_stalled(struct engine *engine, struct peer *peer, uint64_t origin, uint64_t hops);

#endif
