/* Put, fence and get. */
#ifndef LIBCLIENT_WIREUP_H
#define LIBCLIENT_WIREUP_H

#include "libclient/engine.h"

/* Returns NULL without memory. */
struct wireup *wireup_create(void);
void wireup_destroy(struct wireup *wireup); /* accepts NULL */

#endif
