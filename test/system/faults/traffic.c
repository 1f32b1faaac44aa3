/* Jobs that check their own traffic while the test does harm around them. */
#include <signal.h>

#include "test/system/faults/scenario.h"

enum { BURST = 8, FLOOD_MESSAGES = 1600, HELD_MS = 300 };

/* ---- rounds: until the file "enough" exists. Each is tallied in "rounds". ---- */

static void exchange(bugle_t *b, uint64_t first)
{
    for (uint64_t number = first; number < first + BURST; number++)
        if (number % BURST == BURST / 2)
            OK(send_numbered(b, rank_of(b, BUGLE_ALL_RANKS), number, FOREVER));
        else
            for (uint32_t rank = 0; rank < bugle_size(b); rank++)
                OK(send_numbered(b, rank_of(b, rank), number, FOREVER));
    for (uint32_t rank = 0; rank < bugle_size(b); rank++)
        for (uint64_t number = first; number < first + BURST; number++)
            receive_numbered(b, rank_of(b, rank), number);
}

/* Returns whether any rank has seen enough. */
static bool vote(bugle_t *b, uint64_t round)
{
    uint64_t ballot[] = {round, access("enough", F_OK) == 0};
    bool enough = false;
    OK(bugle_put(b, "ballot", ballot, sizeof ballot));
    OK(bugle_fence(b, FOREVER));
    for (uint32_t rank = 0; rank < bugle_size(b); rank++) {
        const void *value;
        size_t length;
        OK(bugle_get(b, rank_of(b, rank), "ballot", &value, &length));
        EXPECT(length, sizeof ballot);
        memcpy(ballot, value, length);
        EXPECT(ballot[0], round);
        enough |= ballot[1] != 0;
    }
    return enough;
}

static void rounds(bugle_t *b)
{
    bool leads = bugle_self(b).rank == 0, enough = false;
    for (uint64_t round = 0; !enough; round++) {
        exchange(b, round * BURST);
        enough = vote(b, round);
        if (leads)
            tally("rounds");
    }
    if (leads)
        EXPECT(receive_any(b, rank_of(b, BUGLE_ANY_RANK)), BUGLE_EPEERLOST);
}

/* ---- survive: the last rank waits to be lost, and the others wait for it, each in its way ---- */

static int send_until_failure(bugle_t *b, bugle_name_t to)
{
    int error = 0;
    for (uint64_t number = 0; !error; number++)
        error = send_numbered(b, to, number, FOREVER);
    return error;
}

static void survive(bugle_t *b)
{
    enum { RECEIVE, SEND, FENCE, WAYS, LATER_FAILURE = 7 };
    uint32_t self = bugle_self(b).rank, survivors = bugle_size(b) - 1;
    bugle_name_t victim = rank_of(b, survivors);
    OK(bugle_fence(b, FOREVER));
    tally("ready");
    if (self == victim.rank)
        pause();
    for (uint32_t way = self; way < self + WAYS; way++)
        if (way % WAYS == RECEIVE)
            EXPECT(receive_any(b, victim), BUGLE_EPEERLOST);
        else if (way % WAYS == SEND)
            EXPECT(send_until_failure(b, victim), BUGLE_EPEERLOST);
        else
            EXPECT(bugle_fence(b, FOREVER), BUGLE_EPEERLOST);
    OK(bugle_fence(b, FOREVER));
    OK(send_numbered(b, rank_of(b, BUGLE_ALL_RANKS), 0, FOREVER));
    for (uint32_t i = 0; i < survivors; i++)
        EXPECT(receive_any(b, rank_of(b, BUGLE_ANY_RANK)) == BUGLE_EPEERLOST, false);
    OK(bugle_fence(b, FOREVER));
    if (self == 0)
        EXPECT(receive_any(b, rank_of(b, BUGLE_ANY_RANK)), BUGLE_EPEERLOST);
    tally("survived");
    close_early(b);
    exit(LATER_FAILURE);
}

/* ---- flood: rank 0 stops itself, and each of the others sends it about 15 MiB ---- */

