/* A model process, from its creation to its exit. It sleeps until its daemon wakes it. */
#include "test/sim/sim.h"

#include <stdlib.h>

static void on_wake(struct timer *timer)
{
    struct client *client = OWNER(timer, struct client, wake);
    if (!client_is_live(client))
        return;
    if (client->attached)
        receive_some(client);
    if (client->role == ROLE_SHEPHERD)
        shepherd_step(client);
    else if (client->role == ROLE_OWNER)
        owner_step(client);
    else if (client->role == ROLE_FLOODER && client->attached)
        rank_act(client);
    if (client->attached && !client->exited)
        sends_advance(client);
}

static void on_act(struct timer *timer)
{
    struct client *client = OWNER(timer, struct client, act);
    if (client_is_live(client))
        rank_act(client);
}

void client_wake(struct client *client)
{
    timer_ensure(&client->wake, spread(200));
}

static void add_peer(struct client *client, uint32_t index, struct peer peer)
{
    /* As in libclient/peer.c, any other name gets its first credit from the daemon. */
    if (peer.name.job == client->name.job || peer.name.job == DAEMON_JOB)
        peer.limit = WINDOW_FIRST_BYTES;
    client->peers[index] = peer;
}

void client_create(struct client *client)
{
    client->wake.fire = on_wake;
    client->act.fire = on_act;
    list_init(&client->sends);
    port_create(client);
    for (struct client *rank = sim.clients; rank < sim.clients + sim.rank_count; rank++)
        add_peer(client, rank->id,
                 (struct peer){.name = rank->name, .rank = rank, .job = rank->job});
    for (uint32_t i = 0; i < sim.job_count; i++)
        add_peer(client, PEER_JOBS + i,
                 (struct peer){.name = all_ranks(sim.jobs[i].number), .job = &sim.jobs[i]});
    add_peer(client, PEER_OWN_DAEMON, (struct peer){.name = daemon_name(client->host->number)});
    add_peer(client, PEER_ROOT, (struct peer){.name = daemon_name(ROOT_DAEMON)});
}

struct peer *client_peer(struct client *client, bugle_name_t name)
{
    if (name.job == DAEMON_JOB && name.rank == client->host->number)
        return &client->peers[PEER_OWN_DAEMON];
    if (name.job == DAEMON_JOB)
        return name.rank == ROOT_DAEMON ? &client->peers[PEER_ROOT] : NULL;
    REQUIRE(name.job <= sim.job_count, "%u.%d hears of job %u", NAME(client->name), name.job);
    const struct job *job = &sim.jobs[name.job - 1];
    if (is_broadcast(name) || name.rank == BUGLE_ANY_RANK)
        return &client->peers[PEER_JOBS + name.job - 1];
    REQUIRE(name.rank < job->size, "%u.%d hears of %u.%d", NAME(client->name), NAME(name));
    return &client->peers[job->ranks[name.rank].id];
}

void client_exit(struct client *client, int wait_status)
{
    if (!client_is_live(client))
        return;
    TRACE("%u.%d exits with status %d", NAME(client->name), wait_status);
    client->exited = true;
    client->wait_status = wait_status;
    sends_drop(client, NULL);
    timer_set(&client->door, spread(2 * MS));
    struct client *shepherd = client->job->shepherds[client->host->number];
    if (shepherd)
        client_wake(shepherd);
}

void client_destroy(struct client *client)
{
    sends_drop(client, NULL);
    writer_free(&client->orders);
    writer_free(&client->reply);
    free(client->log);
}
