/* News of a name's end. It goes to each peer that has a stream with that name or has asked, and
 * only once the stream to that peer is acknowledged, so that it never overtakes a message. */
#ifndef RML_NODE_EXITS_H
#define RML_NODE_EXITS_H

#include "rml/node/endpoint.h"

void exits_end(struct endpoint *endpoint, int wait_status);
/* One of the endpoint's streams has drained or gone, which may let news go. */
void exits_review(struct endpoint *endpoint);
/* Sends the news that may go. Returns whether there was any to consider. */
bool exits_flush(struct node *node);

/* The watcher gets NOTICE_GONE when the peer has ended, or if there is no such peer. */
void exits_watch(struct endpoint *watcher, bugle_name_t peer);

/* A rank has ended. Tells those of its job here that have no stream to it, and so would otherwise
 * have their first send to it accepted. */
void exits_warn_senders(struct job *job, uint32_t rank);

message_handler exits_take_watch, exits_take_gone;

#endif
