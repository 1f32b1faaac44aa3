#include "daemon/peers.h"

#include "daemon/keeper.h"
#include "daemon/listener.h"
#include "daemon/uplink.h"
#include "util/list.h"

enum { MAX_STRANGERS = 256, HANDSHAKE_MS = 20 * MS_PER_S };

/* A stranger until it has proved the key and said hello. */
struct peer {
    struct peers *peers;
    struct list place;
    struct connection *connection;
    struct event *deadline; /* a stranger's */
    struct link *link;
    uint32_t daemon;
};

struct peers {
    struct daemon *daemon;
    struct listener *listener;
    struct list strangers, linked;
    size_t stranger_count;
};

static struct peer *peer_create(struct peers *peers, struct list *list)
{
    struct peer *peer = NEW(struct peer);
    peer->peers = peers;
    list_append(list, &peer->place);
    return peer;
}

static void peer_destroy(struct peer *peer)
{
    if (peer->deadline) {
        event_free(peer->deadline);
        peer->peers->stranger_count--;
    }
    list_remove(&peer->place);
    free(peer);
}

/* ---- Links ---- */

void peer_send(void *wire, const uint8_t *head, size_t head_length, const uint8_t *body,
               size_t body_length)
{
    const struct peer *peer = wire;
    connection_send(peer->connection, head, head_length);
    connection_send(peer->connection, body, body_length);
}

size_t peer_backlog(void *wire)
{
    const struct peer *peer = wire;
    return connection_backlog(peer->connection);
}

void peer_hang_up(void *wire)
{
    struct peer *peer = wire;
    const struct daemon *daemon = peer->peers->daemon;
    if (peer->daemon < daemon->options.number)
        uplink_dial(daemon->uplink);
    connection_close(peer->connection);
    peer_destroy(peer);
}

static void on_frame(struct connection *connection UNUSED, void *owner, const uint8_t *frame,
                     size_t length)
{
    const struct peer *peer = owner;
    peer->peers->daemon->routed |= header_type(load32(frame)) >= FRAME_DATA;
    if (link_input(peer->link, frame, length))
        return;
    keeper_log(peer->peers->daemon->keeper, "daemon %u sent a malformed frame", peer->daemon);
    link_close(peer->link);
}

static void on_broken(struct connection *connection UNUSED, void *owner, int cause UNUSED)
{
    const struct peer *peer = owner;
    link_close(peer->link);
}

void peers_add(struct peers *peers, struct connection *connection, const struct hello *hello)
{
    static const struct connection_handlers handlers = {NULL, on_frame, on_broken};
    struct peer *peer = peer_create(peers, &peers->linked);
    peer->connection = connection;
    peer->daemon = hello->daemon;
    connection_hand_over(connection, &handlers, peer);
    struct link *link = node_add_link(peers->daemon->node, peer, hello);
    if (link)
        peer->link = link;
}

void peers_say_hello(const struct daemon *daemon, struct connection *connection, uint64_t attempt)
{
    uint8_t frame[HELLO_BYTES];
    hello_store(frame, &(struct hello){PROTOCOL_VERSION, daemon->options.number, attempt});
    connection_send(connection, frame, sizeof frame);
}

/* ---- Strangers. Their failures are not logged: port scanners and monitors fail all day. ---- */

static void turn_away(struct peer *stranger)
{
    connection_close(stranger->connection);
    peer_destroy(stranger);
}

static void on_secured(struct connection *connection, void *owner)
{
    struct peer *stranger = owner;
    const struct daemon *daemon = stranger->peers->daemon;
    if (node_takes_children(daemon->node))
        peers_say_hello(daemon, connection, 0);
    else
        turn_away(stranger);
}

static void on_hello(struct connection *connection, void *owner, const uint8_t *frame,
                     size_t length)
{
    struct peer *stranger = owner;
    struct peers *peers = stranger->peers;
    struct hello hello;
    if (!hello_load(&hello, frame, length) || hello.version != PROTOCOL_VERSION ||
        hello.daemon <= peers->daemon->options.number) {
        turn_away(stranger);
        return;
    }
    peer_destroy(stranger);
    peers_add(peers, connection, &hello);
}

static void on_stranger_broken(struct connection *connection UNUSED, void *owner, int cause UNUSED)
{
    turn_away(owner);
}

static void on_deadline(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    turn_away(arg);
}

/* The oldest stranger makes way, so idle connections cannot keep a real daemon out. */
static void on_accepted(int socket, void *arg)
{
    static const struct connection_handlers handlers = {on_secured, on_hello, on_stranger_broken};
    struct peers *peers = arg;
    if (peers->stranger_count == MAX_STRANGERS)
        turn_away(LIST_PEEK(&peers->strangers, struct peer, place));
    struct peer *stranger = peer_create(peers, &peers->strangers);
    stranger->connection =
        connection_create(peers->daemon->network, socket, false, &handlers, stranger);
    stranger->deadline = must(evtimer_new(peers->daemon->base, on_deadline, stranger));
    timer_start(stranger->deadline, HANDSHAKE_MS);
    peers->stranger_count++;
}

struct peers *peers_create(struct daemon *daemon, int socket)
{
    struct peers *peers = NEW(struct peers);
    peers->daemon = daemon;
    list_init(&peers->strangers);
    list_init(&peers->linked);
    peers->listener = listener_create(daemon, socket, on_accepted, peers);
    return peers;
}

void peers_destroy(struct peers *peers)
{
    if (!peers)
        return;
    listener_destroy(peers->listener);
    LIST_EACH (peer, &peers->strangers, struct peer, place)
        turn_away(peer);
    LIST_EACH (peer, &peers->linked, struct peer, place)
        peer_destroy(peer);
    free(peers);
}
