/* A client's reading of its ring, by the rules of libclient/inbound.c. */
#include "test/sim/sim.h"

static void take_reply_fragment(struct client *client, const struct fragment *fragment)
{
    /* Only the client's own daemon gives long replies. */
    struct peer *daemon = &client->peers[PEER_OWN_DAEMON];
    if (fragment->type == RECORD_WHOLE) {
        take_reply(client, reader_of(fragment->bytes, fragment->length));
        return;
    }
    if (fragment->type == RECORD_FIRST)
        daemon->total = fragment->total;
    write_raw(&client->reply, fragment->bytes, fragment->length);
    if (client->reply.length < daemon->total)
        return;
    take_reply(client, reader_of(client->reply.bytes, client->reply.length));
    writer_free(&client->reply);
}

static void take_fragment(struct client *client, struct peer *peer, const struct fragment *fragment)
{
    REQUIRE(!peer->gone, "%u.%d hears from %u.%d after the news of its end", NAME(client->name),
            NAME(peer->name));
    if (fragment->type != RECORD_MORE) {
        peer->arriving = true;
        peer->tag = fragment->tag;
        peer->total = fragment->total;
        peer->got = 0;
    }
    const uint8_t *expected = pattern_at(peer->rank, peer->tag, peer->got);
    REQUIRE(peer->arriving && fragment->length <= peer->total - peer->got &&
                memcmp(fragment->bytes, expected, fragment->length) == 0,
            "%u.%d gets a wrong fragment from %u.%d", NAME(client->name), NAME(peer->name));
    peer->got += fragment->length;
    peer->arriving = peer->got < peer->total;
    if (!peer->arriving)
        check_arrival(client, peer, peer->tag, peer->total);
}

static void take_run(struct client *client, bugle_name_t from, const uint8_t *bytes, size_t length)
{
    for (size_t done = 0, span; done < length; done += span) {
        struct fragment fragment;
        span = fragment_load(&fragment, bytes + done, length - done);
        REQUIRE(span, "%u.%d gets a broken run from %u.%d", NAME(client->name), NAME(from));
        if (from.job == DAEMON_JOB)
            take_reply_fragment(client, &fragment);
        else
            take_fragment(client, client_peer(client, from), &fragment);
    }
}

static void take_gone(struct client *client, struct peer *peer, int wait_status)
{
    if (peer->rank)
        check_gone(client, peer, wait_status);
    for (uint32_t i = 0; !peer->rank && peer->job && i < peer->job->size; i++)
        check_gone(client, &client->peers[peer->job->ranks[i].id], STATUS_UNKNOWN);
}

static void take_notice(struct client *client, const struct note *notice)
{
    struct peer *peer = client_peer(client, notice->peer);
    TRACE("%u.%d gets notice %u about %u.%d: %zd, %zd", NAME(client->name), notice->type,
          NAME(notice->peer), (ssize_t)notice->first, (ssize_t)notice->second);
    if (!peer)
        return;
    if (notice->type == NOTICE_CREDIT && !peer->closed) {
        peer->limit = notice->first;
        peer->acked = notice->second;
        peer->asked = false;
        check_acked(client, peer);
    } else if (notice->type == NOTICE_CLOSED || notice->type == NOTICE_ENDED) {
        check_closed(client, peer, -(int)notice->first);
        peer->closed = true;
        sends_drop(client, peer);
    } else if (notice->type == NOTICE_GONE) {
        take_gone(client, peer, (int32_t)notice->second);
    } else if (notice->type == NOTICE_VOID) {
        REQUIRE(peer->rank && notice->first < peer->rank->log_length &&
                    peer->rank->log[notice->first].state == ENTRY_DROPPED,
                "%u.%d is told to void a good message", NAME(client->name));
    }
}

void receive_some(struct client *client)
{
    struct ring *ring = &client->in;
    if (client->deaf_until > sim.now)
        return;
    for (uint64_t left = between(1, 32); left && ring->start < ring->end; left--) {
        const uint8_t *entry = ring->bytes + ring->start;
        size_t span = header_span(load32(entry));
        if (header_type(load32(entry)) == NOTICE_RUN) {
            take_run(client, load_name(entry + HEADER_BYTES), entry + NOTE_HEAD_BYTES,
                     span - NOTE_HEAD_BYTES);
        } else {
            struct note notice = note_load(entry);
            take_notice(client, &notice);
        }
        ring->start += span;
        if (client->in_is_full)
            port_ring_bell(client);
    }
    if (ring->start < ring->end)
        client_wake(client);
}
