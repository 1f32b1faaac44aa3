/* Which receive gets which message. */
#include "test/system/api/scenario.h"
#include "test/unit/random.h"

static void posted_order(void)
{
    const bugle_match_t matches[] = {from_anyone(1),          from(0, 1), any_tag_from(0),
                                     from(BUGLE_ANY_RANK, 1), from(0, 1), {BUGLE_ANY, 0, 1}};
    struct tally tallies[COUNT_OF(matches)] = {0};
    for (size_t i = 0; rank == 1 && i < COUNT_OF(matches); i++)
        post_receive(matches[i], 0, &tallies[i]);
    barrier();
    for (size_t i = 0; i < COUNT_OF(matches); i++) {
        if (rank == 0) {
            send_number(peer(1), 1, i);
        } else {
            await_calls(&tallies[i], 1);
            CHECK_EQUAL(tallies[i].number, i);
        }
    }
}

/* Ranks 1 and 2 take turns, and each message has arrived before the next is sent. */
static void arrival_order(void)
{
    enum { MESSAGES = 8 };
    for (uint32_t i = 0; i < MESSAGES; i++) {
        if (rank == 1 + i % 2)
            send_number(peer(0), 100 - i, i);
        if (rank == 0)
            await_message(from(1 + i % 2, 100 - i));
        barrier();
    }
    if (rank != 0)
        return;
    CHECK_EQUAL(receive_number(any_tag_from(2)), 1);
    CHECK_EQUAL(receive_number(from_anyone(100 - 4)), 4);
    static const uint64_t rest[] = {0, 2, 3, 5, 6, 7};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        CHECK_EQUAL(receive_number(any_tag_from(BUGLE_ANY_RANK)), rest[i]);
}

static void masks(void)
{
    static const uint64_t tags[] = {0x110, 0x220, 0x12f, 0xff00000000000120};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        send_number(peer(1 - rank), tags[i], i);
    CHECK_EQUAL(receive_number((bugle_match_t){peer(1 - rank), 0x120, 0xffULL << 56}), 3);
    CHECK_EQUAL(receive_number((bugle_match_t){peer(1 - rank), 0x125, 0xf}), 2);
    CHECK_EQUAL(try_receive((bugle_match_t){BUGLE_ANY, 0x300, 0xff}, 0), BUGLE_ETIMEDOUT);
    CHECK_EQUAL(receive_number((bugle_match_t){BUGLE_ANY, 0x20, 0xf00}), 1);
    CHECK_EQUAL(receive_number(any_tag_from(1 - rank)), 0);
}

static void peek(void)
{
    struct tally peeked = {0}, peeked_again = {0}, taken = {0};
    post_receive(from(1 - rank, 0), BUGLE_PEEK, &peeked);
    post_receive(from_anyone(0), BUGLE_PEEK, &peeked_again);
    barrier();
    send_number(peer(1 - rank), 0, 11);
    send_number(peer(1 - rank), 0, 22);
    await_calls(&peeked_again, 1);
    post_receive(from(1 - rank, 0), 0, &taken);
    await_calls(&taken, 1);
    CHECK(peeked.number == 11 && peeked_again.number == 11 && taken.number == 11);
    await_message(from(1 - rank, 0));
    CHECK_EQUAL(receive_number(from(1 - rank, 0)), 22);
    CHECK_EQUAL(try_receive(from_anyone(0), 0), BUGLE_ETIMEDOUT);
}

enum { RANDOM_MESSAGES = 150, MOST_RANKS = 16 };

static uint64_t seed_of(uint32_t sender, uint32_t receiver, uint64_t number)
{
    return (number * MOST_RANKS + sender) * MOST_RANKS + receiver;
}

static size_t length_of(uint64_t seed)
{
    struct random random = {seed};
    return random_below(&random, (size_t)1 << random_below(&random, 19));
}

static void free_sent(const bugle_status_t *status, const struct iovec *iov, int count UNUSED,
                      void *arg UNUSED)
{
    OK(status->error);
    free(iov->iov_base);
}

/* Blocking sends in a circle would wait for ever once every rank was at its unmatched limit. */
static void send_randomly(struct random *random, uint32_t to, uint64_t number)
{
    uint64_t seed = seed_of(rank, to, number);
    if (!getenv("BUGLE_UNMATCHED") && random_one_in(random, 2)) {
        send_pattern(peer(to), number, seed, length_of(seed));
    } else {
        struct iovec message = make_pattern(seed, length_of(seed));
        OK(bugle_rml_send_nb(b, peer(to), number, &message, 1, free_sent, NULL));
    }
}

/* Returns whether a message came. */
static bool receive_randomly(struct random *random, uint64_t *expected, int timeout_ms)
{
    static uint8_t room[256 * KIB];
    uint32_t sender = random_below(random, size);
    bool names_it = !timeout_ms && expected[sender] < RANDOM_MESSAGES && random_one_in(random, 2);
    bugle_status_t status;
    int error = bugle_rml_recv(b, any_tag_from(names_it ? sender : BUGLE_ANY_RANK),
                               &(struct iovec){room, sizeof room}, 1, 0, timeout_ms, &status);
    if (error == BUGLE_ETIMEDOUT)
        return false;
    OK(error);
    CHECK_EQUAL(status.tag, expected[status.peer.rank]++);
    uint64_t seed = seed_of(status.peer.rank, rank, status.tag);
    CHECK(status.length == length_of(seed) && is_pattern(room, seed, status.length));
    return true;
}

static void random_traffic(void)
{
    struct random random = {rank};
    uint64_t sent[MOST_RANKS] = {0}, expected[MOST_RANKS] = {0};
    size_t to_send = (size_t)size * RANDOM_MESSAGES, to_receive = to_send;
    while (to_send) {
        uint32_t to = random_below(&random, size);
        if (sent[to] < RANDOM_MESSAGES) {
            send_randomly(&random, to, sent[to]++);
            to_send--;
        }
        if (random_one_in(&random, 2))
            to_receive -= receive_randomly(&random, expected, 0);
        if (random_one_in(&random, 10))
            CHECK(bugle_progress(b, 0) >= 0);
    }
    while (to_receive)
        to_receive -= receive_randomly(&random, expected, FOREVER);
    barrier();
    CHECK_EQUAL(try_receive((bugle_match_t){BUGLE_ANY, 0, UINT64_MAX}, 0), BUGLE_ETIMEDOUT);
}

const struct scenario matching_scenarios[] = {SCENARIO(posted_order),   SCENARIO(arrival_order),
                                              SCENARIO(masks),          SCENARIO(peek),
                                              SCENARIO(random_traffic), {0}};
