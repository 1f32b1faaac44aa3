/* Ranks that come late or end early, and a daemon that dies. */
#include <poll.h>

#include "test/system/api/scenario.h"

static void await_end_of(uint32_t number)
{
    FAILS(try_receive(from(number, UINT64_MAX), FOREVER), BUGLE_EPEERLOST, "has ended");
}

static void messages_wait_for_late_rank(void)
{
    enum { MESSAGES = 100 };
    const char *number = getenv("BUGLE_RANK");
    if (number && strcmp(number, "1") == 0)
        await_sign("sent");
    open_bugle(0);
    for (uint64_t i = 0; i < MESSAGES; i++)
        if (rank == 0)
            send_pattern(peer(1), 0, i, 100);
        else
            receive_pattern(from(0, 0), i, 100);
    if (rank == 0) {
        OK(bugle_ping(b, peer(1), FOREVER, NULL));
        close_bugle();
        give_sign("sent");
    }
}

/* The senders leave without closing, with as much as possible still on its way. */
static void exit_never_overtakes_data(void)
{
    enum { MESSAGES = 300 };
    uint64_t expected[16] = {0};
    if (rank != 0) {
        for (uint64_t i = 0; i < MESSAGES; i++)
            send_pattern(peer(0), i, i, i * 100);
        _exit(EXIT_SUCCESS);
    }
    for (uint32_t i = 0; i < (size - 1) * MESSAGES; i++) {
        void *data;
        bugle_status_t status;
        OK(bugle_rml_recv_alloc(b, any_tag_from(i < MESSAGES ? 1 : BUGLE_ANY_RANK), &data, 0,
                                FOREVER, &status));
        CHECK_EQUAL(status.tag, expected[status.peer.rank]++);
        CHECK(is_pattern(data, status.tag, status.tag * 100));
        free(data);
    }
    await_end_of(1);
    FAILS(try_receive(any_tag_from(BUGLE_ANY_RANK), FOREVER), BUGLE_EPEERLOST, "no rank");
    CHECK_EQUAL(try_receive(from_anyone(0), 0), BUGLE_ETIMEDOUT);
}

static void ended_peer_is_reported(void)
{
    struct tally sent = {0};
    if (rank != 0) {
        if (rank == 1) {
            send_number(peer(0), 5, 5);
        } else {
            await_sign("one-left");
            send_number(peer(0), 6, 6);
        }
        return;
    }
    await_end_of(1);
    CHECK_EQUAL(receive_number(from(1, 5)), 5);
    FAILS(bugle_rml_send(b, peer(1), 0, NULL, 0, FOREVER), BUGLE_EPEERLOST, "rank 1");
    CHECK_EQUAL(bugle_rml_send_nb(b, peer(1), 0, NULL, 0, count_call, &sent), BUGLE_EPEERLOST);
    CHECK_EQUAL(try_receive(any_tag_from(BUGLE_ANY_RANK), BRIEFLY_MS), BUGLE_ETIMEDOUT);
    give_sign("one-left");
    CHECK_EQUAL(receive_number(any_tag_from(BUGLE_ANY_RANK)), 6);
    CHECK_EQUAL(try_receive(any_tag_from(BUGLE_ANY_RANK), FOREVER), BUGLE_EPEERLOST);
    close_bugle();
    CHECK_EQUAL(sent.calls, 0);
}

static void receiver_ends_during_send(void)
{
    if (rank == 1) {
        await_sign("sending");
        return;
    }
    struct iovec message = make_pattern(0, PLENTY_BYTES);
    struct tally sent = {0};
    OK(bugle_rml_send_nb(b, peer(1), 0, &message, 1, count_call, &sent));
    give_sign("sending");
    FAILS(bugle_rml_send(b, peer(1), 0, &message, 1, FOREVER), BUGLE_EPEERLOST, "rank 1");
    await_calls(&sent, 1);
    CHECK_EQUAL(sent.status.error, BUGLE_EPEERLOST);
    free(message.iov_base);
}

