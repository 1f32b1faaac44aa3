/* Dialling, with the timing of daemon/uplink.c and daemon/knock.c. */
#include "test/sim/sim.h"

#include "rml/tree.h"

#define NEXT_ADDRESS (250 * MS)
#define NEXT_ROUND (200 * MS)
#define HANDSHAKE (750 * MS)
#define STALE (2 * SECOND)
#define STALE_ANSWERED (15 * SECOND)
#define KNOCK_ANSWER (500 * MS)
#define SYN_AGAIN SECOND

static uint64_t round_trip(const struct host *a, const struct host *b)
{
    uint64_t there = wire_delay(a, b);
    return there + wire_delay(b, a);
}

static void abandon(struct route *route)
{
    route->state = ROUTE_IDLE;
    timer_cancel(&route->step);
}

static void note_failure(struct host *host, struct route *route)
{
    abandon(route);
    if (route == &host->routes[host->next_route - 1])
        timer_set(&host->redial, host->next_route == host->route_count ? NEXT_ROUND : 0);
}

static void on_step(struct timer *timer)
{
    struct route *route = OWNER(timer, struct route, step);
    struct host *host = timer->host, *target = route->target;
    if (!can_exchange(host, target)) {
        timer_set(timer, SYN_AGAIN);
    } else if (target->node && route->state == ROUTE_DIALLED) {
        route->state = ROUTE_ANSWERED;
        timer_set(timer, 2 * round_trip(host, target));
    } else if (target->node && target->suspended > sim.now) {
        timer_set(timer, target->suspended - sim.now + round_trip(host, target));
    } else if (!target->node || !node_takes_children(target->node)) {
        note_failure(host, route);
    } else {
        for (uint32_t i = 0; i < host->route_count; i++)
            abandon(&host->routes[i]);
        timer_cancel(&host->redial);
        wires_connect(host, target);
    }
}

static void on_redial(struct timer *timer)
{
    struct host *host = timer->host;
    if (host->ending)
        return;
    timer_set(timer, NEXT_ADDRESS);
    for (const struct route *route = host->routes; route < host->routes + host->route_count;
         route++)
        if (route->state == ROUTE_ANSWERED && sim.now - route->dialled_at < HANDSHAKE)
            return;
    host->next_route = host->next_route < host->route_count ? host->next_route + 1 : 1;
    struct route *route = &host->routes[host->next_route - 1];
    uint64_t patience = route->state == ROUTE_ANSWERED ? STALE_ANSWERED : STALE;
    if (route->state != ROUTE_IDLE && sim.now - route->dialled_at < patience)
        return;
    route->state = ROUTE_DIALLED;
    route->dialled_at = sim.now;
    timer_set(&route->step, round_trip(host, route->target));
}

void dial_parent(struct host *host)
{
    host->next_route = 0;
    timer_set(&host->redial, 0);
}

static void on_knocked(struct timer *timer)
{
    const struct host *target = OWNER(timer, struct host, knock);
    node_knocked(timer->host->node, target->number, target->knock_refused);
}

void dial_knock(void *root, uint32_t daemon, const char *addresses UNUSED)
{
    struct host *target = &sim.hosts[daemon];
    uint64_t delay = can_exchange(root, target) ? round_trip(root, target) : KNOCK_ANSWER;
    target->knock_refused = !target->node && delay < KNOCK_ANSWER;
    timer_ensure(&target->knock, MIN(delay, KNOCK_ANSWER));
}

void dial_create(struct host *host)
{
    host->knock = (struct timer){.fire = on_knocked, .host = &sim.hosts[ROOT_DAEMON]};
    host->redial = (struct timer){.fire = on_redial, .host = host};
    for (uint32_t daemon = host->number; daemon != ROOT_DAEMON;) {
        daemon = preferred_parent(daemon, sim.radix);
        host->routes[host->route_count++] =
            (struct route){.step = {.fire = on_step, .host = host}, .target = &sim.hosts[daemon]};
    }
    if (host->route_count)
        timer_set(&host->redial, spread(10 * MS));
}
