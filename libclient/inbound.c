#include "libclient/inbound.h"

#include "libclient/events.h"
#include "libclient/gone.h"
#include "libclient/receive.h"
#include "libclient/request.h"
#include "libclient/send.h"
#include "libclient/spawn.h"
#include "libclient/stuck.h"
#include "rml/control.h"

static bool is_for_library(const struct peer *peer, uint64_t tag)
{
    return peer->is_internal && (peer->name.job != DAEMON_JOB || tag != CONTROL_SIGNAL_RANKS);
}

static void take_for_library(struct engine *engine, const struct peer *peer, uint64_t tag,
                             const uint8_t *bytes, size_t length)
{
    if (peer->name.job != DAEMON_JOB)
        spawn_take_output(tag, bytes, length);
    else if (tag == CONTROL_REPLY)
        request_take_reply(engine, bytes, length);
    else if (tag == CONTROL_HOST_NEWS)
        events_take_host_news(engine, bytes, length);
}

/* The library keeps none of its own messages, and nothing more can come from a peer that has ended.
 */
static bool has_room(const struct engine *engine, const struct peer *peer, size_t length)
{
    return engine->unmatched_bytes + stored_cost(length) <= engine->unmatched_limit ||
           peer->is_internal || peer->finishing;
}

/* ---- Messages of several fragments ---- */

static struct stored *close_arrival(struct engine *engine, struct peer *peer)
{
    struct arrival *arrival = &peer->arrival;
    struct stored *stored = arrival->stored;
    if (arrival->admitted)
        engine->unmatched_bytes -= stored_cost(arrival->total);
    if (arrival->sponsor)
        arrival->sponsor->sponsored = NULL;
    *arrival = (struct arrival){0};
    engine->review_held = true;
    return stored;
}

static void drop_arrival(struct engine *engine, struct peer *peer)
{
    if (peer->arrival.active)
        stored_destroy(close_arrival(engine, peer));
}

static bool store_arrival(struct engine *engine, struct peer *peer)
{
    struct arrival *arrival = &peer->arrival;
    if (!arrival->stored)
        arrival->stored = stored_create(engine, peer->name, arrival->tag, arrival->total);
    return arrival->stored;
}

void inbound_drop_sponsor(struct engine *engine, struct peer *peer)
{
    struct arrival *arrival = &peer->arrival;
    struct receive *sponsor = arrival->sponsor;
    if (!arrival->stored && store_arrival(engine, peer))
        cursor_gather(&(struct cursor){sponsor->operation.iov, 0}, arrival->stored->bytes,
                      arrival->got);
    sponsor->sponsored = NULL;
    arrival->sponsor = NULL;
}

static bool may_come_in(struct engine *engine, struct peer *peer)
{
    struct arrival *arrival = &peer->arrival;
    if (arrival->sponsor || arrival->admitted)
        return true;
    struct receive *receive =
        is_for_library(peer, arrival->tag) ? NULL : receive_find(engine, peer->name, arrival->tag);
    if (receive && !receive->operation.done && !receive->sponsored) {
        bool in_place = !arrival->stored && !(receive->flags & (BUGLE_PEEK | BUGLE_ALLOCATE)) &&
                        receive->operation.length >= arrival->total;
        if (!in_place && !store_arrival(engine, peer))
            return false;
        arrival->sponsor = receive;
        receive->sponsored = peer;
        receive->cursor = (struct cursor){receive->operation.iov, 0};
    } else if (has_room(engine, peer, arrival->total) && store_arrival(engine, peer)) {
        arrival->admitted = true;
        engine->unmatched_bytes += stored_cost(arrival->total);
    }
    return arrival->sponsor || arrival->admitted;
}

static void complete_arrival(struct engine *engine, struct peer *peer)
{
    const struct arrival whole = peer->arrival;
    struct stored *stored = close_arrival(engine, peer);
    if (!stored) {
        receive_deliver_in_place(engine, whole.sponsor, peer->name, whole.tag, whole.total);
    } else if (is_for_library(peer, whole.tag)) {
        take_for_library(engine, peer, whole.tag, stored->bytes, stored->length);
        stored_destroy(stored);
    } else {
        receive_deliver_stored(engine, stored);
    }
}

