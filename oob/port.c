#include "oob/port.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/error.h"

enum {
    SHARED_BYTES = 64 * KIB, /* a whole number of pages of any size in use */
    TO_DAEMON_BYTES = 256 * KIB,
    TO_CLIENT_BYTES = MIB,
    FILE_BYTES = SHARED_BYTES + TO_DAEMON_BYTES + TO_CLIENT_BYTES,
    MAPPED_BYTES = SHARED_BYTES + 2 * TO_DAEMON_BYTES + 2 * TO_CLIENT_BYTES
};

_Static_assert(sizeof(struct port_shared) <= SHARED_BYTES, "the counters fit their pages");
_Static_assert(sizeof(struct greeting) == 28 && sizeof(struct welcome) == 428,
               "32-bit and 64-bit programs agree on the greeting");

union descriptor_message {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static bool map_at(uint8_t *place, size_t length, int memory, off_t offset)
{
    return mmap(place, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, memory, offset) !=
           MAP_FAILED;
}

static int map(struct port *port, int memory, struct ring *to_daemon, struct ring *to_client)
{
    uint8_t *base = mmap(NULL, MAPPED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return fail(BUGLE_ENOMEM, "cannot map the rings: %m");
    port->shared = (struct port_shared *)(void *)base;
    uint8_t *up = base + SHARED_BYTES, *down = up + (size_t)2 * TO_DAEMON_BYTES;
    *to_daemon = (struct ring){&port->shared->to_daemon, up, TO_DAEMON_BYTES, 0, 0};
    *to_client = (struct ring){&port->shared->to_client, down, TO_CLIENT_BYTES, 0, 0};
    /* In the file, the first ring follows the counters, and the second follows the first. */
    if (!map_at(base, SHARED_BYTES + TO_DAEMON_BYTES, memory, 0) ||
        !map_at(up + TO_DAEMON_BYTES, TO_DAEMON_BYTES + TO_CLIENT_BYTES, memory, SHARED_BYTES) ||
        !map_at(down + TO_CLIENT_BYTES, TO_CLIENT_BYTES, memory, SHARED_BYTES + TO_DAEMON_BYTES))
        return fail(BUGLE_ENOMEM, "cannot map the rings: %m");
    madvise(base, MAPPED_BYTES, MADV_DONTFORK);
    return 0;
}

int port_create(struct port *port)
{
    int memory = memfd_create("bugle-rings", MFD_CLOEXEC | MFD_ALLOW_SEALING), error;
    /* Unsealed, a client could shrink the file and kill the daemon with SIGBUS. */
    if (memory < 0 || ftruncate(memory, FILE_BYTES) < 0 ||
        fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        error = fail(BUGLE_ESYSTEM, "the daemon cannot make rings: %m%s",
                     errno == EMFILE ? " (see ulimit -Hn)" : "");
    else
        error = map(port, memory, &port->in, &port->out);
    if (error && memory >= 0)
        close(memory);
    return error ? error : memory;
}

bool port_send_welcome(int socket, const struct welcome *welcome, int memory)
{
    union descriptor_message control = {0};
    struct iovec bytes = {(void *)welcome, sizeof *welcome};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (memory >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
        control.header.cmsg_len = CMSG_LEN(sizeof memory);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &memory, sizeof memory);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *welcome;
}

static int receive_welcome(int socket, struct welcome *welcome, int *memory, int timeout_ms)
{
    uint64_t deadline = deadline_after(timeout_ms);
    int ready;
    while ((ready = poll(&(struct pollfd){socket, POLLIN, 0}, 1, timeout_until(deadline))) < 0 &&
           errno == EINTR)
        ;
    if (ready == 0)
        return fail(BUGLE_ENODAEMON,
                    "no answer in %d s: the daemon is stopped, or cut off from the root",
                    timeout_ms / MS_PER_S);
    union descriptor_message control = {0};
    struct iovec bytes = {welcome, sizeof *welcome};
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    *welcome = (struct welcome){0};
    if (recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < (ssize_t)sizeof(uint32_t))
        return fail(BUGLE_ENODAEMON, "the daemon hung up");
    if (control.header.cmsg_type == SCM_RIGHTS)
        memcpy(memory, CMSG_DATA(&control.header), sizeof *memory);
    return 0;
}

int port_greet(struct port *port, const struct greeting *greeting, struct welcome *welcome,
               int timeout_ms)
{
    int memory = -1;
    /* If this fails, the daemon has already refused, and its welcome says why. */
    send(port->socket, greeting, sizeof *greeting, MSG_DONTWAIT | MSG_NOSIGNAL);
    int error = receive_welcome(port->socket, welcome, &memory, timeout_ms);
    if (error)
        return error;
    if (welcome->version != greeting->version)
        error = fail(BUGLE_EREFUSED, "the daemon speaks protocol %u, and this program protocol %u",
                     welcome->version, greeting->version);
    else if (welcome->error)
        error = fail(welcome->error, "%.*s", REFUSAL_TEXT_BYTES, welcome->refusal);
    else if (memory < 0)
        error = fail(BUGLE_ESYSTEM, "no descriptor is free for the rings (see ulimit -n)");
    else
        error = map(port, memory, &port->out, &port->in);
    if (memory >= 0)
        close(memory);
    return error;
}

void port_close(struct port *port)
{
    if (port->shared)
        munmap(port->shared, MAPPED_BYTES);
    if (port->socket >= 0)
        close(port->socket);
    *port = (struct port){.socket = -1};
}

bool port_ring_bell(const struct port *port)
{
    return send(port->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 ||
           (errno != EPIPE && errno != ECONNRESET);
}

bool port_silence_bell(const struct port *port)
{
    char rings[256];
    ssize_t length = recv(port->socket, rings, sizeof rings, MSG_DONTWAIT);
    return length > 0 || (length < 0 && errno == EAGAIN);
}

int port_check_owner(int socket)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0)
        return fail(BUGLE_ESYSTEM, "cannot tell who is connecting: %m");
    if (peer.uid != geteuid())
        return fail(BUGLE_EREFUSED, "users %u and %u cannot share a daemon", peer.uid, geteuid());
    return 0;
}
