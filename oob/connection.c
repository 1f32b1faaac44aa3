#include "oob/connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <sys/socket.h>
#include <unistd.h>

#include "oob/address.h"
#include "oob/tls.h"
#include "rml/frame.h"
#include "util/list.h"
#include "util/memory.h"

enum {
    READ_BYTES = 256 * KIB,
    TLS_RECORD_BYTES = 16 * KIB,
    /* Enough for several small frames, and little to move down when a large one follows. */
    LOOK_AHEAD_BYTES = 2 * KIB,
    /* Bytes in the kernel that have not left yet delay whatever is sent next. */
    UNSENT_BYTES = 256 * KIB,
    /* Well within the 2^24.5 records that RFC 8446 allows one AES-GCM key. */
    WRITES_PER_KEY = 1 << 18
};

struct network {
    struct event_base *base;
    SSL_CTX *tls;
    BIO_METHOD *method;
    struct list open, unflushed, closed;
    /* One read's bytes, which OpenSSL takes whole before the next read. */
    struct writer incoming;
    size_t incoming_taken;
};

struct connection {
    struct network *network;
    struct list place, unflushed;
    int socket;
    struct event *readable, *writable;
    SSL *tls;
    bool answered, secured;
    unsigned writes;
    struct writer gathered, encrypted, decrypted;
    const struct connection_handlers *handlers; /* NULL once closed */
    void *owner;
};

/* ---- OpenSSL reads and writes memory, and never the socket ---- */

static int bio_write(BIO *bio, const char *bytes, size_t length, size_t *written)
{
    struct connection *connection = BIO_get_data(bio);
    write_raw(&connection->encrypted, bytes, length);
    if (connection->encrypted.failed)
        out_of_memory();
    list_append(&connection->network->unflushed, &connection->unflushed);
    *written = length;
    return 1;
}

static int bio_read(BIO *bio, char *bytes, size_t room, size_t *length)
{
    struct network *network = ((struct connection *)BIO_get_data(bio))->network;
    *length = MIN(room, network->incoming.length - network->incoming_taken);
    BIO_clear_retry_flags(bio);
    if (*length == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(bytes, network->incoming.bytes + network->incoming_taken, *length);
    network->incoming_taken += *length;
    return 1;
}

static long bio_control(BIO *bio UNUSED, int command, long number UNUSED, void *pointer UNUSED)
{
    return command == BIO_CTRL_FLUSH;
}

/* ---- Writing ---- */

/* After a failure OpenSSL refuses every write. The read that saw it reports it. */
static void encrypt(struct connection *connection, const uint8_t *bytes, size_t length)
{
    if (!length)
        return;
    if (++connection->writes % WRITES_PER_KEY == 0)
        SSL_key_update(connection->tls, SSL_KEY_UPDATE_NOT_REQUESTED);
    if (SSL_write(connection->tls, bytes, (int)length) <= 0)
        shutdown(connection->socket, SHUT_RDWR);
}

static void encrypt_gathered(struct connection *connection)
{
    encrypt(connection, connection->gathered.bytes, connection->gathered.length);
    connection->gathered.length = 0;
}

void connection_send(struct connection *connection, const uint8_t *bytes, size_t length)
{
    list_append(&connection->network->unflushed, &connection->unflushed);
    if (connection->gathered.length + length > TLS_RECORD_BYTES)
        encrypt_gathered(connection);
    if (length > TLS_RECORD_BYTES)
        encrypt(connection, bytes, length);
    else
        write_raw(&connection->gathered, bytes, length);
    if (connection->gathered.failed)
        out_of_memory();
}

size_t connection_backlog(const struct connection *connection)
{
    return connection->gathered.length + connection->encrypted.length;
}

static bool flush(struct connection *connection)
{
    struct writer *encrypted = &connection->encrypted;
    encrypt_gathered(connection);
    list_remove(&connection->unflushed);
    if (!encrypted->length || event_pending(connection->writable, EV_WRITE, NULL))
        return false;
    ssize_t sent = send(connection->socket, encrypted->bytes, encrypted->length, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) /* The next read reports it. */
        sent = (ssize_t)encrypted->length;
    writer_consume(encrypted, (size_t)MAX(sent, 0));
    if (encrypted->length)
        event_add(connection->writable, NULL);
    return sent > 0;
}

/* ---- Reading ---- */

static void report_broken(struct connection *connection, int cause)
{
    ERR_clear_error();
    connection->handlers->broken(connection, connection->owner, cause);
}

static void note_tls_result(struct connection *connection, int result)
{
    if (SSL_get_error(connection->tls, result) != SSL_ERROR_WANT_READ)
        report_broken(connection, EPROTO);
}

static void shake_hands(struct connection *connection)
{
    int result = SSL_do_handshake(connection->tls);
    if (result != 1) {
        note_tls_result(connection, result);
    } else if (!tls_proved_key(connection->tls)) {
        report_broken(connection, EPROTO);
    } else {
        connection->secured = true;
        if (connection->handlers->secured)
            connection->handlers->secured(connection, connection->owner);
    }
}

/* Hands on the whole frames. Returns how many bytes to decrypt next. */
static size_t take_frames(struct connection *connection)
{
    struct writer *decrypted = &connection->decrypted;
    size_t done = 0, wanted = LOOK_AHEAD_BYTES;
    while (connection->handlers && decrypted->length - done >= HEADER_BYTES) {
        size_t span = header_span(load32(decrypted->bytes + done));
        if (span > FRAME_MAX_BYTES) {
            report_broken(connection, EPROTO);
        } else if (span > decrypted->length - done) {
            wanted = span - (decrypted->length - done);
            break;
        } else {
            connection->handlers->frame(connection, connection->owner, decrypted->bytes + done,
                                        span);
            done += span;
        }
    }
    writer_consume(decrypted, done);
    return wanted;
}

static void decrypt(struct connection *connection)
{
    const struct network *network = connection->network;
    for (size_t wanted = take_frames(connection); connection->handlers;) {
        if (network->incoming_taken == network->incoming.length && !SSL_pending(connection->tls))
            return;
        uint8_t *place = must(writer_reserve(&connection->decrypted, wanted));
        int length = SSL_read(connection->tls, place, (int)wanted);
        if (length <= 0) {
            note_tls_result(connection, length);
            return;
        }
        connection->decrypted.length += (size_t)length;
        wanted = take_frames(connection);
    }
}

static void on_readable(evutil_socket_t socket, short what UNUSED, void *arg)
{
    struct connection *connection = arg;
    struct network *network = connection->network;
    ssize_t length =
        recv(socket, must(writer_reserve(&network->incoming, READ_BYTES)), READ_BYTES, 0);
    if (length <= 0) {
        if (length == 0 || errno != EAGAIN)
            report_broken(connection, length ? errno : 0);
        return;
    }
    network->incoming.length = (size_t)length;
    if (!connection->secured)
        shake_hands(connection);
    if (connection->secured)
        decrypt(connection);
    network->incoming.length = network->incoming_taken = 0;
}

static void on_writable(evutil_socket_t socket, short what UNUSED, void *arg)
{
    struct connection *connection = arg;
    if (connection->answered) {
        list_append(&connection->network->unflushed, &connection->unflushed);
        return;
    }
    int cause = socket_error(socket);
    if (cause) {
        report_broken(connection, cause);
        return;
    }
    connection->answered = true;
    event_add(connection->readable, NULL);
    shake_hands(connection);
}

/* ---- Life ---- */

/* BBR paces every burst with timers, which on a fast link cost a quarter of the bandwidth, and
 * stalls now and then to probe. Between the hosts of one job it has nothing to offer in return. Any
 * other choice of the site's stands. Reno is the one that every user may select. */
static void avoid_pacing(int socket)
{
    char name[16] = "";
    getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1});
    if (strncmp(name, "bbr", strlen("bbr")) == 0)
        setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
}

