#include "libclient/stuck.h"

#include "libclient/inbound.h"
#include "libclient/receive.h"
#include "libclient/send.h"
#include "libclient/wireup.h"

/* Beside the count of hops: another thread of the sender's has entered a fence. */
enum { CIRCLE_MAX_HOPS = 4096, SENDER_IN_FENCE = 1 << 16 };

/* The receive that will take a held peer's next message once it is free of another's, or NULL. */
static struct receive *awaited_receive(const struct engine *engine, const struct peer *held)
{
    struct receive *receive = receive_find(engine, held->name, held->arrival.tag);
    return receive && !receive->operation.done ? receive : NULL;
}

static bool is_waited_on(const struct engine *engine, const struct peer *held)
{
    return !list_is_empty(&held->receives) || awaited_receive(engine, held);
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
}

void stuck_note_idle(struct engine *engine, uint64_t idle_ns)
{
    LIST_EACH (peer, &engine->held_peers, struct peer, held) {
        peer->stuck_ns = is_waited_on(engine, peer) ? peer->stuck_ns + idle_ns : 0;
        if (peer->stuck_ns < (uint64_t)STUCK_MS * NS_PER_MS || engine->review_held)
            continue;
        peer->stuck_ns = 0;
        struct receive *receive = awaited_receive(engine, peer);
        if (receive)
            free_from_stalled_sender(engine, receive);
        else
            give_up_on(engine, peer);
    }
}

static void pass_word(struct engine *engine, const struct send *send, uint64_t origin,
                      uint64_t hops)
{
    uint64_t in_fence = wireup_is_in_fence(engine->wireup) ? SENDER_IN_FENCE : 0;
    send_order(engine, &(struct note){ORDER_STALLED, send->peer->name, origin, hops | in_fence});
}

/* Only the receiver knows whether it is slow, or is itself blocked. So word of a stalled send goes
 * to it, and on to whomever it is sending to. If the word comes back, the senders form a circle. */
void stuck_note_stall(struct engine *engine, struct send *send)
{
    engine->stalled_send = send;
    if (!send->peer->is_internal && !engine->orders.length)
        pass_word(engine, send, name_number(engine->self), 0);
}

void stuck_take_stalled(struct engine *engine, struct peer *peer, uint64_t origin, uint64_t hops)
{
    struct send *send = engine->stalled_send;
    if (!is_listed(&peer->held) || awaited_receive(engine, peer))
        return;
    if (!send || send->operation.done) {
        if (peer->name.job == engine->self.job && !(hops & SENDER_IN_FENCE))
            wireup_take_stalled(engine, peer->name.rank);
    } else if (origin == name_number(engine->self)) {
        send->operation.status.peer = peer->name;
        send_finish(engine, send, BUGLE_ESTUCK);
    } else if (hops % SENDER_IN_FENCE < CIRCLE_MAX_HOPS) {
        pass_word(engine, send, origin, hops % SENDER_IN_FENCE + 1);
    }
}
