/* One seed: makes up a world, and takes it through boot, activity, calm and the jobs' end. */
#include "test/sim/sim.h"

#include "util/memory.h"

enum { FLOODERS = 32, MIXED_JOB_MAX_RANKS = 12 };

#define CHOOSE(...)                                                                                \
    ((const uint64_t[]){__VA_ARGS__}[between(0, COUNT_OF(((const uint64_t[]){__VA_ARGS__})) - 1)])

static void choose_settings(void)
{
    sim.scenario = one_in(40)
                       ? SCENARIO_FLOOD
                       : CHOOSE(SCENARIO_QUIET, SCENARIO_PROMPT, SCENARIO_PROMPT, SCENARIO_CHAOS,
                                SCENARIO_CHAOS, SCENARIO_CHAOS, SCENARIO_CHAOS, SCENARIO_CHAOS);
    sim.host_count = (uint32_t)between(3, one_in(6) ? MAX_HOSTS : 8);
    sim.radix = (uint32_t)between(1, 4);
    sim.budget_bytes = CHOOSE(4 * MIB, 64 * MIB);
    sim.largest_message = CHOOSE(4 * KIB, 40 * KIB, 40 * KIB, 300 * KIB);
    sim.socket_bytes = CHOOSE(4 * KIB, 64 * KIB, MIB);
    sim.grace = one_in(16) ? 60 * SECOND : 20 * SECOND;
    sim.latency = CHOOSE(20, 200, 2 * MS);
    sim.bytes_per_us = CHOOSE(100, 1000);
    sim.active_for = CHOOSE(20 * MS, 300 * MS, 2 * SECOND, 5 * SECOND);
    sim.most_actions = (uint32_t)CHOOSE(8, 30, 100);
    sim.stopped_count = (uint32_t)CHOOSE(1, 1, 6);
    if (sim.scenario == SCENARIO_CHAOS && one_in(2))
        sim.budget_bytes = CHOOSE(128 * KIB, MIB); /* less than bugled allows, to be full often */
    if (sim.scenario == SCENARIO_QUIET)
        sim.budget_bytes = 64 * MIB; /* what is refused for want of memory is sent again */
    if (sim.scenario == SCENARIO_PROMPT)
        sim.largest_message = 4 * KIB;
    if (sim.scenario == SCENARIO_FLOOD)
        sim.active_for = 2 * SECOND;
}

static struct client *add_client(struct job *job, bugle_name_t name, uint32_t host, enum role role)
{
    struct client *client = &sim.clients[sim.client_count];
    client->id = sim.client_count++;
    client->name = name;
    client->role = role;
    client->job = job;
    client->host = &sim.hosts[host];
    client->actions_left = (uint32_t)between(0, sim.most_actions);
    client->exit_at = UINT64_MAX;
    return client;
}

static enum role role_of(const struct job *job, uint32_t rank)
{
    if (job == sim.jobs)
        return ROLE_OWNER;
    if (sim.scenario != SCENARIO_FLOOD)
        return ROLE_MIXED;
    if (rank < sim.stopped_count)
        return ROLE_STOPPED;
    return rank == sim.stopped_count || rank == job->size - 1 ? ROLE_PINGER : ROLE_FLOODER;
}

static void add_job(uint32_t size)
{
    struct job *job = &sim.jobs[sim.job_count];
    bool is_owner = sim.job_count++ == 0;
    *job = (struct job){.number = sim.job_count, .size = size, .submitted = is_owner};
    job->ranks = &sim.clients[sim.client_count];
    job->flags = one_in(8) ? 0 : JOB_KEEP_GOING;
    job->eager = one_in(4);
    if (!is_owner && sim.scenario != SCENARIO_FLOOD)
        job->rounds = job->eager ? MAX_ROUNDS : (uint32_t)between(0, 3);
    uint64_t lowest = is_owner || one_in(2) ? 0 : between(0, sim.host_count - 1);
    for (uint32_t i = 0; i < size; i++)
        job->slots[is_owner && !one_in(3) ? ROOT_DAEMON : between(lowest, sim.host_count - 1)]++;
    for (uint32_t host = 0, rank = 0; host < sim.host_count; host++)
        for (uint32_t i = 0; i < job->slots[host]; i++, rank++)
            add_client(job, (bugle_name_t){job->number, rank}, host, role_of(job, rank));
}