struct connection *connection_create(struct network *network, int socket, bool dialled,
                                     const struct connection_handlers *handlers, void *owner)
{
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){
        .network = network,
        .socket = socket,
        .readable =
            must(event_new(network->base, socket, EV_READ | EV_PERSIST, on_readable, connection)),
        .writable = must(event_new(network->base, socket, EV_WRITE, on_writable, connection)),
        .tls = must(tls_create(network->tls, dialled)),
        .answered = !dialled,
        .handlers = handlers,
        .owner = owner};
    avoid_pacing(socket);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_BYTES}, sizeof(int));
    BIO *bio = must(BIO_new(network->method));
    BIO_set_data(bio, connection);
    BIO_set_init(bio, 1);
    SSL_set_bio(connection->tls, bio, bio);
    event_add(dialled ? connection->writable : connection->readable, NULL);
    list_append(&network->open, &connection->place);
    return connection;
}

void connection_hand_over(struct connection *connection, const struct connection_handlers *handlers,
                          void *owner)
{
    connection->handlers = handlers;
    connection->owner = owner;
}

bool connection_is_answered(const struct connection *connection)
{
    return connection->answered;
}

/* The caller may be inside one of its handlers, so the rest waits for the next flush. */
void connection_close(struct connection *connection)
{
    connection->handlers = NULL;
    event_del(connection->readable);
    event_del(connection->writable);
    list_remove(&connection->place);
    list_append(&connection->network->closed, &connection->place);
}

static void connection_destroy(struct connection *connection)
{
    flush(connection);
    event_free(connection->readable);
    event_free(connection->writable);
    SSL_free(connection->tls);
    ERR_clear_error();
    close(connection->socket);
    writer_free(&connection->gathered);
    writer_free(&connection->encrypted);
    writer_free(&connection->decrypted);
    free(connection);
}

struct network *network_create(struct event_base *base, const uint8_t key[KEY_BYTES])
{
    SSL_CTX *tls = tls_create_context(key);
    if (!tls)
        return NULL;
    struct network *network = NEW(struct network);
    *network = (struct network){.base = base, .tls = tls};
    network->method = must(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "bugle"));
    BIO_meth_set_write_ex(network->method, bio_write);
    BIO_meth_set_read_ex(network->method, bio_read);
    BIO_meth_set_ctrl(network->method, bio_control);
    list_init(&network->open);
    list_init(&network->unflushed);
    list_init(&network->closed);
    return network;
}

void network_destroy(struct network *network)
{
    if (!network)
        return;
    LIST_EACH (connection, &network->open, struct connection, place)
        connection_close(connection);
    network_flush(network);
    SSL_CTX_free(network->tls);
    BIO_meth_free(network->method);
    writer_free(&network->incoming);
    free(network);
}

bool network_flush(struct network *network)
{
    bool wrote = false;
    struct connection *connection;
    while ((connection = LIST_TAKE(&network->closed, struct connection, place)))
        connection_destroy(connection);
    while ((connection = LIST_PEEK(&network->unflushed, struct connection, unflushed)))
        wrote |= flush(connection);
    return wrote;
}

static void trim(struct writer *buffer)
{
    if (!buffer->length)
        writer_free(buffer);
}

void network_trim(struct network *network)
{
    trim(&network->incoming);
    LIST_EACH (connection, &network->open, struct connection, place) {
        trim(&connection->gathered);
        trim(&connection->encrypted);
        trim(&connection->decrypted);
    }
}
