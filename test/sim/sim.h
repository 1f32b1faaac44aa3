/* The simulated world: hosts that run real nodes, and model processes on them. One seed decides
 * everything. docs/simulator.md says what is modelled and checked. Times are in microseconds. */
#ifndef TEST_SIM_SIM_H
#define TEST_SIM_SIM_H

#include "rml/control.h"
#include "rml/node/node.h"
#include "test/unit/random.h"
#include "util/list.h"

#define MS UINT64_C(1000)
#define SECOND (1000 * MS)

enum {
    MAX_HOSTS = 20,
    MAX_JOBS = 3,   /* the owner's own, and those that it submits */
    MAX_RANKS = 41, /* of all jobs together */
    MAX_CLIENTS = MAX_RANKS + (MAX_JOBS - 1) * MAX_HOSTS,
    MAX_ROUNDS = 16,
    RING_MAX_BYTES = 256 * KIB
};

struct timer {
    void (*fire)(struct timer *timer);
    struct host *host; /* if it is a daemon's, and so waits while that is suspended */
    uint64_t at, order;
    size_t place; /* in the queue, or 0 */
};

/* One try at reaching an ancestor. */
struct route {
    struct timer step;
    struct host *target;
    enum { ROUTE_IDLE, ROUTE_DIALLED, ROUTE_ANSWERED } state;
    uint64_t dialled_at;
};

struct host {
    uint32_t number;
    char name[16];
    struct node *node; /* NULL once its daemon has exited */
    size_t heap_bytes;
    uint32_t window_bytes;
    bool joined, killed, ending, lost;

    struct timer tick, turn, exit;
    uint64_t tick_ms, ticked_at, clock_jump_ms;

    struct timer redial, knock; /* the knock is the root's, at this host */
    struct route routes[MAX_HOSTS];
    uint32_t route_count, next_route;
    uint64_t attempt;
    bool knock_refused;

    /* Each fault lasts until the time given. */
    uint64_t suspended, mute, deaf, slow;
    bool was_suspended;   /* alone, so that its clock is behind the root's */
    bool outage_is_fatal; /* it is too long for the daemon to be sure of its place */
};

struct job {
    uint32_t number, size, flags, rounds;
    struct client *ranks;
    uint32_t slots[MAX_HOSTS];
    struct client *shepherds[MAX_HOSTS];
    bool submitted;
    bool eager; /* its ranks go straight from one fence to the next */
};

/* What a client knows of a rank, of all ranks of a job, or of a daemon. */
struct peer {
    bugle_name_t name;
    struct client *rank;
    struct job *job;
    uint64_t written, limit, acked;
    bool asked, closed, watched, gone, held;

    uint32_t next; /* the first entry of that rank's log that has not arrived here */
    bool arriving; /* a message of several fragments, */
    uint64_t tag;  /* which is this one */
    size_t total, got;
};

/* A message in its sender's log. Its place there is its tag. */
struct entry {
    struct peer *to;
    enum { ENTRY_POSTED, ENTRY_WRITTEN, ENTRY_DROPPED } state;
    size_t length;
    uint64_t end; /* in its stream, once written */
    uint64_t posted_at;
};

struct ring {
    uint8_t *bytes;
    size_t start, end, size;
};

enum role { ROLE_OWNER, ROLE_SHEPHERD, ROLE_MIXED, ROLE_STOPPED, ROLE_FLOODER, ROLE_PINGER };
enum { PEER_JOBS = MAX_RANKS, PEER_OWN_DAEMON = PEER_JOBS + MAX_JOBS, PEER_ROOT, PEERS };

struct client {
    uint32_t id;
    bugle_name_t name;
    enum role role;
    struct job *job;
    struct host *host;
    uint8_t token[TOKEN_BYTES];
    bool started, attached, exited, reported, stopping;
    int wait_status;

    /* The daemon's side. */
    struct timer door;
    struct endpoint *endpoint;
    struct ring in, out; /* as the client sees them */
    size_t reserved;
    bool in_is_full;

    struct timer wake, act;
    uint64_t deaf_until, exit_at;
    uint32_t actions_left;
    struct peer peers[PEERS], *addressed;
    struct writer orders, reply;
    struct list sends;
    struct entry *log;
    uint32_t log_length, open_requests;

    uint32_t rounds_entered, rounds_done;
    int outcomes[MAX_ROUNDS];
    uint64_t crossed[MAX_JOBS][MAX_HOSTS]; /* how much of its broadcasts has gone to each host */
    bool started_over;
};

enum scenario {
    SCENARIO_QUIET,  /* no faults */
    SCENARIO_PROMPT, /* kills and resets under light traffic, which must not be late */
    SCENARIO_CHAOS,  /* every fault, and clients that do everything */
    SCENARIO_FLOOD   /* 32 senders, a stopped receiver, and a pair that must not be late */
};

enum phase { PHASE_BOOT, PHASE_ACTIVE, PHASE_CALM, PHASE_ENDING };

struct sim {
    uint64_t seed, now;
    struct random random;
    enum scenario scenario;
    enum phase phase;
    uint32_t radix;
    size_t budget_bytes, socket_bytes, largest_message;
    uint64_t grace, latency, bytes_per_us, active_for;
    uint64_t active_at, last_fault_at, faults_end, checked_epoch;

    struct host hosts[MAX_HOSTS];
    struct job jobs[MAX_JOBS];
    struct client *clients; /* the ranks come first, and the owner first of all */
    uint32_t host_count, job_count, rank_count, client_count, stopped_count, most_actions;
};

/* Sums over all seeds, which show that the checks had something to check. */
struct tally {
    uint64_t messages, fences, exits, faults, lost;
    size_t peak_percent; /* of a daemon's budget */
};

