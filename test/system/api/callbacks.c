/* When callbacks run, what they may do, and persistent receives. */
#include <sys/wait.h>

#include "test/system/api/scenario.h"

enum { TAG_STREAM, TAG_END, TAG_OTHER };

static void callbacks_wait_for_progress(void)
{
    struct tally sent = {0}, received = {0};
    send_number(peer(1 - rank), 0, 5);
    await_message(from(1 - rank, 0));
    post_receive(from(1 - rank, 0), 0, &received);
    OK(bugle_rml_send_nb(b, peer(1 - rank), 1, NULL, 0, count_call, &sent));
    OK(try_receive(from(1 - rank, 1), FOREVER));
    barrier();
    CHECK(sent.calls == 0 && received.calls == 0);
    CHECK_EQUAL(bugle_progress(b, 0), 2);
    CHECK(sent.calls == 1 && received.calls == 1 && received.number == 5);
    CHECK_EQUAL(bugle_progress(b, BRIEFLY_MS), 0);
}

static void cancel_ends_exact_matches(void)
{
    struct tally first = {0}, second = {0}, wider = {0}, finished = {0};
    post_receive(from(rank, 1), 0, &finished);
    send_number(peer(rank), 1, 1);
    send_number(peer(rank), TAG_OTHER, 0);
    receive_number(from(rank, TAG_OTHER));
    post_receive(from(rank, 1), 0, &first);
    post_receive(from(rank, 1), BUGLE_PERSISTENT, &second);
    post_receive(from_anyone(1), 0, &wider);
    OK(bugle_rml_recv_cancel(b, from(rank, 1)));
    OK(bugle_rml_recv_cancel(b, from(rank, 1)));
    OK(bugle_rml_recv_cancel(b, (bugle_match_t){{job + 9, 9}, 1, 0}));
    CHECK_EQUAL(first.calls, 0);
    send_number(peer(rank), 1, 2);
    await_calls(&wider, 1);
    close_bugle();
    CHECK(first.calls == 1 && first.status.error == BUGLE_ECANCELED);
    CHECK(second.calls == 1 && second.status.error == BUGLE_ECANCELED);
    CHECK(finished.calls == 1 && !finished.status.error && finished.number == 1);
    CHECK(wider.calls == 1 && wider.number == 2);
}

static void post_while_closing(const bugle_status_t *status, const struct iovec *iov, int count,
                               void *arg)
{
    FAILS(bugle_rml_recv_nb(b, from_anyone(0), NULL, 0, 0, count_call, arg), BUGLE_ECANCELED,
          "closed");
    count_call(status, iov, count, arg);
}

static void close_completes_everything(void)
{
    struct tally receives[3] = {0}, sent = {0};
    post_receive(from(rank, 1), 0, &receives[0]);
    post_receive(from_anyone(2), BUGLE_PERSISTENT, &receives[1]);
    OK(bugle_rml_recv_nb(b, from_anyone(3), NULL, 0, 0, post_while_closing, &receives[2]));
    OK(bugle_rml_send_nb(b, peer(rank), 4, NULL, 0, count_call, &sent));
    close_bugle();
    CHECK(sent.calls == 1 && !sent.status.error);
    for (size_t i = 0; i < COUNT_OF(receives); i++)
        CHECK(receives[i].calls == 1 && receives[i].status.error == BUGLE_ECANCELED);
}

/* A persistent receive of numbers, which must count up from 0. */
struct stream {
    struct tally ends;
    uint64_t next;
    void (*on_number)(uint64_t number);
};

static void take_number(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    static bool running;
    struct stream *stream = arg;
    CHECK(!running && !stream->ends.calls);
    running = true;
    if (status->error) {
        CHECK_EQUAL(status->length, 0);
        count_call(status, iov, count, &stream->ends);
    } else {
        if (stream->on_number)
            stream->on_number(stream->next);
        CHECK_EQUAL(*(uint64_t *)iov->iov_base, stream->next++);
    }
    running = false;
}

static void post_stream(struct stream *stream)
{
    struct iovec room = {&stream->ends.number, sizeof stream->ends.number};
    OK(bugle_rml_recv_nb(b, from(0, TAG_STREAM), &room, 1, BUGLE_PERSISTENT, take_number, stream));
}

/* Rank 0 sends these numbers, and rank 1 returns once they have all arrived. */
static void pass_numbers(uint64_t first, uint64_t end)
{
    for (uint64_t number = first; rank == 0 && number < end; number++)
        send_number(peer(1), TAG_STREAM, number);
    if (rank == 0)
        send_number(peer(1), TAG_END, 0);
    else
        receive_number(from(0, TAG_END));
}

static void persistent_drains(void)
{
    struct stream stream = {0};
    pass_numbers(0, 3000);
    if (rank == 1)
        post_stream(&stream);
    barrier();
    pass_numbers(3000, 6000);
    if (rank == 0)
        return;
    await_calls(&stream.ends, 1);
    CHECK_EQUAL(stream.next, 6000);
    CHECK_EQUAL(stream.ends.status.error, BUGLE_EPEERLOST);
    close_bugle();
}

