/* The owner, which submits the jobs and waits for them, and the shepherds that start the ranks. */
#include "rml/layout.h"
#include "test/sim/sim.h"

#include <signal.h>
#include <sys/wait.h>

/* ---- Shepherds ---- */

static struct client *shepherd_of(const struct host *host, uint32_t job)
{
    job &= ~SHEPHERD_BIT;
    struct client *shepherd =
        job <= sim.job_count ? sim.jobs[job - 1].shepherds[host->number] : NULL;
    REQUIRE(shepherd, "job %u has no place on %s", job, host->name);
    return shepherd;
}

int shepherd_start(void *host, bugle_name_t name, const uint8_t *token)
{
    struct client *shepherd = shepherd_of(host, name.job);
    REQUIRE(!shepherd->started, "shepherd %u.%d is started twice", NAME(name));
    shepherd->started = true;
    memcpy(shepherd->token, token, TOKEN_BYTES);
    timer_set(&shepherd->door, spread(20 * MS));
    return 0;
}

void shepherd_stop(void *host, uint32_t job)
{
    struct client *shepherd = shepherd_of(host, job);
    shepherd->stopping = true;
    client_wake(shepherd);
}

static void kill_ranks(struct client *shepherd, int signal)
{
    struct job *job = shepherd->job;
    for (struct client *rank = job->ranks; rank < job->ranks + job->size; rank++)
        if (rank->host == shepherd->host)
            client_exit(rank, W_EXITCODE(0, signal));
}

void shepherd_kill(struct client *shepherd)
{
    if (!shepherd->started)
        return;
    kill_ranks(shepherd, SIGKILL);
    client_exit(shepherd, W_EXITCODE(0, SIGKILL));
}

static void start_ranks(struct client *shepherd, struct reader *assignment)
{
    read_name(assignment);
    struct layout layout;
    read_layout(assignment, &layout);
    REQUIRE(layout.size == shepherd->job->size, "a job has the wrong size");
    layout_clear(&layout);
    read_string(assignment);
    for (uint32_t count = read_u32(assignment); count; count--) {
        bugle_name_t name = {shepherd->job->number, read_u32(assignment)};
        struct client *rank = client_peer(shepherd, name)->rank;
        const uint8_t *token = read_raw(assignment, TOKEN_BYTES);
        REQUIRE(token && rank->host == shepherd->host, "%u.%d is misplaced", NAME(name));
        memcpy(rank->token, token, TOKEN_BYTES);
        rank->started = true;
        bool is_late = sim.scenario == SCENARIO_CHAOS && one_in(4);
        timer_set(&rank->door, is_late ? between(0, sim.active_for) : spread(5 * MS));
        timer_set(&rank->act, spread(20 * MS));
    }
}

static void report_exit(struct client *shepherd, struct client *rank)
{
    struct writer body = {0};
    write_u32(&body, rank->name.rank);
    write_int(&body, rank->wait_status);
    write_string(&body, "it failed");
    send_request(shepherd, shepherd->host->number, REQUEST_RANK_EXITED, 0, &body);
    rank->reported = true;
}

void shepherd_step(struct client *shepherd)
{
    struct job *job = shepherd->job;
    bool is_needed = false;
    if (!shepherd->attached)
        return;
    if (!shepherd->reported)
        send_request(shepherd, shepherd->host->number, REQUEST_ASSIGNMENT, 0, &(struct writer){0});
    shepherd->reported = true;
    if (shepherd->open_requests)
        return;
    if (shepherd->stopping)
        kill_ranks(shepherd, SIGTERM);
    for (struct client *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        if (rank->host == shepherd->host && rank->exited && !rank->reported)
            report_exit(shepherd, rank);
        is_needed |= rank->host == shepherd->host && !rank->exited;
    }
    sends_advance(shepherd);
    if (!is_needed && list_is_empty(&shepherd->sends))
        client_exit(shepherd, 0);
}

/* ---- The owner ---- */

static void submit(struct client *owner, uint32_t index)
{
    const struct job *job = &sim.jobs[index];
    struct writer body = {0};
    uint32_t hosts = 0;
    for (uint32_t i = 0; i < sim.host_count; i++)
        hosts += job->slots[i] > 0;
    write_string(&body, "");
    write_u32(&body, job->flags);
    write_u32(&body, job->size);
    write_u32(&body, hosts);
    for (uint32_t i = 0; i < sim.host_count; i++)
        if (job->slots[i]) {
            write_string(&body, sim.hosts[i].name);
            write_u32(&body, job->slots[i]);
        }
    send_request(owner, ROOT_DAEMON, REQUEST_SUBMIT, index, &body);
}

void owner_step(struct client *owner)
{
    for (uint32_t i = 1; !owner->started && i < sim.job_count; i++)
        submit(owner, i);
    owner->started = true;
    if (sim.phase == PHASE_ENDING && !owner->open_requests)
        client_exit(owner, 0);
}

static void take_submitted(struct client *owner, uint32_t index, struct reader *result)
{
    struct job *job = &sim.jobs[index];
    struct writer body = {0};
    REQUIRE(read_u32(result) == job->number, "job %u has been given another number", job->number);
    job->submitted = true;
    write_u32(&body, job->number);
    write_u32(&body, true); /* it waits */
    send_request(owner, ROOT_DAEMON, REQUEST_WAIT, index, &body);
    if (index == sim.job_count - 1)
        scenario_begin_activity();
}

static void take_outcome(const struct job *job, struct reader *failure)
{
    bool has_failed = false, may_have_failed = false;
    REQUIRE(read_u32(failure), "the owner of job %u is not known as such", job->number);
    for (const struct client *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        REQUIRE(!client_is_live(rank), "job %u is said to be over, but rank %u lives", job->number,
                rank->name.rank);
        has_failed |= rank->wait_status != 0;
        may_have_failed |= !host_is_live(rank->host);
    }
    REQUIRE(may_have_failed || has_failed == (read_int(failure) != 0),
            "job %u has the wrong outcome", job->number);
}

void take_reply(struct client *client, struct reader reply)
{
    enum control kind = (enum control)read_u32(&reply);
    uint32_t argument = read_u32(&reply);
    int error = read_int(&reply);
    TRACE("%u.%d has the reply to request %u (%u): %s", NAME(client->name), kind, argument,
          error ? (const char *)reply.next : "done");
    REQUIRE(client->open_requests > 0, "%u.%d gets a reply too many", NAME(client->name));
    client->open_requests--;
    if (kind != REQUEST_ASSIGNMENT && kind != REQUEST_SUBMIT && kind != REQUEST_WAIT)
        rank_take_reply(client, kind, argument, error, &reply);
    else if (error)
        fail_seed("request %u fails: %s", kind, (const char *)reply.next);
    else if (kind == REQUEST_ASSIGNMENT)
        start_ranks(client, &reply);
    else if (kind == REQUEST_SUBMIT)
        take_submitted(client, argument, &reply);
    else
        take_outcome(&sim.jobs[argument], &reply);
}
