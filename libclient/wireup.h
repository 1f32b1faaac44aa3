/* Put, fence and get. */
#ifndef LIBCLIENT_WIREUP_H
#define LIBCLIENT_WIREUP_H

#include "libclient/engine.h"

/* Returns NULL without memory. */
struct wireup *wireup_create(void);
void wireup_destroy(struct wireup *wireup); /* accepts NULL */

bool wireup_is_in_fence(const struct wireup *wireup);
/* That rank is blocked in a send that this process holds back, so it cannot enter a fence. */
void wireup_take_stalled(struct engine *engine, uint32_t rank);

#endif
