/* A TLS connection that carries frames, on a libevent loop.
 *
 * Sending only gathers and encrypts. The loop calls network_flush after each batch of work, so
 * many frames share a record and many records a system call, with no timer. */
#ifndef OOB_CONNECTION_H
#define OOB_CONNECTION_H

#include <event2/event.h>

#include "oob/boot.h"
#include "util/base.h"

struct network; /* what all of a daemon's connections share */
struct connection;

/* Any of these may close the connection. */
struct connection_handlers {
    void (*secured)(struct connection *connection, void *owner); /* may be NULL */
    void (*frame)(struct connection *connection, void *owner, const uint8_t *frame, size_t length);
    /* Must close it. `cause` is an errno: 0 for an orderly end, EPROTO for TLS or framing. */
    void (*broken)(struct connection *connection, void *owner, int cause);
};

/* Fails with NULL. The key must outlast the network. */
struct network *network_create(struct event_base *base, const uint8_t key[KEY_BYTES]);
/* Closes every connection. Accepts NULL. */
void network_destroy(struct network *network);
/* Writes what the sockets will take. Returns whether they took anything. */
bool network_flush(struct network *network);
/* Frees the buffers that are not in use. */
void network_trim(struct network *network);

/* Takes a socket that was accepted, or that address_dial returned. */
struct connection *connection_create(struct network *network, int socket, bool dialled,
                                     const struct connection_handlers *handlers, void *owner);
void connection_hand_over(struct connection *connection, const struct connection_handlers *handlers,
                          void *owner);
/* Whether the peer's kernel, at least, has answered. */
bool connection_is_answered(const struct connection *connection);

void connection_send(struct connection *connection, const uint8_t *bytes, size_t length);
size_t connection_backlog(const struct connection *connection);
/* No handler runs after this. What the socket takes at once is still sent. */
void connection_close(struct connection *connection);

#endif
