#include "rml/match.h"

#include <stdlib.h>

#include "util/error.h"

enum { MAX_IDLE_SHAPES = 16, MAX_MESSAGE_SHAPES = 16 };

/* Indexes receives or messages by the bits of the source and the tag that one shape compares. */
struct match_shape {
    struct list in_shapes;
    struct table_key mask;
    struct table buckets;
    /* The messages up to this one are all indexed, and none after it. Pointing behind the edge,
     * not past it, lets a message that was never indexed come and go without any shape knowing. */
    struct list *last_indexed;
};

/* Shapes */

static struct table_key mask_of(const bugle_match_t *pattern)
{
    bugle_name_t compared = {.job = pattern->from.job == ANY_JOB ? 0 : UINT32_MAX,
                             .rank = pattern->from.rank == BUGLE_ANY_RANK ? 0 : UINT32_MAX};
    return (struct table_key){name_number(compared), ~pattern->ignore};
}

static struct table_key key_in(const struct match_shape *shape, bugle_name_t from, uint64_t tag)
{
    return (struct table_key){name_number(from) & shape->mask.high, tag & shape->mask.low};
}

static struct match_shape *shapes_find(struct match_shapes *shapes, struct table_key mask)
{
    LIST_EACH (shape, &shapes->list, struct match_shape, in_shapes)
        if (shape->mask.high == mask.high && shape->mask.low == mask.low)
            return shape;
    return NULL;
}

static void shapes_add(struct match_shapes *shapes, struct match_shape *shape)
{
    list_insert_after(&shapes->list, &shape->in_shapes);
    shapes->count++;
}

static void shapes_remove(struct match_shapes *shapes, struct match_shape *shape)
{
    list_remove(&shape->in_shapes);
    shapes->count--;
}

static struct match_shape *shapes_stalest(const struct match_shapes *shapes)
{
    return OWNER(shapes->list.previous, struct match_shape, in_shapes);
}

static struct match_shape *shape_create(struct match_shapes *shapes, struct table_key mask)
{
    struct match_shape *shape = calloc(1, sizeof *shape);
    if (!shape)
        return NULL;
    shape->mask = mask;
    shapes_add(shapes, shape);
    return shape;
}

static void shape_destroy(struct match_shapes *shapes, struct match_shape *shape)
{
    shapes_remove(shapes, shape);
    table_clear(&shape->buckets);
    free(shape);
}

static void shapes_clear(struct match_shapes *shapes)
{
    LIST_EACH (shape, &shapes->list, struct match_shape, in_shapes)
        shape_destroy(shapes, shape);
}

/* Buckets. Their first member stands for them in the table, so they need no memory of their own. */

static struct match_place *bucket_first(const struct match_shape *shape, struct table_key key)
{
    return TABLE_FIND(&shape->buckets, key, struct match_place);
}

static void bucket_join(struct match_shape *shape, struct table_key key, struct match_place *place)
{
    struct match_place *first = bucket_first(shape, key);
    *place = (struct match_place){.shape = shape, .is_first = !first};
    if (first) {
        list_append(&first->in_bucket, &place->in_bucket);
        return;
    }
    list_init(&place->in_bucket);
    table_insert(&shape->buckets, &place->entry, key);
}

static void bucket_leave(struct match_place *place)
{
    struct match_place *next = OWNER(place->in_bucket.next, struct match_place, in_bucket);
    list_remove(&place->in_bucket);
    if (!place->is_first)
        return;
    table_remove(&place->shape->buckets, &place->entry);
    if (next == place)
        return;
    next->is_first = true;
    table_insert(&place->shape->buckets, &next->entry, place->entry.key);
}

void matcher_init(struct matcher *matcher)
{
    *matcher = (struct matcher){.last_returned = &matcher->messages};
    list_init(&matcher->receive_shapes.list);
    list_init(&matcher->idle_shapes.list);
    list_init(&matcher->messages);
    list_init(&matcher->message_shapes.list);
}

