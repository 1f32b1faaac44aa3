#include "rml/node/router.h"

#include "rml/node/inflow.h"
#include "rml/node/outflow.h"

enum {
    /* Enough for a full system call. More would only delay the next small message. */
    BACKLOG_DATA_BYTES = 192 * KIB,
    BACKLOG_ACK_BYTES = MIB
};

/* A frame that waits for credit on its next link, and holds credit of the link that it came by. */
struct relayed {
    struct list waiting;
    struct link *source;
    size_t length;
    uint8_t bytes[];
};

struct link *router_next_hop(const struct node *node, uint32_t daemon)
{
    uint32_t self = node->config.daemon;
    if (daemon == self)
        return node->loopback;
    if (tree_is_lost(&node->tree, daemon))
        return NULL;
    for (; daemon > self; daemon = tree_parent(&node->tree, daemon)) {
        struct link *link = TABLE_FIND(&node->links, key_of(daemon), struct link);
        if (link)
            return link;
    }
    return daemon == self ? NULL : node->parent;
}

static bool channel_is_open(const struct link *link, const struct channel *channel)
{
    return channel->sent < channel->limit &&
           (!link->wire || link->node->io->backlog(link->wire) < BACKLOG_DATA_BYTES);
}

static bool channel_has_work(const struct channel *channel)
{
    return !list_is_empty(&channel->legs) || !list_is_empty(&channel->relayed);
}

static size_t transmit(struct link *link, const struct frame *frame)
{
    uint8_t head[FRAME_HEAD_MAX_BYTES];
    size_t head_length = frame_store_head(head, frame);
    link->node->io->send(link->wire, head, head_length, frame->payload, frame->length);
    return head_length + frame->length;
}

static void arrive(struct node *node, const struct frame *frame)
{
    if (tree_is_lost(&node->tree, frame->origin))
        return;
    if (frame->type == FRAME_DATA)
        inflow_take_data(node, frame);
    else
        outflow_take_ack(node, frame);
}

void router_send_data(struct link *link, const struct frame *frame)
{
    if (link->wire)
        link->channels[channel_between(frame->from, frame->to)].sent += transmit(link, frame);
    else
        arrive(link->node, frame);
}

static void send_ack(struct link *link, const struct frame *ack)
{
    if (link->node->io->backlog(link->wire) < BACKLOG_ACK_BYTES)
        transmit(link, ack);
}

void router_send_ack(struct node *node, uint32_t daemon, const struct frame *ack)
{
    struct link *link = router_next_hop(node, daemon);
    struct targets target;
    struct frame frame = *ack;
    target.count = 0;
    targets_add(&target, daemon);
    frame_aim(&frame, &target);
    if (link == node->loopback) /* Later: the stream may be in the middle of sending. */
        write_raw(&node->own_acks, &frame, sizeof frame);
    else if (link)
        send_ack(link, &frame);
}

static void hold_for(struct link *link, struct link *source, const struct frame *frame, int channel)
{
    uint8_t head[FRAME_HEAD_MAX_BYTES];
    size_t head_length = frame_store_head(head, frame);
    struct relayed *relayed = must(malloc(sizeof *relayed + head_length + frame->length));
    *relayed = (struct relayed){.source = source, .length = head_length + frame->length};
    memcpy(relayed->bytes, head, head_length);
    memcpy(relayed->bytes + head_length, frame->payload, frame->length);
    source->channels[channel].held += relayed->length;
    list_append(&link->channels[channel].relayed, &relayed->waiting);
    list_append(&link->node->busy_links, &link->busy);
}

static void release(struct relayed *relayed, int channel)
{
    if (relayed->source) {
        relayed->source->channels[channel].held -= relayed->length;
        link_grant(relayed->source, channel);
    }
    free(relayed);
}

static void pass_on(struct link *link, struct link *source, const struct frame *frame)
{
    /* A frame never turns back, so daemons that disagree on the tree cannot make it circle. */
    if (!link || link == source)
        return;
    int number = channel_between(frame->from, frame->to);
    struct channel *channel = &link->channels[number];
    if (!link->wire)
        arrive(link->node, frame);
    else if (frame->type == FRAME_ACK)
        send_ack(link, frame);
    else if (!channel_has_work(channel) && channel_is_open(link, channel))
        router_send_data(link, frame);
    else
        hold_for(link, source, frame, number);
}

