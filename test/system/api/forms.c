/* Each way to send and receive, and messages of every size. */
#include "test/system/api/scenario.h"
#include "test/unit/random.h"

static void status_describes_message(void)
{
    static const uint64_t tags[] = {0, 1, UINT32_MAX, (uint64_t)1 << 63, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        char text[16] = "";
        bugle_status_t status;
        OK(bugle_rml_send(b, peer(1 - rank), tags[i], &(struct iovec){"hello", 6}, 1, FOREVER));
        OK(bugle_rml_recv(b, (bugle_match_t){BUGLE_ANY, 0, UINT64_MAX},
                          &(struct iovec){text, sizeof text}, 1, 0, FOREVER, &status));
        OK(strcmp(text, "hello"));
        CHECK(status.peer.job == job && status.peer.rank == 1 - rank && status.tag == tags[i]);
        CHECK(status.length == 6 && status.received == 6 && !status.error);
    }
}

static void check_sent(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    CHECK(count == 1 && is_pattern(iov->iov_base, 1, iov->iov_len));
    CHECK(status->peer.rank == 1 && status->tag == 5 && status->length == iov->iov_len);
    count_call(status, iov, count, arg);
}

static void iovec_array_is_copied(void)
{
    struct iovec bytes = rank == 0 ? make_pattern(1, PLENTY_BYTES) : make_room(PLENTY_BYTES);
    struct iovec array = bytes;
    struct tally tally = {0};
    if (rank == 0)
        OK(bugle_rml_send_nb(b, peer(1), 5, &array, 1, check_sent, &tally));
    else
        OK(bugle_rml_recv_nb(b, from(0, 5), &array, 1, 0, count_call, &tally));
    memset(&array, 0, sizeof array);
    await_calls(&tally, 1);
    OK(tally.status.error);
    CHECK(is_pattern(bytes.iov_base, 1, PLENTY_BYTES));
    free(bytes.iov_base);
}

static void check_contents(bugle_buffer_t *buffer, int32_t wanted)
{
    const char *text;
    int32_t number;
    OK(bugle_unpack_string(buffer, &text));
    OK(strcmp(text, "answer"));
    OK(bugle_unpack_int32(buffer, &number));
    CHECK_EQUAL(number, wanted);
    CHECK_EQUAL(bugle_unpack_int32(buffer, &number), BUGLE_EEND);
}

static void take_buffer(const bugle_status_t *status, bugle_buffer_t *buffer, void *taken)
{
    OK(status->error);
    OK(bugle_buffer_take(buffer, taken));
}

static void note_buffer(const bugle_status_t *status, bugle_buffer_t *buffer, void *noted)
{
    OK(status->error);
    *(bugle_buffer_t **)noted = buffer;
}

static void expect_no_buffer(const bugle_status_t *status, bugle_buffer_t *buffer, void *tally)
{
    CHECK(!buffer && status->error == BUGLE_ECANCELED);
    count_call(status, NULL, 0, tally);
}

static void buffers(void)
{
    bugle_buffer_t *mine, *theirs, *sent = NULL, *taken = NULL;
    struct tally cancelled = {0};
    uint32_t other = 1 - rank;
    OK(bugle_buffer_create(&mine));
    OK(bugle_buffer_create(&theirs));
    OK(bugle_rml_send_buffer(b, peer(other), 0, mine, FOREVER));
    OK(bugle_pack_string(mine, "answer"));
    OK(bugle_pack_int32(mine, (int32_t)rank));
    check_contents(mine, (int32_t)rank); /* which moves the read position to the end */
    OK(bugle_rml_send_buffer(b, peer(other), 1, mine, FOREVER));
    OK(bugle_rml_send_buffer_nb(b, peer(other), 2, mine, note_buffer, &sent));

    OK(bugle_pack_bool(theirs, true));
    OK(bugle_rml_recv_buffer(b, from(other, 1), theirs, BUGLE_PEEK, FOREVER, NULL));
    check_contents(theirs, (int32_t)other);
    OK(bugle_rml_recv_buffer(b, from(other, 1), theirs, 0, FOREVER, NULL));
    check_contents(theirs, (int32_t)other);
    OK(bugle_rml_recv_buffer(b, from(other, 0), theirs, 0, FOREVER, NULL));
    CHECK_EQUAL(bugle_buffer_length(theirs), 0);

    OK(bugle_rml_recv_buffer_nb(b, from(other, 2), 0, take_buffer, &taken));
    OK(bugle_rml_recv_buffer_nb(b, from_anyone(3), 0, expect_no_buffer, &cancelled));
    OK(bugle_rml_recv_cancel(b, from_anyone(3)));
    while (!sent || !taken || !cancelled.calls)
        CHECK(bugle_progress(b, FOREVER) > 0);
    CHECK(sent == mine);
    check_contents(taken, (int32_t)other);
    bugle_buffer_destroy(mine);
    bugle_buffer_destroy(theirs);
    bugle_buffer_destroy(taken);
}