void matcher_destroy(struct matcher *matcher)
{
    shapes_clear(&matcher->idle_shapes);
    shapes_clear(&matcher->message_shapes);
}

/* Posted receives */

static struct match_shape *activate_shape(struct matcher *matcher, struct table_key mask)
{
    struct match_shape *shape = shapes_find(&matcher->receive_shapes, mask);
    if (shape)
        return shape;
    shape = shapes_find(&matcher->idle_shapes, mask);
    if (!shape)
        return shape_create(&matcher->receive_shapes, mask);
    shapes_remove(&matcher->idle_shapes, shape);
    shapes_add(&matcher->receive_shapes, shape);
    return shape;
}

/* Arrivals no longer look in it, but it keeps its table, since programs repeat themselves. */
static void idle_shape(struct matcher *matcher, struct match_shape *shape)
{
    if (matcher->idle_shapes.count == MAX_IDLE_SHAPES)
        shape_destroy(&matcher->idle_shapes, shapes_stalest(&matcher->idle_shapes));
    shapes_remove(&matcher->receive_shapes, shape);
    shapes_add(&matcher->idle_shapes, shape);
}

static bool index_receive(struct matcher *matcher, struct match_receive *receive)
{
    const bugle_match_t *pattern = &receive->pattern;
    struct match_shape *shape = activate_shape(matcher, mask_of(pattern));
    if (shape)
        bucket_join(shape, key_in(shape, pattern->from, pattern->tag), &receive->place);
    return shape != NULL;
}

int matcher_add_receive(struct matcher *matcher, struct match_receive *receive)
{
    if (matcher->newest && !index_receive(matcher, matcher->newest))
        return fail(BUGLE_ENOMEM, "no memory to post another receive");
    receive->order = matcher->posted++;
    matcher->newest = receive;
    return 0;
}

void matcher_remove_receive(struct matcher *matcher, struct match_receive *receive)
{
    if (receive == matcher->newest) {
        matcher->newest = NULL;
        return;
    }
    bucket_leave(&receive->place);
    if (receive->place.shape->buckets.count == 0)
        idle_shape(matcher, receive->place.shape);
}

static struct match_receive *first_indexed_receive(const struct matcher *matcher, bugle_name_t from,
                                                   uint64_t tag)
{
    struct match_receive *first = NULL;
    LIST_EACH (shape, &matcher->receive_shapes.list, struct match_shape, in_shapes) {
        struct match_place *place = bucket_first(shape, key_in(shape, from, tag));
        if (!place)
            continue;
        struct match_receive *receive = OWNER(place, struct match_receive, place);
        if (!first || receive->order < first->order)
            first = receive;
    }
    return first;
}

struct match_receive *matcher_find_receive(const struct matcher *matcher, bugle_name_t from,
                                           uint64_t tag)
{
    struct match_receive *first = first_indexed_receive(matcher, from, tag);
    if (first)
        return first;
    struct match_receive *newest = matcher->newest;
    return newest && match_accepts(&newest->pattern, from, tag) ? newest : NULL;
}

/* Waiting messages */

static struct match_message *message_at(struct list *item)
{
    return OWNER(item, struct match_message, in_order);
}

static bool is_later(const struct matcher *matcher, struct list *item,
                     const struct match_message *message)
{
    return item != &matcher->messages && message_at(item)->arrival > message->arrival;
}

/* The message must be the one after the shape's last. */
static bool index_message(struct match_shape *shape, struct match_message *message)
{
    struct match_link *link = message->links ? malloc(sizeof *link) : &message->own_link;
    if (!link)
        return false;
    bucket_join(shape, key_in(shape, message->from, message->tag), &link->place);
    link->message = message;
    link->next = message->links;
    message->links = link;
    shape->last_indexed = &message->in_order;
    return true;
}

static void drop_link(struct match_message *message, struct match_link **holder)
{
    struct match_link *link = *holder;
    struct match_shape *shape = link->place.shape;
    if (shape->last_indexed == &message->in_order)
        shape->last_indexed = message->in_order.previous;
    bucket_leave(&link->place);
    *holder = link->next;
    if (link != &message->own_link)
        free(link);
}

