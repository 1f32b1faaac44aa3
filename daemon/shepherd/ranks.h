/* Starting, signalling and reaping this host's ranks. */
#ifndef DAEMON_SHEPHERD_RANKS_H
#define DAEMON_SHEPHERD_RANKS_H

#include "daemon/shepherd/shepherd.h"

/* A rank that cannot be started is reported as failed. */
void ranks_start(struct shepherd *shepherd, const struct program *program);
/* Reports those that have not been started as ended by this signal. */
void ranks_abandon(struct shepherd *shepherd, int signal);
/* Ends the whole job, with this rank as its failure. `what` follows "rank N" in the report. */
void ranks_abort(struct shepherd *shepherd, uint32_t index, int exit_status, const char *what);
/* `number` may be BUGLE_ALL_RANKS. The signal reaches the rank's whole process group. */
void ranks_signal(const struct shepherd *shepherd, uint32_t number, int signal);
void ranks_reap(struct shepherd *shepherd);

/* Kills and reaps every descendant, whether it was a rank or was left behind by one. */
void descendants_kill(void);

#endif
