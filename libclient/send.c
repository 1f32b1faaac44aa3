#include "libclient/send.h"

#include <stdlib.h>

#include "libclient/events.h"
#include "libclient/inbound.h"
#include "libclient/stuck.h"

/* ---- The ring ---- */

static void publish(struct engine *engine)
{
    struct ring *ring = &engine->port.out;
    ring_publish(ring);
    if (flag_take(&ring->shared->reader_sleeps) && !port_ring_bell(&engine->port))
        engine->hung_up = true;
}

static uint8_t *reserve(struct engine *engine, size_t length)
{
    uint8_t *place = ring_reserve(&engine->port.out, length);
    engine->ring_full |= !place;
    if (!place && !engine->polls_for_room)
        engine_stir(engine);
    return place;
}

/* Returns whether all are in the ring. Messages wait behind them, to keep their order. */
static bool write_orders(struct engine *engine)
{
    size_t done = 0;
    uint8_t *place;
    while (done < engine->orders.length && (place = reserve(engine, NOTE_BYTES))) {
        memcpy(place, engine->orders.bytes + done, NOTE_BYTES);
        ring_advance(&engine->port.out, NOTE_BYTES);
        done += NOTE_BYTES;
    }
    writer_consume(&engine->orders, done);
    if (done)
        publish(engine);
    return engine->orders.length == 0;
}

void send_order(struct engine *engine, const struct note *order)
{
    write_note(&engine->orders, order);
    write_orders(engine);
}

/* ---- Credit ---- */

static void ask(struct engine *engine, struct peer *peer)
{
    if (!peer->asked)
        send_order(engine, &(struct note){ORDER_ASK, peer->name, peer->limit, peer->acked});
    peer->asked = true;
}

static bool has_credit(const struct engine *engine, const struct peer *peer)
{
    uint32_t window =
        atomic_load_explicit(&engine->port.shared->window_bytes, memory_order_relaxed);
    return peer->written < peer->limit && peer->written - peer->acked < window;
}

static bool has_send_before(const struct peer *peer, uint64_t order)
{
    const struct send *first = LIST_PEEK(&peer->sends, struct send, queued);
    return first && first->order < order;
}

/* Whether all that was posted to the peer before that send has reached its daemon. */
static bool is_settled(struct engine *engine, struct peer *peer, uint64_t order)
{
    if (peer->closed)
        return true;
    if (has_send_before(peer, order))
        return false;
    if (peer->acked < peer->written)
        ask(engine, peer);
    return peer->acked >= peer->written;
}

/* Broadcasts and other sends to a job travel by different streams, which meet in one queue at the
 * receiver's daemon. They keep their order there because each waits for the other to arrive. */
static bool is_in_turn(struct engine *engine, const struct send *send)
{
    struct peer *group = send->peer->group;
    if (send->peer != group)
        return is_settled(engine, group, send->order);
    bool in_turn = true;
    LIST_EACH (peer, &group->unsettled, struct peer, of_group)
        if (!is_settled(engine, peer, send->order))
            in_turn = false;
        else if (list_is_empty(&peer->sends))
            list_remove(&peer->of_group);
    return in_turn;
}

void send_take_credit(struct engine *engine, struct peer *peer, uint64_t limit, uint64_t acked)
{
    peer->limit = limit;
    peer->acked = MIN(acked, peer->written);
    peer->asked = false;
    engine_stir(engine);
}

void send_take_inherited(struct engine *engine, struct peer *peer, uint64_t bytes)
{
    peer->written = peer->inherited = bytes;
    if (peer != peer->group)
        list_append(&peer->group->unsettled, &peer->of_group);
    engine->inheritance_due--;
}

/* ---- Sends ---- */

/* Serials rise from one attachment of a name to the next. */
static uint64_t next_serial(struct engine *engine)
{
    uint64_t now = clock_ns();
    return engine->last_serial = MAX(engine->last_serial + 1, now);
}

static bool write_fragment(struct engine *engine, struct send *send)
{
    struct peer *peer = send->peer;
    struct fragment fragment =
        fragment_at(send->operation.status.tag, 0, send->operation.length, send->written);
    size_t span = fragment_head_bytes(fragment.type) + fragment.length;
    size_t address = engine->addressed == peer ? 0 : NOTE_BYTES;
    uint8_t *place = reserve(engine, address + span);
    if (!place)
        return false;
    if (address)
        note_store(place, &(struct note){.type = ORDER_TO, .peer = peer->name});
    engine->addressed = peer;
    if (fragment.type == RECORD_FIRST)
        fragment.serial = send->serial = next_serial(engine);
    cursor_gather(&send->cursor, fragment_store_head(place + address, &fragment), fragment.length);
    ring_advance(&engine->port.out, address + span);
    publish(engine);
    peer->written += span;
    send->written += fragment.length;
    return true;
}