static void take_flood(bugle_t *b)
{
    uint64_t *next = calloc(bugle_size(b), sizeof *next);
    CHECK(next);
    printf("%d\n", getpid());
    raise(SIGSTOP);
    for (uint32_t i = 0; i < (bugle_size(b) - 1) * FLOOD_MESSAGES; i++) {
        bugle_status_t status;
        void *bytes;
        OK(bugle_rml_recv_alloc(b, (bugle_match_t){rank_of(b, BUGLE_ANY_RANK), 0, UINT64_MAX},
                                &bytes, 0, FOREVER, &status));
        check_numbered(&status, bytes, next[status.peer.rank]++);
        free(bytes);
    }
    EXPECT(receive_any(b, rank_of(b, BUGLE_ANY_RANK)), BUGLE_EPEERLOST);
    free(next);
}

static void flood(bugle_t *b)
{
    int timeout_ms = HELD_MS;
    OK(bugle_fence(b, FOREVER));
    if (bugle_self(b).rank == 0) {
        take_flood(b);
        return;
    }
    for (uint64_t number = 0; number < FLOOD_MESSAGES; number++) {
        int error = send_numbered(b, rank_of(b, 0), number, timeout_ms);
        if (error == BUGLE_ETIMEDOUT) {
            tally("held");
            error = send_numbered(b, rank_of(b, 0), number, timeout_ms = FOREVER);
        }
        OK(error);
    }
    tally("finished");
}

/* ---- stuck: rank 0 wants a message that is behind more than it may hold ---- */

static void stuck(bugle_t *b)
{
    enum { TAG_IN_THE_WAY = 41, TAG_WANTED, MESSAGES = 2048 };
    static uint8_t bytes[8 * KIB];
    struct iovec message = {bytes, sizeof bytes};
    bugle_match_t wanted = {rank_of(b, 1), TAG_WANTED, 0};
    if (bugle_self(b).rank == 1) {
        for (int i = 0; i < MESSAGES; i++)
            OK(bugle_rml_send(b, rank_of(b, 0), TAG_IN_THE_WAY, &message, 1, FOREVER));
        OK(bugle_rml_send(b, rank_of(b, 0), TAG_WANTED, NULL, 0, FOREVER));
        return;
    }
    EXPECT(bugle_rml_recv(b, wanted, NULL, 0, 0, FOREVER, NULL), BUGLE_ESTUCK);
    puts(bugle_last_error());
    for (int i = 0; i < MESSAGES; i++)
        OK(bugle_rml_recv(b, (bugle_match_t){wanted.from, TAG_IN_THE_WAY, 0}, &message, 1, 0,
                          FOREVER, NULL));
    OK(bugle_rml_recv(b, wanted, NULL, 0, 0, FOREVER, NULL));
}

/* ---- ping: daemon 1 is stopped, and dies once the question is on its way ---- */

static void ping(bugle_t *b)
{
    EXPECT(bugle_ping(b, (bugle_name_t){0, 1}, 1, NULL), BUGLE_ETIMEDOUT);
    tally("asking");
    REFUSED(bugle_ping(b, (bugle_name_t){0, 1}, FOREVER, NULL), BUGLE_EPEERLOST, "daemon 1");
}

/* ---- reopen: rank 1's daemon is stopped, from "ready" until "reopened" ---- */

static void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

static void reopen(bugle_t *b)
{
    enum { MESSAGES = 100 };
    bugle_status_t status;
    OK(bugle_fence(b, FOREVER));
    bugle_name_t sender = rank_of(b, 0), receiver = rank_of(b, 1);
    for (uint64_t tag = 0; bugle_self(b).rank == 1 && tag <= MESSAGES; tag++) {
        OK(bugle_rml_recv(b, (bugle_match_t){sender, 0, UINT64_MAX}, NULL, 0, 0, FOREVER, &status));
        EXPECT(status.tag, tag);
    }
    if (bugle_self(b).rank == 1)
        return;
    tally("ready");
    await_file("stopped");
    for (uint64_t tag = 0; tag < MESSAGES; tag++)
        OK(bugle_rml_send(b, receiver, tag, NULL, 0, FOREVER));
    close_early(b);
    OK(bugle_open(&b, 0));
    EXPECT(bugle_rml_flush(b, HELD_MS), BUGLE_ETIMEDOUT);
    EXPECT(bugle_rml_send(b, rank_of(b, BUGLE_ALL_RANKS), MESSAGES, NULL, 0, HELD_MS),
           BUGLE_ETIMEDOUT);
    tally("reopened");
    OK(bugle_rml_send(b, rank_of(b, BUGLE_ALL_RANKS), MESSAGES, NULL, 0, FOREVER));
    OK(bugle_close(b));
}

