/* The root's names, of jobs and of published values, and the requests that wait for them. */
#ifndef RML_NODE_REGISTRY_H
#define RML_NODE_REGISTRY_H

#include "rml/node/message.h"

enum name_space { NAMES_OF_JOBS, NAMES_PUBLISHED, NAME_SPACES };

struct registry *registry_create(void);
void registry_destroy(struct registry *registry);

/* Gives the name to `owner`, adds it to `held`, and answers those who wait for it. Fails if it is
 * taken. What they are told is the owner's name, then the value. */
int registry_add(struct node *node, struct registry *registry, enum name_space space,
                 const char *name, bugle_name_t owner, struct reader value, struct list *held);
int registry_remove(struct registry *registry, const char *published, uint32_t job);
void registry_remove_all(struct registry *registry, struct list *held);

/* Reads a name and whether to wait for it. Answers the request, or parks it. */
void registry_look_up(struct node *node, struct registry *registry, enum name_space space,
                      struct message *request, struct reader *body);
/* Drops a sender's waiting request of that number, or all of them if it is NULL. */
void registry_cancel(struct registry *registry, bugle_name_t sender, const uint64_t *request);

#endif
