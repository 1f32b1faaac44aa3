#include "rml/layout.h"

#include <stdlib.h>

#include "rml/frame.h"
#include "util/error.h"

enum { BLOCK_WIRE_BYTES = 16 };

/* Folds the last block into the one before it, if it only repeats that one. */
static void fold_last(struct layout *layout)
{
    if (!layout->blocks || layout->count < 2)
        return;
    struct layout_block *last = &layout->blocks[layout->count - 1], *before = last - 1;
    if (before->first_daemon == last->first_daemon && before->daemons == last->daemons &&
        before->each == last->each) {
        before->rounds += last->rounds;
        layout->count--;
    }
}

static bool add_block(struct layout *layout, struct layout_block block)
{
    bool may_be_full = !layout->blocks || (layout->count & (layout->count - 1)) == 0;
    if (may_be_full) {
        void *blocks = reallocarray(layout->blocks, (size_t)layout->count * 2 + 1, sizeof block);
        if (!blocks)
            return false;
        layout->blocks = blocks;
    }
    block.first_rank = layout->size;
    layout->blocks[layout->count++] = block;
    layout->size += block.daemons * block.each * block.rounds;
    return true;
}

static bool add_ranks(struct layout *layout, uint32_t daemon, uint32_t ranks)
{
    struct layout_block *last = layout->blocks ? &layout->blocks[layout->count - 1] : NULL;
    if (last && last->each == ranks && last->first_daemon + last->daemons == daemon) {
        last->daemons++;
        layout->size += ranks;
        return true;
    }
    fold_last(layout);
    return add_block(layout, (struct layout_block){0, daemon, 1, ranks, 1});
}

/* Deals until each host's slots are taken once, or the job is complete. */
static bool deal(struct layout *layout, const struct host_slots *hosts, size_t count, uint32_t size,
                 enum map_by map_by)
{
    for (uint32_t turn = 0, before = UINT32_MAX; before != layout->size; turn++) {
        before = layout->size;
        for (size_t i = 0; i < count && layout->size < size; i++) {
            uint32_t turns = map_by == MAP_BY_NODE ? hosts[i].slots : 1;
            uint32_t ranks = MIN(hosts[i].slots / turns, size - layout->size);
            if (turn < turns && !add_ranks(layout, hosts[i].daemon, ranks))
                return false;
        }
    }
    return true;
}

static int check_size(const struct host_slots *hosts, size_t count, uint64_t size, uint64_t slots)
{
    if (size > MAX_JOB_RANKS)
        return fail(BUGLE_ETOOBIG, "a job may have at most %d ranks", MAX_JOB_RANKS);
    for (size_t i = 0; i < count; i++) {
        uint64_t most = size / slots * hosts[i].slots + MIN(size % slots, hosts[i].slots);
        if (most > MAX_HOST_RANKS)
            return fail(BUGLE_ETOOBIG, "a job may have at most %d ranks on a host", MAX_HOST_RANKS);
    }
    return 0;
}

int layout_place(struct layout *layout, const struct host_slots *hosts, size_t count, uint32_t size,
                 enum map_by map_by)
{
    uint64_t slots = 0;
    for (size_t i = 0; i < count; i++)
        slots += hosts[i].slots;
    if (!slots)
        return fail(BUGLE_ENOTFOUND, "no host has a slot");
    int error = check_size(hosts, count, size ? size : slots, slots);
    if (error)
        return error;
    size = size ? size : (uint32_t)slots;
    while (layout->size < size)
        if (!deal(layout, hosts, count, size, map_by)) {
            layout_clear(layout);
            return fail_plainly(BUGLE_ENOMEM);
        }
    fold_last(layout);
    return 0;
}

void layout_clear(struct layout *layout)
{
    free(layout->blocks);
    *layout = (struct layout){0};
}

