/* A client's sending, by the rules of libclient/send.c. */
#include "test/sim/sim.h"

#include "util/memory.h"

struct send {
    struct list place;
    struct peer *peer;
    uint64_t tag;
    size_t length, written;
    struct writer request; /* empty for a message, which has an entry in the log */
};

static void add_order(struct client *client, const struct note *order)
{
    TRACE("%u.%d gives order %u about %u.%d", NAME(client->name), order->type, NAME(order->peer));
    write_note(&client->orders, order);
    client_wake(client);
}

void send_order(struct client *client, unsigned type, const struct peer *peer)
{
    add_order(client, &(struct note){.type = type, .peer = peer->name});
}

static bool write_orders(struct client *client)
{
    size_t length = MIN(client->orders.length, client->out.size - client->out.end);
    length -= length % NOTE_BYTES;
    if (length)
        memcpy(client->out.bytes + client->out.end, client->orders.bytes, length);
    client->out.end += length;
    writer_consume(&client->orders, length);
    return client->orders.length == 0;
}

static void ask(struct client *client, struct peer *peer)
{
    if (!peer->asked)
        add_order(client, &(struct note){ORDER_ASK, peer->name, peer->limit, peer->acked});
    peer->asked = true;
}

static bool is_settled(struct client *client, struct peer *peer)
{
    if (peer->closed || peer->acked == peer->written)
        return true;
    ask(client, peer);
    return false;
}

static bool are_of_different_kinds(const struct peer *a, const struct peer *b)
{
    return a->job && a->job == b->job && is_broadcast(a->name) != is_broadcast(b->name);
}

/* Broadcasts and other sends to a job each wait for the other kind to be acknowledged. */
static bool is_in_turn(struct client *client, const struct send *send)
{
    LIST_EACH (earlier, &client->sends, struct send, place) {
        if (earlier == send)
            break;
        if (earlier->peer == send->peer || are_of_different_kinds(earlier->peer, send->peer))
            return false;
    }
    const struct job *job = send->peer->job;
    if (!job)
        return true;
    if (!is_broadcast(send->peer->name))
        return is_settled(client, client_peer(client, all_ranks(job->number)));
    bool in_turn = true;
    for (uint32_t i = 0; i < job->size; i++)
        in_turn &= is_settled(client, &client->peers[job->ranks[i].id]);
    return in_turn;
}

static void finish(struct client *client, struct send *send, bool whole)
{
    if (!send->request.length) {
        client->log[send->tag].state = whole ? ENTRY_WRITTEN : ENTRY_DROPPED;
        client->log[send->tag].end = send->peer->written;
    }
    list_remove(&send->place);
    writer_free(&send->request);
    free(send);
}

static bool write_fragment(struct client *client, struct send *send)
{
    struct peer *peer = send->peer;
    if (!write_orders(client) || (!send->written && !is_in_turn(client, send)))
        return false;
    if (peer->written >= peer->limit || peer->written - peer->acked >= client->host->window_bytes) {
        ask(client, peer);
        return false;
    }
    struct fragment fragment = fragment_at(send->tag, send->tag, send->length, send->written);
    size_t span = fragment_head_bytes(fragment.type) + fragment.length;
    size_t address = client->addressed == peer ? 0 : NOTE_BYTES;
    uint8_t *place = ring_room(&client->out, address + span);
    if (!place)
        return false;
    if (address)
        note_store(place, &(struct note){.type = ORDER_TO, .peer = peer->name});
    client->addressed = peer;
    memcpy(fragment_store_head(place + address, &fragment),
           send->request.length ? send->request.bytes + send->written
                                : pattern_at(client, send->tag, send->written),
           fragment.length);
    client->out.end += address + span;
    peer->written += span;
    send->written += fragment.length;
    if (send->written == send->length)
        finish(client, send, true);
    return true;
}

void sends_advance(struct client *client)
{
    for (bool wrote = true; wrote;) {
        wrote = false;
        LIST_EACH (send, &client->sends, struct send, place)
            wrote |= write_fragment(client, send);
    }
    /* When the activity is over, each client flushes. */
    for (uint32_t i = 0; sim.phase == PHASE_CALM && i < PEER_OWN_DAEMON; i++)
        is_settled(client, &client->peers[i]);
    write_orders(client);
    if (client->out.end)
        port_ring_bell(client);
}

static void post(struct client *client, struct send model)
{
    struct send *send = NEW(struct send);
    *send = model;
    send->place = (struct list){0};
    list_append(&client->sends, &send->place);
    client_wake(client);
}

void send_message(struct client *client, struct peer *peer, size_t length)
{
    enum { ENTRIES_AT_A_TIME = 64 };
    if (peer->closed)
        return;
    uint32_t tag = client->log_length++;
    TRACE("%u.%d posts message %u of %zu bytes to %u.%d", NAME(client->name), tag, length,
          NAME(peer->name));
    if (tag % ENTRIES_AT_A_TIME == 0)
        client->log = must(reallocarray(client->log, tag + ENTRIES_AT_A_TIME, sizeof *client->log));
    client->log[tag] = (struct entry){.to = peer, .length = length, .posted_at = sim.now};
    post(client, (struct send){.peer = peer, .tag = tag, .length = length});
}

void send_request(struct client *client, uint32_t daemon, enum control kind, uint32_t argument,
                  struct writer *body)
{
    struct send send = {.peer = client_peer(client, daemon_name(daemon)), .tag = kind};
    TRACE("%u.%d makes request %u (%u)", NAME(client->name), kind, argument);
    write_u32(&send.request, kind);
    write_u32(&send.request, argument);
    write_raw(&send.request, body->bytes, body->length);
    writer_free(body);
    send.length = send.request.length;
    client->open_requests += kind != REQUEST_RANK_EXITED;
    post(client, send);
}

void sends_drop(struct client *client, const struct peer *peer)
{
    LIST_EACH (send, &client->sends, struct send, place)
        if (!peer || send->peer == peer)
            finish(client, send, false);
}

void sends_abandon_one(struct client *client)
{
    LIST_EACH (send, &client->sends, struct send, place)
        if (send->written && !send->request.length) {
            add_order(client, &(struct note){ORDER_VOID, send->peer->name, send->tag, 0});
            finish(client, send, false);
            return;
        }
}