static void check_allocated(const bugle_status_t *status, const struct iovec *iov, int count,
                            void *arg)
{
    CHECK(count == 1 && iov->iov_len == status->length && !status->error);
    CHECK(is_pattern(iov->iov_base, status->length, status->length));
    count_call(status, iov, count, arg);
}

static void allocated_receives(void)
{
    static const size_t lengths[] = {0, 1, 512, 513, 20000, 3 * MIB};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        struct tally tally = {0};
        OK(bugle_rml_recv_nb(b, from(1 - rank, 1), NULL, 0, BUGLE_ALLOCATE, check_allocated,
                             &tally));
        send_pattern(peer(1 - rank), 0, lengths[i], lengths[i]);
        send_pattern(peer(1 - rank), 1, lengths[i], lengths[i]);
        for (int flags = BUGLE_PEEK; flags >= 0; flags -= BUGLE_PEEK) {
            void *data;
            bugle_status_t status;
            OK(bugle_rml_recv_alloc(b, from(1 - rank, 0), &data, flags, FOREVER, &status));
            CHECK(status.length == lengths[i] && status.received == lengths[i]);
            CHECK(data && is_pattern(data, lengths[i], lengths[i]));
            free(data);
        }
        await_calls(&tally, 1);
    }
}

/* Cuts the bytes into `count` pieces, some of them empty. */
static struct iovec *cut(struct iovec whole, int count, uint64_t seed)
{
    struct iovec *pieces = make_room((size_t)count * sizeof *pieces).iov_base;
    struct random random = {seed};
    size_t done = 0;
    for (int i = 0; i < count; i++) {
        size_t left = whole.iov_len - done;
        size_t length = i == count - 1 ? left : random_below(&random, whole.iov_len / count + 1);
        pieces[i] = (struct iovec){length ? (char *)whole.iov_base + done : NULL, length};
        done += length;
    }
    return pieces;
}

static void many_iovecs(void)
{
    static const struct {
        size_t length;
        int count;
    } cases[] = {{100, 7}, {10000, 2000}, {MIB, 3}, {MIB, 5000}, {4 * MIB, BUGLE_MAX_IOVECS}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t length = cases[i].length;
        struct iovec whole = rank == 0 ? make_pattern(i, length) : make_room(length);
        struct iovec *pieces = cut(whole, cases[i].count, rank);
        if (rank == 0)
            OK(bugle_rml_send(b, peer(1), 0, pieces, cases[i].count, FOREVER));
        else
            OK(bugle_rml_recv(b, from(0, 0), pieces, cases[i].count, 0, FOREVER, NULL));
        CHECK(is_pattern(whole.iov_base, i, length));
        free(pieces);
        free(whole.iov_base);
    }
}

static void empty_messages(void)
{
    struct iovec nothing[] = {{NULL, 0}, {"", 0}};
    OK(bugle_rml_send(b, peer(1 - rank), 0, NULL, 0, FOREVER));
    OK(bugle_rml_send(b, peer(1 - rank), 1, nothing, 2, FOREVER));
    OK(bugle_rml_send_nb(b, peer(1 - rank), 2, NULL, 0, NULL, NULL));
    for (uint64_t tag = 0; tag < 3; tag++) {
        bugle_status_t status;
        OK(bugle_rml_recv(b, any_tag_from(1 - rank), NULL, 0, 0, FOREVER, &status));
        CHECK(status.tag == tag && status.length == 0 && status.received == 0);
    }
}

/* Rank 1 receives each size once as it comes, and once after it has arrived. */
static void pass_size(size_t length)
{
    if (rank == 0) {
        send_pattern(peer(1), 0, length, length);
        send_pattern(peer(1), 1, length + 1, length);
    } else {
        receive_pattern(from(0, 1), length + 1, length);
        receive_pattern(from(0, 0), length, length);
    }
}

