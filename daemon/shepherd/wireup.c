#include "daemon/shepherd/wireup.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/shepherd/pmi/server.h"
#include "daemon/shepherd/ranks.h"

#define SHARE_KEY "pmi"

enum { READ_BYTES = 4 * KIB };

struct connection {
    struct wireup_server *server;
    struct event *readable; /* NULL once closed */
};

struct wireup_server {
    struct shepherd *shepherd;
    struct pmi *pmi;
    struct connection *connections;
    bool exchanging;
};

static void hang_up(struct connection *connection)
{
    if (!connection->readable)
        return;
    int socket = event_get_fd(connection->readable);
    event_free(connection->readable);
    close(socket);
    connection->readable = NULL;
}

/* A client awaits each answer, so the socket is never full unless it has gone wrong. */
static void on_send(void *host, uint32_t index, const void *bytes, size_t length)
{
    struct connection *connection = &((struct wireup_server *)host)->connections[index];
    if (connection->readable && send(event_get_fd(connection->readable), bytes, length,
                                     MSG_DONTWAIT | MSG_NOSIGNAL) != (ssize_t)length)
        hang_up(connection);
}

static void on_exchange(void *host, const struct writer *share)
{
    struct wireup_server *server = host;
    if (share->failed ||
        bugle_put(server->shepherd->bugle, SHARE_KEY, share->bytes, share->length) < 0)
        out_of_memory();
    server->exchanging = true;
}

static void on_abort(void *host, uint32_t index, int exit_status, const char *text)
{
    const struct wireup_server *server = host;
    ranks_abort(server->shepherd, index, exit_status, text);
}

static bool on_publish(void *host, const char *name, const char *port)
{
    bugle_t *bugle = ((const struct wireup_server *)host)->shepherd->bugle;
    return (port ? bugle_publish(bugle, name, port, strlen(port)) : bugle_unpublish(bugle, name)) ==
           0;
}

static char *on_look_up(void *host, const char *name)
{
    void *port = NULL;
    bugle_lookup(((const struct wireup_server *)host)->shepherd->bugle, name, 0, NULL, &port, NULL);
    return port;
}

void wireup_advance(struct wireup_server *server)
{
    bugle_t *bugle = server->shepherd->bugle;
    int error = server->exchanging ? bugle_fence(bugle, 0) : BUGLE_ETIMEDOUT;
    if (error == BUGLE_ETIMEDOUT)
        return;
    server->exchanging = false;
    for (uint32_t host = 0; !error && host < bugle_size(bugle); host++) {
        const void *share;
        size_t length;
        error = bugle_get(bugle, (bugle_name_t){bugle_self(bugle).job, host}, SHARE_KEY, &share,
                          &length);
        pmi_take_share(server->pmi, reader_of(share, length));
    }
    pmi_release(server->pmi, error ? bugle_last_error() : NULL);
}

static void take_input(struct connection *connection)
{
    struct wireup_server *server = connection->server;
    char bytes[READ_BYTES];
    if (!connection->readable)
        return;
    ssize_t length = recv(event_get_fd(connection->readable), bytes, sizeof bytes, MSG_DONTWAIT);
    if (length > 0)
        pmi_input(server->pmi, (uint32_t)(connection - server->connections), bytes, (size_t)length);
    else if (length == 0 || errno != EAGAIN)
        hang_up(connection);
}

static void on_readable(evutil_socket_t socket UNUSED, short what UNUSED, void *arg)
{
    take_input(arg);
}

void wireup_add(struct wireup_server *server, uint32_t index, int socket)
{
    struct connection *connection = &server->connections[index];
    connection->server = server;
    connection->readable = must(
        event_new(server->shepherd->base, socket, EV_READ | EV_PERSIST, on_readable, connection));
    event_add(connection->readable, NULL);
}

void wireup_drain(struct wireup_server *server, uint32_t index)
{
    take_input(&server->connections[index]);
}

void wireup_rank_ended(struct wireup_server *server, uint32_t index)
{
    hang_up(&server->connections[index]);
    pmi_rank_ended(server->pmi, index);
}

struct wireup_server *wireup_server_create(struct shepherd *shepherd)
{
    static const struct pmi_io io = {on_send, on_exchange, on_abort, on_publish, on_look_up};
    struct wireup_server *server = NEW(struct wireup_server);

    char *name = text_format("bugle_%s_%u", getenv("BUGLE_INSTANCE"), shepherd->job);
    uint32_t *ranks = NEW_ARRAY(uint32_t, shepherd->rank_count);
    for (uint32_t i = 0; i < shepherd->rank_count; i++)
        ranks[i] = shepherd->ranks[i].number;
    server->shepherd = shepherd;
    server->connections = NEW_ARRAY(struct connection, shepherd->rank_count);
    server->pmi = pmi_create(
        &(struct pmi_job){name, &shepherd->layout, ranks, shepherd->rank_count}, &io, server);
    free(ranks);
    free(name);
    return server;
}

void wireup_server_destroy(struct wireup_server *server)
{
    for (uint32_t i = 0; i < server->shepherd->rank_count; i++)
        hang_up(&server->connections[i]);
    pmi_destroy(server->pmi);
    free(server->connections);
    free(server);
}
