/* The root's list of daemons. */
#ifndef CLI_ROLL_H
#define CLI_ROLL_H

#include <bugle/bugle.h>

#include "rml/control.h"

struct member {
    uint32_t daemon, state, parent, pid, slots;
    const char *host, *addresses;
    /* For whoever draws the tree. */
    struct member *above, *first_child, *next_sibling;
    unsigned depth;
};

struct roll {
    struct member *members; /* by rising number */
    size_t count, up;
    struct writer reply; /* holds the strings */
};

/* Leaves the roll empty if it fails. */
int roll_fetch(bugle_t *b, int timeout_ms, struct roll *roll);
void roll_clear(struct roll *roll);

#endif
