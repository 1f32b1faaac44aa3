/* The receiving end of a stream, and the queue of what its receiver has not taken yet.
 *
 * Credit here is an offer and not a promise: the sender keeps its bytes until they are
 * acknowledged, so a daemon that runs out of room refuses a frame, and calls for it again later.
 * Idle credit thus costs nothing. A broadcast's stream has no queue: it feeds those of its sender
 * to each rank. */
#ifndef RML_NODE_INFLOW_H
#define RML_NODE_INFLOW_H

#include "rml/node/queue.h"
#include "rml/node/state.h"

struct inflow {
    struct table_entry entry;
    struct endpoint *receiver;
    bugle_name_t from;
    uint32_t daemon; /* the sender's */
    uint64_t received, offered;
    bool rewinding; /* a gap has been reported, and not yet filled */

    struct queue queue;
    bool held; /* at the client's wish */
    /* News of the sender's end waits behind the queue. */
    bool ended;
    uint64_t ending;         /* as NOTICE_GONE gives it */
    struct message *partial; /* a control message under way, if the receiver is the daemon */
    uint64_t last_gone;      /* between daemons: the number of the last CONTROL_GONE */

    struct list of_receiver, pending, starved;
};

#define ENDING_UNKNOWN ((uint64_t)(uint32_t)STATUS_UNKNOWN)

struct inflow *inflow_find(const struct node *node, bugle_name_t from, bugle_name_t to);
struct inflow *inflow_open(struct endpoint *receiver, bugle_name_t from, uint32_t daemon);
void inflow_destroy(struct inflow *flow);

void inflow_take_data(struct node *node, const struct frame *frame);
/* Moves one run to the client's ring. Returns false if that has no room. */
bool inflow_deliver(struct inflow *flow);
void inflow_hold(struct inflow *flow, bool held);
/* Gives the sender more credit, if enough has come free. */
void inflow_offer(struct inflow *flow);

/* All that the sender sent has arrived, or ever will. May destroy the stream. */
void inflow_end(struct inflow *flow, uint64_t ending);
/* The same for a whole job, which has ended. Its news names {job, BUGLE_ANY_RANK}. */
void inflows_end_job(struct endpoint *receiver, uint32_t job);
/* The receiver has ended: drops the queue and tells the sender. */
void inflow_close(struct inflow *flow);
/* Frames that the daemon sent before its CONTROL_GONE of that number may open no stream here. */
void inflows_note_gone(struct node *node, uint32_t daemon, uint64_t number);
void inflows_drop_lost(struct node *node);

#endif
