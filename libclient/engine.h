/* The engine is a process's one attachment to its daemon. Every handle shares it.
 *
 * One lock guards it all. A public call takes the lock with engine_enter, and drops it only to wait
 * or to run a callback. Everything declared here and in the other private headers expects it held.
 */
#ifndef LIBCLIENT_ENGINE_H
#define LIBCLIENT_ENGINE_H

#include <bugle/bugle.h>
#include <pthread.h>

#include "oob/port.h"
#include "oob/spin.h"
#include "rml/match.h"
#include "rml/record.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/table.h"

struct engine {
    pthread_mutex_t lock;
    struct port port;
    bugle_name_t self;
    uint32_t job_size, daemon;
    int error; /* once set, nothing more is sent or received */
    bool forked;
    bool hung_up, starved; /* causes to break, seen where that could not be done */
    unsigned handles;
    uint32_t linger_s;

    struct table peers; /* by name */
    struct peer *recent_peer;
    size_t peers_gone; /* since they were last swept */

    /* Sending. */
    struct peer *addressed; /* by the last ORDER_TO */
    struct list busy_peers; /* that have sends waiting */
    struct writer orders;   /* that wait for room in the ring */
    bool ring_full;         /* something waits for that room */
    uint64_t sends_posted, last_serial;
    struct send *stalled_send; /* a blocking one that has not moved for a while */
    uint32_t inheritance_due;  /* notices, before which nothing may be sent */
    uint32_t endings_seen;     /* of the count in the shared memory */
    bugle_name_t unflushed;    /* a receiver that ended too soon, for the next flush to report */

    /* Receiving. */
    struct matcher matcher;
    struct list any_source; /* posted receives that name no job */
    struct list ending_receives, held_peers;
    bool review_held;        /* something has changed that may let one go on */
    struct peer *run_source; /* of the run that is being read */
    size_t run_left;
    uint64_t arrivals;
    size_t unmatched_bytes, unmatched_limit;

    struct list requests; /* to daemons, that await a reply */
    uint64_t last_request;
    struct wireup *wireup;
    struct list watches, instance_watches;
    bool is_console; /* the program itself deals with its jobs' shepherds */

    /* Completed operations whose callbacks have not run. */
    struct list completed;
    size_t completed_count;
    size_t backlogs_due;             /* how many of them bring a message from a backlog */
    bool in_callback, has_callbacks; /* the latter only while none runs */
    pthread_t callback_thread;
    const bugle_t *callback_handle; /* of the one that runs, or NULL */

    /* One waiting thread watches the rings and the socket, and the others wait for its word. */
    pthread_cond_t stirring;
    unsigned waiters;
    bool polling, polls_for_room, stirred;
    _Atomic uint32_t kicked, poller_sleeps;
    int kick_fd;
    struct spin spin;
    uint64_t socket_checked_ns, moved_at_last_wait;

    /* Behind bugle_fd, once that has been called. */
    int poll_fd, work_fd, timer_fd;
    uint64_t timer_ns; /* when that expires, or 0 */
    bool work_signalled;
};

struct bugle {
    struct engine *engine;
    bool closing;
    unsigned waiting; /* calls on this handle that have dropped the lock */
    bool has_thread;
    pthread_t thread;
};

/* Checks the handle and takes the lock, or fails without it. */
int engine_enter(bugle_t *b);
/* Fails if the handle is closing, or the engine has broken. */
int engine_check(const bugle_t *b);
/* Drops the lock, and returns `result`. */
int engine_leave(struct engine *engine, int result);

/* Leaves the text for the error that has ended the engine, and returns that. */
int engine_describe_break(const struct engine *engine);

/* Something has happened that another thread may be waiting for. */
static inline void engine_stir(struct engine *engine)
{
    engine->stirred = true;
}

struct wait {
    bugle_t *handle; /* whose closing cancels the wait, or NULL */
    /* Reading stops as soon as this is set, so that the next receive can be posted before its
     * message is looked at. */
    const bool *done;
    /* Without `done`, this is asked after each step. */
    bool (*test)(struct engine *engine, void *arg);
    void *arg;
    int timeout_ms;
};

/* Moves what can move now, reading only until `*stop`. Returns whether anything did. */
bool engine_step(struct engine *engine, const bool *stop);
/* Moves bytes until the wait is over. Returns 0, or an error with no text for a timeout. */
int engine_wait(struct engine *engine, const struct wait *wait);

/* Lets other threads and bugle_fd know how things stand. */
void engine_publish(struct engine *engine);

#endif
