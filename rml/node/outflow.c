#include "rml/node/outflow.h"

#include "rml/node/endpoint.h"
#include "rml/node/exits.h"
#include "rml/node/job.h"
#include "rml/node/router.h"

enum {
    PROBE_FIRST_MS = 50,
    PROBE_MAX_MS = 800,
    WINDOW_MIN_BYTES = 4 * KIB,
    /* Any one stream may take this part of what is left of the budget. */
    FREE_MEMORY_PARTS = 8
};

static struct node *node_of(const struct outflow *flow)
{
    return flow->sender->node;
}

static uint64_t sendable_end(const struct leg *leg)
{
    return MIN(leg->limit, leg->flow->queue.end);
}

static bool leg_has_work(const struct leg *leg)
{
    return !leg->closed && (leg->probe || leg->sent < sendable_end(leg));
}

static void leg_wake(struct leg *leg)
{
    struct outflow *flow = leg->flow;
    if (is_listed(&leg->ready) || !leg_has_work(leg))
        return;
    struct link *link = router_next_hop(node_of(flow), leg->daemon);
    if (!link)
        return;
    list_append(&link->channels[channel_between(flow->sender->name, flow->to)].legs, &leg->ready);
    list_append(&link->node->busy_links, &link->busy);
}

static void leg_probe(struct leg *leg)
{
    leg->probe = true;
    leg_wake(leg);
}

static void leg_reset_timer(struct leg *leg)
{
    leg->probe_wait_ms = PROBE_FIRST_MS;
    leg->probe_at_ms = node_of(leg->flow)->now_ms + PROBE_FIRST_MS;
}

static bool leg_awaits_ack(const struct leg *leg)
{
    const struct outflow *flow = leg->flow;
    bool awaits_credit = flow->asked && leg->limit <= flow->queue.end;
    return !leg->closed && (leg->acked < flow->queue.end || awaits_credit);
}

static void mark_changed(struct outflow *flow)
{
    list_append(&node_of(flow)->changed_outflows, &flow->changed);
}

static void mark_unsettled(struct outflow *flow)
{
    if (is_listed(&flow->unsettled))
        return;
    list_append(&node_of(flow)->unsettled_outflows, &flow->unsettled);
    for (uint32_t i = 0; i < flow->leg_count; i++)
        leg_reset_timer(&flow->legs[i]);
}

uint32_t outflows_window(const struct node *node)
{
    uint32_t window = WINDOW_MAX_BYTES;
    while (window > WINDOW_MIN_BYTES && window > account_free(&node->outgoing) / FREE_MEMORY_PARTS)
        window /= 2;
    return window;
}

/* Only clients can be slowed down, so only their streams count against the budget. */
static void account(struct outflow *flow, size_t taken, size_t freed)
{
    struct node *node = node_of(flow);
    if (flow->sender == node->self || taken == freed)
        return;
    node->outgoing.used = node->outgoing.used + taken - freed;
    uint32_t before = node->window_bytes;
    node->window_bytes = outflows_window(node);
    if (node->window_bytes != before)
        node->io->set_window(node->host, node->window_bytes);
}

struct outflow *outflow_find(const struct node *node, bugle_name_t from, bugle_name_t to)
{
    return TABLE_FIND(&node->outflows, stream_key(from, to), struct outflow);
}

struct outflow *outflow_open(struct endpoint *sender, bugle_name_t to, uint32_t daemon)
{
    struct node *node = sender->node;
    struct outflow *flow = outflow_find(node, sender->name, to);
    if (flow)
        return flow;
    flow = NEW(struct outflow);
    flow->sender = sender;
    flow->to = to;
    table_insert(&node->outflows, &flow->entry, stream_key(sender->name, to));
    list_append(&sender->outflows, &flow->of_sender);
    if (daemon == NO_DAEMON)
        jobs_locate_outflow(node, flow);
    else
        outflow_locate(flow, &daemon, 1, 0);
    return flow;
}

void outflow_locate(struct outflow *flow, const uint32_t *daemons, uint32_t count, int error)
{
    /* A stream with no legs fails at the next flush, when nobody holds it any more. */
    flow->legs = NEW_ARRAY(struct leg, count);
    flow->leg_count = count;
    flow->error = error ? error : BUGLE_EPEERLOST;
    for (uint32_t i = 0; i < count; i++) {
        struct leg *leg = &flow->legs[i];
        *leg = (struct leg){.flow = flow, .daemon = daemons[i], .limit = WINDOW_FIRST_BYTES};
        leg->closed = tree_is_lost(&node_of(flow)->tree, leg->daemon);
        leg_reset_timer(leg);
        leg_wake(leg);
    }
    mark_changed(flow);
}

