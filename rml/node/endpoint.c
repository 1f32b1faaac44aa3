#include "rml/node/endpoint.h"

#include "rml/node/exits.h"
#include "rml/node/inflow.h"
#include "rml/node/job.h"
#include "rml/node/message.h"
#include "rml/node/outflow.h"
#include "util/error.h"

enum {
    CACHE_LINE_BYTES = 64,
    /* Few enough that their first frames fit the ring together. */
    OFFERS_AT_A_TIME = 4,
    /* The exits of a million ranks fit. Orders from a client that has left more unread must end. */
    UNREAD_NOTICES_MAX_BYTES = 32 * MIB,
    /* A client may start a record on its last byte of credit. */
    UNACKED_MAX_BYTES = WINDOW_MAX_BYTES + RECORD_MAX_BYTES
};

struct endpoint *endpoint_create(struct node *node, struct job *job, bugle_name_t name,
                                 struct endpoint *const *members, uint32_t member_count)
{
    struct endpoint *endpoint = NEW(struct endpoint);
    *endpoint = (struct endpoint){.node = node, .job = job, .name = name};
    endpoint->member_count = members ? member_count : job != NULL;
    endpoint->members = NEW_ARRAY(struct endpoint *, endpoint->member_count);
    for (uint32_t i = 0; i < endpoint->member_count; i++)
        endpoint->members[i] = members ? members[i] : endpoint;
    endpoint->addressed_name.job = ANY_JOB;
    list_init(&endpoint->outflows);
    list_init(&endpoint->inflows);
    list_init(&endpoint->creditable);
    list_init(&endpoint->pending);
    list_init(&endpoint->starved);
    table_insert(&node->endpoints, &endpoint->entry, key_of(name_number(name)));
    return endpoint;
}

void endpoint_destroy(struct endpoint *endpoint)
{
    LIST_EACH (flow, &endpoint->outflows, struct outflow, of_sender)
        outflow_destroy(flow);
    LIST_EACH (flow, &endpoint->inflows, struct inflow, of_receiver)
        inflow_destroy(flow);
    LIST_EACH (flow, &endpoint->starved, struct inflow, starved)
        list_remove(&flow->starved);
    list_remove(&endpoint->ready);
    list_remove(&endpoint->ending);
    table_remove(&endpoint->node->endpoints, &endpoint->entry);
    writer_free(&endpoint->notices);
    free(endpoint->members);
    free(endpoint);
}

struct endpoint *endpoint_find(const struct node *node, bugle_name_t name)
{
    return TABLE_FIND(&node->endpoints, key_of(name_number(name)), struct endpoint);
}

static bool tokens_match(const uint8_t *a, const uint8_t *b)
{
    unsigned difference = 0;
    for (int i = 0; i < TOKEN_BYTES; i++)
        difference |= a[i] ^ b[i];
    return difference == 0;
}

struct endpoint *node_claim(struct node *node, bugle_name_t name, const uint8_t *token)
{
    struct endpoint *endpoint = endpoint_find(node, name);
    const char *problem = NULL;
    if (!endpoint || !endpoint->job || is_broadcast(name))
        problem = "is not on this host";
    else if (!tokens_match(endpoint->token, token))
        problem = "has another token than BUGLE_TOKEN";
    else if (endpoint->ended)
        problem = "has ended";
    else if (endpoint->port)
        problem = "is already open in another process";
    else
        return endpoint;
    error_describe("%s: rank %u of job %u %s", node->config.host, name.rank, name.job, problem);
    return NULL;
}

struct identity endpoint_attach(struct endpoint *endpoint, void *port)
{
    struct identity identity = {endpoint->name, job_size(endpoint->job, endpoint->name.job),
                                endpoint->node->window_bytes, 0};
    endpoint->port = port;
    endpoint_resume(endpoint);
    LIST_EACH (flow, &endpoint->outflows, struct outflow, of_sender) {
        flow->base = flow->queue.start;
        if (!queue_length(&flow->queue))
            continue;
        endpoint_notify(endpoint,
                        &(struct note){NOTICE_INHERITED, flow->to, queue_length(&flow->queue), 0});
        identity.inherited++;
    }
    return identity;
}

