/* The inside of the root's roll of daemons. members.c keeps it, and hosts.c answers clients. */
#ifndef RML_NODE_ROLL_H
#define RML_NODE_ROLL_H

#include <bugle/jobs.h>
#include <uthash.h>

#include "rml/node/members.h"

struct member {
    UT_hash_handle hh; /* by host */
    uint32_t daemon, pid, slots;
    char *host, *addresses; /* NULL until it has joined */
    enum member_state state;

    /* As its parent last reported. */
    uint32_t parent;
    uint64_t attempt;
    bool linked;

    bool draining;       /* it gets no new job */
    uint32_t drained_by; /* the job of the request, which may itself be there */
    bool dismissed;

    bool reachable;
    uint32_t relays_in_doubt; /* above it, the most that were out of reach with it */
    uint64_t suspect_since_ms, knock_at_ms;
    unsigned refusals;
};

struct subscriber {
    struct table_entry entry;
    bugle_name_t name;
    uint32_t daemon;
};

struct members {
    struct member **all;
    uint32_t count, suspects;
    struct member *by_host;
    bool changed, tree_changed;
    struct table subscribers;
    uint32_t draining;
    struct list drains; /* requests */
};

static inline bool is_gone(const struct member *member)
{
    return member->state == MEMBER_LOST || member->state == MEMBER_LEFT;
}

/* Lengthens the roll if it must. */
struct member *member_of(const struct node *node, uint32_t daemon);
void tell_subscribers(struct node *node, const struct member *member, bugle_event_kind_t kind);

#endif