/* Gives `link` one copy of a broadcast's frame, for those of its targets that lie that way. */
static void pass_share(struct link *link, struct link *source, const struct frame *frame)
{
    struct frame share = *frame;
    struct targets targets;
    targets.count = 0;
    for (uint32_t i = 0; i < frame->range_count; i++)
        for (uint32_t d = range_first(frame->ranges, i); d <= range_last(frame->ranges, i); d++) {
            if (router_next_hop(link->node, d) != link || targets_add(&targets, d))
                continue;
            frame_aim(&share, &targets);
            pass_on(link, source, &share);
            targets.count = 0;
            targets_add(&targets, d);
        }
    frame_aim(&share, &targets);
    if (targets.count)
        pass_on(link, source, &share);
}

bool router_input(struct link *link, const uint8_t *bytes, size_t length)
{
    struct node *node = link->node;
    struct frame frame;
    if (!frame_load(&frame, bytes, length))
        return false;
    uint32_t first = range_first(frame.ranges, 0);
    if (frame.range_count == 1 && first == range_last(frame.ranges, 0)) {
        pass_on(router_next_hop(node, first), link, &frame);
    } else {
        TABLE_EACH (next, &node->links, struct link)
            pass_share(next, link, &frame);
        pass_share(node->loopback, link, &frame);
    }
    if (frame.type == FRAME_DATA) {
        int channel = channel_between(frame.from, frame.to);
        link->channels[channel].received += length;
        link_grant(link, channel);
    }
    return true;
}

/* Relayed frames and local streams take turns, a frame at a time. */
static void take_turn(struct link *link, int number)
{
    struct channel *channel = &link->channels[number];
    channel->relay_next = !channel->relay_next;
    bool relay = channel->relay_next || list_is_empty(&channel->legs);
    struct relayed *relayed = relay ? LIST_TAKE(&channel->relayed, struct relayed, waiting) : NULL;
    if (!relayed) {
        leg_send(LIST_TAKE(&channel->legs, struct leg, ready), link);
        return;
    }
    link->node->io->send(link->wire, NULL, 0, relayed->bytes, relayed->length);
    channel->sent += relayed->length;
    release(relayed, number);
}

static bool channel_can_send(const struct link *link, int number)
{
    const struct channel *channel = &link->channels[number];
    return channel_has_work(channel) && channel_is_open(link, channel);
}

static bool take_own_acks(struct node *node)
{
    size_t length = node->own_acks.length;
    if (node->own_acks.failed)
        out_of_memory();
    for (size_t at = 0; at < length; at += sizeof(struct frame)) {
        struct frame ack;
        memcpy(&ack, node->own_acks.bytes + at, sizeof ack);
        outflow_take_ack(node, &ack);
    }
    writer_consume(&node->own_acks, length);
    return length > 0;
}

bool router_flush(struct node *node)
{
    bool worked = false;
    LIST_EACH (link, &node->busy_links, struct link, busy) {
        bool waits = false;
        for (int i = 0; i < CHANNELS; i++) {
            for (; channel_can_send(link, i); worked = true)
                take_turn(link, i);
            waits |= channel_has_work(&link->channels[i]);
        }
        if (!waits)
            list_remove(&link->busy);
    }
    return take_own_acks(node) || worked;
}

bool node_can_send(const struct node *node)
{
    LIST_EACH (link, &node->busy_links, struct link, busy)
        if (channel_can_send(link, CHANNEL_CONTROL) || channel_can_send(link, CHANNEL_USER))
            return true;
    return false;
}

void router_forget(struct link *link)
{
    list_remove(&link->busy);
    for (int i = 0; i < CHANNELS; i++) {
        LIST_EACH (leg, &link->channels[i].legs, struct leg, ready)
            list_remove(&leg->ready);
        LIST_EACH (relayed, &link->channels[i].relayed, struct relayed, waiting)
            release(relayed, i);
        TABLE_EACH (other, &link->node->links, struct link)
            LIST_EACH (relayed, &other->channels[i].relayed, struct relayed, waiting)
                if (relayed->source == link)
                    relayed->source = NULL;
    }
}
