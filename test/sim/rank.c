/* What a rank does with its time. */
#include "test/sim/sim.h"

#include <sys/wait.h>

enum { LIGHT_MESSAGE_BYTES = 2 * KIB, FLOOD_MESSAGE_BYTES = 200 * KIB, VALUES_CHECKED = 6 };

static bool is_unruly(void)
{
    return sim.scenario == SCENARIO_CHAOS;
}

/* Most traffic goes to a few ranks, so that their queues fill. */
static struct peer *choose_rank(struct client *rank)
{
    uint64_t last = sim.rank_count - 1;
    return &rank->peers[one_in(2) ? between(0, last) : last - spread(last)];
}

static void send_some(struct client *rank)
{
    struct peer *peer = choose_rank(rank);
    if (one_in(4))
        peer = client_peer(rank, all_ranks(peer->job->number));
    bool is_heavy = one_in(8);
    for (uint64_t count = 1 + spread(4); count && peer->job->submitted; count--)
        send_message(rank, peer,
                     is_heavy ? between(0, sim.largest_message) : spread(LIGHT_MESSAGE_BYTES));
}

static void watch(struct client *rank)
{
    struct peer *peer = choose_rank(rank);
    if (peer->watched || peer->rank == rank || !peer->job->submitted)
        return;
    peer->watched = true;
    send_order(rank, ORDER_WATCH, peer);
}

static void set_held(struct client *rank, struct peer *peer, bool held)
{
    if (peer->held != held)
        send_order(rank, held ? ORDER_HOLD : ORDER_RESUME, peer);
    peer->held = held;
}

static void hold_or_resume(struct client *rank)
{
    struct peer *peer = choose_rank(rank);
    if (is_unruly())
        set_held(rank, peer, !peer->held);
}

static void stop_reading(struct client *rank)
{
    if (is_unruly())
        rank->deaf_until = sim.now + spread(sim.active_for);
}

static void ping(struct client *rank)
{
    struct peer *peer = choose_rank(rank);
    struct writer body = {0};
    /* A request that is forwarded to a daemon that then dies ends only by its timeout. */
    if (sim.scenario != SCENARIO_QUIET || !peer->job->submitted)
        return;
    write_name(&body, peer->name);
    send_request(rank, rank->host->number, REQUEST_PING, peer->rank->id, &body);
}

/* ---- Fences ---- */

static size_t value_length(const struct client *owner, uint32_t round)
{
    size_t hash = load32(pattern_at(owner, round, sim.seed % KIB));
    return hash % 16 ? hash % 100 : hash % (20 * KIB);
}

static void write_key(struct writer *body, uint32_t round)
{
    write_string(body, (char[]){(char)('a' + round), '\0'});
}

static void enter_fence(struct client *rank)
{
    uint32_t round = rank->rounds_entered;
    struct writer puts = {0};
    if (round > rank->rounds_done || round == rank->job->rounds)
        return;
    rank->rounds_entered++;
    write_key(&puts, round);
    write_bytes(&puts, pattern_at(rank, round, 0), value_length(rank, round));
    send_request(rank, rank->host->number, REQUEST_FENCE, round, &puts);
}

/* A rank that still lives was in the round, and its value is there whatever the outcome. */
static void get_values(struct client *rank, uint32_t round)
{
    const struct job *job = rank->job;
    uint64_t first = between(0, job->size - 1);
    for (uint32_t i = 0; i < MIN(job->size, VALUES_CHECKED); i++) {
        const struct client *owner = &job->ranks[(first + i) % job->size];
        struct writer body = {0};
        if (!client_is_live(owner))
            continue;
        write_name(&body, owner->name);
        write_key(&body, round);
        send_request(rank, rank->host->number, REQUEST_GET, owner->id * MAX_ROUNDS + round, &body);
    }
}

void rank_take_reply(struct client *rank, enum control kind, uint32_t argument, int error,
                     struct reader *result)
{
    if (kind == REQUEST_FENCE) {
        check_fence(rank, argument, error);
        rank->outcomes[rank->rounds_done++] = error;
        if (!error)
            get_values(rank, argument);
        if (sim.phase == PHASE_CALM || rank->job->eager)
            enter_fence(rank);
    } else if (kind == REQUEST_GET) {
        const struct client *owner = &sim.clients[argument / MAX_ROUNDS];
        uint32_t round = argument % MAX_ROUNDS;
        REQUIRE(!error && result->left == value_length(owner, round) &&
                    memcmp(result->next, pattern_at(owner, round, 0), result->left) == 0,
                "%u.%d lacks what %u.%d put in round %u", NAME(rank->name), NAME(owner->name),
                round);
    } else {
        REQUIRE(!error || !client_is_live(&sim.clients[argument]),
                "%u.%d fails to ping a live rank", NAME(rank->name));
    }
}

/* ---- Roles ---- */

static void act_at_random(struct client *rank)
{
    static void (*const actions[])(struct client *) = {
        send_some,   send_some, send_some,      send_some,    send_some,        watch,
        enter_fence, ping,      hold_or_resume, stop_reading, sends_abandon_one};
    if (rank->job->eager)
        enter_fence(rank);
    if (rank->actions_left) {
        rank->actions_left--;
        actions[between(0, COUNT_OF(actions) - 1)](rank);
    }
    /* With no pause after the last sends, which may thus be cut short. */
    if (sim.now >= rank->exit_at) {
        sends_advance(rank);
        client_exit(rank, W_EXITCODE((int)between(0, 2), 0));
    }
    uint64_t pause = one_in(2) ? spread(MS) : between(0, sim.active_for * 4 / sim.most_actions);
    timer_set(&rank->act, pause);
}

static void calm_down(struct client *rank)
{
    rank->deaf_until = 0;
    for (uint32_t i = 0; i < sim.rank_count; i++)
        set_held(rank, &rank->peers[i], false);
    enter_fence(rank);
}

static void be_active(struct client *rank)
{
    struct client *ranks = rank->job->ranks;
    if (rank->role == ROLE_STOPPED) {
        rank->deaf_until = UINT64_MAX;
    } else if (rank->role == ROLE_FLOODER) {
        if (list_is_empty(&rank->sends))
            send_message(rank, &rank->peers[ranks[rank->id % sim.stopped_count].id],
                         between(0, FLOOD_MESSAGE_BYTES));
    } else if (rank->role == ROLE_PINGER) {
        uint32_t other = sim.stopped_count + rank->job->size - 1 - rank->name.rank;
        send_message(rank, &rank->peers[ranks[other].id], spread(64 * KIB));
        timer_set(&rank->act, between(0, 100 * MS));
    } else {
        act_at_random(rank);
    }
}

void rank_act(struct client *rank)
{
    if (sim.phase == PHASE_ENDING && rank->role != ROLE_OWNER)
        client_exit(rank, 0);
    else if (!rank->attached || sim.phase == PHASE_BOOT)
        timer_set(&rank->act, MS + spread(sim.active_for / 8));
    else if (sim.phase == PHASE_ACTIVE)
        be_active(rank);
    else
        calm_down(rank);
    if (rank->attached && rank->role != ROLE_FLOODER)
        client_wake(rank);
    else if (rank->attached && !rank->exited)
        sends_advance(rank);
}
