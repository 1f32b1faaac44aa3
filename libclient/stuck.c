#include "libclient/stuck.h"

#include "libclient/inbound.h"
#include "libclient/receive.h"
#include "libclient/send.h"

/* Long enough for another thread to make room, or for the sender to give up on its message. */
#define STUCK_NS (UINT64_C(2) * NS_PER_S)

/* The receive that will take a held peer's next message once it is free of another's, or NULL. */
static struct receive *awaited_receive(const struct engine *engine, const struct peer *held)
{
    struct receive *receive = receive_find(engine, held->name, held->arrival.tag);
    return receive && !receive->operation.done ? receive : NULL;
}

/* A blocking send that reaches this peer, or NULL. Its caller cannot post a receive meanwhile. */
static struct send *blocking_send(const struct peer *peer)
{
    struct send *send = LIST_PEEK(&peer->sends, struct send, queued);
    if (!send)
        send = LIST_PEEK(&peer->group->sends, struct send, queued);
    return send && !send->operation.ending ? send : NULL;
}

static bool is_waited_on(const struct engine *engine, const struct peer *held)
{
    return !list_is_empty(&held->receives) || blocking_send(held) || awaited_receive(engine, held);
}

bool stuck_is_possible(const struct engine *engine)
{
    LIST_EACH (peer, &engine->held_peers, struct peer, held)
        if (is_waited_on(engine, peer))
            return true;
    return false;
}

/* A sender that has stopped halfway must not keep a receive from those who would finish. */
static void free_from_stalled_sender(struct engine *engine, struct receive *receive)
{
    struct arrival *arrival = receive->sponsored ? &receive->sponsored->arrival : NULL;
    if (!arrival)
        return;
    if (arrival->got != arrival->got_when_checked) {
        arrival->got_when_checked = arrival->got;
        return;
    }
    inbound_drop_sponsor(engine, receive->sponsored);
    engine->review_held = true;
}

static void give_up_on(struct engine *engine, struct peer *peer)
{
    const struct match_message *oldest =
        matcher_find_message(&engine->matcher, &(bugle_match_t){peer->name, 0, UINT64_MAX});
    peer->stuck_tag = oldest ? oldest->tag : peer->arrival.tag;
    receives_fail(engine, peer, BUGLE_ESTUCK, false);
    /* Only the peer knows whether it is slow, or waits just as this process does. */
    peer->told_stalled = blocking_send(peer);
    if (peer->told_stalled)
        send_order(engine, &(struct note){.type = ORDER_STALLED, .peer = peer->name});
}

void stuck_note_idle(struct engine *engine, uint64_t idle_ns)
{
    LIST_EACH (peer, &engine->held_peers, struct peer, held) {
        peer->stuck_ns = is_waited_on(engine, peer) ? peer->stuck_ns + idle_ns : 0;
        if (peer->stuck_ns < STUCK_NS || engine->review_held)
            continue;
        peer->stuck_ns = 0;
        struct receive *receive = awaited_receive(engine, peer);
        if (receive)
            free_from_stalled_sender(engine, receive);
        else
            give_up_on(engine, peer);
    }
}

void stuck_take_stalled(struct engine *engine, struct peer *peer)
{
    struct send *send = is_listed(&peer->held) && peer->told_stalled ? blocking_send(peer) : NULL;
    if (!send || awaited_receive(engine, peer))
        return;
    peer->told_stalled = false;
    send->operation.status.peer = peer->name; /* of a broadcast, the rank that is in the way */
    send_finish(engine, send, BUGLE_ESTUCK);
}
