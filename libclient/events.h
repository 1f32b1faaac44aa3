/* Watches, and the events that they report. */
#ifndef LIBCLIENT_EVENTS_H
#define LIBCLIENT_EVENTS_H

#include "libclient/peer.h"

/* The peer has ended, or every rank of this group has. */
void events_take_exit(struct engine *engine, struct peer *peer);
void events_take_undelivered(struct engine *engine, struct peer *peer);
void events_take_host_news(struct engine *engine, const uint8_t *bytes, size_t length);

/* Ends the watches of one handle, or of all with NULL. */
void watches_cancel(struct engine *engine, const bugle_t *handle, int error);

#endif
