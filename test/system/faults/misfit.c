/* Clients that break the rules, by way of the library's private calls. */
#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "libclient/attach.h"
#include "libclient/request.h"
#include "oob/rundir.h"
#include "rml/control.h"
#include "rml/record.h"
#include "test/system/faults/scenario.h"
#include "util/process.h"

enum { ANSWER_MS = 30000, SEEDS = 300, RECORDS = 64 };

/* Prints why a process with this environment is refused, or else "opened". */
static void try_open(bugle_t *none UNUSED)
{
    bugle_t *b;
    int error = bugle_open(&b, BUGLE_ATTACH);
    CHECK(!error || error == BUGLE_EREFUSED);
    puts(error ? bugle_last_error() : "opened");
    if (!error)
        OK(bugle_close(b));
}

/* Runs a command while it holds its name. */
static void hold_name(bugle_t *b UNUSED)
{
    OK(system(arguments[2])); /* NOLINT(cert-env33-c) */
}

/* other-user SOCKET UID: skips the client's own checks, to reach the daemon's. */
static void other_user(bugle_t *none UNUSED)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct port port = {.socket = socket(AF_UNIX, SOCK_STREAM, 0)};
    struct welcome welcome;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", arguments[2]);
    OK(seteuid(number_argument(3)));
    int result = connect(port.socket, &address, sizeof address);
    if (result < 0)
        perror("connect");
    OK(seteuid(getuid()));
    if (result == 0) {
        EXPECT(
            port_greet(&port, &(struct greeting){.version = PROTOCOL_VERSION}, &welcome, ANSWER_MS),
            BUGLE_EREFUSED);
        puts(bugle_last_error());
    }
}

/* crowd DIRECTORY IDLE: connects IDLE times, then attaches until it is refused, and prints why. */
static void crowd(bugle_t *none UNUSED)
{
    enum { MOST = 1000 };
    struct attachment attachment;
    process_allow_descriptors();
    for (uint32_t i = 0; i < number_argument(3); i++)
        while (rundir_connect(arguments[2]) < 0) { /* The daemon's backlog is full. */
            CHECK(strstr(bugle_last_error(), "temporarily"));
            poll(NULL, 0, 1);
        }
    for (int i = 0; attach_to(&attachment, arguments[2], ANSWER_MS) == 0; i++)
        CHECK(i < MOST);
    puts(bugle_last_error());
}

static int dial_loopback(uint32_t port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    OK(connect(fd, &address, sizeof address));
    return fd;
}

static void randomise(void *place, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)place)[i] = (uint8_t)random();
}

/* Returns once the daemon has hung up. It may have sent a TLS alert, and nothing else. */
static void await_hang_up(int fd)
{
    enum { ALERT_BYTES = 7 };
    char answer[ALERT_BYTES + 1];
    CHECK(recv(fd, answer, sizeof answer, MSG_WAITALL) <= ALERT_BYTES);
    close(fd);
}

/* monitor PORT: closes, sends junk, and then idles on more connections than the daemon will keep.
 */
static void monitor(bugle_t *none UNUSED)
{
    enum { VISITS = 200, KEPT = 256, IDLE = 400 };
    static const uint8_t handshake[] = {0x16, 3, 1, 0, 200, 1, 0, 0, 196};
    uint32_t port = number_argument(2);
    int idle[IDLE];
    for (int i = 0; i < VISITS; i++) {
        uint8_t junk[KIB];
        close(dial_loopback(port));
        randomise(junk, sizeof junk);
        memcpy(junk, handshake, i % 2 ? sizeof handshake : 0);
        int fd = dial_loopback(port);
        EXPECT(send(fd, junk, sizeof junk, MSG_NOSIGNAL), sizeof junk);
        shutdown(fd, SHUT_WR);
        await_hang_up(fd);
    }
    for (int i = 0; i < IDLE; i++) {
        idle[i] = dial_loopback(port);
        CHECK(send(idle[i], handshake, i % 2 ? sizeof handshake : 0, MSG_NOSIGNAL) >= 0);
    }
    for (int i = 0; i < IDLE - KEPT; i++)
        await_hang_up(idle[i]);
    tally("idling");
    pause();
}

/* ---- scribble: overwrites its own rings and counters ---- */

/* Sound orders and messages to itself, so that damage to them gets past the first check. */
static size_t write_records(uint8_t *start, bugle_name_t self)
{
    uint8_t *at = start;
    for (int i = 0; i < RECORDS; i++) {
        unsigned type = ORDER_TO + (i ? (unsigned)random() % (ORDER_STALLED - ORDER_TO + 1) : 0);
        note_store(at, &(struct note){type, self, (uint64_t)random(), (uint64_t)random()});
        struct fragment fragment = fragment_at(0, 0, (size_t)random() % 64, 0);
        at = fragment_store_head(at + NOTE_BYTES, &fragment) + fragment.length;
    }
    return (size_t)(at - start);
}

/* Returns once the daemon has read all, or hung up. */
static void publish(struct port *port, uint64_t written)
{
    atomic_store(&port->out.shared->written, written);
    while (port_ring_bell(port) && atomic_load(&port->out.shared->read) != written)
        poll(&(struct pollfd){port->socket, POLLRDHUP, 0}, 1, 1);
}

static void scribble_once(struct port *port, bugle_name_t self, unsigned seed)
{
    enum { EVERYTHING, RINGS, READ_COUNTER, FEW_BYTES, WAYS = FEW_BYTES + 3 };
    unsigned way = seed % WAYS;
    size_t length = write_records(port->out.bytes, self);
    if (way <= RINGS) {
        randomise(port->out.bytes, length);
        randomise(port->in.bytes, length);
    }
    if (way == EVERYTHING)
        randomise(port->shared, sizeof *port->shared);
    if (way == READ_COUNTER)
        randomise(&port->shared->to_client, sizeof port->shared->to_client);
    for (unsigned i = FEW_BYTES; i <= way; i++)
        randomise(port->out.bytes + (size_t)random() % length, 1);
    publish(port, way == EVERYTHING ? atomic_load(&port->out.shared->written) : length);
}

/* scribble DIRECTORY */
static void scribble(bugle_t *none UNUSED)
{
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        struct attachment attachment;
        srandom(seed);
        OK(attach_to(&attachment, arguments[2], ANSWER_MS));
        scribble_once(&attachment.port, attachment.welcome.name, seed);
        port_close(&attachment.port);
    }
}

/* Sends each daemon the messages that only a daemon may send, such as the order to leave. */
static void pose_as_daemon(bugle_t *b)
{
    for (uint32_t daemon = 0; daemon < number_argument(2); daemon++)
        for (enum control kind = CONTROL_FORWARDED; kind < CONTROL_KINDS; kind++)
            EXPECT(request_call(b, daemon, kind, NULL, FOREVER, NULL), BUGLE_EMALFORMED);
}

const struct scenario scenarios[] = {{"try-open", try_open, true},
                                     {"hold-name", hold_name, false},
                                     {"other-user", other_user, true},
                                     {"crowd", crowd, true},
                                     {"monitor", monitor, true},
                                     {"scribble", scribble, true},
                                     {"pose-as-daemon", pose_as_daemon, false},
                                     {0}};
