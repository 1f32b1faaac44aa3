/* The processes attached to this daemon, and their rings. */
#ifndef DAEMON_CLIENTS_H
#define DAEMON_CLIENTS_H

#include "daemon/daemon.h"

/* Takes over the listening socket. */
struct clients *clients_create(struct daemon *daemon, int socket);
/* After the node has been destroyed. */
void clients_destroy(struct clients *clients);

/* Looks at the rings of the clients that were active lately. Returns whether any had news. */
bool clients_poll(struct clients *clients);
/* Rings the doorbells of sleeping clients, once for all that the batch has brought them. */
void clients_wake(struct clients *clients);
/* Has every client ring its doorbell from now on. Returns false if one has news already. */
bool clients_prepare_to_sleep(struct clients *clients);

/* For struct node_io. */
uint8_t *client_reserve(void *port, size_t length);
void client_commit(void *port, size_t length, bool wake);
void client_evict(void *port);
void clients_set_window(void *host, uint32_t bytes);
bool clients_enrolled(void *host, uint64_t ticket, struct endpoint *endpoint);

#endif
