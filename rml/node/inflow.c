#include "rml/node/inflow.h"

#include "rml/node/endpoint.h"
#include "rml/node/job.h"
#include "rml/node/message.h"
#include "rml/node/router.h"

enum {
    WINDOW_MIN_BYTES = 32 * KIB,
    RECEIVER_BUDGET_PARTS = 4 /* one receiver may queue this part of the incoming budget */
};

struct inflow *inflow_find(const struct node *node, bugle_name_t from, bugle_name_t to)
{
    return TABLE_FIND(&node->inflows, stream_key(from, to), struct inflow);
}

struct inflow *inflow_open(struct endpoint *receiver, bugle_name_t from, uint32_t daemon)
{
    struct inflow *flow = inflow_find(receiver->node, from, receiver->name);
    if (flow)
        return flow;
    flow = NEW(struct inflow);
    *flow = (struct inflow){
        .receiver = receiver, .from = from, .daemon = daemon, .offered = WINDOW_FIRST_BYTES};
    table_insert(&receiver->node->inflows, &flow->entry, stream_key(from, receiver->name));
    list_append(&receiver->inflows, &flow->of_receiver);
    return flow;
}

static void release(struct inflow *flow, uint64_t offset)
{
    struct endpoint *receiver = flow->receiver;
    bool had_some = queue_length(&flow->queue) > 0;
    size_t freed = queue_release(&flow->queue, offset);
    receiver->queued_bytes -= freed;
    receiver->node->incoming.used -= freed;
    if (had_some && queue_length(&flow->queue) == 0)
        receiver->queued_inflows--;
}

static void discard(struct inflow *flow)
{
    release(flow, flow->queue.end);
    list_remove(&flow->pending);
    list_remove(&flow->starved);
}

void inflow_destroy(struct inflow *flow)
{
    discard(flow);
    list_remove(&flow->of_receiver);
    table_remove(&flow->receiver->node->inflows, &flow->entry);
    message_destroy(flow->partial);
    free(flow);
}

static void acknowledge(struct inflow *flow, unsigned flags)
{
    struct node *node = flow->receiver->node;
    struct frame ack = {.type = FRAME_ACK,
                        .flags = flags,
                        .origin = node->config.daemon,
                        .from = flow->from,
                        .to = flow->receiver->name,
                        .offset = flow->received,
                        .limit = flow->offered};
    router_send_ack(node, flow->daemon, &ack);
}

static void answer_without_stream(struct node *node, const struct frame *frame, unsigned flags)
{
    struct frame ack = {.type = FRAME_ACK,
                        .flags = flags,
                        .origin = node->config.daemon,
                        .from = frame->from,
                        .to = frame->to,
                        .limit = WINDOW_FIRST_BYTES};
    router_send_ack(node, frame->origin, &ack);
}

/* The stream in whose queue `flow`'s bytes wait for its i-th receiver, or NULL if that has ended.
 */
static struct inflow *feed_of(struct inflow *flow, uint32_t i)
{
    struct endpoint *member = flow->receiver->members[i];
    if (member == flow->receiver)
        return flow;
    return member->ended ? NULL : inflow_open(member, flow->from, flow->daemon);
}

static size_t receiver_share(const struct node *node)
{
    return node->incoming.allowed / RECEIVER_BUDGET_PARTS;
}

static bool has_memory(const struct endpoint *receiver)
{
    const struct node *node = receiver->node;
    return receiver->queued_bytes < receiver_share(node) && account_free(&node->incoming) > 0;
}

static uint8_t *reserve_run(const struct inflow *feed, size_t length)
{
    const struct endpoint *receiver = feed->receiver;
    return receiver->node->io->reserve(receiver->port, NOTE_HEAD_BYTES + length);
}

/* Room in the ring for bytes that need not queue first, or NULL. */
static uint8_t *reserve_ahead(const struct inflow *feed, size_t length)
{
    const struct endpoint *receiver = feed->receiver;
    bool in_turn = receiver->port && !feed->held && list_is_empty(&receiver->pending);
    return in_turn ? reserve_run(feed, length) : NULL;
}

static void commit_run(const struct inflow *feed, uint8_t *place, struct slice run)
{
    store_header(place, NOTICE_RUN, NAME_BYTES + run.length);
    store_name(place + HEADER_BYTES, feed->from);
    memcpy(place + NOTE_HEAD_BYTES, run.bytes, run.length);
    feed->receiver->node->io->commit(feed->receiver->port, NOTE_HEAD_BYTES + run.length, true);
}

