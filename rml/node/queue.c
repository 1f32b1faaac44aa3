#include "rml/node/queue.h"

#include "rml/record.h"
#include "util/memory.h"

enum { SMALLEST_BLOCK_BYTES = 256 };

struct queue_block {
    struct queue_block *next;
    uint64_t offset;
    size_t length, capacity;
    uint8_t bytes[];
};

/* Blocks double in size, so that a quiet stream stays small and a busy one seldom allocates. */
static struct queue_block *add_block(struct queue *queue, size_t length)
{
    size_t doubled = queue->last ? queue->last->capacity * 2 : SMALLEST_BLOCK_BYTES;
    size_t capacity = MIN(MAX(doubled, length), RUN_MAX_BYTES);
    struct queue_block *block = must(malloc(sizeof *block + capacity));
    *block = (struct queue_block){.offset = queue->end, .capacity = capacity};
    *(queue->last ? &queue->last->next : &queue->first) = block;
    queue->last = block;
    return block;
}

size_t queue_append(struct queue *queue, const uint8_t *records, size_t length)
{
    struct queue_block *block = queue->last;
    bool fits = block && length <= block->capacity - block->length;
    if (!fits)
        block = add_block(queue, length);
    memcpy(block->bytes + block->length, records, length);
    block->length += length;
    queue->end += length;
    return fits ? 0 : block->capacity;
}

struct slice queue_slice(const struct queue *queue, uint64_t offset)
{
    const struct queue_block *block = queue->first;
    if (queue->last && offset >= queue->last->offset)
        block = queue->last;
    while (block && offset >= block->offset + block->length)
        block = block->next;
    if (!block)
        return (struct slice){0};
    size_t skipped = (size_t)(offset - block->offset);
    return (struct slice){block->bytes + skipped, block->length - skipped};
}

size_t queue_release(struct queue *queue, uint64_t offset)
{
    size_t freed = 0;
    queue->start = MAX(queue->start, offset);
    while (queue->first && queue->first->offset + queue->first->length <= offset) {
        struct queue_block *block = queue->first;
        queue->first = block->next;
        freed += block->capacity;
        free(block);
    }
    if (!queue->first)
        queue->last = NULL;
    return freed;
}
