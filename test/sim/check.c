/* The promises, checked against what the simulator knows to have happened. */
#include "test/sim/sim.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

#include "test/sim/inspect.h"

enum {
    PATTERN_STARTS = 8191,
    PATTERN_BYTES = PATTERN_STARTS + 2 * RECORD_MAX_BYTES,
    SMALLEST_REAL_BUDGET_BYTES = 4 * MIB
};

const uint8_t *pattern_at(const struct client *sender, uint64_t number, size_t offset)
{
    static uint8_t pattern[PATTERN_BYTES];
    static struct random random;
    if (!random.state)
        random_fill(&random, pattern, sizeof pattern);
    return pattern + (sender->id * 131 + number * 17 + offset) % PATTERN_STARTS;
}

static bool job_is_live(const struct job *job)
{
    for (uint32_t i = 0; i < job->size; i++)
        if (client_is_live(&job->ranks[i]))
            return true;
    return false;
}

/* ---- Messages ---- */

static bool reaches(const struct peer *to, const struct client *receiver)
{
    return to->rank ? to->rank == receiver : to->job == receiver->job;
}

/* The next message that the receiver should get from that rank, or NULL. */
static const struct entry *next_due(const struct client *receiver, const struct peer *from)
{
    for (uint32_t i = from->next; i < from->rank->log_length; i++) {
        const struct entry *entry = &from->rank->log[i];
        if (entry->state != ENTRY_DROPPED && reaches(entry->to, receiver))
            return entry;
    }
    return NULL;
}

/* The same, if it must still come. A daemon's death may take what was not acknowledged. */
static const struct entry *next_owed(const struct client *receiver, const struct peer *from)
{
    const struct entry *entry = next_due(receiver, from);
    if (!entry || host_is_live(from->rank->host))
        return entry;
    return entry->state == ENTRY_WRITTEN && entry->end <= entry->to->acked ? entry : NULL;
}

void check_arrival(struct client *receiver, struct peer *from, uint64_t tag, size_t length)
{
    const struct entry *entry = next_due(receiver, from);
    ptrdiff_t due = entry ? entry - from->rank->log : -1;
    TRACE("%u.%d gets message %zu from %u.%d", NAME(receiver->name), (size_t)tag, NAME(from->name));
    REQUIRE(entry && (uint64_t)due == tag && entry->length == length,
            "%u.%d gets message %zu from %u.%d, where %td is due", NAME(receiver->name),
            (size_t)tag, NAME(from->name), due);
    from->next = (uint32_t)tag + 1;
    tally->messages++;
    bool is_timed = sim.scenario == SCENARIO_PROMPT || receiver->role == ROLE_PINGER;
    uint64_t delay = sim.now - MAX(entry->posted_at, sim.last_fault_at);
    REQUIRE(!is_timed || delay <= SECOND, "message %zu from %u.%d reaches %u.%d after %zu ms",
            (size_t)tag, NAME(from->name), NAME(receiver->name), (size_t)(delay / MS));
}

void check_acked(const struct client *sender, const struct peer *to)
{
    REQUIRE(to->acked <= to->written, "%u.%d has more acknowledged than it wrote to %u.%d",
            NAME(sender->name), NAME(to->name));
    for (const struct client *rank = sim.clients; rank < sim.clients + sim.rank_count; rank++)
        if (reaches(to, rank) && client_is_live(rank))
            REQUIRE(to->acked <= inspect_received(rank->host->node, sender->name, to->name),
                    "%u.%d has more acknowledged than the daemon of %u.%d has taken",
                    NAME(sender->name), NAME(rank->name));
}

void check_closed(const struct client *sender, const struct peer *to, int error)
{
    bool lives = to->rank ? client_is_live(to->rank) : !to->job || job_is_live(to->job);
    REQUIRE(!lives && error == BUGLE_EPEERLOST, "%u.%d is wrongly told of %u.%d: %s",
            NAME(sender->name), NAME(to->name), bugle_strerror(error));
}

/* The status is unknown without a shepherd or a host, and a guess if the shepherd was killed. */
static bool is_plausible_status(const struct client *rank, int wait_status)
{
    const struct client *shepherd = rank->job->shepherds[rank->host->number];
    if (!shepherd || wait_status == STATUS_UNKNOWN)
        return wait_status == STATUS_UNKNOWN &&
               (!shepherd || !host_is_live(rank->host) || !job_is_live(rank->job));
    return wait_status == rank->wait_status ||
           (shepherd->wait_status && wait_status == W_EXITCODE(0, SIGKILL));
}

void check_gone(struct client *receiver, struct peer *from, int wait_status)
{
    if (from->gone)
        return;
    from->gone = true;
    tally->exits++;
    REQUIRE(!client_is_live(from->rank), "%u.%d is told that %u.%d has ended, but it lives",
            NAME(receiver->name), NAME(from->name));
    REQUIRE(!next_owed(receiver, from), "%u.%d hears of the end of %u.%d before its message %td",
            NAME(receiver->name), NAME(from->name), next_owed(receiver, from) - from->rank->log);
    REQUIRE(is_plausible_status(from->rank, wait_status), "%u.%d is told that %u.%d had status %d",
            NAME(receiver->name), NAME(from->name), wait_status);
}

void check_frame(const struct host *to, const uint8_t *bytes, size_t length)
{
    struct frame frame;
    if (sim.scenario != SCENARIO_QUIET || !frame_load(&frame, bytes, length) ||
        !is_broadcast(frame.to))
        return;
    struct client *sender = client_peer(sim.clients, frame.from)->rank;
    uint64_t *crossed = &sender->crossed[frame.to.job - 1][to->number];
    /* A first frame is dropped if it outruns its job's launch, or if news of an exit overtakes it.
     */
    sender->started_over |= frame.flags & ACK_REWIND && frame.offset == 0;
    if (!frame.length || sender->started_over || !job_is_live(&sim.jobs[frame.to.job - 1]))
        return;
    REQUIRE(frame.offset >= *crossed, "a broadcast of %u.%d crosses to %s twice", NAME(frame.from),
            to->name);
    *crossed = frame.offset + frame.length;
}