void outflow_destroy(struct outflow *flow)
{
    struct endpoint *sender = flow->sender;
    if (sender->addressed == flow)
        sender->addressed = NULL;
    for (uint32_t i = 0; i < flow->leg_count; i++)
        list_remove(&flow->legs[i].ready);
    list_remove(&flow->of_sender);
    list_remove(&flow->locating);
    list_remove(&flow->changed);
    list_remove(&flow->unsettled);
    list_remove(&flow->creditable);
    account(flow, 0, queue_release(&flow->queue, flow->queue.end));
    table_remove(&sender->node->outflows, &flow->entry);
    free(flow->legs);
    free(flow);
}

static uint64_t as_client_counts(const struct outflow *flow, uint64_t offset)
{
    return offset > flow->base ? offset - flow->base : 0;
}

void outflow_close(struct outflow *flow, int error)
{
    struct endpoint *sender = flow->sender;
    uint64_t acked = flow->queue.start;
    for (uint32_t i = 0; i < flow->leg_count; i++)
        acked = MAX(acked, flow->legs[i].acked);
    struct note closed = {NOTICE_CLOSED, flow->to, (uint64_t)-error, as_client_counts(flow, acked)};
    if (sender->port)
        endpoint_notify(sender, &closed);
    outflow_destroy(flow);
    exits_review(sender);
}

static void note_growth(struct outflow *flow)
{
    mark_unsettled(flow);
    for (uint32_t i = 0; i < flow->leg_count; i++)
        leg_wake(&flow->legs[i]);
}

void outflow_append(struct outflow *flow, const uint8_t *records, size_t length)
{
    account(flow, queue_append(&flow->queue, records, length), 0);
    note_growth(flow);
}

void outflow_append_parcel(struct outflow *flow, struct parcel *parcel)
{
    if (parcel->records.length <= RUN_MAX_BYTES)
        queue_append(&flow->queue, parcel->records.bytes, parcel->records.length);
    else
        queue_share(&flow->queue, parcel);
    note_growth(flow);
}

void outflow_hurry(struct outflow *flow)
{
    for (uint32_t i = 0; i < flow->leg_count; i++) {
        struct leg *leg = &flow->legs[i];
        if (leg->sent == flow->queue.end && leg->sent > MAX(leg->requested, leg->acked))
            leg_probe(leg);
    }
}

void outflow_ask(struct outflow *flow, uint64_t limit, uint64_t acked)
{
    flow->told_limit = limit;
    flow->told_acked = acked;
    flow->asked = true;
    outflow_hurry(flow);
    mark_unsettled(flow);
    mark_changed(flow);
}

struct note outflow_tell(struct outflow *flow)
{
    flow->told_limit = as_client_counts(flow, flow->limit);
    flow->told_acked = as_client_counts(flow, flow->queue.start);
    flow->asked = false;
    return (struct note){NOTICE_CREDIT, flow->to, flow->told_limit, flow->told_acked};
}

/* A client that has not asked is told in large steps, and so a ping-pong costs it no notices. */
static bool is_worth_telling(const struct outflow *flow)
{
    uint64_t limit = as_client_counts(flow, flow->limit), window = node_of(flow)->window_bytes;
    uint64_t acked = as_client_counts(flow, flow->queue.start);
    if (flow->asked)
        return limit != flow->told_limit || acked != flow->told_acked;
    uint64_t reach = MIN(limit, acked + window);
    uint64_t told_reach = MIN(flow->told_limit, flow->told_acked + window);
    return reach > told_reach && reach > acked && reach - told_reach >= (reach - acked) / 8;
}

static bool wants_ack(const struct leg *leg, uint64_t end)
{
    const struct outflow *flow = leg->flow;
    uint64_t window = MIN(leg->limit - leg->acked, node_of(flow)->window_bytes);
    bool hurried = flow->asked || flow->sender->ended;
    return leg->probe || end - MIN(MAX(leg->requested, leg->acked), end) >= window / 4 ||
           (hurried && end == flow->queue.end);
}

static bool rides_with(const struct leg *other, const struct leg *leg, const struct link *link)
{
    return other == leg ||
           (!other->closed && other->sent == leg->sent &&
            (other->sent < sendable_end(other)) == (leg->sent < sendable_end(leg)) &&
            leg_has_work(other) && router_next_hop(link->node, other->daemon) == link);
}

