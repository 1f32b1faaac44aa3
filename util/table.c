#include "util/table.h"

#include <stdlib.h>

enum { FEW_ENTRIES = 4 };

static uint64_t mix(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15U;
    return value ^ value >> 32;
}

static size_t chain_number(const struct table *table, struct table_key key)
{
    return (size_t)mix(mix(mix(key.high) ^ key.low ^ key.low >> 32)) & table->mask;
}

static struct table_entry **chain_of(struct table *table, struct table_key key)
{
    return table->chains ? &table->chains[chain_number(table, key)] : &table->only_chain;
}

static void chain(struct table *table, struct table_entry *entry)
{
    struct table_entry **first = chain_of(table, entry->key);
    entry->next = *first;
    *first = entry;
}

/* Without memory the chains just grow longer. */
static void grow(struct table *table)
{
    size_t size = (table->mask + 1) * 4;
    struct table grown = {.mask = size - 1, .count = table->count};
    grown.chains = calloc(size, sizeof(struct table_entry *));
    if (!grown.chains)
        return;
    for (struct table_entry *entry = table_next(table, NULL), *next; entry; entry = next) {
        next = table_next(table, entry);
        chain(&grown, entry);
    }
    free(table->chains);
    *table = grown;
}

void table_insert(struct table *table, struct table_entry *entry, struct table_key key)
{
    if (table->count >= FEW_ENTRIES && table->count > table->mask)
        grow(table);
    entry->key = key;
    chain(table, entry);
    table->count++;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **place = chain_of(table, entry->key);
    while (*place != entry)
        place = &(*place)->next;
    *place = entry->next;
    table->count--;
}

struct table_entry *table_find(const struct table *table, struct table_key key)
{
    struct table_entry *entry =
        table->chains ? table->chains[chain_number(table, key)] : table->only_chain;
    while (entry && (entry->key.high != key.high || entry->key.low != key.low))
        entry = entry->next;
    return entry;
}

struct table_entry *table_next(const struct table *table, const struct table_entry *entry)
{
    if (entry && entry->next)
        return entry->next;
    if (!table->chains)
        return entry ? NULL : table->only_chain;
    for (size_t i = entry ? chain_number(table, entry->key) + 1 : 0; i <= table->mask; i++)
        if (table->chains[i])
            return table->chains[i];
    return NULL;
}

void table_clear(struct table *table)
{
    free(table->chains);
    *table = (struct table){0};
}
