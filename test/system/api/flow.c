/* Slow receivers: holding senders back, flushing and lingering. */
#include "test/system/api/scenario.h"

static void exchange_100_mb(void)
{
    enum { LENGTH = 100 * 1000 * 1000 };
    send_pattern(peer(1 - rank), 0, rank, LENGTH);
    receive_pattern(from(1 - rank, 0), 1 - rank, LENGTH);
}

static void full_peer_delays_no_other(void)
{
    enum { ROUNDS = 20 };
    struct iovec message = make_pattern(1, PLENTY_BYTES);
    struct tally sent = {0};
    if (rank == 0) {
        OK(bugle_rml_send_nb(b, peer(1), 0, &message, 1, count_call, &sent));
        for (uint64_t i = 0; i < ROUNDS; i++) {
            send_pattern(peer(2), 0, i, MIB);
            CHECK_EQUAL(receive_number(from(2, 0)), i);
        }
        CHECK_EQUAL(bugle_progress(b, 0), 0);
        give_sign("others-done");
        await_calls(&sent, 1);
    } else if (rank == 1) {
        await_sign("others-done");
        receive_pattern(from(0, 0), 1, PLENTY_BYTES);
    } else {
        for (uint64_t i = 0; i < ROUNDS; i++) {
            receive_pattern(from(0, 0), i, MIB);
            send_number(peer(0), 0, i);
        }
    }
    free(message.iov_base);
}

static void flush_waits_for_delivery(void)
{
    struct iovec message = make_pattern(1, PLENTY_BYTES);
    struct tally sent = {0};
    OK(bugle_rml_flush(b, 0));
    if (rank == 0) {
        send_number(peer(1), 1, 1);
        OK(bugle_rml_flush(b, FOREVER)); /* needs no call by the receiver */
        OK(bugle_rml_send_nb(b, peer(1), 0, &message, 1, count_call, &sent));
        FAILS(bugle_rml_flush(b, BRIEFLY_MS), BUGLE_ETIMEDOUT, "rank 1");
        give_sign("timed-out");
        OK(bugle_rml_flush(b, FOREVER));
        CHECK_EQUAL(bugle_progress(b, 0), 1);
    } else {
        await_sign("timed-out");
        receive_pattern(from(0, 0), 1, PLENTY_BYTES);
    }
    free(message.iov_base);
}

static void close_lingers(void)
{
    struct iovec message = make_pattern(1, PLENTY_BYTES);
    struct tally sent = {0};
    if (rank == 0) {
        OK(bugle_rml_send_nb(b, peer(1), 0, &message, 1, count_call, &sent));
        give_sign("closing");
        close_bugle();
        CHECK(sent.calls == 1 && !sent.status.error);
    } else {
        await_sign("closing");
        receive_pattern(from(0, 0), 1, PLENTY_BYTES);
    }
    free(message.iov_base);
}

/* With BUGLE_LINGER=0. */
static void linger_runs_out(void)
{
    struct iovec message = make_pattern(1, PLENTY_BYTES);
    struct tally sent[2] = {0};
    if (rank == 0) {
        send_number(peer(1), 0, 3);
        for (size_t i = 0; i < COUNT_OF(sent); i++)
            OK(bugle_rml_send_nb(b, peer(1), 0, &message, 1, count_call, &sent[i]));
        FAILS(bugle_close(b), BUGLE_ETIMEDOUT, "2 sends");
        b = NULL;
        for (size_t i = 0; i < COUNT_OF(sent); i++)
            CHECK(sent[i].calls == 1 && sent[i].status.error == BUGLE_ECANCELED);
        give_sign("closed");
    } else {
        await_sign("closed");
        CHECK_EQUAL(receive_number(from(0, 0)), 3);
        CHECK_EQUAL(try_receive(from(0, 0), FOREVER), BUGLE_EPEERLOST);
    }
    free(message.iov_base);
}

/* The rest run with BUGLE_UNMATCHED=1. */

enum { FLOOD_TAG = 77, FLOOD_BYTES = 10 * KIB, FLOOD_MESSAGES = PLENTY_BYTES / FLOOD_BYTES };

static void flood_rank_0(void)
{
    for (uint64_t i = 0; i < FLOOD_MESSAGES; i++)
        send_pattern(peer(0), FLOOD_TAG, i, FLOOD_BYTES);
    give_sign("flooded");
    send_number(peer(0), 1, 1);
}

static void drain_flood(void)
{
    for (uint64_t i = 0; i < FLOOD_MESSAGES; i++)
        receive_pattern(from(1, FLOOD_TAG), i, FLOOD_BYTES);
    CHECK_EQUAL(receive_number(from(1, 1)), 1);
}