static void boundary_sizes(void)
{
    enum { FRAGMENT = 16 * KIB - 24 };
    static const size_t small[] = {40, 512, 16 * KIB, 32 * KIB, 64 * KIB};
    static const size_t large[] = {4 * FRAGMENT, 256 * KIB, 512 * KIB, 128 * FRAGMENT, 2 * MIB};
    for (size_t i = 0; i < COUNT_OF(small); i++)
        for (size_t length = small[i] - MIN(small[i], 80); length < small[i] + 40; length++)
            pass_size(length);
    for (size_t i = 0; i < COUNT_OF(large); i++)
        for (size_t length = large[i] - 1; length <= large[i] + 1; length++)
            pass_size(length);
}

static void check_truncated(size_t length, size_t room_length, int flags)
{
    struct iovec room = make_room(room_length);
    bugle_status_t status;
    FAILS(bugle_rml_recv(b, from(0, 0), &room, 1, flags, FOREVER, &status), BUGLE_ETRUNCATED,
          "room for only");
    CHECK(status.length == length && status.received == room_length);
    CHECK(status.error == BUGLE_ETRUNCATED && is_pattern(room.iov_base, length, room_length));
    free(room.iov_base);
}

static void truncation(void)
{
    static const size_t lengths[] = {9, 600, 16 * KIB, MIB};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        size_t length = lengths[i];
        struct tally tally = {0};
        if (rank == 0) {
            for (int copy = 0; copy < 3; copy++)
                send_pattern(peer(1), 0, length, length);
            send_number(peer(1), 0, i);
            continue;
        }
        check_truncated(length, length - 1, 0);
        check_truncated(length, 3, BUGLE_PEEK);
        check_truncated(length, 0, 0);
        post_receive(from(0, 0), 0, &tally);
        await_calls(&tally, 1);
        CHECK(tally.status.error == BUGLE_ETRUNCATED && tally.status.length == length);
        CHECK_EQUAL(receive_number(from(0, 0)), i);
    }
}

static void to_itself(void)
{
    send_number(peer(rank), 1, 7);
    send_pattern(peer(rank), 2, 2, PLENTY_BYTES);
    receive_pattern(from(rank, 2), 2, PLENTY_BYTES);
    CHECK_EQUAL(receive_number(from_anyone(1)), 7);
}

static void gibibyte(void)
{
    if (rank == 0)
        send_pattern(peer(1), 0, 1, BUGLE_MAX_MESSAGE_BYTES);
    else
        receive_pattern(from(0, 0), 1, BUGLE_MAX_MESSAGE_BYTES);
}

/* Rank 1 has read the message's start, and held the sender back, before it posts a receive. */
static bool start_gibibyte(void)
{
    if (rank == 1) {
        barrier();
        return false;
    }
    struct iovec message = make_pattern(1, BUGLE_MAX_MESSAGE_BYTES);
    struct tally sent = {0};
    OK(bugle_rml_send_nb(b, peer(1), 0, &message, 1, count_call, &sent));
    CHECK_EQUAL(bugle_progress(b, BRIEFLY_MS), 0);
    barrier();
    await_calls(&sent, 1);
    OK(sent.status.error);
    free(message.iov_base);
    return true;
}

static void gibibyte_early(void)
{
    void *data;
    if (start_gibibyte())
        return;
    OK(bugle_rml_recv_alloc(b, from(0, 0), &data, 0, FOREVER, NULL));
    CHECK(is_pattern(data, 1, BUGLE_MAX_MESSAGE_BYTES));
    free(data);
}

static void gibibyte_polled(void)
{
    if (start_gibibyte())
        return;
    struct iovec room = make_room(BUGLE_MAX_MESSAGE_BYTES);
    int error;
    while ((error = bugle_rml_recv(b, from(0, 0), &room, 1, 0, 0, NULL)) == BUGLE_ETIMEDOUT)
        ;
    OK(error);
    CHECK(is_pattern(room.iov_base, 1, BUGLE_MAX_MESSAGE_BYTES));
    free(room.iov_base);
}

const struct scenario form_scenarios[] = {SCENARIO(status_describes_message),
                                          SCENARIO(iovec_array_is_copied),
                                          SCENARIO(buffers),
                                          SCENARIO(allocated_receives),
                                          SCENARIO(many_iovecs),
                                          SCENARIO(empty_messages),
                                          SCENARIO(boundary_sizes),
                                          SCENARIO(truncation),
                                          SCENARIO(to_itself),
                                          SCENARIO(gibibyte),
                                          SCENARIO(gibibyte_early),
                                          SCENARIO(gibibyte_polled),
                                          {0}};
