#include "rml/frame.h"

enum {
    AT_ORIGIN = HEADER_BYTES,
    AT_FROM = AT_ORIGIN + 4,
    AT_TO = AT_FROM + NAME_BYTES,
    AT_OFFSET = AT_TO + NAME_BYTES,
    AT_LIMIT = AT_OFFSET + 8,
    AT_FLAGS = AT_LIMIT + 8,
    AT_RANGE_COUNT = AT_FLAGS + 4
};

_Static_assert(AT_RANGE_COUNT + 4 == ROUTED_HEAD_BYTES, "the fields fill the head");

void hello_store(uint8_t *at, const struct hello *hello)
{
    store_header(at, FRAME_HELLO, HELLO_BYTES - HEADER_BYTES);
    store32(at + HEADER_BYTES, hello->version);
    store32(at + HEADER_BYTES + 4, hello->daemon);
    store64(at + HEADER_BYTES + 8, hello->attempt);
}

bool hello_load(struct hello *hello, const uint8_t *frame, size_t length)
{
    struct reader reader = reader_of(frame, length);
    unsigned type = header_type(read_u32(&reader));
    *hello = (struct hello){.version = read_u32(&reader)};
    if (hello->version == PROTOCOL_VERSION) {
        hello->daemon = read_u32(&reader);
        hello->attempt = read_u64(&reader);
    }
    return type == FRAME_HELLO && !reader.failed && hello->daemon < MAX_DAEMONS;
}

bool targets_add(struct targets *targets, uint32_t daemon)
{
    if (!targets->count || range_last(targets->ranges, targets->count - 1) + 1 != daemon) {
        if (targets->count == FRAME_MAX_RANGES)
            return false;
        store32(targets->ranges + (size_t)targets->count++ * RANGE_BYTES, daemon);
    }
    store32(targets->ranges + (size_t)targets->count * RANGE_BYTES - 4, daemon);
    return true;
}

size_t frame_store_head(uint8_t *at, const struct frame *frame)
{
    size_t range_bytes = (size_t)frame->range_count * RANGE_BYTES;
    store_header(at, frame->type, ROUTED_HEAD_BYTES - HEADER_BYTES + range_bytes + frame->length);
    store32(at + AT_ORIGIN, frame->origin);
    store_name(at + AT_FROM, frame->from);
    store_name(at + AT_TO, frame->to);
    store64(at + AT_OFFSET, frame->offset);
    store64(at + AT_LIMIT, frame->limit);
    store32(at + AT_FLAGS, frame->flags);
    store32(at + AT_RANGE_COUNT, frame->range_count);
    memcpy(at + ROUTED_HEAD_BYTES, frame->ranges, range_bytes);
    return ROUTED_HEAD_BYTES + range_bytes;
}

static bool ranges_rise(const struct frame *frame)
{
    for (uint32_t i = 0; i < frame->range_count; i++) {
        uint32_t first = range_first(frame->ranges, i), last = range_last(frame->ranges, i);
        if (first > last || last >= MAX_DAEMONS || (i && first <= range_last(frame->ranges, i - 1)))
            return false;
    }
    return true;
}

bool frame_load(struct frame *frame, const uint8_t *bytes, size_t length)
{
    if (length < ROUTED_HEAD_BYTES)
        return false;
    *frame = (struct frame){.type = header_type(load32(bytes)),
                            .origin = load32(bytes + AT_ORIGIN),
                            .from = load_name(bytes + AT_FROM),
                            .to = load_name(bytes + AT_TO),
                            .offset = load64(bytes + AT_OFFSET),
                            .limit = load64(bytes + AT_LIMIT),
                            .flags = load32(bytes + AT_FLAGS),
                            .range_count = load32(bytes + AT_RANGE_COUNT),
                            .ranges = bytes + ROUTED_HEAD_BYTES};
    size_t head = ROUTED_HEAD_BYTES + (size_t)frame->range_count * RANGE_BYTES;
    if (frame->range_count < 1 || frame->range_count > FRAME_MAX_RANGES || head > length)
        return false;
    frame->payload = bytes + head;
    frame->length = length - head;
    return (frame->type == FRAME_DATA || frame->type == FRAME_ACK) && frame->origin < MAX_DAEMONS &&
           frame->length <= RUN_MAX_BYTES && ranges_rise(frame);
}
