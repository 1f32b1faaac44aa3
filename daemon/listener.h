/* A listening socket that survives a shortage of descriptors. */
#ifndef DAEMON_LISTENER_H
#define DAEMON_LISTENER_H

#include "daemon/daemon.h"

typedef void listener_cb(int socket, void *arg);

/* Takes over the socket. Accepted sockets do not block. */
struct listener *listener_create(struct daemon *daemon, int socket, listener_cb *accepted,
                                 void *arg);
void listener_destroy(struct listener *listener);

#endif
