/* What an instance is to be: which daemons, on which hosts, and the command that starts each. */
#ifndef CLI_PLAN_H
#define CLI_PLAN_H

#include "cli/command.h"
#include "oob/boot.h"
#include "oob/rundir.h"

struct planned_daemon {
    const char *addresses; /* of one that is running already */
    char *host;
    const char *user;
    bool slots_are_given;
    uint32_t slots;
};

struct plan {
    char instance[INSTANCE_NAME_MAX_BYTES + 1];
    char program[PATH_MAX];
    uint32_t settings[INSTANCE_SETTINGS];
    uint8_t key[KEY_BYTES];
    bool background;
    bool all_here; /* --daemons */
    struct planned_daemon *daemons;
    uint32_t first, count; /* those before the first are not to be started */
};

/* The plan borrows from `hosts`, in which this host is renamed to what its daemon will be called.
 * With a NULL `name` the instance gets a new one. */
int plan_make(struct plan *plan, const struct arguments *arguments, struct hostlist *hosts,
              const char *name);
/* Adds daemons, numbered from `first`, on those hosts or else `here` on this machine. The caller
 * fills in the addresses of those that are running. */
int plan_growth(struct plan *plan, const struct invitation *invitation, uint32_t first,
                const struct hostlist *hosts, uint32_t here);
void plan_clear(struct plan *plan);

bool plan_is_remote(const struct plan *plan, uint32_t daemon);
/* The words that start a daemon, through ssh if it is remote. Free them with words_free. */
char **plan_command(const struct plan *plan, uint32_t number);
void words_free(char **words);

#endif