/* ---- orphan: a job of one, whose daemon is killed between "ready" and "killed" ---- */

static void count(const bugle_status_t *status, const struct iovec *iov UNUSED, int iovecs UNUSED,
                  void *arg)
{
    *(int *)arg += !status->error;
}

static void orphan(bugle_t *b)
{
    enum { MESSAGES = 3000 };
    int arrived = 0;
    OK(bugle_rml_send(b, bugle_self(b), 1, NULL, 0, FOREVER));
    OK(receive_any(b, bugle_self(b)));
    for (int i = 0; i < MESSAGES; i++)
        OK(bugle_rml_send(b, bugle_self(b), 0, NULL, 0, FOREVER));
    OK(bugle_rml_recv_nb(b, (bugle_match_t){BUGLE_ANY, 0, 0}, NULL, 0, BUGLE_PERSISTENT, count,
                         &arrived));
    CHECK(bugle_fd(b) >= 0);
    tally("ready");
    await_file("killed");
    while (bugle_progress(b, 0) >= 0)
        ;
    EXPECT(arrived, MESSAGES);
}

/* ---- limits ---- */

static void put_too_much(bugle_t *b, const char *bytes)
{
    for (const char *key = "abc"; *key; key++)
        OK(bugle_put(b, key, bytes, BUGLE_MAX_VALUE_BYTES));
    REFUSED(bugle_put(b, "d", bytes, BUGLE_MAX_VALUE_BYTES), BUGLE_ETOOBIG, "64 MiB");
    OK(bugle_fence(b, FOREVER));
}

static void limits(bugle_t *b)
{
    static char key[BUGLE_MAX_KEY_BYTES + 2];
    char *bytes = calloc(1, BUGLE_MAX_VALUE_BYTES + 1);
    struct iovec *pieces = calloc(BUGLE_MAX_IOVECS + 1, sizeof *pieces);
    CHECK(bytes && pieces);
    REFUSED(bugle_rml_send(b, bugle_self(b), 0, pieces, BUGLE_MAX_IOVECS + 1, FOREVER),
            BUGLE_ETOOBIG, "1048576");
    int count = BUGLE_MAX_MESSAGE_BYTES / BUGLE_MAX_VALUE_BYTES;
    for (int i = 0; i < count; i++)
        pieces[i] = (struct iovec){bytes, BUGLE_MAX_VALUE_BYTES + (i == 0)};
    REFUSED(bugle_rml_send(b, bugle_self(b), 0, pieces, count, FOREVER), BUGLE_ETOOBIG,
            "1073741824");
    memset(key, 'k', sizeof key - 1);
    REFUSED(bugle_put(b, key, "", 0), BUGLE_ETOOBIG, "511");
    REFUSED(bugle_publish(b, key, "", 0), BUGLE_ETOOBIG, "511");
    REFUSED(bugle_put(b, "k", bytes, BUGLE_MAX_VALUE_BYTES + 1), BUGLE_ETOOBIG, "16777216");
    REFUSED(bugle_publish(b, "k", bytes, BUGLE_MAX_VALUE_BYTES + 1), BUGLE_ETOOBIG, "16777216");
    OK(bugle_put(b, key + 1, bytes, BUGLE_MAX_VALUE_BYTES));
    OK(bugle_fence(b, FOREVER));
    put_too_much(b, bytes);
    free(pieces);
    free(bytes);
}

const struct scenario scenarios[] = {
    {"rounds", rounds, false}, {"survive", survive, false}, {"flood", flood, false},
    {"stuck", stuck, false},   {"ping", ping, false},       {"reopen", reopen, false},
    {"orphan", orphan, false}, {"limits", limits, false},   {0}};
