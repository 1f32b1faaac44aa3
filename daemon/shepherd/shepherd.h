/* bugle-shepherd looks after one job on one host. It is an ordinary client of the daemon. */
#ifndef DAEMON_SHEPHERD_SHEPHERD_H
#define DAEMON_SHEPHERD_SHEPHERD_H

#include <event2/event.h>

#include "libclient/launch.h"
#include "oob/port.h"
#include "rml/layout.h"
#include "util/memory.h"

struct rank {
    uint32_t number;
    uint8_t token[PORT_TOKEN_BYTES];
    pid_t pid; /* while it runs */
    bool reported;
};

struct shepherd {
    bugle_t *bugle;
    struct event_base *base;
    bugle_name_t owner;
    uint32_t job;
    struct layout layout;
    char *host;
    uint32_t program_flags;

    struct rank *ranks;
    uint32_t rank_count, unreported;
    bool ending; /* the ranks have been told to */
    struct output *output;
    struct input *input;
    struct wireup_server *wireup;
};

#endif