static void sender_ends_during_send(void)
{
    struct iovec bytes = make_pattern(0, PLENTY_BYTES);
    if (rank == 1) {
        OK(bugle_rml_send_nb(b, peer(0), 0, &bytes, 1, NULL, NULL));
        give_sign("half-sent");
        _exit(EXIT_SUCCESS);
    }
    await_sign("half-sent");
    CHECK_EQUAL(bugle_rml_recv(b, from(1, 0), &bytes, 1, 0, FOREVER, NULL), BUGLE_EPEERLOST);
    free(bytes.iov_base);
}

/* Rank 1 ends after it has received, and rank 2 before anything is sent to it. */
static void flush_tells_what_was_lost(void)
{
    if (rank == 1)
        receive_number(from(0, 0));
    if (rank != 0)
        return;
    send_number(peer(1), 0, 0);
    await_end_of(1);
    OK(bugle_rml_flush(b, FOREVER));
    while (bugle_ping(b, peer(2), FOREVER, NULL) == 0)
        nap();
    int error = bugle_rml_send(b, peer(2), 0, NULL, 0, FOREVER);
    FAILS(error ? error : bugle_rml_flush(b, FOREVER), BUGLE_EPEERLOST, "rank 2");
}

static void check_daemon_is_dead(void)
{
    uint32_t found;
    FAILS(bugle_rml_send(b, peer(0), 0, NULL, 0, FOREVER), BUGLE_ENODAEMON, "daemon");
    CHECK_EQUAL(bugle_rml_send_nb(b, peer(0), 0, NULL, 0, NULL, NULL), BUGLE_ENODAEMON);
    CHECK_EQUAL(try_receive(from_anyone(0), FOREVER), BUGLE_ENODAEMON);
    CHECK_EQUAL(bugle_rml_flush(b, FOREVER), BUGLE_ENODAEMON);
    CHECK_EQUAL(bugle_fence(b, FOREVER), BUGLE_ENODAEMON);
    CHECK_EQUAL(bugle_ping(b, peer(0), FOREVER, NULL), BUGLE_ENODAEMON);
    CHECK_EQUAL(bugle_job_find(b, "any", FOREVER, &found), BUGLE_ENODAEMON);
    CHECK_EQUAL(bugle_progress(b, FOREVER), BUGLE_ENODAEMON);
}

/* In these the test kills the daemon at the sign "waiting". With BUGLE_UNMATCHED=1. */
static void daemon_dies_under_blocking_call(void)
{
    struct iovec message = make_pattern(0, PLENTY_BYTES);
    struct tally tallies[3] = {0};
    post_receive(from_anyone(1), 0, &tallies[0]);
    post_receive(from_anyone(2), BUGLE_PERSISTENT, &tallies[1]);
    OK(bugle_rml_send_nb(b, peer(0), 3, &message, 1, count_call, &tallies[2]));
    give_sign("waiting");
    FAILS(try_receive(from_anyone(0), FOREVER), BUGLE_ENODAEMON, "daemon");
    CHECK_EQUAL(bugle_progress(b, FOREVER), COUNT_OF(tallies));
    check_daemon_is_dead();
    close_bugle();
    for (size_t i = 0; i < COUNT_OF(tallies); i++)
        CHECK(tallies[i].calls == 1 && tallies[i].status.error == BUGLE_ENODAEMON);
    free(message.iov_base);
}

static void daemon_dies_under_polling(void)
{
    give_sign("waiting");
    while (try_receive(from_anyone(0), 0) == BUGLE_ETIMEDOUT)
        nap();
    check_daemon_is_dead();
}

static void daemon_dies_under_descriptor(void)
{
    struct pollfd work = {bugle_fd(b), POLLIN, 0};
    give_sign("waiting");
    do
        CHECK_EQUAL(poll(&work, 1, FOREVER), 1);
    while (bugle_progress(b, 0) == 0);
    check_daemon_is_dead();
}

const struct scenario exit_scenarios[] = {UNOPENED_SCENARIO(messages_wait_for_late_rank),
                                          SCENARIO(exit_never_overtakes_data),
                                          SCENARIO(ended_peer_is_reported),
                                          SCENARIO(receiver_ends_during_send),
                                          SCENARIO(sender_ends_during_send),
                                          SCENARIO(flush_tells_what_was_lost),
                                          SCENARIO(daemon_dies_under_blocking_call),
                                          SCENARIO(daemon_dies_under_polling),
                                          SCENARIO(daemon_dies_under_descriptor),
                                          {0}};