static void add_shepherds(struct job *job)
{
    bugle_name_t name = {job->number | SHEPHERD_BIT, 0};
    for (uint32_t host = 0; host < sim.host_count; host++)
        if (job->slots[host]) {
            job->shepherds[host] = add_client(job, name, host, ROLE_SHEPHERD);
            name.rank++;
        }
}

static void create_world(void)
{
    static struct client clients[MAX_CLIENTS];
    memset(clients, 0, sizeof clients);
    sim.clients = clients;
    wires_create();
    for (uint32_t i = 0; i < sim.host_count; i++) {
        sim.hosts[i].number = i;
        host_start(&sim.hosts[i]);
    }
    add_job(1);
    add_job(sim.scenario == SCENARIO_FLOOD ? sim.stopped_count + 2 + FLOODERS
                                           : (uint32_t)between(2, MIXED_JOB_MAX_RANKS));
    if (sim.scenario != SCENARIO_FLOOD && one_in(2))
        add_job((uint32_t)between(1, 4));
    sim.rank_count = sim.client_count;
    for (uint32_t i = 1; i < sim.job_count; i++)
        add_shepherds(&sim.jobs[i]);
    for (uint32_t i = 0; i < sim.client_count; i++)
        client_create(&clients[i]);
}

static void plan_exits(struct job *job)
{
    size_t chances = job == sim.jobs ? 20 : CHOOSE(1, 4, 4, 20);
    for (uint32_t i = 0; i < job->size; i++)
        if (one_in(chances))
            job->ranks[i].exit_at = sim.now + between(0, sim.active_for);
}

void scenario_begin_activity(void)
{
    sim.phase = PHASE_ACTIVE;
    sim.active_at = sim.now;
    if (sim.scenario == SCENARIO_FLOOD)
        return;
    for (uint32_t i = 0; i < sim.job_count; i++)
        plan_exits(&sim.jobs[i]);
    timer_set(&sim.clients[0].act, 0);
    if (sim.scenario != SCENARIO_QUIET)
        faults_begin();
}

static const char *awaited_for_boot(void)
{
    for (uint32_t i = 0; i < sim.host_count; i++)
        if (!sim.hosts[i].joined)
            return "a daemon has not joined";
    return NULL;
}

static const char *awaited_for_activity(void)
{
    return sim.phase == PHASE_BOOT ? "the jobs have not been submitted" : NULL;
}

static void run_until(const char *(*awaited)(void), uint64_t patience)
{
    uint64_t start = sim.now;
    const char *what;
    for (uint64_t step = MS; (what = awaited()); step = MIN(step * 2, SECOND)) {
        REQUIRE(sim.now < MAX(start, sim.faults_end) + patience, "no progress: %s", what);
        timers_run_for(step);
    }
}

static void enter_phase(enum phase phase)
{
    TRACE("phase %d begins", phase);
    sim.phase = phase;
    for (struct client *rank = sim.clients; rank < sim.clients + sim.rank_count; rank++)
        if (rank->started)
            timer_set(&rank->act, spread(10 * MS));
}

void scenario_run(uint64_t seed)
{
    sim = (struct sim){.seed = seed, .random = {seed}};
    choose_settings();
    TRACE("scenario %d: %u hosts, radix %u, budget %zu KiB, grace %zu s", sim.scenario,
          sim.host_count, sim.radix, sim.budget_bytes / KIB, (size_t)(sim.grace / SECOND));
    create_world();
    run_until(awaited_for_boot, 10 * SECOND);
    port_ring_bell(&sim.clients[0]);
    run_until(awaited_for_activity, SECOND);
    timers_run_for(MAX(sim.active_at + sim.active_for, sim.now) - sim.now);
    enter_phase(PHASE_CALM);
    run_until(awaited_for_calm, sim.grace + (20 + 3 * sim.host_count) * SECOND);
    enter_phase(PHASE_ENDING);
    run_until(awaited_for_end, sim.grace + (20 + 3 * sim.host_count) * SECOND);
    for (uint32_t i = 0; i < sim.host_count; i++)
        host_exit(&sim.hosts[i]);
    timers_clear();
    for (uint32_t i = 0; i < sim.client_count; i++)
        client_destroy(&sim.clients[i]);
}