/* What one client was to be told of its offsets means nothing to the next. */
static void drop_inheritance(struct writer *notices)
{
    size_t kept = 0;
    for (size_t at = 0; at < notices->length; at += NOTE_BYTES)
        if (header_type(load32(notices->bytes + at)) != NOTICE_INHERITED) {
            memmove(notices->bytes + kept, notices->bytes + at, NOTE_BYTES);
            kept += NOTE_BYTES;
        }
    notices->length = kept;
}

void endpoint_detach(struct endpoint *endpoint)
{
    endpoint->port = NULL;
    drop_inheritance(&endpoint->notices);
    endpoint->addressed = NULL;
    endpoint->addressed_name.job = ANY_JOB;
    LIST_EACH (flow, &endpoint->outflows, struct outflow, of_sender) {
        flow->told_limit = 0;
        flow->told_acked = 0;
        flow->asked = false;
        list_remove(&flow->creditable);
    }
    LIST_EACH (flow, &endpoint->inflows, struct inflow, of_receiver)
        if (flow->held)
            inflow_hold(flow, false);
    if (!endpoint->job->shepherd)
        job_end_rank(endpoint, STATUS_UNKNOWN);
}

/* ---- From the client ---- */

static bool take_run(struct endpoint *endpoint, const uint8_t *records, size_t length)
{
    if (endpoint->addressed_name.job == ANY_JOB)
        return false;
    /* Without a stream, the receiver has ended and the notice of it is on its way. */
    struct outflow *flow = endpoint->addressed;
    if (!flow)
        return true;
    outflow_append(flow, records, length);
    return queue_length(&flow->queue) <= UNACKED_MAX_BYTES;
}

static void pass_aside(struct endpoint *endpoint, const struct note *order)
{
    struct outflow *flow = outflow_open(endpoint, order->peer, NO_DAEMON);
    for (uint32_t i = 0; flow && i < flow->leg_count; i++) {
        struct writer body = {0};
        write_name(&body, endpoint->name);
        write_name(&body, order->peer);
        write_u32(&body, order->type);
        write_u64(&body, order->first);
        write_u64(&body, order->second);
        message_send(endpoint->node, flow->legs[i].daemon, CONTROL_ASIDE, &body);
    }
}

void endpoint_take_aside(struct node *node, struct message *message UNUSED, struct reader *body)
{
    struct note notice = {.peer = read_name(body)};
    struct endpoint *receiver = endpoint_find(node, read_name(body));
    notice.type = read_u32(body) == ORDER_VOID ? NOTICE_VOID : NOTICE_STALLED;
    notice.first = read_u64(body);
    notice.second = read_u64(body);
    for (uint32_t i = 0; receiver && !body->failed && i < receiver->member_count; i++)
        endpoint_notify(receiver->members[i], &notice);
}

static bool take_order(struct endpoint *endpoint, const struct note *order)
{
    struct inflow *inflow;
    switch (order->type) {
    case ORDER_TO:
        endpoint->addressed = outflow_open(endpoint, order->peer, NO_DAEMON);
        endpoint->addressed_name = order->peer;
        return true;
    case ORDER_ASK:
        outflow_ask(outflow_open(endpoint, order->peer, NO_DAEMON), order->first, order->second);
        return true;
    case ORDER_HOLD:
    case ORDER_RESUME:
        inflow = inflow_find(endpoint->node, order->peer, endpoint->name);
        if (inflow)
            inflow_hold(inflow, order->type == ORDER_HOLD);
        return true;
    case ORDER_WATCH:
        exits_watch(endpoint, order->peer);
        return true;
    case ORDER_VOID:
    case ORDER_STALLED:
        pass_aside(endpoint, order);
        return true;
    default:
        return false;
    }
}

