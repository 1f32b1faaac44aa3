/* Starting an instance from a plan, and ending it or leaving it to itself. */
#ifndef CLI_INSTANCE_H
#define CLI_INSTANCE_H

#include <sys/types.h>

#include "cli/plan.h"

struct instance {
    char directory[PATH_MAX]; /* the root's */
    pid_t root;
    int lifeline; /* the instance ends if this process does */
};

/* Returns when every daemon has joined. Otherwise it says why and returns false, having ended the
 * instance if the plan was for a new one. */
bool instance_start(struct instance *instance, const struct plan *plan);
/* Returns when the root has ended, which it does after the others. */
void instance_stop(struct instance *instance);
void instance_detach(struct instance *instance);

#endif
