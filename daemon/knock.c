#include "daemon/knock.h"

#include <errno.h>
#include <unistd.h>

#include "oob/address.h"
#include "util/list.h"

enum { ANSWER_MS = 500 };

struct knock {
    struct list place;
    struct daemon *daemon;
    uint32_t number;
    struct event *tries[MAX_ADDRESSES], *deadline;
    size_t count, waiting;
    bool refused, doubted;
};

struct knocks {
    struct list under_way;
};

struct knocks *knocks_create(void)
{
    struct knocks *knocks = NEW(struct knocks);
    list_init(&knocks->under_way);
    return knocks;
}

static void knock_destroy(struct knock *knock)
{
    for (size_t i = 0; i < knock->count; i++) {
        int socket = event_get_fd(knock->tries[i]);
        event_free(knock->tries[i]);
        close(socket);
    }
    event_free(knock->deadline);
    list_remove(&knock->place);
    free(knock);
}

void knocks_destroy(struct knocks *knocks)
{
    LIST_EACH (knock, &knocks->under_way, struct knock, place)
        knock_destroy(knock);
    free(knocks);
}

/* Every address that this host can dial must have refused. One that is silent proves nothing. */
static void on_deadline(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    struct knock *knock = arg;
    node_knocked(knock->daemon->node, knock->number,
                 knock->refused && !knock->doubted && !knock->waiting);
    knock_destroy(knock);
}

static void on_outcome(evutil_socket_t socket, short what UNUSED, void *arg)
{
    struct knock *knock = arg;
    *(socket_error(socket) == ECONNREFUSED ? &knock->refused : &knock->doubted) = true;
    if (--knock->waiting == 0)
        timer_start(knock->deadline, 0);
}

void knock_start(void *host, uint32_t number, const char *addresses)
{
    struct daemon *daemon = host;
    struct knock *knock = NEW(struct knock);
    union address parsed[MAX_ADDRESSES];
    size_t count = addresses_parse(addresses, parsed);
    *knock = (struct knock){.daemon = daemon, .number = number};
    for (size_t i = 0; i < count; i++) {
        int socket = address_dial(&parsed[i]);
        knock->refused |= socket < 0 && errno == ECONNREFUSED;
        if (socket < 0)
            continue;
        knock->tries[knock->count] =
            must(event_new(daemon->base, socket, EV_WRITE, on_outcome, knock));
        event_add(knock->tries[knock->count++], NULL);
    }
    knock->waiting = knock->count;
    knock->deadline = must(evtimer_new(daemon->base, on_deadline, knock));
    timer_start(knock->deadline, knock->waiting ? ANSWER_MS : 0);
    list_append(&daemon->knocks->under_way, &knock->place);
}
