/* What a process knows of another name: the stream to it, and the stream from it.
 * {job, BUGLE_ALL_RANKS} is a peer too, the job's group, and keeps what concerns the whole job. */
#ifndef LIBCLIENT_PEER_H
#define LIBCLIENT_PEER_H

#include "libclient/engine.h"

/* A message of several fragments, on its way in. */
struct arrival {
    bool active;
    uint64_t tag, serial;
    size_t total, got, got_when_checked;
    struct stored *stored; /* where it goes, unless that is straight to its sponsor */
    /* It may come in if it is within the limit on unmatched messages, or a receive wants it. */
    bool admitted;
    struct receive *sponsor;
};

struct peer {
    struct table_entry entry;
    bugle_name_t name;
    struct peer *group;
    unsigned holders; /* waiting calls, and for a group its ranks, that point to it */
    bool is_internal; /* some of its messages are for the library */

    uint64_t written, limit, acked; /* offsets in the stream to it */
    uint64_t inherited;             /* of what is written, by an earlier attachment */
    bool asked;                     /* for credit, and not yet answered */
    int closed;                     /* the error that sends get */
    bool left_unread;               /* it ended before it was handed all of them */
    struct list sends;
    struct list busy;
    struct list of_group; /* listed from its last send until that is seen to be acknowledged */

    struct list receives; /* that name it, or for a group any of its ranks */
    struct arrival arrival;
    uint64_t taken; /* bytes read from it */
    bool watched, finishing, gone;
    int wait_status;
    struct writer stash; /* records that came while it was held back */
    size_t stash_done;
    struct list held;
    uint64_t stuck_ns, stuck_tag; /* of its oldest unmatched message */

    struct writer voids; /* serials of messages not yet seen, that it will never finish */

    /* A group's alone. */
    struct list unsettled; /* of_group */
    struct list watches;
    uint32_t watched_rank; /* those below have gone */
    uint32_t size;         /* of the job, or UINT32_MAX while that is unknown */
};

/* Finds the peer or makes it. Fails with NULL. */
struct peer *peer_create(struct engine *engine, bugle_name_t name);
struct peer *peer_find(const struct engine *engine, bugle_name_t name);

static inline struct peer *peer_get(struct engine *engine, bugle_name_t name)
{
    if (engine->recent_peer && name_equal(engine->recent_peer->name, name))
        return engine->recent_peer;
    return engine->recent_peer = peer_create(engine, name);
}

/* Leaves the text for an error that concerns the peer, and returns the error. */
int peer_fail(const struct peer *peer, int error);

/* Forgets, now and then, the peers of other jobs that have ended. The daemon still knows of them.
 * A call that keeps a pointer to a peer while it waits counts itself among its holders. */
void peers_sweep(struct engine *engine);
void peers_destroy(struct engine *engine);

#endif
