/* Times ZeroMQ between two hosts:
 *
 *   b$ zeromq listen [--form FORM]
 *   a$ zeromq b [--form FORM] [MEASURE...]
 *
 * The form `proxies` puts a process on each host between the program and the encrypted link, as
 * Bugle's daemons are. Its listening side may have to be killed. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <zmq.h>

#include "measure.h"

enum { PORT = 15555, KEY_CHARS = 40, ADDRESS_BYTES = 300, LINGER_MS = 1000 };

static const char FORM_NAMES[] = "clear (the default), curve or proxies";
static const char PROXY_ADDRESS[] = "ipc://@zeromq-bench";
/* Only the cost of encryption matters here, so both sides use this key. */
static const char KEY[KEY_CHARS + 1] = "a-key-that-keeps-nothing-secret-00000000";

struct link {
    const char *host; /* to connect to, or NULL to listen */
    bool encrypted;
};

struct endpoint {
    void *socket;
    void *inbox;
};

static void check(int result, const char *action)
{
    if (result < 0)
        errx(1, "cannot %s: %s", action, zmq_strerror(zmq_errno()));
}

static void set_option(void *socket, int option, const void *value, size_t size)
{
    check(zmq_setsockopt(socket, option, value, size), "set an option");
}

static void *socket_create(void *zeromq)
{
    void *socket = zmq_socket(zeromq, ZMQ_DEALER);
    check(socket ? 0 : -1, "create a socket");
    set_option(socket, ZMQ_LINGER, &(int){LINGER_MS}, sizeof(int));
    return socket;
}

static void socket_encrypt(void *socket, bool listens)
{
    char public_key[KEY_CHARS + 1];
    check(zmq_curve_public(public_key, KEY), "derive a key");
    if (listens) {
        set_option(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int));
    } else {
        set_option(socket, ZMQ_CURVE_SERVERKEY, public_key, KEY_CHARS);
        set_option(socket, ZMQ_CURVE_PUBLICKEY, public_key, KEY_CHARS);
    }
    set_option(socket, ZMQ_CURVE_SECRETKEY, KEY, KEY_CHARS);
}

static void *link_open(void *zeromq, struct link link)
{
    void *socket = socket_create(zeromq);
    if (link.encrypted)
        socket_encrypt(socket, !link.host);
    char address[ADDRESS_BYTES];
    snprintf(address, sizeof address, "tcp://%s:%d", link.host ? link.host : "*", PORT);
    check(link.host ? zmq_connect(socket, address) : zmq_bind(socket, address), "open the link");
    return socket;
}

/* The proxy ends with the process that starts it. */
static void proxy_start(struct link link)
{
    pid_t child = fork();
    if (child < 0)
        err(1, "cannot start a proxy");
    if (child > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    void *zeromq = zmq_ctx_new();
    void *local = socket_create(zeromq);
    check(zmq_bind(local, PROXY_ADDRESS), "listen as a proxy");
    check(zmq_proxy(local, link_open(zeromq, link), NULL), "run the proxy");
    _exit(0);
}

static void *proxy_connect(void *zeromq)
{
    void *socket = socket_create(zeromq);
    check(zmq_connect(socket, PROXY_ADDRESS), "connect to the proxy");
    return socket;
}

static void send_messages(void *context, const void *message, size_t size, long count)
{
    struct endpoint *endpoint = context;
    for (long i = 0; i < count; i++)
        check(zmq_send(endpoint->socket, message, size, 0), "send");
}

static const void *receive_messages(void *context, size_t size, long count)
{
    struct endpoint *endpoint = context;
    for (long i = 0; i < count; i++)
        check(zmq_recv(endpoint->socket, endpoint->inbox, size, 0), "receive");
    return endpoint->inbox;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] == '-')
        errx(2, "the first argument is 'listen', or the host that listens");
    bool leads = strcmp(argv[1], "listen") != 0;
    struct options options = options_parse(argc - 1, argv + 1, FORM_NAMES);
    const char *form = options.form ? options.form : "clear";
    bool proxied = strcmp(form, "proxies") == 0;
    struct link link = {leads ? argv[1] : NULL, proxied || strcmp(form, "curve") == 0};
    if (!link.encrypted && strcmp(form, "clear") != 0)
        errx(2, "--form is %s, not '%s'", FORM_NAMES, form);

    if (proxied)
        proxy_start(link);
    void *zeromq = zmq_ctx_new();
    struct endpoint endpoint = {
        .socket = proxied ? proxy_connect(zeromq) : link_open(zeromq, link),
        .inbox = payload_create(options_room(&options)),
    };
    measure_channel(&options, &(struct channel){send_messages, receive_messages, &endpoint}, leads);

    zmq_close(endpoint.socket);
    zmq_ctx_term(zeromq);
    free(endpoint.inbox);
    return 0;
}
