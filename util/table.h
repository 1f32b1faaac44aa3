/* A hash table for the message path: 128-bit keys, entries that live in their items, and no
 * operation that can fail. A zeroed table is empty. */
#ifndef UTIL_TABLE_H
#define UTIL_TABLE_H

#include "util/base.h"

struct table_key {
    uint64_t high, low;
};

struct table_entry {
    struct table_entry *next;
    struct table_key key;
};

struct table {
    struct table_entry **chains; /* NULL while `only_chain` serves */
    struct table_entry *only_chain;
    size_t mask, count;
};

/* The key must not be in the table yet. */
void table_insert(struct table *table, struct table_entry *entry, struct table_key key);
void table_remove(struct table *table, struct table_entry *entry);
struct table_entry *table_find(const struct table *table, struct table_key key);

/* The entry after `entry` in no useful order, the first for NULL, or NULL at the end. */
struct table_entry *table_next(const struct table *table, const struct table_entry *entry);

/* Forgets the entries, and frees the table's own memory. */
void table_clear(struct table *table);

static inline void *table_item_at(struct table_entry *entry, size_t offset)
{
    return entry ? (char *)entry - offset : NULL;
}

/* These two expect the item's `struct table_entry` to be called `entry`. */
#define TABLE_FIND(table, key, type)                                                               \
    ((type *)table_item_at(table_find(table, key), offsetof(type, entry)))

/* Declares `item` and visits each one. The body may remove or free the current item, no other, and
 * must not insert. */
#define TABLE_EACH(item, table, type)                                                              \
    for (type *item = table_item_at(table_next(table, NULL), offsetof(type, entry)), *item##_next; \
         item &&                                                                                   \
         (item##_next = table_item_at(table_next(table, &item->entry), offsetof(type, entry)), 1); \
         item = item##_next)

#endif
