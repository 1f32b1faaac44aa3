/* Timeouts, and messages that stop halfway. */
#include <signal.h>
#include <sys/time.h>

#include "test/system/api/scenario.h"

static void receive_times_out(void)
{
    bugle_status_t status;
    void *data = &status;
    uint64_t began_ns = clock_ns();
    FAILS(bugle_rml_recv(b, from_anyone(0), NULL, 0, 0, BRIEFLY_MS, &status), BUGLE_ETIMEDOUT,
          "in time");
    CHECK(clock_ns() - began_ns >= (uint64_t)BRIEFLY_MS * NS_PER_MS);
    CHECK(status.error == BUGLE_ETIMEDOUT && status.received == 0);
    CHECK_EQUAL(bugle_rml_recv_alloc(b, from(1 - rank, 0), &data, 0, 0, NULL), BUGLE_ETIMEDOUT);
    CHECK(!data);
    barrier();
    send_number(peer(1 - rank), 0, 1);
    CHECK_EQUAL(receive_number(from(1 - rank, 0)), 1);
}

static void fail_to_send(bugle_name_t to)
{
    struct iovec message = make_pattern(0, PLENTY_BYTES);
    FAILS(bugle_rml_send(b, to, 0, &message, 1, BRIEFLY_MS), BUGLE_ETIMEDOUT, "timed out");
    CHECK_EQUAL(bugle_rml_send(b, to, 0, &message, 1, 0), BUGLE_ETIMEDOUT);
    free(message.iov_base);
}

/* The first send is half written when it times out, and the second has not begun. */
static void timed_out_send_delivers_nothing(void)
{
    struct iovec room = make_room(PLENTY_BYTES);
    struct tally tally = {0};
    if (rank == 0) {
        await_sign("posted");
        fail_to_send(peer(1));
        give_sign("timed-out");
        send_pattern(peer(1), 0, 1, MIB);
    } else {
        OK(bugle_rml_recv_nb(b, from(0, 0), &room, 1, 0, count_call, &tally));
        give_sign("posted");
        await_sign("timed-out");
        await_calls(&tally, 1);
        CHECK(tally.status.length == MIB && is_pattern(room.iov_base, 1, MIB));
        CHECK_EQUAL(try_receive(any_tag_from(0), FOREVER), BUGLE_EPEERLOST);
    }
    free(room.iov_base);
}

/* With BUGLE_UNMATCHED=1. The abandoned messages must not stay in the way of the next. */
static void timed_out_held_send_delivers_nothing(void)
{
    if (rank == 0) {
        fail_to_send(peer(1));
        fail_to_send(peer(BUGLE_ALL_RANKS));
        send_number(peer(1), 1, 7);
    } else {
        while (bugle_rml_recv(b, from_anyone(1), NULL, 0, BUGLE_PEEK, 1, NULL) == BUGLE_ETIMEDOUT)
            ;
        CHECK_EQUAL(receive_number(any_tag_from(0)), 7);
        CHECK_EQUAL(try_receive(any_tag_from(0), FOREVER), BUGLE_EPEERLOST);
    }
}

/* Sends the start of a message to rank 0, and the rest only after the sign "go-on". */
static void send_with_stall(void)
{
    struct iovec message = make_pattern(rank, PLENTY_BYTES);
    struct tally sent = {0};
    await_sign("ready");
    OK(bugle_rml_send_nb(b, peer(0), 0, &message, 1, count_call, &sent));
    /* The answer comes by the same links, so the start has then reached rank 0's daemon. */
    OK(bugle_ping(b, peer(0), FOREVER, NULL));
    give_sign("stalled");
    await_sign("go-on");
    await_calls(&sent, 1);
    OK(sent.status.error);
    free(message.iov_base);
}

static void await_stall(void)
{
    give_sign("ready");
    await_sign("stalled");
}

static void interrupted_receive_loses_nothing(void)
{
    if (rank == 1) {
        send_with_stall();
        return;
    }
    struct iovec room = make_room(PLENTY_BYTES);
    struct tally cancelled = {0};
    await_stall();
    CHECK_EQUAL(bugle_rml_recv(b, from(1, 0), &room, 1, 0, BRIEFLY_MS, NULL), BUGLE_ETIMEDOUT);
    memset(room.iov_base, 0, room.iov_len);
    OK(bugle_rml_recv_nb(b, from(1, 0), &room, 1, 0, count_call, &cancelled));
    CHECK_EQUAL(bugle_progress(b, BRIEFLY_MS), 0);
    OK(bugle_rml_recv_cancel(b, from(1, 0)));
    await_calls(&cancelled, 1);
    free(room.iov_base);
    give_sign("go-on");
    receive_pattern(from(1, 0), 1, PLENTY_BYTES);
}

static void stalled_message_blocks_nobody(void)
{
    if (rank == 1) {
        send_with_stall();
    } else if (rank == 2) {
        await_sign("overtake");
        send_pattern(peer(0), 0, rank, 2 * MIB);
    } else {
        struct iovec room = make_room(PLENTY_BYTES);
        struct tally first = {0};
        OK(bugle_rml_recv_nb(b, from_anyone(0), &room, 1, 0, count_call, &first));
        await_stall();
        CHECK_EQUAL(bugle_progress(b, BRIEFLY_MS), 0);
        give_sign("overtake");
        await_calls(&first, 1);
        CHECK(first.status.peer.rank == 2 && is_pattern(room.iov_base, 2, 2 * MIB));
        free(room.iov_base);
        give_sign("go-on");
        receive_pattern(from_anyone(0), 1, PLENTY_BYTES);
    }
}

static _Atomic unsigned alarms;

static void count_alarm(int number UNUSED)
{
    alarms++;
}

static void signals_every_millisecond(void)
{
    OK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_alarm}, NULL));
    OK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL));
    open_bugle(0);
    uint64_t began_ns = clock_ns();
    CHECK_EQUAL(try_receive(from_anyone(0), BRIEFLY_MS), BUGLE_ETIMEDOUT);
    CHECK_EQUAL(bugle_progress(b, BRIEFLY_MS), 0);
    CHECK(clock_ns() - began_ns >= (uint64_t)2 * BRIEFLY_MS * NS_PER_MS);
    for (size_t i = 0; i < 100; i++) {
        barrier();
        send_pattern(peer((rank + 1) % size), 0, i, MIB >> i % 20);
        receive_pattern(from_anyone(0), i, MIB >> i % 20);
        OK(bugle_ping(b, (bugle_name_t){0, 0}, FOREVER, NULL));
    }
    close_bugle();
    OK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
    CHECK(alarms > 0);
}

const struct scenario timeout_scenarios[] = {SCENARIO(receive_times_out),
                                             SCENARIO(timed_out_send_delivers_nothing),
                                             SCENARIO(timed_out_held_send_delivers_nothing),
                                             SCENARIO(interrupted_receive_loses_nothing),
                                             SCENARIO(stalled_message_blocks_nobody),
                                             UNOPENED_SCENARIO(signals_every_millisecond),
                                             {0}};
