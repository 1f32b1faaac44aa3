/* Learning that peers have ended, and failing what waits for them. */
#ifndef LIBCLIENT_GONE_H
#define LIBCLIENT_GONE_H

#include "libclient/peer.h"

/* Has the daemon say when the peer has ended. */
void gone_watch(struct engine *engine, struct peer *peer);
/* No more messages will come from this peer, or from any rank of this group. */
void gone_take_notice(struct engine *engine, struct peer *peer, int error);
/* Ends the receives from any rank of the group's job, if none can send any more. */
void gone_review_group(struct engine *engine, struct peer *group);

#endif
