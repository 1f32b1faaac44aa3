#include "rml/node/exits.h"

#include "rml/node/inflow.h"
#include "rml/node/job.h"
#include "rml/node/outflow.h"

void exits_end(struct endpoint *endpoint, int wait_status)
{
    /* The mark comes first, because detaching can itself end a name. */
    endpoint->ended = true;
    endpoint->wait_status = wait_status;
    if (endpoint->port)
        endpoint->node->io->evict(endpoint->port);
    writer_free(&endpoint->notices);
    LIST_EACH (flow, &endpoint->inflows, struct inflow, of_receiver) {
        inflow_close(flow);
        /* An empty stream back carries the news. Daemons learn enough from the closing. */
        if (!flow->ended && !is_broadcast(endpoint->name) && flow->from.job != DAEMON_JOB)
            outflow_open(endpoint, flow->from, flow->daemon);
    }
    /* A broadcast that waited for this receiver's memory need wait no longer. */
    for (struct inflow *flow; (flow = LIST_TAKE(&endpoint->starved, struct inflow, starved));)
        inflow_offer(flow);
    LIST_EACH (flow, &endpoint->outflows, struct outflow, of_sender)
        outflow_hurry(flow);
    exits_review(endpoint);
}

void exits_review(struct endpoint *endpoint)
{
    if (endpoint->ended)
        list_append(&endpoint->node->ending_endpoints, &endpoint->ending);
}

static void announce(struct outflow *flow)
{
    struct endpoint *sender = flow->sender;
    for (uint32_t i = 0; i < flow->leg_count; i++) {
        struct writer body = {0};
        write_name(&body, sender->name);
        write_name(&body, flow->to);
        write_int(&body, sender->wait_status);
        message_send(sender->node, flow->legs[i].daemon, CONTROL_GONE, &body);
    }
    outflow_destroy(flow);
}

static struct outflow *broadcast_beside(const struct outflow *flow)
{
    return outflow_find(flow->sender->node, flow->sender->name, all_ranks(flow->to.job));
}

/* A rank hears from a sender by two streams, if that sender has broadcast to its job. Then no rank
 * of the job is told until all the streams to it have drained. */
static void announce_drained(struct endpoint *endpoint)
{
    LIST_EACH (flow, &endpoint->outflows, struct outflow, of_sender)
        flow->holds_news = false;
    LIST_EACH (flow, &endpoint->outflows, struct outflow, of_sender)
        if (!outflow_is_drained(flow) && broadcast_beside(flow))
            broadcast_beside(flow)->holds_news = true;
    LIST_EACH (flow, &endpoint->outflows, struct outflow, of_sender) {
        const struct outflow *broadcast = broadcast_beside(flow);
        if (outflow_is_drained(flow) && !(broadcast && broadcast->holds_news))
            announce(flow);
    }
}

bool exits_flush(struct node *node)
{
    bool worked = !list_is_empty(&node->ending_endpoints);
    struct endpoint *endpoint;
    while ((endpoint = LIST_TAKE(&node->ending_endpoints, struct endpoint, ending))) {
        announce_drained(endpoint);
        job_review(endpoint->job);
    }
    return worked;
}

void exits_watch(struct endpoint *watcher, bugle_name_t peer)
{
    struct writer body = {0};
    write_name(&body, watcher->name);
    write_name(&body, peer);
    message_send(watcher->node, watcher->node->config.daemon, CONTROL_WATCH, &body);
}

/* At the watcher's daemon, which opens a stream from the peer for the news to end. */
static void start_watch(struct endpoint *watcher, bugle_name_t peer, struct message *message)
{
    struct node *node = watcher->node;
    uint32_t daemon = NO_DAEMON;
    int error = jobs_locate(node, peer, message, &daemon);
    const struct job *job = job_find(node, peer.job);
    if (job && job->state == JOB_ENDED) {
        inflows_end_job(watcher, peer.job);
    } else if (error == BUGLE_EPEERLOST) {
        inflow_end(inflow_open(watcher, peer, daemon), STATUS_UNKNOWN);
    } else if (error < 0) {
        struct note gone = {NOTICE_GONE, peer, (uint64_t)-error, (uint32_t)STATUS_UNKNOWN};
        endpoint_notify(watcher, &gone);
    } else if (!error) {
        inflow_open(watcher, peer, daemon);
        struct writer body = {0};
        write_raw(&body, message->body.bytes, message->body.length);
        if (daemon != node->config.daemon)
            message_send(node, daemon, CONTROL_WATCH, &body);
        writer_free(&body);
    }
}

void exits_take_watch(struct node *node, struct message *message, struct reader *body)
{
    bugle_name_t watcher_name = read_name(body), peer_name = read_name(body);
    if (body->failed || is_broadcast(peer_name) || is_broadcast(watcher_name))
        return;
    if (message->daemon == node->config.daemon) {
        struct endpoint *watcher = endpoint_find(node, watcher_name);
        if (!watcher || watcher->ended)
            return;
        start_watch(watcher, peer_name, message);
    }
    if (message_is_parked(message) || peer_name.job == DAEMON_JOB)
        return;
    struct endpoint *peer = endpoint_find(node, peer_name);
    if (peer) {
        outflow_open(peer, watcher_name, message->daemon);
        exits_review(peer);
    } else if (message->daemon != node->config.daemon &&
               !jobs_await(node, peer_name.job, message)) {
        struct writer gone = {0};
        write_name(&gone, peer_name);
        write_name(&gone, watcher_name);
        write_int(&gone, STATUS_UNKNOWN);
        message_send(node, message->daemon, CONTROL_GONE, &gone);
    }
}

static void take_gone(struct endpoint *receiver, bugle_name_t from, uint32_t daemon, int status)
{
    struct outflow *reverse = outflow_find(receiver->node, receiver->name, from);
    if (reverse)
        outflow_close(reverse, BUGLE_EPEERLOST);
    inflow_end(inflow_open(receiver, from, daemon), status);
}

void exits_take_gone(struct node *node, struct message *message, struct reader *body)
{
    bugle_name_t from = read_name(body);
    struct endpoint *receiver = endpoint_find(node, read_name(body));
    int wait_status = read_int(body);
    if (body->failed || !receiver || from.job == DAEMON_JOB)
        return;
    take_gone(receiver, from, message->daemon, wait_status);
    for (uint32_t i = 0; is_broadcast(receiver->name) && i < receiver->member_count; i++)
        take_gone(receiver->members[i], from, message->daemon, wait_status);
}
