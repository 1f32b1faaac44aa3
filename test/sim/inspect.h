/* The few things that the checks read from inside a node. */
#ifndef TEST_SIM_INSPECT_H
#define TEST_SIM_INSPECT_H

#include "rml/node/node.h"

uint64_t inspect_epoch(const struct node *node);
bool inspect_is_lost(const struct node *node, uint32_t daemon);
/* How much of a stream its receiver's daemon has taken. */
uint64_t inspect_received(const struct node *node, bugle_name_t from, bugle_name_t to);
/* Describes something that a node with no jobs should not hold, or returns NULL. */
const char *inspect_leftover(const struct node *node);

#endif