enum outcome { BLOCKED, WROTE_SOME, WROTE_ALL };

static enum outcome write_next(struct engine *engine, struct send *send)
{
    if ((engine->orders.length && !write_orders(engine)) ||
        (!send->written && !is_in_turn(engine, send)))
        return BLOCKED;
    if (!has_credit(engine, send->peer)) {
        ask(engine, send->peer);
        return BLOCKED;
    }
    if (!write_fragment(engine, send))
        return BLOCKED;
    return send->written == send->operation.length ? WROTE_ALL : WROTE_SOME;
}

void send_finish(struct engine *engine, struct send *send, int error)
{
    struct peer *peer = send->peer;
    list_remove(&send->queued);
    if (list_is_empty(&peer->sends))
        list_remove(&peer->busy);
    if (error && send->written && !peer->closed && !engine->error && !engine->hung_up)
        send_order(engine, &(struct note){ORDER_VOID, peer->name, send->serial, 0});
    send->operation.status.received = error ? 0 : send->written;
    operation_complete(engine, &send->operation, error);
}

/* Peers take turns, a fragment at a time, so that no message waits for a longer one. */
bool sends_advance(struct engine *engine)
{
    uint64_t before = engine->port.out.position;
    engine->ring_full = false;
    write_orders(engine);
    for (bool wrote = true; wrote && !engine->ring_full;) {
        struct list round;
        list_init(&round);
        wrote = false;
        for (struct peer *peer;
             !engine->ring_full && (peer = LIST_TAKE(&engine->busy_peers, struct peer, busy));) {
            struct send *send = LIST_PEEK(&peer->sends, struct send, queued);
            enum outcome outcome = write_next(engine, send);
            list_append(&round, &peer->busy);
            if (outcome == BLOCKED && engine->ring_full) { /* It has the first claim on room. */
                list_remove(&peer->busy);
                list_insert_after(&engine->busy_peers, &peer->busy);
            }
            wrote |= outcome != BLOCKED;
            if (outcome == WROTE_ALL)
                send_finish(engine, send, 0);
        }
        for (struct peer *peer; (peer = LIST_TAKE(&round, struct peer, busy));)
            list_append(&engine->busy_peers, &peer->busy);
    }
    return engine->port.out.position != before;
}

/* A process that only sends would not otherwise read that its receiver has ended. */
static void notice_endings(struct engine *engine)
{
    static const bool never = false;
    uint32_t endings = atomic_load_explicit(&engine->port.shared->endings, memory_order_acquire);
    if (endings == engine->endings_seen)
        return;
    engine->endings_seen = endings;
    ring_available(&engine->port.in);
    inbound_step(engine, &never);
    peers_sweep(engine);
}

int send_post(struct engine *engine, struct send *send)
{
    notice_endings(engine);
    struct peer *peer = peer_get(engine, send->operation.status.peer);
    if (!peer)
        return BUGLE_ENOMEM;
    if (peer->closed || peer->group->gone)
        return peer_fail(peer, BUGLE_EPEERLOST);
    send->peer = peer;
    send->queued = (struct list){0};
    send->cursor = (struct cursor){send->operation.iov, 0};
    send->written = 0;
    send->order = ++engine->sends_posted;
    send->operation.status.length = send->operation.length;
    if (peer != peer->group)
        list_append(&peer->group->unsettled, &peer->of_group);
    enum outcome outcome = list_is_empty(&peer->sends) && !engine->ring_full ? WROTE_SOME : BLOCKED;
    while (outcome == WROTE_SOME)
        outcome = write_next(engine, send);
    if (outcome == WROTE_ALL && !engine->hung_up) {
        send_finish(engine, send, 0);
        return 0;
    }
    list_append(&peer->sends, &send->queued);
    list_append(&engine->busy_peers, &peer->busy);
    if (engine->hung_up)
        sends_cancel(engine, NULL,
                     BUGLE_ENODAEMON); /* What has been delivered can still be read. */
    else if (engine->ring_full)
        sends_advance(engine);
    return 0;
}

static int wait_for(struct engine *engine, struct send *send, int timeout_ms)
{
    return engine_wait(engine, &(struct wait){send->operation.handle, &send->operation.done,
                                              .timeout_ms = timeout_ms});
}

/* A message longer than the ring could never go at once, so a poll lasts while its message moves.
 */
static int poll_send(struct engine *engine, struct send *send)
{
    enum { STANDSTILL_MS = 20 };
    int error = wait_for(engine, send, 0);
    for (size_t before = 0; error == BUGLE_ETIMEDOUT && send->written > before;) {
        before = send->written;
        error = wait_for(engine, send, STANDSTILL_MS);
    }
    return error;
}