/* However full the daemon is, what can go straight into a ring still may. */
static bool feed_accepts(const struct inflow *feed, size_t length)
{
    return has_memory(feed->receiver) || reserve_ahead(feed, length);
}

static size_t feed_room(const struct inflow *feed)
{
    const struct endpoint *receiver = feed->receiver;
    const struct node *node = receiver->node;
    size_t memory = MIN(receiver_share(node) / 2, account_free(&node->incoming) / 4);
    size_t window = memory / MAX(receiver->queued_inflows, 1);
    window = CLAMP(window, WINDOW_MIN_BYTES, WINDOW_MAX_BYTES);
    return window - MIN(window, queue_length(&feed->queue));
}

/* Whether every receiver can take `length` more bytes. If not, the stream waits in line. */
static bool can_accept(struct inflow *flow, size_t length)
{
    for (uint32_t i = 0; i < flow->receiver->member_count; i++) {
        struct inflow *feed = feed_of(flow, i);
        if (feed && !feed_accepts(feed, length)) {
            list_append(&feed->receiver->starved, &flow->starved);
            return false;
        }
    }
    list_remove(&flow->starved);
    return true;
}

/* Returns whether the offer has grown by enough to tell. */
static bool raise_offer(struct inflow *flow, bool by_any_amount)
{
    size_t room = can_accept(flow, RUN_MAX_BYTES) ? WINDOW_MAX_BYTES : 0;
    for (uint32_t i = 0; room && i < flow->receiver->member_count; i++) {
        struct inflow *feed = feed_of(flow, i);
        size_t its_room = feed ? feed_room(feed) : room;
        room = MIN(room, its_room);
    }
    uint64_t limit = flow->received + room;
    if (!room || limit <= flow->offered || (!by_any_amount && limit - flow->offered < room / 4))
        return false;
    flow->offered = limit;
    return true;
}

void inflow_offer(struct inflow *flow)
{
    if (!flow->ended && raise_offer(flow, false))
        acknowledge(flow, 0);
}

static void wake(struct inflow *feed)
{
    if (feed->held || queue_length(&feed->queue) == 0)
        return;
    list_append(&feed->receiver->pending, &feed->pending);
    endpoint_resume(feed->receiver);
}

static void feed(struct inflow *flow, struct slice run)
{
    struct endpoint *receiver = flow->receiver;
    uint8_t *place = reserve_ahead(flow, run.length);
    if (place) {
        commit_run(flow, place, run);
        if (!list_is_empty(&receiver->starved))
            endpoint_resume(receiver);
        return;
    }
    if (queue_length(&flow->queue) == 0)
        receiver->queued_inflows++;
    size_t taken = queue_append(&flow->queue, run.bytes, run.length);
    receiver->queued_bytes += taken;
    receiver->node->incoming.used += taken;
    wake(flow);
}

static bool accept(struct inflow *flow, struct slice run)
{
    if (!can_accept(flow, run.length))
        return false;
    if (flow->receiver == flow->receiver->node->self)
        messages_take_run(flow, run);
    for (uint32_t i = 0; i < flow->receiver->member_count; i++) {
        struct inflow *member_flow = feed_of(flow, i);
        if (member_flow)
            feed(member_flow, run);
    }
    flow->received += run.length;
    flow->rewinding = false;
    return true;
}

static void take(struct inflow *flow, const struct frame *frame)
{
    bool must_answer = frame->flags & DATA_ACK_NOW;
    bool lost = frame->offset > flow->received;
    uint64_t seen = flow->received - frame->offset;
    if (!lost && seen < frame->length &&
        !accept(flow, (struct slice){frame->payload + seen, frame->length - seen})) {
        flow->offered = flow->received;
        flow->rewinding = false;
        lost = true;
    }
    must_answer |= lost && !flow->rewinding;
    flow->rewinding |= lost;
    if (raise_offer(flow, must_answer) || must_answer)
        acknowledge(flow, lost ? ACK_REWIND : 0);
}

void inflows_note_gone(struct node *node, uint32_t daemon, uint64_t number)
{
    struct inflow *control = inflow_find(node, daemon_name(daemon), node->self->name);
    if (control)
        control->last_gone = number;
}

/* A copy of a stream's first frame may linger on an old route until the stream has ended and been
 * forgotten. If a frame that old is a live stream's, it is simply sent again. */
static bool may_open_stream(const struct node *node, const struct frame *frame)
{
    const struct inflow *control = inflow_find(node, daemon_name(frame->origin), node->self->name);
    return frame->offset == 0 && (!control || frame->gones_sent >= control->last_gone);
}

