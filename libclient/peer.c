#include "libclient/peer.h"

#include <stdio.h>
#include <stdlib.h>

static struct table_key key_for(bugle_name_t name)
{
    return (struct table_key){0, name_number(name)};
}

struct peer *peer_find(const struct engine *engine, bugle_name_t name)
{
    return TABLE_FIND(&engine->peers, key_for(name), struct peer);
}

static struct peer *add(struct engine *engine, bugle_name_t name, struct peer *group)
{
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer) {
        error_describe("%s", bugle_strerror(BUGLE_ENOMEM));
        return NULL;
    }
    *peer =
        (struct peer){.name = name, .group = group ? group : peer, .wait_status = STATUS_UNKNOWN};
    /* Any other name gets its first credit from the daemon, once that has found that it exists. */
    bool is_own_rank =
        name.job == engine->self.job && (name.rank < engine->job_size || is_broadcast(name));
    if (is_own_rank || name.job == DAEMON_JOB)
        peer->limit = WINDOW_FIRST_BYTES;
    peer->size = name.job == engine->self.job ? engine->job_size : UINT32_MAX;
    peer->is_internal = name.job == DAEMON_JOB || (name.job & SHEPHERD_BIT && !engine->is_console);
    if (group)
        group->holders++;
    list_init(&peer->watches);
    list_init(&peer->sends);
    list_init(&peer->receives);
    list_init(&peer->unsettled);
    table_insert(&engine->peers, &peer->entry, key_for(name));
    return peer;
}

struct peer *peer_create(struct engine *engine, bugle_name_t name)
{
    struct peer *peer = peer_find(engine, name);
    if (peer)
        return peer;
    struct peer *group = peer_find(engine, all_ranks(name.job));
    if (!group)
        group = add(engine, all_ranks(name.job), NULL);
    return !group || is_broadcast(name) ? group : add(engine, name, group);
}

int peer_fail(const struct peer *peer, int error)
{
    char who[64];
    if (is_broadcast(peer->name))
        snprintf(who, sizeof who, "job %u", peer->name.job);
    else if (peer->name.job == DAEMON_JOB)
        snprintf(who, sizeof who, "daemon %u", peer->name.rank);
    else
        snprintf(who, sizeof who, "rank %u of job %u", peer->name.rank, peer->name.job);
    switch (error) {
    case BUGLE_ENOTFOUND:
        return fail(error, "there is no %s", who);
    case BUGLE_EPEERLOST:
        return fail(error, is_broadcast(peer->name) ? "no rank of %s is left" : "%s has ended",
                    who);
    case BUGLE_ESTUCK:
        return fail(error,
                    "%s is held back behind its messages of tag %llu, which no receive matches: "
                    "unmatched messages have reached their limit (BUGLE_UNMATCHED)",
                    who, (unsigned long long)peer->stuck_tag);
    default:
        return fail(error, "%s: %s", who, bugle_strerror(error));
    }
}

static void peer_destroy(struct engine *engine, struct peer *peer)
{
    table_remove(&engine->peers, &peer->entry);
    writer_free(&peer->stash);
    writer_free(&peer->voids);
    free(peer);
}

static bool is_dispensable(const struct engine *engine, const struct peer *peer)
{
    if (peer->holders || peer == engine->run_source || peer->name.job == engine->self.job ||
        is_listed(&peer->held))
        return false;
    bool is_idle = !peer->asked && list_is_empty(&peer->sends) && list_is_empty(&peer->receives);
    /* A receive from any rank learns the job's size by watching a rank that does not exist. */
    if (peer != peer->group)
        return peer->gone || (is_idle && peer->name.rank >= peer->group->size) ||
               (is_idle && peer->closed && !peer->watched && !peer->taken);
    /* A broadcast's offset must last as long as its stream. */
    return (!peer->written || peer->closed) && is_idle && list_is_empty(&peer->watches);
}

static void sweep(struct engine *engine, bool groups)
{
    TABLE_EACH (peer, &engine->peers, struct peer) {
        if ((peer == peer->group) != groups || !is_dispensable(engine, peer))
            continue;
        if (!groups)
            peer->group->holders--;
        list_remove(&peer->of_group);
        peer_destroy(engine, peer);
    }
}

void peers_sweep(struct engine *engine)
{
    enum { GONE_KEPT = 1024 };
    if (engine->peers_gone < MAX(GONE_KEPT, engine->peers.count / 4))
        return;
    engine->peers_gone = 0;
    engine->recent_peer = engine->addressed = NULL;
    sweep(engine, false);
    sweep(engine, true);
}

void peers_destroy(struct engine *engine)
{
    TABLE_EACH (peer, &engine->peers, struct peer)
        peer_destroy(engine, peer);
    table_clear(&engine->peers);
}