/* Costs no more than the indexing that it undoes. */
static void empty_shape(struct matcher *matcher, struct match_shape *shape)
{
    while (shape->last_indexed != &matcher->messages) {
        struct match_message *message = message_at(shape->last_indexed);
        struct match_link **holder = &message->links;
        while ((*holder)->place.shape != shape)
            holder = &(*holder)->next;
        drop_link(message, holder);
    }
}

/* A backlog comes back in rising order, so each search starts where the last one ended. Out of
 * line, to keep the usual arrival from paying for its registers. */
__attribute__((noinline)) static void return_message(struct matcher *matcher,
                                                     struct match_message *message)
{
    LIST_EACH (shape, &matcher->message_shapes.list, struct match_shape, in_shapes)
        if (is_later(matcher, shape->last_indexed, message))
            empty_shape(matcher, shape);
    struct list *before = matcher->last_returned;
    while (is_later(matcher, before, message))
        before = before->previous;
    while (!is_later(matcher, before->next, message))
        before = before->next;
    list_insert_after(before, &message->in_order);
    matcher->last_returned = &message->in_order;
}

void matcher_add_message(struct matcher *matcher, struct match_message *message)
{
    message->in_order = (struct list){0};
    message->links = NULL;
    if (is_later(matcher, matcher->messages.previous, message))
        return_message(matcher, message);
    else
        list_append(&matcher->messages, &message->in_order);
}

void matcher_remove_message(struct matcher *matcher, struct match_message *message)
{
    while (message->links)
        drop_link(message, &message->links);
    if (matcher->last_returned == &message->in_order)
        matcher->last_returned = message->in_order.previous;
    list_remove(&message->in_order);
}

/* Returns NULL without memory. */
static struct match_shape *use_message_shape(struct matcher *matcher, struct table_key mask)
{
    struct match_shapes *shapes = &matcher->message_shapes;
    struct match_shape *shape = shapes_find(shapes, mask);
    if (shape) {
        if (shapes->list.next != &shape->in_shapes) {
            shapes_remove(shapes, shape);
            shapes_add(shapes, shape);
        }
        return shape;
    }
    if (shapes->count == MAX_MESSAGE_SHAPES) {
        empty_shape(matcher, shapes_stalest(shapes));
        shape_destroy(shapes, shapes_stalest(shapes));
    }
    shape = shape_create(shapes, mask);
    if (shape)
        shape->last_indexed = &matcher->messages;
    return shape;
}

/* Indexes the messages that it passes for as long as memory lasts, so that no later search of that
 * shape passes them again. The one found is likely to leave at once, and is not worth indexing. */
static struct match_message *scan_messages(struct matcher *matcher, struct match_shape *shape,
                                           const bugle_match_t *pattern)
{
    struct list *end = &matcher->messages;
    for (struct list *item = (shape ? shape->last_indexed : end)->next; item != end;
         item = item->next) {
        struct match_message *message = message_at(item);
        if (match_accepts(pattern, message->from, message->tag))
            return message;
        if (shape && !index_message(shape, message))
            shape = NULL;
    }
    return NULL;
}

/* Out of line for the same reason as return_message. */
__attribute__((noinline)) static struct match_message *search_messages(struct matcher *matcher,
                                                                       const bugle_match_t *pattern)
{
    struct match_shape *shape = use_message_shape(matcher, mask_of(pattern));
    struct match_place *place =
        shape ? bucket_first(shape, key_in(shape, pattern->from, pattern->tag)) : NULL;
    if (place)
        return OWNER(place, struct match_link, place)->message;
    return scan_messages(matcher, shape, pattern);
}

struct match_message *matcher_find_message(struct matcher *matcher, const bugle_match_t *pattern)
{
    struct match_message *oldest = LIST_PEEK(&matcher->messages, struct match_message, in_order);
    if (!oldest || match_accepts(pattern, oldest->from, oldest->tag))
        return oldest;
    return search_messages(matcher, pattern);
}