/* Forgets the serials up to this one. Returns whether it was among them. */
static bool is_void(struct peer *peer, uint64_t serial)
{
    size_t passed = 0;
    while (passed < peer->voids.length && load64(peer->voids.bytes + passed) <= serial)
        passed += sizeof serial;
    bool found = passed && load64(peer->voids.bytes + passed - sizeof serial) == serial;
    writer_consume(&peer->voids, passed);
    return found;
}

/* This comes apart from the stream, which may be held back behind that very message. */
static void take_void(struct engine *engine, struct peer *peer, uint64_t serial)
{
    write_u64(&peer->voids, serial);
    if (peer->arrival.active && peer->arrival.serial == serial)
        drop_arrival(engine, peer);
    engine->review_held = true;
}

static bool take_part(struct engine *engine, struct peer *peer, const struct fragment *fragment)
{
    struct arrival *arrival = &peer->arrival;
    if (fragment->type == RECORD_FIRST && !(arrival->active && arrival->got == 0)) {
        drop_arrival(engine, peer);
        *arrival = (struct arrival){.active = !is_void(peer, fragment->serial),
                                    .tag = fragment->tag,
                                    .serial = fragment->serial,
                                    .total = fragment->total};
    }
    if (!arrival->active || fragment->length > arrival->total - arrival->got)
        return true;
    if (!may_come_in(engine, peer))
        return false;
    if (arrival->stored)
        memcpy(arrival->stored->bytes + arrival->got, fragment->bytes, fragment->length);
    else
        cursor_scatter(&arrival->sponsor->cursor, fragment->bytes, fragment->length);
    arrival->got += fragment->length;
    if (arrival->got == arrival->total)
        complete_arrival(engine, peer);
    return true;
}

/* ---- Records ---- */

/* Returns false if the record must wait for room or for a receive. */
static inline bool take_record(struct engine *engine, struct peer *peer,
                               const struct fragment *fragment)
{
    if (fragment->type != RECORD_WHOLE)
        return take_part(engine, peer, fragment);
    drop_arrival(engine, peer);
    if (is_for_library(peer, fragment->tag)) {
        take_for_library(engine, peer, fragment->tag, fragment->bytes, fragment->length);
        return true;
    }
    struct receive *first = receive_find(engine, peer->name, fragment->tag);
    if ((!first || first->operation.done) && !has_room(engine, peer, fragment->length)) {
        peer->arrival.tag = fragment->tag; /* for the error that names what is in the way */
        return false;
    }
    receive_deliver(engine, first, peer->name, fragment->tag, fragment->bytes, fragment->length);
    return true;
}

static void hold(struct engine *engine, struct peer *peer)
{
    list_append(&engine->held_peers, &peer->held);
    peer->stuck_ns = 0;
    send_order(engine, &(struct note){.type = ORDER_HOLD, .peer = peer->name});
}

/* Returns whether any of the stash could be taken. */
static bool take_stash(struct engine *engine, struct peer *peer)
{
    struct writer *stash = &peer->stash;
    size_t before = peer->stash_done;
    while (peer->stash_done < stash->length) {
        struct fragment fragment;
        size_t span = fragment_load(&fragment, stash->bytes + peer->stash_done,
                                    stash->length - peer->stash_done);
        if (!span || !take_record(engine, peer, &fragment))
            break;
        peer->stash_done += span;
        peer->stuck_ns = 0;
    }
    if (peer->stash_done < stash->length)
        return peer->stash_done != before;
    writer_free(stash);
    peer->stash_done = 0;
    list_remove(&peer->held);
    send_order(engine, &(struct note){.type = ORDER_RESUME, .peer = peer->name});
    return true;
}

/* A message that has begun to arrive gets the first chance, so that few are ever half stored. */
static bool review_held(struct engine *engine)
{
    bool moved = false;
    engine->review_held = false;
    LIST_EACH (peer, &engine->held_peers, struct peer, held)
        if (peer->arrival.stored)
            moved |= take_stash(engine, peer);
    LIST_EACH (peer, &engine->held_peers, struct peer, held)
        moved |= take_stash(engine, peer);
    return moved;
}

