#include "libclient/gone.h"

#include "libclient/events.h"
#include "libclient/inbound.h"
#include "libclient/receive.h"
#include "libclient/send.h"

void gone_watch(struct engine *engine, struct peer *peer)
{
    if (!peer->watched && !name_equal(peer->name, engine->self))
        send_order(engine, &(struct note){.type = ORDER_WATCH, .peer = peer->name});
    peer->watched = true;
}

/* Whether a message from this process to itself is still on its way. */
static bool is_talking_to_itself(const struct engine *engine, const struct peer *own_group)
{
    const struct peer *self = peer_find(engine, engine->self);
    uint64_t broadcast = own_group->written - own_group->inherited;
    if (!list_is_empty(&own_group->sends) || !self)
        return !list_is_empty(&own_group->sends) || broadcast > 0;
    return !list_is_empty(&self->sends) || is_listed(&self->held) ||
           self->taken < self->written - self->inherited + broadcast;
}

/* One rank at a time is watched, since one that lives is enough. Past the last, there is none. */
static bool has_rank_left(struct engine *engine, struct peer *group)
{
    bool is_own = group->name.job == engine->self.job;
    for (; !group->gone && group->watched_rank < group->size; group->watched_rank++) {
        if (is_own && group->watched_rank == engine->self.rank)
            continue;
        struct peer *peer =
            peer_create(engine, (bugle_name_t){group->name.job, group->watched_rank});
        if (peer && peer->gone)
            continue;
        if (peer)
            gone_watch(engine, peer);
        return true;
    }
    return is_own && (engine->job_size == 1 || is_talking_to_itself(engine, group));
}

void gone_review_group(struct engine *engine, struct peer *group)
{
    if (!list_is_empty(&group->receives) && !has_rank_left(engine, group))
        receives_fail(engine, group, BUGLE_EPEERLOST, true);
}

static void take_end(struct engine *engine, struct peer *peer)
{
    inbound_finish(engine, peer);
    peer->gone = true;
    send_take_closed(engine, peer, BUGLE_EPEERLOST, 0);
    receives_fail(engine, peer, BUGLE_EPEERLOST, true);
    events_take_exit(engine, peer);
}

void gone_take_notice(struct engine *engine, struct peer *peer, int error)
{
    struct peer *group = peer->group;
    if (error == BUGLE_ENOTFOUND) {
        peer->watched = false;
        receives_fail(engine, peer, error, true);
        if (peer->name.rank == 0)
            receives_fail(engine, group, error, true);
        else if (peer->name.rank == group->watched_rank)
            group->size = peer->name.rank;
    } else if (peer == group) {
        TABLE_EACH (member, &engine->peers, struct peer)
            if (member->group == group && member != group)
                take_end(engine, member);
        take_end(engine, group);
    } else {
        take_end(engine, peer);
    }
    gone_review_group(engine, group);
}