static void unmatched_limit(void)
{
    if (rank == 1) {
        flood_rank_0();
    } else if (rank == 2) {
        await_sign("stuck");
        send_number(peer(0), 2, 2);
        send_pattern(peer(0), 3, 3, 4 * MIB);
    } else {
        FAILS(try_receive(from(1, 1), FOREVER), BUGLE_ESTUCK, "tag 77");
        CHECK(strstr(bugle_last_error(), "rank 1") && !has_sign("flooded"));
        give_sign("stuck");
        CHECK_EQUAL(receive_number(from_anyone(2)), 2);
        receive_pattern(from(2, 3), 3, 4 * MIB);
        drain_flood();
    }
}

/* Rank 1 stops halfway, with the only receive that rank 2's message matches expecting its own. */
static void stalled_sender_yields_its_receive(void)
{
    struct iovec bytes = rank ? make_pattern(rank, PLENTY_BYTES) : make_room(PLENTY_BYTES);
    struct tally tally = {0};
    if (rank == 1) {
        await_sign("posted");
        OK(bugle_rml_send_nb(b, peer(0), 0, &bytes, 1, count_call, &tally));
        OK(bugle_ping(b, peer(0), FOREVER, NULL));
        give_sign("stalled");
        await_sign("go-on");
        await_calls(&tally, 1);
    } else if (rank == 2) {
        await_sign("second");
        OK(bugle_rml_send(b, peer(0), 0, &bytes, 1, FOREVER));
    } else {
        OK(bugle_rml_recv_nb(b, from_anyone(0), &bytes, 1, 0, count_call, &tally));
        give_sign("posted");
        await_sign("stalled");
        CHECK_EQUAL(bugle_progress(b, BRIEFLY_MS), 0);
        give_sign("second");
        int error = try_receive(from(2, 0), FOREVER);
        CHECK_EQUAL(error, BUGLE_EPEERLOST); /* and not stuck: its message only waited its turn */
        await_calls(&tally, 1);
        CHECK(tally.status.peer.rank == 2 && is_pattern(bytes.iov_base, 2, PLENTY_BYTES));
        give_sign("go-on");
        receive_pattern(from_anyone(0), 1, PLENTY_BYTES);
    }
    free(bytes.iov_base);
}

/* Whoever gets the error makes way, and then every message arrives whole. */
static void mutual_sends_above_the_limit(void)
{
    struct iovec out = make_pattern(rank, PLENTY_BYTES), in = make_room(PLENTY_BYTES);
    struct tally tally = {0};
    uint32_t next = (rank + 1) % size, other = (rank + size - 1) % size;
    int error = bugle_rml_send(b, peer(next), 0, &out, 1, FOREVER);
    if (error) {
        FAILS(error, BUGLE_ESTUCK, "post the receives first");
        give_sign("stuck");
    }
    CHECK(has_sign("stuck"));
    OK(bugle_rml_recv_nb(b, from(other, 0), &in, 1, 0, count_call, &tally));
    if (error)
        OK(bugle_rml_send(b, peer(next), 0, &out, 1, FOREVER));
    await_calls(&tally, 1);
    CHECK(!tally.status.error && is_pattern(in.iov_base, other, PLENTY_BYTES));
    free(in.iov_base);
    free(out.iov_base);
}

static void long_message_is_sent_by_polling(void)
{
    struct iovec bytes = make_pattern(1, PLENTY_BYTES);
    int error = BUGLE_ETIMEDOUT;
    while (rank == 1 && error == BUGLE_ETIMEDOUT)
        error = bugle_rml_send(b, peer(0), 0, &bytes, 1, 0);
    if (rank == 1)
        OK(error);
    else
        receive_pattern(from(1, 0), 1, PLENTY_BYTES);
    free(bytes.iov_base);
}

static void many_large_senders(void)
{
    enum { EACH = 4, LENGTH = 3 * MIB };
    struct iovec room = make_room(LENGTH);
    for (int i = 0; rank != 0 && i < EACH; i++)
        send_pattern(peer(0), 0, rank, LENGTH);
    for (uint32_t left = EACH * (size - 1); rank == 0 && left;) {
        bugle_status_t status;
        int error = bugle_rml_recv(b, from_anyone(0), &room, 1, 0, (int)(left % 3) - 1, &status);
        if (error == BUGLE_ETIMEDOUT)
            continue;
        CHECK(!error && is_pattern(room.iov_base, status.peer.rank, LENGTH));
        left--;
    }
    free(room.iov_base);
}

const struct scenario flow_scenarios[] = {SCENARIO(exchange_100_mb),
                                          SCENARIO(full_peer_delays_no_other),
                                          SCENARIO(flush_waits_for_delivery),
                                          SCENARIO(close_lingers),
                                          SCENARIO(linger_runs_out),
                                          SCENARIO(unmatched_limit),
                                          SCENARIO(stalled_sender_yields_its_receive),
                                          SCENARIO(mutual_sends_above_the_limit),
                                          SCENARIO(long_message_is_sent_by_polling),
                                          SCENARIO(many_large_senders),
                                          {0}};
