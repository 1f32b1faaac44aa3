/* The daemon's loop, and its life from joining to ending. */
#include "daemon/daemon.h"

#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "daemon/clients.h"
#include "daemon/keeper.h"
#include "daemon/knock.h"
#include "daemon/peers.h"
#include "daemon/shepherds.h"
#include "daemon/uplink.h"
#include "oob/address.h"
#include "oob/spin.h"
#include "util/error.h"

enum {
    /* For ranks to end, and the daemons below. Whatever then remains on this host is killed. */
    ENDING_MS = 4 * MS_PER_S,
    TRIM_AFTER_MS = MS_PER_S
};

static const int ending_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct loop {
    struct daemon *daemon;
    struct event *tick, *signals[COUNT_OF(ending_signals)];
    uint64_t started_ns, ticked_ms, tick_ms;
    uint64_t worked_ms; /* roughly when a turn last found work */
    bool trimmed;       /* since then */
    struct spin spin;
};

/* ---- Joining and ending ---- */

static void begin_ending(struct daemon *daemon)
{
    if (daemon->ending)
        return;
    daemon->ending = true;
    daemon->end_by_ns = deadline_after(ENDING_MS);
    shepherds_stop_all(daemon->shepherds);
}

void daemon_fail(struct daemon *daemon)
{
    if (daemon->ending)
        return;
    if (daemon->joined)
        keeper_log(daemon->keeper, "ending: %s", bugle_last_error());
    else
        boot_report(STDOUT_FILENO, BOOT_FAILED, bugle_last_error());
    daemon->exit_status = EXIT_FAILURE;
    begin_ending(daemon);
}

static void on_node_end(void *host, enum node_end why)
{
    struct daemon *daemon = host;
    daemon->children_follow = why == NODE_STOPPED;
    if (why == NODE_STOPPED || why == NODE_DISMISSED) {
        begin_ending(daemon);
        return;
    }
    if (why == NODE_EXPELLED)
        error_describe("the root has declared this daemon lost");
    else
        uplink_describe(daemon->uplink);
    daemon_fail(daemon);
}

static bool is_finished(const struct daemon *daemon)
{
    if (!daemon->ending)
        return false;
    bool waits = shepherds_remain(daemon->shepherds) ||
                 (daemon->children_follow && node_has_children(daemon->node));
    return !waits || clock_ns() >= daemon->end_by_ns;
}

static void on_joined(void *host)
{
    struct daemon *daemon = host;
    daemon->joined = true;
    boot_report(STDOUT_FILENO, BOOT_READY, daemon->rundir.path);
    if (daemon->options.number != ROOT_DAEMON)
        keeper_detach(daemon->keeper);
}

static void on_lifeline(evutil_socket_t fd, short what UNUSED, void *arg)
{
    struct daemon *daemon = arg;
    char order = 0;
    if (read(fd, &order, 1) == 1 && order == BOOT_DETACH)
        keeper_detach(daemon->keeper);
    else
        node_stop(daemon->node);
}

/* The root takes the instance with it. Any other daemon leaves its children to find a new parent.
 */
static void on_signal(evutil_socket_t signal, short what UNUSED, void *arg)
{
    struct daemon *daemon = arg;
    error_describe("signal %d (%s)", signal, strsignal(signal));
    if (daemon->options.number == ROOT_DAEMON)
        node_stop(daemon->node);
    else
        daemon_fail(daemon);
}

static int open_network(struct daemon *daemon, int tcp)
{
    daemon->network = network_create(daemon->base, daemon->key);
    if (!daemon->network) {
        close(tcp);
        return BUGLE_ESYSTEM;
    }
    daemon->peers = peers_create(daemon, tcp);
    return 0;
}

static const char *on_invite(void *host, bool on_loopback, struct writer *invitation)
{
    struct daemon *daemon = host;
    struct invitation terms = {
        daemon->options.instance, daemon->key, daemon->options.background, {0}};
    if (!daemon->network) {
        arc4random_buf(daemon->key, KEY_BYTES);
        free(daemon->addresses);
        daemon->addresses = NULL;
        int tcp = address_listen(on_loopback, &daemon->addresses);
        if (tcp < 0 || open_network(daemon, tcp) < 0)
            return NULL;
    }
    memcpy(terms.settings, daemon->options.settings, sizeof terms.settings);
    write_invitation(invitation, &terms);
    return daemon->addresses;
}

static void on_random(void *host UNUSED, void *bytes, size_t length)
{
    arc4random_buf(bytes, length);
}

static void on_warning(void *host, const char *text)
{
    const struct daemon *daemon = host;
    keeper_log(daemon->keeper, "%s", text);
}

static const struct node_io io = {
    .send = peer_send,
    .backlog = peer_backlog,
    .hang_up = peer_hang_up,
    .reserve = client_reserve,
    .commit = client_commit,
    .set_window = clients_set_window,
    .enrolled = clients_enrolled,
    .evict = client_evict,
    .start_shepherd = shepherd_start,
    .stop_shepherd = shepherd_stop,
    .knock = knock_start,
    .invite = on_invite,
    .joined = on_joined,
    .end = on_node_end,
    .random = on_random,
    .warn = on_warning,
};

/* ---- The loop ---- */

static void advance_clock(struct loop *loop)
{
    uint64_t now_ms = (clock_ns() - loop->started_ns) / NS_PER_MS;
    node_tick(loop->daemon->node, now_ms - loop->ticked_ms);
    loop->ticked_ms = now_ms;
}