/* How many bytes of message records, up to a run's worth, the input starts with. Each header is
 * read once, so a client that rewrites it spoils only its own stream, whose reader checks again. */
static size_t measure_run(const uint8_t *records, size_t length)
{
    size_t run = 0, most = MIN(length, RUN_MAX_BYTES);
    while (most - run >= HEADER_BYTES) {
        uint32_t header = load32(records + run);
        size_t span = header_span(header);
        if (!is_message_record(header_type(header)) || span > RECORD_MAX_BYTES || span > most - run)
            break;
        run += span;
        __builtin_prefetch(records + run + (size_t)16 * CACHE_LINE_BYTES);
    }
    return run;
}

bool endpoint_input(struct endpoint *endpoint, const uint8_t *records, size_t length)
{
    if (endpoint->notices.length > UNREAD_NOTICES_MAX_BYTES)
        return false;
    while (length) {
        size_t span = measure_run(records, length);
        if (span && !take_run(endpoint, records, span))
            return false;
        if (!span) {
            span = NOTE_BYTES;
            if (length < span || header_span(load32(records)) != span)
                return false;
            struct note order = note_load(records);
            if (!take_order(endpoint, &order))
                return false;
        }
        records += span;
        length -= span;
    }
    return true;
}

/* ---- To the client ---- */

void endpoint_resume(struct endpoint *endpoint)
{
    list_append(&endpoint->node->ready_endpoints, &endpoint->ready);
}

void endpoint_notify(struct endpoint *endpoint, const struct note *notice)
{
    if (endpoint->ended)
        return;
    write_note(&endpoint->notices, notice);
    if (endpoint->notices.failed)
        out_of_memory();
    endpoint_resume(endpoint);
}

static bool deliver_notices(struct endpoint *endpoint)
{
    const struct node_io *io = endpoint->node->io;
    size_t done = 0;
    uint8_t *place;
    while (done < endpoint->notices.length && (place = io->reserve(endpoint->port, NOTE_BYTES))) {
        memcpy(place, endpoint->notices.bytes + done, NOTE_BYTES);
        unsigned type = header_type(load32(endpoint->notices.bytes + done));
        io->commit(endpoint->port, NOTE_BYTES, type != NOTICE_ENDED);
        done += NOTE_BYTES;
    }
    writer_consume(&endpoint->notices, done);
    return endpoint->notices.length == 0;
}

static bool deliver_credit(struct endpoint *endpoint)
{
    const struct node_io *io = endpoint->node->io;
    LIST_EACH (flow, &endpoint->creditable, struct outflow, creditable) {
        uint8_t *place = io->reserve(endpoint->port, NOTE_BYTES);
        if (!place)
            return false;
        bool awaited = flow->asked;
        struct note credit = outflow_tell(flow);
        note_store(place, &credit);
        io->commit(endpoint->port, NOTE_BYTES, awaited);
        list_remove(&flow->creditable);
    }
    return true;
}

static void deliver(struct endpoint *endpoint)
{
    if (!deliver_notices(endpoint) || !deliver_credit(endpoint))
        return;
    struct inflow *flow;
    while ((flow = LIST_PEEK(&endpoint->pending, struct inflow, pending)) && inflow_deliver(flow))
        ;
    for (int i = 0; i < OFFERS_AT_A_TIME; i++)
        if ((flow = LIST_TAKE(&endpoint->starved, struct inflow, starved)))
            inflow_offer(flow);
}

bool endpoints_flush(struct node *node)
{
    bool worked = !list_is_empty(&node->ready_endpoints);
    struct endpoint *endpoint;
    while ((endpoint = LIST_TAKE(&node->ready_endpoints, struct endpoint, ready)))
        if (endpoint->port)
            deliver(endpoint);
    return worked;
}
