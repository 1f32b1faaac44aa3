/* Finds this daemon a parent, at the start and whenever it loses one: its nearest ancestor that
 * answers. Addresses are tried in turn without waiting long for any, and the first hello wins. */
#ifndef DAEMON_UPLINK_H
#define DAEMON_UPLINK_H

#include "daemon/daemon.h"

struct uplink *uplink_create(struct daemon *daemon);
void uplink_destroy(struct uplink *uplink); /* accepts NULL */

/* Nearest first. */
void uplink_add_ancestor(struct uplink *uplink, uint32_t daemon, const char *addresses);
/* Starts to look, from the next turn of the loop. */
void uplink_dial(struct uplink *uplink);
/* Leaves in bugle_last_error what has been tried, and how each try ended. */
void uplink_describe(const struct uplink *uplink);

#endif