static void trim_when_idle(struct loop *loop)
{
    if (loop->trimmed || loop->ticked_ms - loop->worked_ms < TRIM_AFTER_MS)
        return;
    if (loop->daemon->network)
        network_trim(loop->daemon->network);
    malloc_trim(0);
    loop->trimmed = true;
}

static void on_tick(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    struct loop *loop = arg;
    struct daemon *daemon = loop->daemon;
    advance_clock(loop);
    trim_when_idle(loop);
    loop->tick_ms = UINT64_MAX;
    if (!daemon->joined &&
        loop->ticked_ms / MS_PER_S >= daemon->options.settings[SETTING_START_TIMEOUT_S]) {
        uplink_describe(daemon->uplink);
        daemon_fail(daemon);
    }
}

/* All daemons tick together, by the wall clock. A parent then takes its children's heartbeats in
 * one waking, and a computation that spans the hosts is disturbed once and not once for each. */
static uint64_t ms_to_next_multiple(uint64_t period_ms)
{
    enum { EARLY_MS = 10 }; /* a timer may fire this much before the wall clock expects it */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return period_ms + EARLY_MS - ((uint64_t)now.tv_nsec / NS_PER_MS + EARLY_MS) % period_ms;
}

/* Returns whether there was any traffic. */
static bool take_turn(struct loop *loop)
{
    struct daemon *daemon = loop->daemon;
    bool worked = clients_poll(daemon->clients);
    do
        node_flush(daemon->node);
    while (daemon->network && network_flush(daemon->network) && node_can_send(daemon->node));
    clients_wake(daemon->clients);
    uint64_t tick_ms = node_tick_ms(daemon->node);
    if (tick_ms < loop->tick_ms) {
        loop->tick_ms = tick_ms;
        timer_start(loop->tick, ms_to_next_multiple(tick_ms));
    }
    worked |= daemon->routed;
    daemon->routed = false;
    if (worked) {
        loop->worked_ms = loop->ticked_ms;
        loop->trimmed = false;
    }
    return worked;
}

static bool poll_once(struct loop *loop)
{
    event_base_loop(loop->daemon->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    return take_turn(loop);
}

/* Heartbeats and timers are no reason to stay up. Returns the time at which traffic came. */
static uint64_t sleep_until_traffic(struct loop *loop)
{
    struct daemon *daemon = loop->daemon;
    uint64_t woken_ns;
    do {
        bool may_sleep = clients_prepare_to_sleep(daemon->clients) && !is_finished(daemon);
        event_base_loop(daemon->base, EVLOOP_ONCE | (may_sleep ? 0 : EVLOOP_NONBLOCK));
        woken_ns = clock_ns();
    } while (!take_turn(loop) && !is_finished(daemon));
    return woken_ns;
}

static void run(struct loop *loop)
{
    take_turn(loop);
    while (!is_finished(loop->daemon)) {
        bool worked = false;
        spin_begin(&loop->spin, clock_ns());
        while (!worked && spin_again(&loop->spin))
            worked = poll_once(loop);
        spin_end(&loop->spin, worked ? loop->spin.now_ns : sleep_until_traffic(loop));
    }
}

static void watch_signals(struct loop *loop)
{
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        loop->signals[i] =
            must(evsignal_new(loop->daemon->base, ending_signals[i], on_signal, loop->daemon));
        event_add(loop->signals[i], NULL);
    }
}

static struct node *create_node(struct daemon *daemon)
{
    const struct options *options = &daemon->options;
    struct node_config config = {
        .daemon = options->number,
        .radix = options->settings[SETTING_RADIX],
        .slots = options->slots,
        .pid = (uint32_t)getpid(),
        .host = options->host,
        .addresses = daemon->addresses ? daemon->addresses : "",
        .budget_bytes = (size_t)options->settings[SETTING_MEMORY_MIB] * MIB,
        .grace_ms = (uint64_t)options->settings[SETTING_GRACE_S] * MS_PER_S};
    return node_create(&config, &io, daemon);
}

int daemon_run(struct daemon *daemon, int local, int tcp)
{
    struct loop loop = {.daemon = daemon, .started_ns = clock_ns(), .tick_ms = UINT64_MAX};
    daemon->base = event_base_new();
    if (!daemon->base)
        return fail(BUGLE_ESYSTEM, "cannot make an event loop: %m");
    if (tcp >= 0 && open_network(daemon, tcp) < 0)
        return BUGLE_ESYSTEM;
    daemon->node = create_node(daemon);
    daemon->clients = clients_create(daemon, local);
    daemon->knocks = knocks_create();
    daemon->shepherds = shepherds_create(daemon);
    loop.tick = must(evtimer_new(daemon->base, on_tick, &loop));
    watch_signals(&loop);
    struct event *lifeline =
        must(event_new(daemon->base, STDIN_FILENO, EV_READ, on_lifeline, daemon));
    if (daemon->uplink)
        uplink_dial(daemon->uplink);
    else
        event_add(lifeline, NULL);

    run(&loop);

    /* Clients and the parent take their sockets' closing to mean that nothing is left here. */
    shepherds_destroy(daemon->shepherds);
    rundir_remove(&daemon->rundir);
    keeper_stop(daemon->keeper);
    daemon->keeper = NULL;
    node_destroy(daemon->node);
    clients_destroy(daemon->clients);
    peers_destroy(daemon->peers);
    knocks_destroy(daemon->knocks);
    event_free(lifeline);
    event_free(loop.tick);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        event_free(loop.signals[i]);
    return 0;
}