void inbound_finish(struct engine *engine, struct peer *peer)
{
    peer->finishing = true;
    if (is_listed(&peer->held))
        take_stash(engine, peer);
    drop_arrival(engine, peer);
    writer_free(&peer->voids);
}

void inbound_destroy(struct engine *engine)
{
    TABLE_EACH (peer, &engine->peers, struct peer)
        drop_arrival(engine, peer);
}

/* ---- The ring ---- */

static void consume(struct engine *engine, size_t length)
{
    ring_advance(&engine->port.in, length);
    if (!engine->run_left && ring_release(&engine->port.in))
        port_ring_bell(&engine->port);
}

static void take_run(struct engine *engine, const bool *stop)
{
    struct peer *peer = engine->run_source;
    do {
        const uint8_t *record = ring_place(&engine->port.in);
        struct fragment fragment;
        size_t span = peer->gone ? 0 : fragment_load(&fragment, record, engine->run_left);
        if (!span) { /* The sender has scribbled on its ring, and loses the rest of this run. */
            span = engine->run_left;
            drop_arrival(engine, peer);
        } else if (is_listed(&peer->held) || !take_record(engine, peer, &fragment)) {
            if (!is_listed(&peer->held))
                hold(engine, peer);
            write_raw(&peer->stash, record, span);
            engine->starved |= peer->stash.failed;
        }
        engine->run_left -= span;
        peer->taken += span;
        consume(engine, span);
    } while (engine->run_left && !*stop && !engine->starved);
    if (!engine->run_left && name_equal(peer->name, engine->self))
        gone_review_group(engine, peer->group);
}

static void take_notice(struct engine *engine, struct peer *peer, const struct note *notice)
{
    switch (notice->type) {
    case NOTICE_CREDIT:
        send_take_credit(engine, peer, notice->first, notice->second);
        break;
    case NOTICE_INHERITED:
        send_take_inherited(engine, peer, notice->first);
        break;
    case NOTICE_CLOSED:
    case NOTICE_ENDED:
        send_take_closed(engine, peer, -(int)notice->first, notice->second);
        break;
    case NOTICE_GONE:
        if (!peer->gone)
            peer->wait_status = (int32_t)notice->second;
        if (notice->second & GONE_UNREAD)
            events_take_undelivered(engine, peer);
        gone_take_notice(engine, peer, -(int)notice->first);
        break;
    case NOTICE_STALLED:
        stuck_take_stalled(engine, peer, notice->first, notice->second);
        break;
    case NOTICE_VOID:
        take_void(engine, peer, notice->first);
        break;
    default:
        break;
    }
}

static void take_entry(struct engine *engine)
{
    const uint8_t *entry = ring_place(&engine->port.in);
    uint32_t header = load32(entry);
    bugle_name_t name = load_name(entry + HEADER_BYTES);
    struct peer *peer = peer_get(engine, name.rank == BUGLE_ANY_RANK ? all_ranks(name.job) : name);
    if (!peer) {
        engine->starved = true;
    } else if (header_type(header) == NOTICE_RUN) {
        engine->run_source = peer;
        engine->run_left = header_span(header) - NOTE_HEAD_BYTES;
        consume(engine, NOTE_HEAD_BYTES);
    } else {
        struct note notice = note_load(entry);
        consume(engine, NOTE_BYTES);
        take_notice(engine, peer, &notice);
    }
}

bool inbound_step(struct engine *engine, const bool *stop)
{
    struct ring *ring = &engine->port.in;
    uint64_t before = ring->position;
    bool moved = inbound_may_release(engine) && review_held(engine);
    /* What is known to be there is read first, and the shared counter only when that has run out.
     */
    for (bool looked = false; !*stop && !engine->starved;) {
        if (ring->position == ring->seen) {
            if (looked || !ring_available(ring))
                break;
            looked = true;
        }
        if (engine->run_left)
            take_run(engine, stop);
        else
            take_entry(engine);
    }
    return moved || ring->position != before;
}

void inbound_take_notices(struct engine *engine)
{
    if (inbound_may_release(engine))
        review_held(engine);
    while (!engine->run_left && !engine->starved && ring_available(&engine->port.in))
        take_entry(engine);
}
