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
        /* An empty stream back carries the news. Daemons learn enough from the closing. */
        if (!flow->ended && !is_broadcast(endpoint->name) && flow->from.job != DAEMON_JOB)
            outflow_open(endpoint, flow->from, flow->daemon)->left_unread =
                queue_length(&flow->queue) > 0;
        inflow_close(flow);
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

static void send_gone(struct node *node, uint32_t daemon, bugle_name_t from, bugle_name_t to,
                      uint64_t ending)
{
    struct writer body = {0};
    write_name(&body, from);
    write_name(&body, to);
    write_u64(&body, ending);
    write_u64(&body, ++node->gones_sent);
    message_send(node, daemon, CONTROL_GONE, &body);
}

static void announce(struct outflow *flow)
{
    const struct endpoint *sender = flow->sender;
    uint64_t ending = (uint32_t)sender->wait_status | (flow->left_unread ? GONE_UNREAD : 0);
    for (uint32_t i = 0; i < flow->leg_count; i++)
        send_gone(sender->node, flow->legs[i].daemon, sender->name, flow->to, ending);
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
    if (job && job->state == JOB_FORGOTTEN) {
        inflows_end_job(watcher, peer.job);
    } else if (error == BUGLE_EPEERLOST) {
        inflow_end(inflow_open(watcher, peer, daemon), (uint32_t)job_exit_status(job, peer));
    } else if (error < 0) {
        struct note gone = {NOTICE_GONE, peer, (uint64_t)-error, ENDING_UNKNOWN};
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
        int wait_status = job_exit_status(job_find(node, peer_name.job), peer_name);
        send_gone(node, message->daemon, peer_name, watcher_name, (uint32_t)wait_status);
    }
}

static void take_gone(struct endpoint *receiver, bugle_name_t from, uint32_t daemon,
                      uint64_t ending)
{
    struct outflow *reverse = outflow_find(receiver->node, receiver->name, from);
    if (reverse)
        outflow_close(reverse, BUGLE_EPEERLOST);
    inflow_end(inflow_open(receiver, from, daemon), ending);
}

void exits_take_gone(struct node *node, struct message *message, struct reader *body)
{
    bugle_name_t from = read_name(body);
    struct endpoint *receiver = endpoint_find(node, read_name(body));
    uint64_t ending = read_u64(body);
    inflows_note_gone(node, message->daemon, read_u64(body));
    if (body->failed || !receiver || from.job == DAEMON_JOB)
        return;
    take_gone(receiver, from, message->daemon, ending);
    for (uint32_t i = 0; is_broadcast(receiver->name) && i < receiver->member_count; i++)
        take_gone(receiver->members[i], from, message->daemon, ending);
}

void exits_warn_senders(struct job *job, uint32_t rank)
{
    struct note closed = {NOTICE_ENDED, {job->number, rank}, -BUGLE_EPEERLOST, 0};
    for (uint32_t i = 0; i < job->ranks->member_count; i++) {
        struct endpoint *sender = job->ranks->members[i];
        if (!outflow_find(job->node, sender->name, closed.peer))
            endpoint_notify(sender, &closed);
    }
}
