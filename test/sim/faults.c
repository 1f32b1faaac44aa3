/* What goes wrong. Faults come in bursts, so that many strike while the tree heals. */
#include "test/sim/sim.h"

#include "rml/tree.h"

enum { MAX_FAULTS = 8 };

/* The most that it takes to find a parent, beside the turn that each silent ancestor gets. */
#define REDIAL (3 * SECOND)
#define ANCESTOR_TURN (250 * MS)

static struct timer next_fault;
static uint64_t faults_left;
static struct host *last_victim;

static struct host *choose_victim(void)
{
    if (last_victim && last_victim->number != ROOT_DAEMON && one_in(3))
        return &sim.hosts[preferred_parent(last_victim->number, sim.radix)];
    if (last_victim && one_in(4))
        return last_victim;
    /* Low numbers are the relays. */
    return &sim.hosts[between(0, between(1, sim.host_count - 1))];
}

static void kill_daemon(struct host *host)
{
    if (host->number == ROOT_DAEMON)
        return;
    TRACE("fault: %s is killed", host->name);
    host->killed = true;
    host_exit(host);
}

static void reset_link(struct host *host)
{
    TRACE("fault: the uplink of %s is reset", host->name);
    wires_reset(host);
}

/* Notes the daemons that may rightly be lost, if the host is out until `end`. */
static void excuse(const struct host *host, uint64_t end)
{
    for (struct host *other = sim.hosts + 1; other < sim.hosts + sim.host_count; other++)
        if (other == host || host->number == ROOT_DAEMON)
            other->outage_is_fatal |=
                end + REDIAL + other->route_count * ANCESTOR_TURN > sim.active_at + sim.grace;
}

/* Returns when an outage that starts now ends: mostly soon, or else near the grace or past it. */
static uint64_t plan_outage(struct host *host, const char *what)
{
    uint64_t end = sim.now + (one_in(2) ? spread(8 * SECOND) : between(2 * SECOND, 8 * SECOND));
    if (one_in(host->number == ROOT_DAEMON ? 16 : 4))
        end = sim.now + between(sim.grace - 8 * SECOND, sim.grace + 8 * SECOND);
    TRACE("fault: %s is %s for %zu ms", host->name, what, (size_t)((end - sim.now) / MS));
    sim.faults_end = MAX(sim.faults_end, end);
    excuse(host, end);
    return end;
}

static void extend(uint64_t *until, uint64_t end)
{
    *until = MAX(*until, end);
}

static void silence(struct host *host)
{
    uint64_t end = plan_outage(host, "silent");
    extend(&host->mute, end);
    extend(&host->deaf, end);
}

static void lose_one_way(struct host *host)
{
    if (one_in(2))
        extend(&host->mute, plan_outage(host, "mute"));
    else
        extend(&host->deaf, plan_outage(host, "deaf"));
}

static void suspend(struct host *host)
{
    extend(&host->suspended, plan_outage(host, "suspended"));
    host->was_suspended = true;
}

/* While nothing runs, nothing changes but the clocks. The hosts do not all wake at once. */
static void suspend_all(struct host *victim UNUSED)
{
    uint64_t jump_ms = between(1, 3 * sim.grace / MS);
    TRACE("fault: all are suspended for %zu ms", (size_t)jump_ms);
    for (struct host *host = sim.hosts; host < sim.hosts + sim.host_count; host++) {
        host->clock_jump_ms += jump_ms;
        extend(&host->suspended, sim.now + spread(100 * MS));
    }
}

static void slow_down(struct host *host)
{
    extend(&host->slow, sim.now + between(10 * MS, 4 * SECOND));
    extend(&sim.faults_end, host->slow);
    TRACE("fault: %s is slow for %zu ms", host->name, (size_t)((host->slow - sim.now) / MS));
}

static void kill_shepherd(struct host *host)
{
    struct client *shepherd = sim.jobs[between(1, sim.job_count - 1)].shepherds[host->number];
    if (shepherd)
        shepherd_kill(shepherd);
}

static void plan_next(struct timer *timer)
{
    uint64_t delay = one_in(2) ? spread(20 * MS) : between(0, sim.active_for / 3);
    /* Some faults wait for the end of a long outage, and may then prolong it. */
    if (sim.faults_end > sim.now + sim.grace / 2 && one_in(3)) {
        delay = sim.faults_end - sim.now - between(0, 3 * SECOND);
        for (struct host *host = sim.hosts; host < sim.hosts + sim.host_count; host++)
            if (MAX(MAX(host->mute, host->deaf), host->suspended) > sim.now + sim.grace / 4)
                excuse(host, UINT32_MAX * SECOND);
    } else if (sim.phase == PHASE_ACTIVE && sim.now + delay > sim.active_at + sim.active_for) {
        return;
    }
    sim.faults_end = MAX(sim.faults_end, sim.now + delay + 1);
    timer_set(timer, delay);
}

static void on_fault(struct timer *timer)
{
    enum { ABRUPT_FAULTS = 3 };
    static void (*const faults[])(struct host *) = {kill_daemon, reset_link,   reset_link,
                                                    silence,     lose_one_way, suspend,
                                                    suspend_all, slow_down,    kill_shepherd};
    size_t choices = sim.scenario == SCENARIO_CHAOS ? COUNT_OF(faults) : ABRUPT_FAULTS;
    last_victim = choose_victim();
    faults[between(0, choices - 1)](last_victim);
    sim.last_fault_at = sim.now;
    tally->faults++;
    if (--faults_left)
        plan_next(timer);
}

void faults_begin(void)
{
    next_fault = (struct timer){.fire = on_fault};
    last_victim = NULL;
    faults_left = between(1, MAX_FAULTS);
    timer_set(&next_fault, one_in(4) ? spread(10 * MS) : between(0, sim.active_for / 2));
}
