#include "daemon/clients.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/keeper.h"
#include "daemon/listener.h"
#include "oob/port.h"
#include "util/error.h"
#include "util/list.h"

enum {
    MAX_CLIENTS = 18000, /* the most ranks of a job on one host, and some more */
    GREETING_MS = 60 * MS_PER_S,
    /* A busy daemon stops looking at a ring that has been empty this many times in a row. */
    IDLE_POLLS = 1000
};

_Static_assert((int)PORT_TOKEN_BYTES == (int)TOKEN_BYTES, "a greeting holds a token");

struct client {
    struct clients *clients;
    struct list place, awake, enrolling, to_wake;
    struct port port;
    struct event *readable;
    int memory;      /* until it has been sent */
    uint64_t ticket; /* while the root is being asked for a name */
    struct endpoint *endpoint;
    bugle_name_t name;
    unsigned idle_polls;
    bool ring_full; /* the node waits for room in it */
};

struct clients {
    struct daemon *daemon;
    struct listener *listener;
    struct list all, awake, enrolling, to_wake;
    size_t count;
    uint64_t last_ticket;
};

static void client_destroy(struct client *client)
{
    client->clients->count--;
    list_remove(&client->place);
    list_remove(&client->awake);
    list_remove(&client->enrolling);
    list_remove(&client->to_wake);
    event_free(client->readable);
    port_close(&client->port);
    if (client->memory >= 0)
        close(client->memory);
    free(client);
}

static void drop(struct client *client)
{
    struct endpoint *endpoint = client->endpoint;
    client_destroy(client);
    if (endpoint)
        endpoint_detach(endpoint);
}

static void keep_awake(struct client *client)
{
    client->idle_polls = 0;
    list_append(&client->clients->awake, &client->awake);
}

/* ---- Rings ---- */

/* Returns false if the client has broken the protocol. */
static bool take_input(struct client *client, size_t length)
{
    struct ring *ring = &client->port.in;
    if (length > ring->size || !endpoint_input(client->endpoint, ring_place(ring), length)) {
        keeper_log(client->clients->daemon->keeper,
                   "rank %u of job %u has corrupted its ring, and is disconnected",
                   client->name.rank, client->name.job);
        return false;
    }
    ring_advance(ring, length);
    if (ring_release(ring))
        port_ring_bell(&client->port);
    return true;
}

void client_evict(void *port)
{
    struct client *client = port;
    take_input(client, ring_available(&client->port.in));
    drop(client);
}

static bool has_new_room(const struct client *client)
{
    return client->ring_full &&
           atomic_load(&client->port.out.shared->read) != client->port.out.seen;
}

static bool poll_client(struct client *client)
{
    size_t length = ring_available(&client->port.in);
    bool has_room = has_new_room(client);
    if (has_room) {
        client->ring_full = false;
        endpoint_resume(client->endpoint);
    }
    if (!length && !has_room)
        return false;
    client->idle_polls = 0;
    if (length && !take_input(client, length))
        drop(client);
    return true;
}

static bool let_rest(struct client *client)
{
    flag_raise(&client->port.in.shared->reader_sleeps);
    if (client->ring_full)
        flag_raise(&client->port.out.shared->writer_sleeps);
    if (ring_available(&client->port.in) || has_new_room(client))
        return false;
    list_remove(&client->awake);
    return true;
}

bool clients_poll(struct clients *clients)
{
    bool news = false;
    LIST_EACH (client, &clients->awake, struct client, awake)
        if (poll_client(client))
            news = true;
        else if (++client->idle_polls >= IDLE_POLLS)
            let_rest(client);
    return news;
}

bool clients_prepare_to_sleep(struct clients *clients)
{
    LIST_EACH (client, &clients->awake, struct client, awake)
        if (!let_rest(client))
            return false;
    return true;
}

uint8_t *client_reserve(void *port, size_t length)
{
    struct client *client = port;
    uint8_t *place = ring_reserve(&client->port.out, length);
    if (place || client->ring_full)
        return place;
    client->ring_full = true;
    keep_awake(client);
    /* The ring may be full of notices that did not merit waking it. */
    if (flag_take(&client->port.out.shared->reader_sleeps))
        port_ring_bell(&client->port);
    return NULL;
}

void client_commit(void *port, size_t length, bool wake)
{
    struct client *client = port;
    unsigned type = header_type(load32(ring_place(&client->port.out)));
    ring_advance(&client->port.out, length);
    ring_publish(&client->port.out);
    if (type == NOTICE_CLOSED || type == NOTICE_ENDED || type == NOTICE_GONE)
        atomic_fetch_add(&client->port.shared->endings, 1);
    if (wake)
        list_append(&client->clients->to_wake, &client->to_wake);
    /* It is likely to answer, and then need not ring. */
    if (!is_listed(&client->awake))
        flag_take(&client->port.in.shared->reader_sleeps);
    keep_awake(client);
}

