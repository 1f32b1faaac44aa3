/* The daemon's side of a client and its rings, as in daemon/clients.c. */
#include "test/sim/sim.h"

#include "util/error.h"

enum { OWNER_TICKET = 1 };

uint8_t *ring_room(struct ring *ring, size_t length)
{
    if (ring->end - ring->start + length > ring->size)
        return NULL;
    if (ring->start == ring->end || ring->end + length > RING_MAX_BYTES) {
        memmove(ring->bytes, ring->bytes + ring->start, ring->end - ring->start);
        ring->end -= ring->start;
        ring->start = 0;
    }
    return ring->bytes + ring->end;
}

uint8_t *port_reserve(void *port, size_t length)
{
    struct client *client = port;
    uint8_t *place = ring_room(&client->in, length);
    client->reserved = place ? length : 0;
    client->in_is_full |= !place;
    if (!place)
        client_wake(client);
    return place;
}

void port_commit(void *port, size_t length, bool wake)
{
    struct client *client = port;
    REQUIRE(length <= client->reserved, "the ring of %u.%d has overflowed", NAME(client->name));
    client->reserved = 0;
    client->in.end += length;
    if (wake)
        client_wake(client);
}

static void take_input(struct client *client)
{
    struct ring *ring = &client->out;
    REQUIRE(endpoint_input(client->endpoint, ring->bytes, ring->end),
            "%u.%d is said to have corrupted its ring", NAME(client->name));
    if (ring->end && (client->orders.length || !list_is_empty(&client->sends)))
        client_wake(client);
    ring->end = 0;
}

void port_evict(void *port)
{
    struct client *client = port;
    struct endpoint *endpoint = client->endpoint;
    REQUIRE(!client_is_live(client), "%u.%d is evicted while it lives", NAME(client->name));
    take_input(client);
    client->endpoint = NULL;
    endpoint_detach(endpoint);
}

static void attach(struct client *client, struct endpoint *endpoint)
{
    struct identity identity = endpoint_attach(endpoint, client);
    TRACE("%u.%d attaches to %s", NAME(client->name), client->host->name);
    REQUIRE(name_equal(identity.name, client->name), "%u.%d has been given another name",
            NAME(client->name));
    client->host->window_bytes = identity.window_bytes;
    client->endpoint = endpoint;
    client->attached = true;
    client_wake(client);
}

bool port_enrolled(void *host UNUSED, uint64_t ticket UNUSED, struct endpoint *endpoint)
{
    attach(sim.clients, endpoint);
    return true;
}

static void greet(struct client *client)
{
    if (client->role == ROLE_OWNER) {
        node_enrol(client->host->node, OWNER_TICKET);
        return;
    }
    struct endpoint *endpoint = node_claim(client->host->node, client->name, client->token);
    REQUIRE(endpoint, "%s", bugle_last_error());
    attach(client, endpoint);
}

/* The closing of a shepherd's socket and the news of its death come in either order. */
static void see_off(struct client *client)
{
    bool is_shepherd = client->role == ROLE_SHEPHERD;
    if (client->endpoint && (!is_shepherd || one_in(2))) {
        port_evict(client);
        port_ring_bell(client);
    } else if (is_shepherd) {
        node_shepherd_ended(client->host->node, client->job->number, client->wait_status);
    }
}

static void on_door(struct timer *timer)
{
    struct client *client = OWNER(timer, struct client, door);
    if (client->exited) {
        see_off(client);
    } else if (!client->attached && client_is_live(client)) {
        greet(client);
    } else if (client->endpoint) {
        if (client->in_is_full)
            endpoint_resume(client->endpoint);
        client->in_is_full = false;
        take_input(client);
    }
}

void port_ring_bell(struct client *client)
{
    timer_ensure(&client->door, spread(200));
}

void port_create(struct client *client)
{
    /* Shared by all seeds, since fresh pages would cost more than the rest of a seed. */
    static uint8_t memory[MAX_CLIENTS][2][RING_MAX_BYTES];
    client->door = (struct timer){.fire = on_door, .host = client->host};
    client->in.bytes = memory[client->id][0];
    client->in.size = between(NOTE_HEAD_BYTES + RUN_MAX_BYTES, RING_MAX_BYTES / 2);
    client->out.bytes = memory[client->id][1];
    client->out.size = between(NOTE_BYTES + RECORD_MAX_BYTES, RING_MAX_BYTES);
}