static void persistent_keeps_its_place(void)
{
    struct stream stream = {.next = 1};
    struct tally earlier = {0}, later = {0};
    if (rank == 1) {
        post_receive(from_anyone(TAG_STREAM), 0, &earlier);
        post_stream(&stream);
        post_receive(from_anyone(TAG_STREAM), 0, &later);
    }
    barrier();
    pass_numbers(0, 50);
    if (rank == 0)
        return;
    await_calls(&stream.ends, 1);
    CHECK(earlier.calls == 1 && earlier.number == 0 && stream.next == 50 && later.calls == 0);
    close_bugle();
}

static void cancel_at_four(uint64_t number)
{
    if (number == 4)
        OK(bugle_rml_recv_cancel(b, from(0, TAG_STREAM)));
}

static void cancel_returns_backlog(void)
{
    struct stream inside = {.on_number = cancel_at_four}, outside = {.next = 5};
    if (rank == 1)
        post_stream(&inside);
    barrier();
    pass_numbers(0, 20);
    if (rank == 1) {
        await_calls(&inside.ends, 1);
        CHECK(inside.next == 5 && inside.ends.status.error == BUGLE_ECANCELED);
        post_stream(&outside);
        OK(bugle_rml_recv_cancel(b, from(0, TAG_STREAM)));
        await_calls(&outside.ends, 1);
        for (uint64_t number = outside.next; number < 20; number++)
            CHECK_EQUAL(receive_number(from(0, TAG_STREAM)), number);
    }
    barrier();
}

static struct tally posted_inside;

static void do_everything(uint64_t number)
{
    post_receive(from(rank, TAG_OTHER), 0, &posted_inside);
    OK(bugle_rml_send_nb(b, peer(rank), TAG_OTHER, NULL, 0, NULL, NULL));
    send_pattern(peer(0), TAG_OTHER, number, 100 * KIB);
    CHECK_EQUAL(receive_number(from(0, TAG_OTHER)), number);
    CHECK_EQUAL(bugle_progress(b, FOREVER), 0);
    FAILS(bugle_close(b), BUGLE_EINVAL, "callback");
    barrier();
}

static void callbacks_may_block(void)
{
    enum { ROUNDS = 20 };
    struct stream stream = {.on_number = do_everything};
    if (rank == 1) {
        post_stream(&stream);
        await_calls(&stream.ends, 1);
        CHECK_EQUAL(stream.next, ROUNDS);
        await_calls(&posted_inside, ROUNDS);
        return;
    }
    for (uint64_t number = 0; number < ROUNDS; number++) {
        send_number(peer(1), TAG_STREAM, number);
        if (number % 2 == 0)
            continue;
        for (uint64_t asked = number - 1; asked <= number; asked++) {
            receive_pattern(from(1, TAG_OTHER), asked, 100 * KIB);
            send_number(peer(1), TAG_OTHER, asked);
            barrier();
        }
    }
}

static void check_large(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    const struct tally *tally = arg;
    CHECK(status->error || is_pattern(iov->iov_base, tally->calls, status->length));
    count_call(status, iov, count, arg);
}

static void persistent_large(void)
{
    enum { MESSAGES = 40 };
    struct iovec room = make_room(MIB);
    struct tally tally = {0};
    for (size_t i = 0; rank == 0 && i < MESSAGES; i++)
        send_pattern(peer(1), 0, i, MIB >> i % 12);
    if (rank == 1) {
        OK(bugle_rml_recv_nb(b, from(0, 0), &room, 1, BUGLE_PERSISTENT, check_large, &tally));
        await_calls(&tally, MESSAGES + 1);
        CHECK_EQUAL(tally.status.error, BUGLE_EPEERLOST);
    }
    free(room.iov_base);
}

static void fork_now(const bugle_status_t *status UNUSED, const struct iovec *iov UNUSED,
                     int count UNUSED, void *child)
{
    *(pid_t *)child = fork();
}

static void fork_in_callback(void)
{
    struct tally next = {0};
    pid_t child = -1;
    int status;
    OK(bugle_rml_send_nb(b, peer(rank), 0, NULL, 0, fork_now, &child));
    OK(bugle_rml_send_nb(b, peer(rank), 0, NULL, 0, count_call, &next));
    int result = bugle_progress(b, FOREVER);
    if (child == 0)
        _exit(result == BUGLE_EFORKED && next.calls == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    CHECK_EQUAL(result, 2);
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    OK(status);
}

const struct scenario callback_scenarios[] = {SCENARIO(callbacks_wait_for_progress),
                                              SCENARIO(cancel_ends_exact_matches),
                                              SCENARIO(close_completes_everything),
                                              SCENARIO(persistent_drains),
                                              SCENARIO(persistent_keeps_its_place),
                                              SCENARIO(cancel_returns_backlog),
                                              SCENARIO(callbacks_may_block),
                                              SCENARIO(persistent_large),
                                              SCENARIO(fork_in_callback),
                                              {0}};
