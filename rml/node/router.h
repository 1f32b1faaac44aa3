/* Moves routed frames: chooses their link, shares it fairly, and keeps within its window. */
#ifndef RML_NODE_ROUTER_H
#define RML_NODE_ROUTER_H

#include "rml/node/link.h"

/* The link toward a daemon, the loopback for this one, or NULL if there is none just now. */
struct link *router_next_hop(const struct node *node, uint32_t daemon);

/* Sends a DATA frame, from the turn that router_flush gave to its stream. */
void router_send_data(struct link *link, const struct frame *frame);
/* An ACK needs no credit, and may be lost. */
void router_send_ack(struct node *node, uint32_t daemon, const struct frame *ack);

bool router_input(struct link *link, const uint8_t *bytes, size_t length);
/* Returns whether it did anything. */
bool router_flush(struct node *node);
/* Drops what waits for a link that is going. */
void router_forget(struct link *link);

#endif
