/* What an instance is to be: which daemons, on which hosts, and the command that starts each. */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "cli/command.h"
#include "oob/rundir.h"

struct planned_daemon {
    char *host;
    const char *user;
    bool slots_are_given;
    uint32_t slots;
};

struct plan {
    char instance[INSTANCE_NAME_MAX_BYTES + 1];
    char program[PATH_MAX];
    uint32_t settings[INSTANCE_SETTINGS];
    bool background;
    bool all_here; /* --daemons */
    struct planned_daemon *daemons;
    uint32_t count;
};

/* The plan borrows from `hosts`, in which this host is renamed to what its daemon will be called.
 * With a NULL `name` the instance gets a new one. */
int plan_make(struct plan *plan, const struct arguments *arguments, struct hostlist *hosts,
              const char *name);
void plan_clear(struct plan *plan);

/* The words that start a daemon, through ssh if it is remote. Free them with words_free. */
char **plan_command(const struct plan *plan, uint32_t daemon);
void words_free(char **words);

#endif
