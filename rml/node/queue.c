#include "rml/node/queue.h"

#include "rml/record.h"
#include "util/memory.h"

enum { SMALLEST_BLOCK_BYTES = 256 };

struct queue_block {
    struct queue_block *next;
    uint64_t offset;
    size_t length, capacity;
    struct parcel *parcel; /* which holds the bytes, or NULL if they follow */
    const uint8_t *bytes;
    uint8_t own_bytes[];
};

static struct queue_block *add_block(struct queue *queue, size_t capacity)
{
    struct queue_block *block = must(malloc(sizeof *block + capacity));
    *block =
        (struct queue_block){.offset = queue->end, .capacity = capacity, .bytes = block->own_bytes};
    *(queue->last ? &queue->last->next : &queue->first) = block;
    queue->last = block;
    return block;
}

size_t queue_append(struct queue *queue, const uint8_t *records, size_t length)
{
    struct queue_block *block = queue->last;
    bool fits = block && block->length + length <= block->capacity;
    /* Blocks double in size, so that a quiet stream stays small and a busy one seldom allocates. */
    size_t doubled = block ? block->capacity * 2 : SMALLEST_BLOCK_BYTES;
    if (!fits)
        block = add_block(queue, CLAMP(doubled, length, RUN_MAX_BYTES));
    memcpy(block->own_bytes + block->length, records, length);
    block->length += length;
    queue->end += length;
    return fits ? 0 : block->capacity;
}

void parcel_release(struct parcel *parcel)
{
    if (!parcel || --parcel->holders > 0)
        return;
    writer_free(&parcel->records);
    free(parcel);
}

void queue_share(struct queue *queue, struct parcel *parcel)
{
    const uint8_t *next = parcel->records.bytes, *end = next + parcel->records.length;
    while (next < end) {
        struct queue_block *block = add_block(queue, 0);
        block->parcel = parcel;
        block->bytes = next;
        parcel->holders++;
        while (next < end &&
               (size_t)(next - block->bytes) + header_span(load32(next)) <= RUN_MAX_BYTES)
            next += header_span(load32(next));
        block->length = (size_t)(next - block->bytes);
        queue->end += block->length;
    }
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
        parcel_release(block->parcel);
        free(block);
    }
    if (!queue->first)
        queue->last = NULL;
    return freed;
}
