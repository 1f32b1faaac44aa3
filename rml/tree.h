/* The tree of daemons: arithmetic, and the root's short list of exceptions to it.
 * A daemon's parent is always one of its preferred ancestors, and so has a lower number. */
#ifndef RML_TREE_H
#define RML_TREE_H

#include "rml/wire.h"

struct tree {
    uint32_t radix;
    uint64_t epoch;
    uint32_t size; /* how many numbers have been given out */
    uint32_t exceptions;
    uint32_t *daemons; /* in rising order */
    uint32_t *parents; /* NO_DAEMON for one that is lost */
};

/* Of any daemon but the root. */
static inline uint32_t preferred_parent(uint32_t daemon, uint32_t radix)
{
    return (daemon - 1) / radix;
}

bool is_preferred_ancestor(uint32_t ancestor, uint32_t daemon, uint32_t radix);

/* Of any daemon but the root. For one that is lost, this is its preferred parent. */
uint32_t tree_parent(const struct tree *tree, uint32_t daemon);
bool tree_is_lost(const struct tree *tree, uint32_t daemon);

void write_tree(struct writer *writer, const struct tree *tree);
/* Replaces the tree and returns true, if the reader holds a sound one of a later epoch. */
bool read_later_tree(struct reader *reader, struct tree *tree);
void tree_clear(struct tree *tree);

#endif
