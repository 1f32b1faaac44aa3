#include "daemon/uplink.h"

#include <errno.h>

#include "daemon/peers.h"
#include "oob/address.h"
#include "util/error.h"

enum {
    NEXT_ADDRESS_MS = 250,
    /* How long an ancestor whose kernel has answered may take over the handshake. At the start the
     * hosts are busy, and the preferred parent is worth waiting for. */
    HANDSHAKE_START_MS = 10 * MS_PER_S,
    HANDSHAKE_LATER_MS = 750,
    /* A try that has got nowhere by then is made afresh, since TCP backs off for much longer. */
    STALE_MS = 2 * MS_PER_S,
    STALE_ANSWERED_MS = 15 * MS_PER_S,
    NEXT_ROUND_MS = 200,
    REFUSALS_OF_A_DEAD_ROOT = 3
};

struct route {
    struct uplink *uplink;
    uint32_t daemon;
    union address address;
    struct connection *connection;
    uint64_t dialled_ns;
    int cause;         /* of its last failure */
    unsigned refusals; /* in a row */
    bool unusable;     /* this host has no way to that address */
};

struct uplink {
    struct daemon *daemon;
    struct route *routes;
    size_t count, next;
    struct event *timer;
    uint64_t attempt;
};

struct uplink *uplink_create(struct daemon *daemon)
{
    struct uplink *uplink = NEW(struct uplink);
    uplink->daemon = daemon;
    return uplink;
}

static void abandon(struct route *route)
{
    if (route->connection)
        connection_close(route->connection);
    route->connection = NULL;
}

static void abandon_all(struct uplink *uplink)
{
    for (size_t i = 0; i < uplink->count; i++) {
        abandon(&uplink->routes[i]);
        uplink->routes[i].refusals = 0;
    }
    if (uplink->timer)
        event_del(uplink->timer);
}

void uplink_destroy(struct uplink *uplink)
{
    if (!uplink)
        return;
    abandon_all(uplink);
    if (uplink->timer)
        event_free(uplink->timer);
    free(uplink->routes);
    free(uplink);
}

void uplink_add_ancestor(struct uplink *uplink, uint32_t daemon, const char *addresses)
{
    union address parsed[MAX_ADDRESSES];
    size_t count = addresses_parse(addresses, parsed);
    uplink->routes =
        must(reallocarray(uplink->routes, uplink->count + count + 1, sizeof(struct route)));
    for (size_t i = 0; i < count; i++)
        uplink->routes[uplink->count++] = (struct route){
            .uplink = uplink, .daemon = daemon, .address = parsed[i], .cause = ETIMEDOUT};
}

void uplink_describe(const struct uplink *uplink)
{
    error_describe("cannot reach the instance");
    for (size_t i = 0; i < uplink->count; i++) {
        const struct route *route = &uplink->routes[i];
        char address[ADDRESS_TEXT_BYTES];
        address_format(&route->address, address);
        error_describe("%s%c daemon %u at %s: %s", bugle_last_error(), i ? ';' : ':', route->daemon,
                       address, route->cause ? strerror(route->cause) : "Connection closed");
    }
}

static bool root_is_dead(const struct uplink *uplink)
{
    bool refused = false;
    for (const struct route *route = uplink->routes; route < uplink->routes + uplink->count;
         route++)
        if (route->daemon == ROOT_DAEMON && !route->unusable) {
            if (route->refusals < REFUSALS_OF_A_DEAD_ROOT)
                return false;
            refused = true;
        }
    return refused;
}

static void note_failure(struct route *route, int cause)
{
    struct uplink *uplink = route->uplink;
    abandon(route);
    route->cause = cause;
    route->refusals = cause == ECONNREFUSED ? route->refusals + 1 : 0;
    if (root_is_dead(uplink)) {
        uplink_describe(uplink);
        daemon_fail(uplink->daemon);
        node_stop(uplink->daemon->node);
    } else if (route == &uplink->routes[uplink->next - 1]) {
        timer_start(uplink->timer, uplink->next == uplink->count ? NEXT_ROUND_MS : 0);
    }
}

static void on_broken(struct connection *connection UNUSED, void *owner, int cause)
{
    note_failure(owner, cause);
}

static void on_hello(struct connection *connection, void *owner, const uint8_t *frame,
                     size_t length)
{
    struct route *route = owner;
    struct uplink *uplink = route->uplink;
    struct hello hello;
    bool sound = hello_load(&hello, frame, length);
    if (sound && hello.version != PROTOCOL_VERSION) {
        abandon_all(uplink);
        error_describe("daemon %u speaks protocol %u, and this one protocol %d", route->daemon,
                       hello.version, PROTOCOL_VERSION);
        daemon_fail(uplink->daemon);
    } else if (!sound || hello.daemon != route->daemon) {
        note_failure(route, EPROTO);
    } else {
        route->connection = NULL;
        abandon_all(uplink);
        peers_say_hello(uplink->daemon, connection, ++uplink->attempt);
        peers_add(uplink->daemon->peers, connection, &hello);
    }
}

static bool is_answered(const struct route *route)
{
    return route->connection && connection_is_answered(route->connection);
}

static uint64_t age_ms(const struct route *route)
{
    return (clock_ns() - route->dialled_ns) / NS_PER_MS;
}

static void try_route(struct route *route)
{
    static const struct connection_handlers handlers = {NULL, on_hello, on_broken};
    if (route->connection && age_ms(route) < (is_answered(route) ? STALE_ANSWERED_MS : STALE_MS))
        return;
    if (route->connection)
        route->refusals = 0;
    abandon(route);
    int socket = address_dial(&route->address);
    route->dialled_ns = clock_ns();
    route->unusable = socket < 0 && errno != ECONNREFUSED;
    if (socket < 0)
        note_failure(route, errno);
    else
        route->connection =
            connection_create(route->uplink->daemon->network, socket, true, &handlers, route);
}

static bool handshake_is_under_way(const struct uplink *uplink)
{
    uint64_t patience_ms = uplink->attempt ? HANDSHAKE_LATER_MS : HANDSHAKE_START_MS;
    for (size_t i = 0; i < uplink->count; i++)
        if (is_answered(&uplink->routes[i]) && age_ms(&uplink->routes[i]) < patience_ms)
            return true;
    return false;
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    struct uplink *uplink = arg;
    if (uplink->daemon->ending || !uplink->count)
        return;
    timer_start(uplink->timer, NEXT_ADDRESS_MS);
    if (handshake_is_under_way(uplink))
        return;
    uplink->next = uplink->next % uplink->count + 1;
    try_route(&uplink->routes[uplink->next - 1]);
}

void uplink_dial(struct uplink *uplink)
{
    if (!uplink->timer)
        uplink->timer = must(evtimer_new(uplink->daemon->base, on_timer, uplink));
    uplink->next = 0;
    timer_start(uplink->timer, 0);
}
