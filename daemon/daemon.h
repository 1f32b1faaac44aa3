/* bugled: the host of one node. One thread and one libevent loop own everything, and never block.
 */
#ifndef DAEMON_DAEMON_H
#define DAEMON_DAEMON_H

#include <event2/event.h>

#include "oob/connection.h"
#include "oob/rundir.h"
#include "rml/node/node.h"
#include "util/clock.h"
#include "util/memory.h"
#include "util/settings.h"

enum listen_scope { LISTEN_NOWHERE, LISTEN_LOOPBACK, LISTEN_EVERYWHERE };

struct options {
    const char *instance, *host;
    uint32_t number, slots;
    enum listen_scope listen;
    bool background, orphan;
    uint32_t settings[INSTANCE_SETTINGS];
};

struct daemon {
    struct options options;
    uint8_t key[KEY_BYTES];
    char *addresses;
    struct rundir rundir;

    struct event_base *base;
    struct node *node;
    struct network *network; /* NULL in an instance of one host */
    struct clients *clients;
    struct peers *peers;
    struct uplink *uplink; /* NULL at the root */
    struct knocks *knocks;
    struct shepherds *shepherds;
    struct keeper *keeper;

    bool routed; /* a frame of a stream has come since the last turn */
    bool joined, ending;
    bool children_follow; /* they are ending too, and are waited for */
    uint64_t end_by_ns;
    int exit_status;
};

static inline void timer_start(struct event *timer, uint64_t ms)
{
    struct timeval delay = timeval_of_ms(ms);
    event_add(timer, &delay);
}

/* Takes over the two listening sockets, of which `tcp` may be negative. Runs until the end. */
int daemon_run(struct daemon *daemon, int local, int tcp);

/* Ends this daemon alone, with the text of bugle_last_error as the reason. */
void daemon_fail(struct daemon *daemon);

#endif