/* ---- Fences ---- */

void check_fence(const struct client *rank, uint32_t round, int error)
{
    const struct job *job = rank->job;
    bool failed_by_now = error, has_dead = false;
    tally->fences++;
    REQUIRE(round == rank->rounds_done, "%u.%d leaves round %u twice", NAME(rank->name), round);
    for (uint32_t i = 0; i < round; i++)
        failed_by_now |= rank->outcomes[i] != 0;
    for (const struct client *other = job->ranks; other < job->ranks + job->size; other++) {
        has_dead |= !client_is_live(other);
        /* A round that is sure to fail does so without waiting for everyone. */
        REQUIRE(error || other->rounds_entered > round || (!client_is_live(other) && failed_by_now),
                "%u.%d leaves round %u, which %u.%d has not entered", NAME(rank->name), round,
                NAME(other->name));
        REQUIRE(other->rounds_done <= round || !host_is_live(other->host) ||
                    other->outcomes[round] == error,
                "%u.%d and %u.%d disagree on round %u", NAME(rank->name), NAME(other->name), round);
    }
    REQUIRE(!error || (error == BUGLE_EPEERLOST && has_dead), "round %u of job %u fails: %s", round,
            job->number, bugle_strerror(error));
}

/* ---- Daemons ---- */

static void check_loss(struct host *host)
{
    TRACE("%s is declared lost", host->name);
    REQUIRE(host->killed || host->outage_is_fatal, "%s is declared lost, but was within reach",
            host->name);
    /* A daemon cannot count the time for which it was suspended. */
    REQUIRE(!host_is_live(host) || host->was_suspended, "%s is declared lost before it has ended",
            host->name);
    host->lost = true;
    tally->lost++;
}

void check_host(struct host *host)
{
    size_t budget = MAX(sim.budget_bytes, SMALLEST_REAL_BUDGET_BYTES);
    REQUIRE(host->heap_bytes <= budget, "%s uses %zu KiB, with a budget of %zu", host->name,
            host->heap_bytes / KIB, sim.budget_bytes / KIB);
    tally->peak_percent = MAX(tally->peak_percent, host->heap_bytes * 100 / budget);
    if (host->number != ROOT_DAEMON || inspect_epoch(host->node) == sim.checked_epoch)
        return;
    sim.checked_epoch = inspect_epoch(host->node);
    for (uint32_t i = 1; i < sim.host_count; i++)
        if (!sim.hosts[i].lost && inspect_is_lost(host->node, i))
            check_loss(&sim.hosts[i]);
}

void check_host_end(const struct host *host, enum node_end why)
{
    REQUIRE(why == NODE_EXPELLED ? host->lost : why == NODE_CUT_OFF && host->outage_is_fatal,
            "%s ends for reason %d, but was within reach", host->name, why);
}

/* ---- Progress ---- */

__attribute__((format(printf, 1, 2))) static const char *say(const char *format, ...)
{
    static char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

static const char *awaited_by(const struct client *rank)
{
    if (!rank->attached)
        return say("%u.%d has not attached", NAME(rank->name));
    for (const struct peer *peer = rank->peers; peer < rank->peers + PEER_OWN_DAEMON; peer++) {
        if (!peer->closed && peer->acked < peer->written)
            return say("%u.%d is not told what became of its messages to %u.%d", NAME(rank->name),
                       NAME(peer->name));
        if (peer->rank && next_owed(rank, peer))
            return say("%u.%d lacks message %td from %u.%d", NAME(rank->name),
                       next_owed(rank, peer) - peer->rank->log, NAME(peer->name));
        if (peer->rank && peer->watched && !peer->gone && !client_is_live(peer->rank))
            return say("%u.%d is not told that %u.%d has ended", NAME(rank->name),
                       NAME(peer->name));
    }
    if (!list_is_empty(&rank->sends))
        return say("%u.%d cannot finish a send", NAME(rank->name));
    if (rank->rounds_done < rank->job->rounds)
        return say("%u.%d has not left round %u", NAME(rank->name), rank->rounds_done);
    if (rank->open_requests && rank->role != ROLE_OWNER)
        return say("%u.%d lacks a reply", NAME(rank->name));
    return NULL;
}

static const char *awaited_of_hosts(void)
{
    for (const struct host *host = sim.hosts; host < sim.hosts + sim.host_count; host++)
        if (!host_is_live(host) && (!host->lost || host->node))
            return say("%s has not %s", host->name, host->lost ? "ended" : "been declared lost");
    return sim.now < sim.faults_end ? "a fault goes on" : NULL;
}

const char *awaited_for_calm(void)
{
    const char *what = awaited_of_hosts();
    for (uint32_t i = 0; !what && i < sim.rank_count; i++)
        if (client_is_live(&sim.clients[i]))
            what = awaited_by(&sim.clients[i]);
    return what;
}

const char *awaited_for_end(void)
{
    for (const struct client *client = sim.clients + sim.client_count; client-- > sim.clients;)
        if (client_is_live(client))
            return say("%u.%d has not ended", NAME(client->name));
    for (const struct host *host = sim.hosts; host < sim.hosts + sim.host_count; host++)
        if (host_is_live(host) && inspect_leftover(host->node))
            return say("%s still holds %s", host->name, inspect_leftover(host->node));
    return awaited_of_hosts();
}
