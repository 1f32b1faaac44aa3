/* The sending end of a stream, from one local name to one name or to all ranks of a job.
 *
 * It keeps the stream's bytes until they are acknowledged. It has one leg to each daemon that hosts
 * a receiver. Legs at the same offset behind the same link share their frames, which is all that a
 * broadcast is; a leg that falls behind is repaired alone by the same code. */
#ifndef RML_NODE_OUTFLOW_H
#define RML_NODE_OUTFLOW_H

#include "rml/node/link.h"
#include "rml/node/queue.h"

struct leg {
    struct outflow *flow;
    uint32_t daemon;
    bool closed;
    bool probe; /* the next frame asks for an acknowledgement, and goes even with no data */
    uint64_t sent, acked, limit;
    uint64_t requested; /* the offset at which an acknowledgement was last asked for */
    uint64_t probe_at_ms, probe_wait_ms;
    struct list ready; /* on its link's channel */
};

struct outflow {
    struct table_entry entry;
    struct endpoint *sender;
    bugle_name_t to;
    struct queue queue; /* starts at what every leg has acknowledged */
    uint64_t limit;     /* the lowest of the legs' */
    struct leg *legs;   /* by rising daemon; none until the receiver's job is located */
    uint32_t leg_count;
    int error; /* to report when no leg is left open */

    /* The client counts from `base`, what had been acknowledged when it attached. */
    uint64_t base, told_limit, told_acked;
    bool asked;       /* the client waits to be told more */
    bool left_unread; /* its sender ended with messages from the receiver still queued */
    bool holds_news;  /* of its sender's end: a stream to this job has not drained */

    struct list of_sender, locating, changed, unsettled, creditable;
};

struct outflow *outflow_find(const struct node *node, bugle_name_t from, bugle_name_t to);
/* Finds the stream or makes it. `daemon` hosts the receiver, or is NO_DAEMON to look that up. */
struct outflow *outflow_open(struct endpoint *sender, bugle_name_t to, uint32_t daemon);
/* Gives legs to a stream that waited for its job, or none to fail it with `error`. */
void outflow_locate(struct outflow *flow, const uint32_t *daemons, uint32_t count, int error);
/* Tells the sender that nothing more can reach the receiver, and destroys the stream. */
void outflow_close(struct outflow *flow, int error);
void outflow_destroy(struct outflow *flow);

void outflow_append(struct outflow *flow, const uint8_t *records, size_t length);
/* For the daemon's own streams. */
void outflow_append_parcel(struct outflow *flow, struct parcel *parcel);
/* Has whatever is unacknowledged acknowledged now, rather than at leisure. */
void outflow_hurry(struct outflow *flow);
/* The client knows this much, and waits for more. */
void outflow_ask(struct outflow *flow, uint64_t limit, uint64_t acked);
/* The NOTICE_CREDIT to give the client now. */
struct note outflow_tell(struct outflow *flow);

static inline bool outflow_is_drained(const struct outflow *flow)
{
    return flow->legs && queue_length(&flow->queue) == 0;
}

/* Sends one frame, on the leg's turn. */
void leg_send(struct leg *leg, struct link *link);
void outflow_take_ack(struct node *node, const struct frame *ack);

/* How much a client may have unacknowledged toward any one peer. This one number, which all clients
 * see in their shared memory, takes back their idle credit as the daemon's memory fills. */
uint32_t outflows_window(const struct node *node);
/* Acts on acknowledgements. Returns whether there were any. */
bool outflows_flush(struct node *node);
void outflows_tick(struct node *node);
/* Routes have changed, so frames may have been lost. */
void outflows_reroute(struct node *node);
void outflows_drop_lost(struct node *node);

#endif
