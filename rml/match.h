/* The matching engine: posted receives in the order posted, waiting messages in the order that
 * they arrived. It only keeps order and finds; its callers own the receives and messages.
 *
 * A pattern's shape is its kind of source (one name, one job or anyone) and its ignore mask. A
 * search costs one hash look-up for each shape in use, however many entries there are. */
#ifndef RML_MATCH_H
#define RML_MATCH_H

#include "rml/name.h"
#include "util/list.h"
#include "util/table.h"

struct match_shape;

/* A place in a bucket: the ring of receives or messages that have one key in one shape's table. */
struct match_place {
    struct table_entry entry; /* only the first of a bucket is in the table */
    bool is_first;
    struct match_shape *shape;
    struct list in_bucket;
};

/* A message has one link for each shape that has indexed it. */
struct match_link {
    struct match_place place;
    struct match_message *message;
    struct match_link *next;
};

/* Part of a receive. The caller sets `pattern`, and leaves the rest to the engine. */
struct match_receive {
    bugle_match_t pattern;
    uint64_t order;
    struct match_place place;
};

/* Part of a message. The caller sets the first three, and leaves the rest to the engine. */
struct match_message {
    bugle_name_t from;
    uint64_t tag;
    uint64_t arrival; /* rises with each message */
    struct list in_order;
    struct match_link *links;
    struct match_link own_link; /* so that the first shape to index it allocates nothing */
};

struct match_shapes {
    struct list list; /* the most recently used first */
    size_t count;
};

struct matcher {
    /* The receive posted last stays out of the index until another follows it, so that a blocking
     * receive costs no hashing. */
    struct match_receive *newest;
    uint64_t posted;
    struct match_shapes receive_shapes; /* those that hold receives */
    struct match_shapes idle_shapes;    /* those that did, and may again */
    struct list messages;
    struct list *last_returned; /* where the last message to come out of order went */
    struct match_shapes message_shapes;
};

static inline bool match_accepts(const bugle_match_t *pattern, bugle_name_t from, uint64_t tag)
{
    return ((pattern->tag ^ tag) & ~pattern->ignore) == 0 &&
           (pattern->from.job == ANY_JOB || pattern->from.job == from.job) &&
           (pattern->from.rank == BUGLE_ANY_RANK || pattern->from.rank == from.rank);
}

void matcher_init(struct matcher *matcher);
/* Frees the engine's own memory. Every receive and message must have been removed. */
void matcher_destroy(struct matcher *matcher);

/* Returns 0, or BUGLE_ENOMEM and changes nothing. */
int matcher_add_receive(struct matcher *matcher, struct match_receive *receive);
void matcher_remove_receive(struct matcher *matcher, struct match_receive *receive);
/* The first posted receive that accepts such a message, or NULL. */
struct match_receive *matcher_find_receive(const struct matcher *matcher, bugle_name_t from,
                                           uint64_t tag);

/* Takes its place by `arrival`, which is usually at the end. */
void matcher_add_message(struct matcher *matcher, struct match_message *message);
void matcher_remove_message(struct matcher *matcher, struct match_message *message);
/* The first waiting message that the pattern accepts, or NULL. */
struct match_message *matcher_find_message(struct matcher *matcher, const bugle_match_t *pattern);

#endif
