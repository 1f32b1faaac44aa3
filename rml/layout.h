/* Which daemon hosts each rank of a job, in a form that does not grow with a regular job. */
#ifndef RML_LAYOUT_H
#define RML_LAYOUT_H

#include "rml/wire.h"

enum { MAX_JOB_RANKS = 1 << 24, MAX_HOST_RANKS = 1 << 14 };

/* Deals `each` ranks to each of `daemons` consecutive daemons, `rounds` times over. */
struct layout_block {
    uint32_t first_rank, first_daemon, daemons, each, rounds;
};

/* A zeroed layout is empty. */
struct layout {
    struct layout_block *blocks;
    uint32_t count, size;
};

struct host_slots {
    uint32_t daemon, slots; /* at least one */
};

enum map_by { MAP_BY_SLOT, MAP_BY_NODE };

/* Fills an empty layout with `size` ranks, or as many as there are slots if that is 0. By slot,
 * each host fills before the next; by node, the hosts with free slots take turns. When all slots
 * are taken, placement starts over. There must be a host. */
int layout_place(struct layout *layout, const struct host_slots *hosts, size_t count, uint32_t size,
                 enum map_by map_by);
void layout_clear(struct layout *layout);

/* Returns NO_DAEMON for a rank that the job does not have. */
uint32_t layout_daemon(const struct layout *layout, uint32_t rank);

/* These return an array to free(), in rising order, or NULL without memory. */
uint32_t *layout_daemons(const struct layout *layout, uint32_t *count);
uint32_t *layout_ranks(const struct layout *layout, uint32_t daemon, uint32_t *count);

void write_layout(struct writer *writer, const struct layout *layout);
/* Leaves the layout empty if the reader fails. */
void read_layout(struct reader *reader, struct layout *layout);

/* The index of `number` in a rising array, or `count` if it is absent. */
uint32_t index_of(const uint32_t *numbers, uint32_t count, uint32_t number);

#endif
