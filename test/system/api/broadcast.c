/* Sends to every rank of a job. */
#include "test/system/api/scenario.h"
#include "test/unit/random.h"

static void large_broadcast(void)
{
    if (rank == 1)
        send_pattern(peer(BUGLE_ALL_RANKS), 0, 1, 8 * MIB);
    receive_pattern(from(1, 0), 1, 8 * MIB);
}

static void everyone_broadcasts(void)
{
    enum { MESSAGES = 500 };
    for (uint64_t i = 0; i < MESSAGES; i++)
        send_number(peer(BUGLE_ALL_RANKS), 0, i * size + rank);
    for (uint64_t i = 0; i < (uint64_t)MESSAGES * size; i++)
        CHECK_EQUAL(receive_number(from((uint32_t)(i % size), 0)), i);
    barrier();
    CHECK_EQUAL(try_receive(from_anyone(0), 0), BUGLE_ETIMEDOUT);
}

/* Every rank draws the same plan. */
static void broadcasts_keep_order(void)
{
    enum { MESSAGES = 300 };
    struct iovec bytes = make_pattern(0, 200 * KIB);
    struct random random = {1};
    for (uint64_t i = 0; i < MESSAGES; i++) {
        uint32_t to = random_one_in(&random, 3) ? BUGLE_ALL_RANKS : random_below(&random, size);
        struct iovec part = {bytes.iov_base, bytes.iov_len >> random_below(&random, 16)};
        if (rank == 0)
            OK(bugle_rml_send_nb(b, peer(to), i, &part, 1, NULL, NULL));
        if (rank != 0 && (to == rank || to == BUGLE_ALL_RANKS))
            receive_pattern(any_tag_from(0), 0, part.iov_len);
    }
    if (rank == 0)
        close_bugle();
    else
        CHECK_EQUAL(try_receive(any_tag_from(0), FOREVER), BUGLE_EPEERLOST);
    free(bytes.iov_base);
}

static void broadcast_skips_ended_ranks(void)
{
    if (rank % 2)
        return;
    for (uint32_t ended = 1; rank == 0 && ended < size; ended += 2)
        CHECK_EQUAL(try_receive(from(ended, 0), FOREVER), BUGLE_EPEERLOST);
    if (rank == 0)
        send_pattern(peer(BUGLE_ALL_RANKS), 0, 1, 4 * MIB);
    receive_pattern(from(0, 0), 1, 4 * MIB);
}

/* A job named "audience", and a process outside it. */
static void audience(void)
{
    bugle_status_t status;
    OK(bugle_rml_recv(b, from_anyone(1), NULL, 0, 0, FOREVER, &status));
    CHECK(status.peer.job != job);
    receive_pattern((bugle_match_t){status.peer, 0, UINT64_MAX}, 1, MIB);
    send_number(status.peer, 0, rank);
}

static void speaker(void)
{
    uint32_t other, replies = 0;
    OK(bugle_job_find(b, "audience", FOREVER, &other));
    bugle_name_t all = {other, BUGLE_ALL_RANKS};
    OK(bugle_rml_send(b, all, 1, NULL, 0, FOREVER));
    send_pattern(all, 2, 1, MIB);
    int error;
    while ((error = try_receive((bugle_match_t){{other, BUGLE_ANY_RANK}, 0, 0}, FOREVER)) ==
           BUGLE_ETRUNCATED)
        replies++;
    CHECK_EQUAL(error, BUGLE_EPEERLOST);
    CHECK_EQUAL(replies, 9);
}

const struct scenario broadcast_scenarios[] = {SCENARIO(large_broadcast),
                                               SCENARIO(everyone_broadcasts),
                                               SCENARIO(broadcasts_keep_order),
                                               SCENARIO(broadcast_skips_ended_ranks),
                                               SCENARIO(audience),
                                               SCENARIO(speaker),
                                               {0}};
