/* The state that the parts of a node share. */
#ifndef RML_NODE_STATE_H
#define RML_NODE_STATE_H

#include "rml/node/node.h"
#include "rml/tree.h"
#include "util/list.h"
#include "util/memory.h"
#include "util/table.h"

enum {
    TICK_BUSY_MS = 50, /* while something awaits an answer */
    TICK_IDLE_MS = 1000
};

/* Bytes queued for one purpose, against that purpose's part of the daemon's budget. */
struct account {
    size_t used, allowed;
};

static inline size_t account_free(const struct account *account)
{
    return account->used < account->allowed ? account->allowed - account->used : 0;
}

struct node {
    struct node_config config;
    const struct node_io *io;
    void *host;
    uint64_t now_ms;
    bool ending;

    struct tree tree;
    struct table links; /* by peer */
    struct link *parent, *loopback;
    struct list busy_links;
    struct writer own_acks; /* frames from this daemon to itself */
    bool cut_off;           /* from the root, and then since when */
    uint64_t cut_off_since_ms;
    bool returning; /* from being cut off, but the root has not confirmed it */
    uint64_t away_since_ms, returned_ms;

    struct table endpoints; /* by name */
    struct endpoint *self;
    struct list ready_endpoints;  /* that may have something for their ring */
    struct list ending_endpoints; /* that have ended, and may have news of it to send */

    struct table outflows, inflows; /* by sender and receiver */
    struct list changed_outflows;   /* by an acknowledgement */
    struct list unsettled_outflows; /* that await one */
    uint64_t gones_sent;            /* CONTROL_GONE messages, to any daemon */
    struct account outgoing, incoming;
    uint32_t window_bytes;

    struct list inbox; /* of control messages */
    struct table jobs; /* by number */
    struct list cached_jobs, unknown_jobs;

    /* The root's alone. */
    struct members *members;
    struct directory *directory;
};

static inline struct table_key key_of(uint64_t number)
{
    return (struct table_key){0, number};
}

static inline struct table_key stream_key(bugle_name_t from, bugle_name_t to)
{
    return (struct table_key){name_number(from), name_number(to)};
}

void node_end(struct node *node, enum node_end why);

/* Acts on a tree of a later epoch, which node->tree already holds. */
void node_tree_changed(struct node *node);
void node_warn(struct node *node, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