void leg_send(struct leg *leg, struct link *link)
{
    struct outflow *flow = leg->flow;
    if (!leg_has_work(leg))
        return;
    const struct leg before = *leg;
    struct slice slice = {0};
    if (leg->sent < leg->limit)
        slice = queue_slice(&flow->queue, leg->sent);
    uint64_t end = leg->sent + slice.length;
    struct targets targets;
    struct frame frame = {.type = FRAME_DATA,
                          .flags = wants_ack(leg, end) ? DATA_ACK_NOW : 0,
                          .origin = link->node->config.daemon,
                          .from = flow->sender->name,
                          .to = flow->to,
                          .offset = leg->sent,
                          .gones_sent = link->node->gones_sent,
                          .payload = slice.bytes,
                          .length = slice.length};
    targets.count = 0;
    for (struct leg *other = flow->legs; other < flow->legs + flow->leg_count; other++) {
        if (other != leg && !rides_with(other, &before, link))
            continue;
        if (!targets_add(&targets, other->daemon))
            break;
        other->sent = end;
        if (frame.flags) {
            other->requested = end;
            other->probe = false;
        }
    }
    frame_aim(&frame, &targets);
    router_send_data(link, &frame);
    leg_wake(leg);
}

static int compare_leg(const void *daemon, const void *leg)
{
    uint32_t left = *(const uint32_t *)daemon, right = ((const struct leg *)leg)->daemon;
    return (left > right) - (left < right);
}

void outflow_take_ack(struct node *node, const struct frame *ack)
{
    struct outflow *flow = outflow_find(node, ack->from, ack->to);
    if (!flow || !flow->legs)
        return;
    struct leg *leg = bsearch(&ack->origin, flow->legs, flow->leg_count, sizeof *leg, compare_leg);
    if (!leg || leg->closed)
        return;
    mark_changed(flow);
    leg->closed = ack->flags & ACK_CLOSED;
    if (ack->offset < leg->acked || ack->offset > flow->queue.end)
        return;
    if (ack->offset > leg->acked || ack->limit > leg->limit)
        leg_reset_timer(leg);
    leg->acked = ack->offset;
    leg->limit = MAX(ack->limit, ack->offset);
    if (ack->flags & ACK_REWIND || leg->sent < leg->acked)
        leg->sent = leg->requested = leg->acked;
    leg_wake(leg);
}

static void review(struct outflow *flow)
{
    uint64_t acked = UINT64_MAX, limit = UINT64_MAX;
    for (const struct leg *leg = flow->legs; leg < flow->legs + flow->leg_count; leg++)
        if (!leg->closed) {
            acked = MIN(acked, leg->acked);
            limit = MIN(limit, leg->limit);
        }
    if (acked == UINT64_MAX) {
        outflow_close(flow, flow->error);
        return;
    }
    flow->limit = limit;
    account(flow, 0, queue_release(&flow->queue, acked));
    if (flow->sender->port && is_worth_telling(flow)) {
        list_append(&flow->sender->creditable, &flow->creditable);
        endpoint_resume(flow->sender);
    }
    if (outflow_is_drained(flow))
        exits_review(flow->sender);
}

bool outflows_flush(struct node *node)
{
    bool worked = !list_is_empty(&node->changed_outflows);
    for (struct outflow *flow;
         (flow = LIST_TAKE(&node->changed_outflows, struct outflow, changed));)
        if (flow->legs)
            review(flow);
    return worked;
}

/* A probe draws an acknowledgement, and with it a rewind if anything was lost. It follows the data
 * along the same path, so a slow link causes no needless resending. */
void outflows_tick(struct node *node)
{
    LIST_EACH (flow, &node->unsettled_outflows, struct outflow, unsettled) {
        if (outflow_is_drained(flow) && !flow->asked)
            list_remove(&flow->unsettled);
        for (struct leg *leg = flow->legs; leg && leg < flow->legs + flow->leg_count; leg++) {
            if (!leg_awaits_ack(leg) || node->now_ms < leg->probe_at_ms)
                continue;
            leg->probe_wait_ms = MIN(leg->probe_wait_ms * 2, PROBE_MAX_MS);
            leg->probe_at_ms = node->now_ms + leg->probe_wait_ms;
            leg_probe(leg);
        }
    }
}

void outflows_reroute(struct node *node)
{
    LIST_EACH (flow, &node->unsettled_outflows, struct outflow, unsettled)
        for (uint32_t i = 0; i < flow->leg_count; i++) {
            struct leg *leg = &flow->legs[i];
            list_remove(&leg->ready);
            leg_reset_timer(leg);
            leg->probe = leg_awaits_ack(leg);
            leg_wake(leg);
        }
}

void outflows_drop_lost(struct node *node)
{
    TABLE_EACH (flow, &node->outflows, struct outflow)
        for (uint32_t i = 0; i < flow->leg_count; i++)
            if (tree_is_lost(&node->tree, flow->legs[i].daemon)) {
                flow->legs[i].closed = true;
                mark_changed(flow);
            }
}