static int await_send(struct engine *engine, struct send *send, int timeout_ms)
{
    uint64_t deadline_ns = deadline_after(timeout_ms);
    int error;
    for (;;) {
        uint64_t written = send->peer->written,
                 until_ns = MIN(deadline_after(STUCK_MS), deadline_ns);
        error = wait_for(engine, send, timeout_until(until_ns));
        if (error != BUGLE_ETIMEDOUT || until_ns == deadline_ns)
            break;
        if (send->peer->written == written)
            stuck_note_stall(engine, send);
        else if (engine->stalled_send == send)
            engine->stalled_send = NULL;
    }
    if (engine->stalled_send == send)
        engine->stalled_send = NULL;
    return error;
}

int send_and_wait(struct engine *engine, struct send *send, int timeout_ms)
{
    struct operation *operation = &send->operation;
    int error = send_post(engine, send);
    if (error || (operation->done && !operation->status.error))
        return error;
    send->peer->holders++;
    error = timeout_ms ? await_send(engine, send, timeout_ms) : poll_send(engine, send);
    send->peer->holders--;
    if (!operation->done)
        send_finish(engine, send, error);
    error = operation->status.error;
    if (!error)
        return 0;
    if (error == BUGLE_ESTUCK)
        return fail(
            error,
            "this send waits, through a circle of senders, for rank %u of job %u, which waits to "
            "send here more than may be held unmatched (BUGLE_UNMATCHED): post the receives first",
            operation->status.peer.rank, operation->status.peer.job);
    return error == engine->error || error == BUGLE_ENODAEMON ? engine_describe_break(engine)
                                                              : peer_fail(send->peer, error);
}

void send_take_closed(struct engine *engine, struct peer *peer, int error, uint64_t acked)
{
    peer->acked = CLAMP(acked, peer->acked, peer->written);
    if (peer->acked < peer->written && !peer->closed) {
        if (!peer->is_internal)
            engine->unflushed = peer->name;
        events_take_undelivered(engine, peer);
    }
    peer->asked = false;
    peer->closed = error;
    LIST_EACH (send, &peer->sends, struct send, queued)
        send_finish(engine, send, error);
    if (error == BUGLE_ENOTFOUND)
        peer->closed = 0;
    engine->peers_gone++;
    engine_stir(engine);
}

size_t sends_cancel(struct engine *engine, const bugle_t *handle, int error)
{
    size_t count = 0;
    LIST_EACH (peer, &engine->busy_peers, struct peer, busy)
        LIST_EACH (send, &peer->sends, struct send, queued)
            if (!handle || send->operation.handle == handle) {
                count += send->operation.ending != NULL;
                send_finish(engine, send, error);
            }
    return count;
}

bool sends_remain(const struct engine *engine, const bugle_t *handle)
{
    LIST_EACH (peer, &engine->busy_peers, struct peer, busy)
        LIST_EACH (send, &peer->sends, struct send, queued)
            if (send->operation.handle == handle && send->operation.ending)
                return true;
    return false;
}

/* ---- Flushing ---- */

struct flush_target {
    struct peer *peer;
    uint64_t offset; /* UINT64_MAX while an earlier send is still being written */
};

struct flush {
    uint64_t order; /* of the first send that does not count */
    struct flush_target *targets;
    size_t count;
};

static bool is_flushed(struct engine *engine, void *arg)
{
    struct flush *flush = arg;
    for (size_t i = flush->count; i-- > 0;) {
        struct flush_target *target = &flush->targets[i];
        struct peer *peer = target->peer;
        if (target->offset == UINT64_MAX && !has_send_before(peer, flush->order))
            target->offset = peer->written;
        if (peer->acked < target->offset && !peer->closed) {
            ask(engine, peer);
            continue;
        }
        peer->holders--;
        *target = flush->targets[--flush->count];
    }
    return flush->count == 0;
}

int sends_flush(bugle_t *b, int timeout_ms)
{
    struct engine *engine = b->engine;
    struct flush flush = {.order = engine->sends_posted + 1,
                          .targets = calloc(engine->peers.count + 1, sizeof *flush.targets)};
    if (!flush.targets)
        return fail_plainly(BUGLE_ENOMEM);
    TABLE_EACH (peer, &engine->peers, struct peer)
        if (!peer->is_internal) {
            peer->holders++;
            flush.targets[flush.count++] = (struct flush_target){peer, UINT64_MAX};
        }
    int error = engine_wait(engine, &(struct wait){b, NULL, is_flushed, &flush, timeout_ms});
    if (error == BUGLE_ETIMEDOUT)
        peer_fail(flush.targets[0].peer, error);
    for (size_t i = 0; i < flush.count; i++)
        flush.targets[i].peer->holders--;
    free(flush.targets);
    if (engine->unflushed.job == DAEMON_JOB)
        return error;
    error = peer_fail(&(struct peer){.name = engine->unflushed}, BUGLE_EPEERLOST);
    engine->unflushed.job = DAEMON_JOB; /* a loss is reported once */
    return error;
}