uint32_t layout_daemon(const struct layout *layout, uint32_t rank)
{
    if (rank >= layout->size)
        return NO_DAEMON;
    uint32_t low = 0, high = layout->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(layout->blocks[middle].first_rank <= rank ? &low : &high) = middle;
    }
    const struct layout_block *block = &layout->blocks[low];
    return block->first_daemon + (rank - block->first_rank) / block->each % block->daemons;
}

uint32_t *layout_daemons(const struct layout *layout, uint32_t *count)
{
    uint32_t low = MAX_DAEMONS, end = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        low = MIN(low, layout->blocks[i].first_daemon);
        end = MAX(end, layout->blocks[i].first_daemon + layout->blocks[i].daemons);
    }
    uint32_t span = end > low ? end - low : 0;
    /* First a flag for each daemon of the span; then, in place, the numbers of those flagged. */
    uint32_t *daemons = calloc((size_t)span + 1, sizeof *daemons);
    *count = 0;
    for (uint32_t i = 0; daemons && i < layout->count; i++)
        for (uint32_t j = 0; j < layout->blocks[i].daemons; j++)
            daemons[layout->blocks[i].first_daemon - low + j] = 1;
    for (uint32_t i = 0; daemons && i < span; i++)
        if (daemons[i])
            daemons[(*count)++] = low + i;
    return daemons;
}

/* Counts the daemon's ranks, and lists them if there is an array. */
static uint32_t list_ranks(const struct layout *layout, uint32_t daemon, uint32_t *ranks)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct layout_block *block = &layout->blocks[i];
        uint32_t place = daemon - block->first_daemon;
        if (place >= block->daemons)
            continue;
        for (uint32_t n = 0; ranks && n < block->rounds * block->each; n++)
            ranks[count + n] = block->first_rank +
                               (n / block->each * block->daemons + place) * block->each +
                               n % block->each;
        count += block->rounds * block->each;
    }
    return count;
}

uint32_t *layout_ranks(const struct layout *layout, uint32_t daemon, uint32_t *count)
{
    uint32_t *ranks = calloc((size_t)list_ranks(layout, daemon, NULL) + 1, sizeof *ranks);
    *count = ranks ? list_ranks(layout, daemon, ranks) : 0;
    return ranks;
}

void write_layout(struct writer *writer, const struct layout *layout)
{
    write_u32(writer, layout->count);
    for (uint32_t i = 0; i < layout->count; i++) {
        write_u32(writer, layout->blocks[i].first_daemon);
        write_u32(writer, layout->blocks[i].daemons);
        write_u32(writer, layout->blocks[i].each);
        write_u32(writer, layout->blocks[i].rounds);
    }
}

static bool block_fits(const struct layout *layout, const struct layout_block *block)
{
    uint64_t per_daemon = (uint64_t)block->each * block->rounds;
    return (uint64_t)block->first_daemon + block->daemons <= MAX_DAEMONS && block->daemons &&
           per_daemon && per_daemon <= MAX_HOST_RANKS &&
           per_daemon * block->daemons <= MAX_JOB_RANKS - layout->size;
}

void read_layout(struct reader *reader, struct layout *layout)
{
    *layout = (struct layout){0};
    for (uint32_t left = read_count(reader, BLOCK_WIRE_BYTES); left && !reader->failed; left--) {
        struct layout_block block = {0};
        block.first_daemon = read_u32(reader);
        block.daemons = read_u32(reader);
        block.each = read_u32(reader);
        block.rounds = read_u32(reader);
        reader->failed |= !block_fits(layout, &block) || !add_block(layout, block);
    }
    if (reader->failed)
        layout_clear(layout);
}

static int compare_numbers(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

uint32_t index_of(const uint32_t *numbers, uint32_t count, uint32_t number)
{
    const uint32_t *found =
        count ? bsearch(&number, numbers, count, sizeof number, compare_numbers) : NULL;
    return found ? (uint32_t)(found - numbers) : count;
}