extern struct sim sim;
extern struct tally *tally;
extern bool verbose;

static inline uint64_t between(uint64_t low, uint64_t high)
{
    return low + random_next(&sim.random) % (high - low + 1);
}

static inline bool one_in(size_t chances)
{
    return random_one_in(&sim.random, chances);
}

/* Up to `high`, with each order of magnitude as likely as any other. */
static inline uint64_t spread(uint64_t high)
{
    return between(0, high >> between(0, 63 - (uint64_t)__builtin_clzll(high | 1)));
}

/* Nothing is promised to or about the processes of a host that is not. */
static inline bool host_is_live(const struct host *host)
{
    return !host->killed && !host->ending && !host->lost;
}

static inline bool client_is_live(const struct client *client)
{
    return !client->exited && host_is_live(client->host);
}

/* ---- main.c ---- */

void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_seed(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define TRACE(...) (verbose ? print_line(__VA_ARGS__) : (void)0)
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_seed(__VA_ARGS__))
/* For "%u.%d". */
#define NAME(name) (name).job, (int)(name).rank

/* ---- scenario.c ---- */

void scenario_run(uint64_t seed);
void scenario_begin_activity(void);

/* ---- timer.c ---- */

void timer_set(struct timer *timer, uint64_t delay);
/* Leaves a timer that is already set as it is. */
void timer_ensure(struct timer *timer, uint64_t delay);
void timer_cancel(struct timer *timer);
void timers_run_for(uint64_t duration);
void timers_clear(void);

/* ---- heap.c ---- */

/* Counts all allocation against `account`, or nothing if that is NULL. */
void heap_charge(size_t *account);
/* For the simulator's own needs while it is inside a daemon. */
void *own_malloc(size_t size);
void own_free(void *memory);

/* ---- host.c ---- */

void host_start(struct host *host);
/* Fires one of the daemon's timers, and lets the node act on it. */
void host_fire(struct timer *timer);
void host_exit(struct host *host);

/* ---- wire.c ---- */

struct wire;

bool can_exchange(const struct host *a, const struct host *b);
uint64_t wire_delay(const struct host *a, const struct host *b);
void wires_create(void);
void wires_connect(struct host *child, struct host *parent);
/* Breaks the host's link to its parent. */
void wires_reset(struct host *child);
void wires_close_all(const struct host *host);
void wire_send(void *arg, const uint8_t *head, size_t head_length, const uint8_t *body,
               size_t body_length);
size_t wire_backlog(void *arg);
void wire_hang_up(void *arg);

/* ---- dial.c ---- */

void dial_create(struct host *host);
void dial_parent(struct host *host);
void dial_knock(void *root, uint32_t daemon, const char *addresses);

/* ---- faults.c ---- */

void faults_begin(void);

/* ---- port.c ---- */

void port_create(struct client *client);
/* Has the daemon look at the client soon. */
void port_ring_bell(struct client *client);
/* Where `length` more bytes go, or NULL. */
uint8_t *ring_room(struct ring *ring, size_t length);
uint8_t *port_reserve(void *port, size_t length);
void port_commit(void *port, size_t length, bool wake);
void port_evict(void *port);
bool port_enrolled(void *host, uint64_t ticket, struct endpoint *endpoint);

/* ---- client.c ---- */

void client_create(struct client *client);
void client_destroy(struct client *client);
void client_wake(struct client *client);
void client_exit(struct client *client, int wait_status);
/* NULL for a daemon that the client never writes to. */
struct peer *client_peer(struct client *client, bugle_name_t name);

/* ---- send.c ---- */

void send_order(struct client *client, unsigned type, const struct peer *peer);
void send_message(struct client *client, struct peer *peer, size_t length);
/* Empties the writer. The reply goes to take_reply with `kind` and `argument`. */
void send_request(struct client *client, uint32_t daemon, enum control kind, uint32_t argument,
                  struct writer *body);
void sends_advance(struct client *client);
/* Gives up the sends to a peer, or to all if it is NULL. */
void sends_drop(struct client *client, const struct peer *peer);
/* Gives up one message that is partly written, as a timeout does. */
void sends_abandon_one(struct client *client);

/* ---- receive.c ---- */

void receive_some(struct client *client);

/* ---- rank.c ---- */

void rank_act(struct client *rank);
void rank_take_reply(struct client *rank, enum control kind, uint32_t argument, int error,
                     struct reader *result);

/* ---- launch.c ---- */

int shepherd_start(void *host, bugle_name_t name, const uint8_t *token);
void shepherd_stop(void *host, uint32_t job);
void shepherd_kill(struct client *shepherd);
/* These two do whatever is due. */
void shepherd_step(struct client *shepherd);
void owner_step(struct client *owner);
void take_reply(struct client *client, struct reader reply);

/* ---- check.c ---- */

/* The bytes, good for one fragment, from `offset` in a rank's message or value of that number. */
const uint8_t *pattern_at(const struct client *sender, uint64_t number, size_t offset);
void check_frame(const struct host *to, const uint8_t *bytes, size_t length);
void check_arrival(struct client *receiver, struct peer *from, uint64_t tag, size_t length);
void check_acked(const struct client *sender, const struct peer *to);
void check_closed(const struct client *sender, const struct peer *to, int error);
void check_gone(struct client *receiver, struct peer *from, int wait_status);
void check_fence(const struct client *rank, uint32_t round, int error);
void check_host(struct host *host);
void check_host_end(const struct host *host, enum node_end why);

/* These say what is still to happen, or return NULL. */
const char *awaited_for_calm(void);
const char *awaited_for_end(void);

#endif
