/* A circular list whose links live in its items. Unlike <sys/queue.h>, an item knows whether it is
 * listed and leaves without its list being named, which work queues rely on.
 * A zeroed item is unlisted. A list needs list_init, and must not move afterwards. */
#ifndef UTIL_LIST_H
#define UTIL_LIST_H

#include "util/base.h"

struct list {
    struct list *next, *previous;
};

static inline void list_init(struct list *list)
{
    list->next = list;
    list->previous = list;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

static inline bool is_listed(const struct list *item)
{
    return item->next != NULL;
}

/* Does nothing to an item that is already listed. */
static inline void list_insert_after(struct list *place, struct list *item)
{
    if (is_listed(item))
        return;
    item->previous = place;
    item->next = place->next;
    place->next->previous = item;
    place->next = item;
}

static inline void list_append(struct list *list, struct list *item)
{
    list_insert_after(list->previous, item);
}

/* Does nothing to an item that is not listed. */
static inline void list_remove(struct list *item)
{
    if (!is_listed(item))
        return;
    item->previous->next = item->next;
    item->next->previous = item->previous;
    item->next = NULL;
    item->previous = NULL;
}

static inline void *list_item_at(const struct list *list, struct list *link, size_t offset)
{
    return link == list ? NULL : (char *)link - offset;
}

static inline void *list_take_at(struct list *list, size_t offset)
{
    struct list *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->previous = list;
    *first = (struct list){0};
    return (char *)first - offset;
}

/* The first item, or NULL. LIST_TAKE also removes it. */
#define LIST_PEEK(list, type, field)                                                               \
    ((type *)list_item_at(list, (list)->next, offsetof(type, field)))
#define LIST_TAKE(list, type, field) ((type *)list_take_at(list, offsetof(type, field)))

/* Declares `item` and visits each one. The body may remove or free the current item, no other. */
#define LIST_EACH(item, list, type, field)                                                         \
    for (type *item = LIST_PEEK(list, type, field), *item##_next;                                  \
         item && (item##_next = list_item_at(list, item->field.next, offsetof(type, field)), 1);   \
         item = item##_next)

#endif
