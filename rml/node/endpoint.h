/* A name that this daemon hosts, and the client that is attached to it, if any.
 * A rank's endpoint lasts from its job's launch to its job's end, through any number of clients. */
#ifndef RML_NODE_ENDPOINT_H
#define RML_NODE_ENDPOINT_H

#include "rml/node/message.h"

struct endpoint {
    struct table_entry entry;
    struct node *node;
    struct job *job; /* NULL for the daemon's own */
    bugle_name_t name;
    uint8_t token[TOKEN_BYTES];
    void *port;
    bool ended;
    int wait_status;

    /* Who receives what is sent to this name: itself, or for {job, BUGLE_ALL_RANKS} the job's local
     * ranks, or for the daemon's own name nobody with a ring. */
    struct endpoint **members;
    uint32_t member_count;
    /* For {job, BUGLE_ALL_RANKS} alone. */
    struct fence *fence;
    struct store *store;

    struct list outflows, inflows;
    struct outflow *addressed; /* by the client's last ORDER_TO */
    bugle_name_t addressed_name;

    /* What waits for room in the client's ring. */
    struct writer notices;
    struct list creditable; /* outflows */
    struct list pending;    /* inflows, which take turns */
    struct list starved;    /* inflows that wait for memory before they offer credit */
    size_t queued_bytes, queued_inflows;

    struct list ready, ending;
};

/* With no members given, a name of any job but the daemons' is its own one member. */
struct endpoint *endpoint_create(struct node *node, struct job *job, bugle_name_t name,
                                 struct endpoint *const *members, uint32_t member_count);
void endpoint_destroy(struct endpoint *endpoint);
struct endpoint *endpoint_find(const struct node *node, bugle_name_t name);

void endpoint_notify(struct endpoint *endpoint, const struct note *notice);
message_handler endpoint_take_aside;
/* Fills rings. Returns whether there was anything to try. */
bool endpoints_flush(struct node *node);

#endif
