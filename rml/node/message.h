/* Control messages at a daemon: putting them together, handing them to their handlers, and
 * sending them. Between two daemons they arrive once and in order, like any other message. */
#ifndef RML_NODE_MESSAGE_H
#define RML_NODE_MESSAGE_H

#include "rml/control.h"
#include "rml/node/queue.h"
#include "rml/node/state.h"

struct inflow;

struct message {
    struct list place; /* in the inbox, or wherever its handler has parked it */
    bugle_name_t from;
    uint32_t daemon; /* the sender's */
    uint64_t kind;
    uint64_t request; /* its number, if it is a client's request */
    size_t total;
    struct writer body;
};

/* A handler acts only if its reader has not failed. To see the message again later, it appends it
 * to a list of its own, and passes that list to messages_replay when the time comes. */
typedef void message_handler(struct node *node, struct message *message, struct reader *body);

static inline bool message_is_parked(const struct message *message)
{
    return is_listed(&message->place);
}

void messages_replay(struct node *node, struct list *parked);
void messages_discard(struct list *parked);
void message_destroy(struct message *message); /* accepts NULL */

/* These empty the writer, which may be NULL. */
void message_send(struct node *node, uint32_t daemon, enum control kind, struct writer *body);
void message_reply(struct node *node, const struct message *request, struct writer *result);

/* Empties the writer. However many daemons there are, it keeps one copy. */
void message_send_all(struct node *node, const uint32_t *daemons, uint32_t count, enum control kind,
                      struct writer *body);
void message_send_to(struct node *node, bugle_name_t to, uint32_t daemon, enum control kind,
                     const struct writer *body);
/* Answers a request with `error` and the text of bugle_last_error. */
void message_refuse(struct node *node, const struct message *request, int error);
/* Hands a client's request to another daemon, which answers the client directly. */
void message_forward(struct node *node, const struct message *request, uint32_t daemon);

void messages_take_run(struct inflow *flow, struct slice run);
void messages_take_end(struct node *node, bugle_name_t sender);
/* Runs the handlers. Returns whether there was a message. */
bool messages_flush(struct node *node);

#endif
