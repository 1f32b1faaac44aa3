/* The root's roll of daemons: who is up, who hangs where, and who is lost. */
#ifndef RML_NODE_MEMBERS_H
#define RML_NODE_MEMBERS_H

#include "rml/layout.h"
#include "rml/node/message.h"

struct members *members_create(void);
void members_destroy(struct members *members);

/* On any daemon: tell the root of this daemon, or of a link to a child. */
void members_join(struct node *node);
void members_report_link(struct node *node, uint32_t child, uint64_t attempt, bool up);
/* This daemon seems to have a way to the root again. Its grace runs on until the root agrees. */
void members_report_return(struct node *node);

/* Publishes the tree if reports have changed it. Returns whether there were any. */
bool members_flush(struct node *node);
void members_tick(struct node *node);
bool members_have_suspects(const struct members *members);

/* A client has ended. */
void members_forget(struct node *node, bugle_name_t client);
/* A job has ended, which may let a daemon leave. */
void members_review_drains(struct node *node);

const char *members_host(const struct node *node, uint32_t daemon);
/* Reads a list of host names and slots, where an empty list is every host that is up, and no slots
 * are the host's own. Returns an array to free(), or fails with NULL. */
struct host_slots *members_select(const struct node *node, struct reader *hosts, uint32_t asker,
                                  size_t *count);

message_handler members_take_join, members_take_link, members_take_welcome, members_take_status,
    members_take_stop, members_take_subscribe, members_take_grow, members_take_drain,
    members_take_dismiss, members_take_return, members_take_returned;

#endif
