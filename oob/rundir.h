/* Run directories, by which clients find daemons: $TMPDIR/bugle.UID.INSTANCE.DAEMON.
 * A daemon holds a lock on its directory for life, so one whose lock is free is left over. */
#ifndef OOB_RUNDIR_H
#define OOB_RUNDIR_H

#include <limits.h>

#include "util/base.h"

enum { INSTANCE_NAME_MAX_BYTES = 64 };

struct rundir {
    char path[PATH_MAX];
    int locked;
};

int instance_check_name(const char *instance);
void instance_invent_name(char instance[INSTANCE_NAME_MAX_BYTES + 1]);

/* Makes and locks the directory. A background instance is one that others may use unasked. */
int rundir_create(struct rundir *rundir, const char *instance, uint32_t daemon, bool background);
/* Returns the listening socket, or fails. */
int rundir_listen(const struct rundir *rundir);
void rundir_remove(struct rundir *rundir);
/* Removes the directory if it is left over, or with NULL all of the user's that are. */
void rundir_sweep(const char *path);

/* Finds this host's daemon of the instance named. With NULL it takes the user's only background
 * instance or, if there is none and `or_private` is set, the only private one. Fails with
 * BUGLE_ENODAEMON if there is none, and with BUGLE_EINVAL if there is a choice. */
int rundir_choose(const char *instance, bool or_private, char path[PATH_MAX]);
/* Returns a connected socket, or fails. */
int rundir_connect(const char *path);

#endif
