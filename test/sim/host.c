/* A daemon's loop around its node, as in daemon/daemon.c. */
#include "test/sim/sim.h"

#include <stdio.h>

static void on_window(void *host, uint32_t bytes)
{
    ((struct host *)host)->window_bytes = bytes;
}

static void on_joined(void *host)
{
    ((struct host *)host)->joined = true;
}

static void on_end(void *arg, enum node_end why)
{
    struct host *host = arg;
    TRACE("%s ends, for reason %d", host->name, why);
    check_host_end(host, why);
    host->ending = true;
    timer_set(&host->exit, spread(SECOND));
}

static void on_random(void *host UNUSED, void *bytes, size_t length)
{
    random_fill(&sim.random, bytes, length);
}

static void on_warning(void *arg, const char *text)
{
    const struct host *host = arg;
    REQUIRE(!strstr(text, "malformed"), "%s says: %s", host->name, text);
    TRACE("%s says: %s", host->name, text);
}

static const struct node_io io = {
    .send = wire_send,
    .backlog = wire_backlog,
    .hang_up = wire_hang_up,
    .reserve = port_reserve,
    .commit = port_commit,
    .set_window = on_window,
    .enrolled = port_enrolled,
    .evict = port_evict,
    .start_shepherd = shepherd_start,
    .stop_shepherd = shepherd_stop,
    .knock = dial_knock,
    .joined = on_joined,
    .end = on_end,
    .random = on_random,
    .warn = on_warning,
};

static void on_tick(struct timer *timer)
{
    struct host *host = timer->host;
    node_tick(host->node, sim.now / MS - host->ticked_at / MS + host->clock_jump_ms);
    host->ticked_at = sim.now;
    host->clock_jump_ms = 0;
    host->tick_ms = UINT64_MAX;
}

static void on_turn(struct timer *timer)
{
    struct host *host = timer->host;
    check_host(host);
    node_flush(host->node);
    check_host(host);
    uint64_t tick_ms = node_tick_ms(host->node);
    if (tick_ms < host->tick_ms) {
        host->tick_ms = tick_ms;
        timer_set(&host->tick, tick_ms * MS + between(0, MS));
    }
}

static void on_exit_due(struct timer *timer)
{
    host_exit(OWNER(timer, struct host, exit));
}

void host_start(struct host *host)
{
    snprintf(host->name, sizeof host->name, "n%u", host->number);
    struct node_config config = {.daemon = host->number,
                                 .radix = sim.radix,
                                 .slots = 1,
                                 .host = host->name,
                                 .addresses = host->name,
                                 .budget_bytes = sim.budget_bytes,
                                 .grace_ms = sim.grace / MS};
    host->tick = (struct timer){.fire = on_tick, .host = host};
    host->turn = (struct timer){.fire = on_turn, .host = host};
    host->exit = (struct timer){.fire = on_exit_due};
    host->tick_ms = UINT64_MAX;
    heap_charge(&host->heap_bytes);
    host->node = node_create(&config, &io, host);
    heap_charge(NULL);
    timer_set(&host->turn, 0);
    dial_create(host);
}

void host_fire(struct timer *timer)
{
    struct host *host = timer->host;
    if (!host->node)
        return;
    if (host->suspended > sim.now) {
        timer_set(timer, host->suspended - sim.now + between(0, 100));
        return;
    }
    bool is_turn = timer == &host->turn;
    heap_charge(&host->heap_bytes);
    timer->fire(timer);
    /* Now and then more input joins the batch before the flush. */
    if (!is_turn && one_in(4))
        timer_ensure(&host->turn, between(0, 100));
    else if (!is_turn)
        on_turn(&host->turn);
    heap_charge(NULL);
}

void host_exit(struct host *host)
{
    if (!host->node)
        return;
    heap_charge(&host->heap_bytes);
    node_destroy(host->node);
    heap_charge(NULL);
    host->node = NULL;
    REQUIRE(host->heap_bytes == 0, "%s has leaked %zu bytes", host->name, host->heap_bytes);
    wires_close_all(host);
}
