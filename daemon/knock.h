/* The root dials a suspect daemon to tell a dead one from a silent one: when a host's kernel
 * refuses the connection, the daemon's port has closed. */
#ifndef DAEMON_KNOCK_H
#define DAEMON_KNOCK_H

#include "daemon/daemon.h"

struct knocks *knocks_create(void);
void knocks_destroy(struct knocks *knocks);

/* For struct node_io. */
void knock_start(void *host, uint32_t number, const char *addresses);

#endif