static bool has_launch_in_inbox(const struct node *node)
{
    LIST_EACH (message, &node->inbox, struct message, place)
        if (message->kind == CONTROL_LAUNCH)
            return true;
    return false;
}

void inflow_take_data(struct node *node, const struct frame *frame)
{
    struct inflow *flow = inflow_find(node, frame->from, frame->to);
    struct endpoint *receiver = flow ? flow->receiver : endpoint_find(node, frame->to);
    if (!receiver) {
        /* The frame may have outrun its job's launch. Then the sender's next probe finds it, or,
         * if the launch may be among the messages that have just come, it is asked for again. */
        if (frame->to.job == DAEMON_JOB || job_get(node, frame->to.job)->state != JOB_LOCATING)
            answer_without_stream(node, frame, ACK_CLOSED);
        else if (has_launch_in_inbox(node))
            answer_without_stream(node, frame, ACK_REWIND);
    } else if (!flow && (receiver->ended || !may_open_stream(node, frame))) {
        answer_without_stream(node, frame, receiver->ended ? ACK_CLOSED : ACK_REWIND);
    } else if (receiver->ended) {
        acknowledge(flow, ACK_CLOSED);
    } else if (!flow || !flow->ended) {
        take(flow ? flow : inflow_open(receiver, frame->from, frame->origin), frame);
    }
}

static void tell_end(struct inflow *flow)
{
    struct endpoint *receiver = flow->receiver;
    struct note gone = {NOTICE_GONE, flow->from, -BUGLE_EPEERLOST, flow->ending};
    if (receiver == receiver->node->self)
        messages_take_end(receiver->node, flow->from);
    else if (!is_broadcast(receiver->name))
        endpoint_notify(receiver, &gone);
    inflow_destroy(flow);
}

/* News of a whole job's end waits, as an empty stream, behind all that is queued from that job. */
static void tell_job_end(struct endpoint *receiver, uint32_t job)
{
    struct inflow *news =
        inflow_find(receiver->node, (bugle_name_t){job, BUGLE_ANY_RANK}, receiver->name);
    if (!news)
        return;
    LIST_EACH (flow, &receiver->inflows, struct inflow, of_receiver)
        if (flow->from.job == job && queue_length(&flow->queue) > 0)
            return;
    tell_end(news);
}

static void finish(struct inflow *flow)
{
    struct endpoint *receiver = flow->receiver;
    uint32_t job = flow->from.job;
    tell_end(flow);
    tell_job_end(receiver, job);
}

bool inflow_deliver(struct inflow *flow)
{
    struct endpoint *receiver = flow->receiver;
    struct slice run = queue_slice(&flow->queue, flow->queue.start);
    uint8_t *place = reserve_run(flow, run.length);
    if (!place)
        return false;
    commit_run(flow, place, run);
    release(flow, flow->queue.start + run.length);
    list_remove(&flow->pending);
    wake(flow);
    struct inflow *broadcast =
        inflow_find(receiver->node, flow->from, all_ranks(receiver->name.job));
    if (broadcast)
        inflow_offer(broadcast);
    if (flow->ended && queue_length(&flow->queue) == 0)
        finish(flow);
    else if (flow->received)
        inflow_offer(flow);
    return true;
}

void inflow_hold(struct inflow *flow, bool held)
{
    flow->held = held;
    list_remove(&flow->pending);
    wake(flow);
    if (!held && is_listed(&flow->starved))
        inflow_offer(flow);
}

void inflow_end(struct inflow *flow, uint64_t ending)
{
    if (!flow->ended)
        flow->ending = ending;
    flow->ended = true;
    if (queue_length(&flow->queue) == 0)
        finish(flow);
}

void inflows_end_job(struct endpoint *receiver, uint32_t job)
{
    LIST_EACH (flow, &receiver->inflows, struct inflow, of_receiver)
        if (flow->from.job == job && !flow->ended)
            inflow_end(flow, ENDING_UNKNOWN);
    struct inflow *news = inflow_open(receiver, (bugle_name_t){job, BUGLE_ANY_RANK}, ROOT_DAEMON);
    news->ended = true;
    news->ending = ENDING_UNKNOWN;
    tell_job_end(receiver, job);
}

void inflow_close(struct inflow *flow)
{
    discard(flow);
    if (!flow->ended)
        acknowledge(flow, ACK_CLOSED);
}

void inflows_drop_lost(struct node *node)
{
    TABLE_EACH (flow, &node->inflows, struct inflow)
        if (tree_is_lost(&node->tree, flow->daemon))
            inflow_end(flow, ENDING_UNKNOWN);
}
