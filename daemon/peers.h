/* Connections with other daemons: accepting children, and joining each to its link in the node.
 *
 * Once TLS is up, the daemon that accepted says hello first. The one that dialled answers only on
 * the connection that it keeps, so it can try several at once and still get one parent. */
#ifndef DAEMON_PEERS_H
#define DAEMON_PEERS_H

#include "daemon/daemon.h"

/* Takes over the listening socket. */
struct peers *peers_create(struct daemon *daemon, int socket);
/* Accepts NULL. Established connections stay open, for network_destroy. */
void peers_destroy(struct peers *peers);

void peers_say_hello(const struct daemon *daemon, struct connection *connection, uint64_t attempt);
/* Makes a link of a connection on which both have said hello. */
void peers_add(struct peers *peers, struct connection *connection, const struct hello *hello);

/* For struct node_io. */
void peer_send(void *wire, const uint8_t *head, size_t head_length, const uint8_t *body,
               size_t body_length);
size_t peer_backlog(void *wire);
void peer_hang_up(void *wire);

#endif
