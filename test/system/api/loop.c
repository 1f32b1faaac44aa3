/* bugle_fd in the caller's own loop. */
#include <poll.h>

#include "test/system/api/scenario.h"

static bool is_readable(int timeout_ms)
{
    return poll(&(struct pollfd){bugle_fd(b), POLLIN, 0}, 1, timeout_ms) == 1;
}

/* Never calls bugle_progress unless the descriptor says so. */
static void loop_until(int fd, const struct tally *tally, unsigned calls)
{
    while (tally->calls < calls) {
        CHECK_EQUAL(poll(&(struct pollfd){fd, POLLIN, 0}, 1, FOREVER), 1);
        CHECK(bugle_progress(b, 0) >= 0);
    }
}

static void descriptor_misses_nothing(void)
{
    enum { ROUNDS = 600 };
    struct iovec bytes = make_pattern(0, 4 * MIB), room = make_room(4 * MIB);
    struct tally sent = {0}, received = {0};
    int fd = bugle_fd(b);
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct iovec message = {bytes.iov_base, round % 50 ? round : bytes.iov_len};
        OK(bugle_rml_recv_nb(b, from(1 - rank, 0), &room, 1, 0, count_call, &received));
        if (rank == 1)
            loop_until(fd, &received, round + 1);
        OK(bugle_rml_send_nb(b, peer(1 - rank), 0, &message, 1, count_call, &sent));
        loop_until(fd, &sent, round + 1);
        if (round % 7 == 0) /* A blocking call reads the ring too. */
            OK(bugle_ping(b, (bugle_name_t){0, 0}, FOREVER, NULL));
        loop_until(fd, &received, round + 1);
        CHECK(received.status.length == message.iov_len &&
              is_pattern(room.iov_base, 0, message.iov_len));
    }
    free(bytes.iov_base);
    free(room.iov_base);
}

/* A late doorbell or an acknowledgement may wake the loop for nothing, but only a few times. */
static void settle(void)
{
    for (int wakes = 0; is_readable(BRIEFLY_MS); wakes++) {
        CHECK(wakes < 20);
        CHECK_EQUAL(bugle_progress(b, 0), 0);
    }
}

static void descriptor_rests_when_idle(void)
{
    struct tally tally = {0};
    CHECK(!is_readable(0));
    give_sign(rank ? "one-looked" : "zero-looked");
    await_sign(rank ? "zero-looked" : "one-looked");
    send_number(peer(1 - rank), 0, 1);
    await_message(from(1 - rank, 0));
    settle(); /* a message that nothing wants is no work */
    post_receive(from(1 - rank, 0), 0, &tally);
    CHECK(is_readable(0) && is_readable(0));
    CHECK_EQUAL(bugle_progress(b, 0), 1);
    post_receive(from_anyone(1), 0, &tally);
    settle();
    OK(bugle_rml_recv_cancel(b, from_anyone(1)));
    CHECK(is_readable(0));
    CHECK_EQUAL(bugle_progress(b, 0), 1);
    barrier();
}

/* With BUGLE_UNMATCHED=1. */
static void descriptor_reports_stuck_receive(void)
{
    struct tally stuck = {0}, wanted = {0};
    if (rank == 1) {
        send_pattern(peer(0), 1, 1, PLENTY_BYTES);
        return;
    }
    struct iovec room = make_room(PLENTY_BYTES);
    int fd = bugle_fd(b);
    post_receive(from(1, 0), 0, &stuck);
    loop_until(fd, &stuck, 1);
    CHECK_EQUAL(stuck.status.error, BUGLE_ESTUCK);
    settle();
    OK(bugle_rml_recv_nb(b, from(1, 1), &room, 1, 0, count_call, &wanted));
    loop_until(fd, &wanted, 1);
    CHECK(is_pattern(room.iov_base, 1, PLENTY_BYTES));
    free(room.iov_base);
}

const struct scenario loop_scenarios[] = {SCENARIO(descriptor_misses_nothing),
                                          SCENARIO(descriptor_rests_when_idle),
                                          SCENARIO(descriptor_reports_stuck_receive),
                                          {0}};
