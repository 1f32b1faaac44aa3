/* What joins a client to its daemon: a ring each way in one sealed memfd, and a Unix socket that
 * hands it over, rings the doorbells, and shows when either side has gone. */
#ifndef OOB_PORT_H
#define OOB_PORT_H

#include "oob/ring.h"
#include "rml/name.h"

enum { PORT_TOKEN_BYTES = 16, REFUSAL_TEXT_BYTES = 400 };

/* Both start with the version, in every version. */
struct greeting {
    uint32_t version;
    bugle_name_t name; /* job 0 asks to become a job of one */
    uint8_t token[PORT_TOKEN_BYTES];
};

struct welcome {
    uint32_t version;
    int32_t error;
    char refusal[REFUSAL_TEXT_BYTES];
    bugle_name_t name;
    uint32_t job_size, daemon, inherited;
};

struct port_shared {
    struct ring_shared to_daemon, to_client;
    /* The most that the client may have unacknowledged toward any one peer. */
    alignas(SHARING_BYTES) _Atomic uint32_t window_bytes;
    /* Rises with each notice that a peer has ended, so that a client which only sends reads it. */
    _Atomic uint32_t endings;
};

struct port {
    int socket;
    struct port_shared *shared;
    struct ring out, in;
};

/* The daemon's side: makes and maps the memory, and returns its descriptor or fails. */
int port_create(struct port *port);
/* Sends the welcome, and `memory` unless that is negative. */
bool port_send_welcome(int socket, const struct welcome *welcome, int memory);

/* The client's side: greets the daemon on `port->socket`, and maps what comes back. */
int port_greet(struct port *port, const struct greeting *greeting, struct welcome *welcome,
               int timeout_ms);

void port_close(struct port *port);

/* These return false if the other side has gone. */
bool port_ring_bell(const struct port *port);
bool port_silence_bell(const struct port *port);

/* Fails unless the process at the other end has this one's user id. */
int port_check_owner(int socket);

#endif