void clients_wake(struct clients *clients)
{
    for (struct client *client; (client = LIST_TAKE(&clients->to_wake, struct client, to_wake));)
        if (flag_take(&client->port.out.shared->reader_sleeps))
            port_ring_bell(&client->port);
}

void clients_set_window(void *host, uint32_t bytes)
{
    const struct daemon *daemon = host;
    LIST_EACH (client, &daemon->clients->all, struct client, place)
        if (client->endpoint)
            atomic_store(&client->port.shared->window_bytes, bytes);
}

/* ---- Attaching ---- */

static void refuse(struct client *client, int error)
{
    struct welcome welcome = {.version = PROTOCOL_VERSION, .error = error};
    snprintf(welcome.refusal, sizeof welcome.refusal, "%s", bugle_last_error());
    port_send_welcome(client->port.socket, &welcome, -1);
    client_destroy(client);
}

/* A client that has left meanwhile is dropped when its socket says so. */
static void attach(struct client *client, struct endpoint *endpoint)
{
    struct identity identity = endpoint_attach(endpoint, client);
    struct welcome welcome = {.version = PROTOCOL_VERSION,
                              .name = identity.name,
                              .job_size = identity.job_size,
                              .inherited = identity.inherited,
                              .daemon = client->clients->daemon->options.number};
    client->endpoint = endpoint;
    client->name = identity.name;
    atomic_store(&client->port.shared->window_bytes, identity.window_bytes);
    if (!port_send_welcome(client->port.socket, &welcome, client->memory))
        shutdown(client->port.socket, SHUT_RDWR);
    close(client->memory);
    client->memory = -1;
    event_remove_timer(client->readable);
    keep_awake(client);
}

bool clients_enrolled(void *host, uint64_t ticket, struct endpoint *endpoint)
{
    const struct daemon *daemon = host;
    LIST_EACH (client, &daemon->clients->enrolling, struct client, enrolling)
        if (client->ticket == ticket) {
            list_remove(&client->enrolling);
            attach(client, endpoint);
            return true;
        }
    return false;
}

static int take_greeting(struct client *client)
{
    struct clients *clients = client->clients;
    struct greeting greeting;
    if (recv(client->port.socket, &greeting, sizeof greeting, 0) != sizeof greeting ||
        greeting.version != PROTOCOL_VERSION)
        return fail(BUGLE_EREFUSED, "the daemon cannot read the greeting");
    if (clients->daemon->ending && greeting.name.job == DAEMON_JOB)
        return fail(BUGLE_ENODAEMON, "the instance is stopping");
    client->memory = port_create(&client->port);
    if (client->memory < 0)
        return client->memory;
    if (greeting.name.job == DAEMON_JOB) {
        client->ticket = ++clients->last_ticket;
        list_append(&clients->enrolling, &client->enrolling);
        node_enrol(clients->daemon->node, client->ticket);
        return 0;
    }
    struct endpoint *endpoint = node_claim(clients->daemon->node, greeting.name, greeting.token);
    if (!endpoint)
        return BUGLE_EREFUSED;
    attach(client, endpoint);
    return 0;
}

static void on_readable(evutil_socket_t socket UNUSED, short what, void *arg)
{
    struct client *client = arg;
    if (!client->endpoint) {
        int error = what & EV_TIMEOUT || client->ticket
                        ? fail(BUGLE_ENODAEMON, "the daemon has given up waiting")
                        : take_greeting(client);
        if (error)
            refuse(client, error);
    } else if (what & EV_CLOSED || !port_silence_bell(&client->port)) {
        client_evict(client);
    } else {
        keep_awake(client);
    }
}

static void on_accepted(int socket, void *arg)
{
    struct clients *clients = arg;
    struct client *client = NEW(struct client);
    *client = (struct client){.clients = clients, .port.socket = socket, .memory = -1};
    client->readable = must(event_new(clients->daemon->base, socket,
                                      EV_READ | EV_CLOSED | EV_PERSIST, on_readable, client));
    timer_start(client->readable, GREETING_MS);
    list_append(&clients->all, &client->place);
    int error = ++clients->count > MAX_CLIENTS
                    ? fail(BUGLE_ETOOBIG, "a daemon serves at most %d processes", MAX_CLIENTS)
                    : port_check_owner(socket);
    if (error)
        refuse(client, error);
}

struct clients *clients_create(struct daemon *daemon, int socket)
{
    struct clients *clients = NEW(struct clients);
    clients->daemon = daemon;
    list_init(&clients->all);
    list_init(&clients->awake);
    list_init(&clients->enrolling);
    list_init(&clients->to_wake);
    clients->listener = listener_create(daemon, socket, on_accepted, clients);
    return clients;
}

void clients_destroy(struct clients *clients)
{
    listener_destroy(clients->listener);
    LIST_EACH (client, &clients->all, struct client, place)
        client_destroy(client);
    free(clients);
}
