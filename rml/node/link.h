/* Links to neighbouring daemons: their coming and going, their credit and their signs of life. */
#ifndef RML_NODE_LINK_H
#define RML_NODE_LINK_H

#include "rml/node/state.h"

enum { SILENCE_MS = 3000 }; /* after which a link is closed */

/* Traffic to or from a daemon has a window of its own, so that users cannot crowd it out. */
enum { CHANNEL_CONTROL, CHANNEL_USER, CHANNELS };

struct channel {
    struct list legs;    /* of local streams, which take turns */
    struct list relayed; /* frames from other links */
    bool relay_next;
    uint64_t sent, limit; /* a frame may leave while sent < limit */
    uint64_t received, granted;
    size_t held; /* of what was received, how much still waits for another link */
};

struct link {
    struct table_entry entry;
    struct node *node;
    void *wire; /* NULL for the loopback, which stands for this daemon itself */
    uint32_t peer;
    uint64_t attempt;
    uint64_t heard_ms, beat_ms;
    struct channel channels[CHANNELS];
    struct list busy;
};

static inline int channel_between(bugle_name_t from, bugle_name_t to)
{
    return from.job == DAEMON_JOB || to.job == DAEMON_JOB ? CHANNEL_CONTROL : CHANNEL_USER;
}

void links_create(struct node *node);
void links_destroy(struct node *node);

/* Returns the peer's credit, once enough of it has gathered. */
void link_grant(struct link *link, int channel);
void links_tick(struct node *node);
/* Passes a new tree down, and hangs up on the daemons that it shows lost. */
void links_spread_tree(struct node *node);
void links_spread_stop(struct node *node);

#endif
