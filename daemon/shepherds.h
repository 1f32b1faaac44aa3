/* The daemon's child processes: a shepherd for each job, and whatever a dead one leaves behind. */
#ifndef DAEMON_SHEPHERDS_H
#define DAEMON_SHEPHERDS_H

#include "daemon/daemon.h"

struct shepherds *shepherds_create(struct daemon *daemon);
/* Kills and reaps every descendant but the keeper. */
void shepherds_destroy(struct shepherds *shepherds);

void shepherds_stop_all(struct shepherds *shepherds);
bool shepherds_remain(const struct shepherds *shepherds);

/* For struct node_io. */
int shepherd_start(void *host, bugle_name_t name, const uint8_t *token);
void shepherd_stop(void *host, uint32_t job);

#endif
