/* Put, fence, get and ping. */
#include "test/system/api/scenario.h"

static void put_pattern(const char *key, uint64_t seed, size_t length)
{
    struct iovec value = make_pattern(seed, length);
    OK(bugle_put(b, key, value.iov_base, length));
    free(value.iov_base);
}

static const void *get_pattern(uint32_t owner, const char *key, uint64_t seed, size_t length)
{
    const void *value;
    size_t found;
    OK(bugle_get(b, peer(owner), key, &value, &found));
    CHECK(found == length && is_pattern(value, seed, length));
    return value;
}

static void values_follow_fences(void)
{
    const void *value;
    put_pattern("constant", rank, 100);
    OK(bugle_put(b, "empty", NULL, 0));
    for (uint32_t round = 0; round < 10; round++) {
        put_pattern("changing", 0, 1);
        put_pattern("changing", round * size + rank, 50 + round);
        barrier();
        const void *first = get_pattern(0, "constant", 0, 100);
        for (uint32_t owner = 0; owner < size; owner++) {
            get_pattern(owner, "changing", round * size + owner, 50 + round);
            get_pattern(owner, "constant", owner, 100);
            get_pattern(owner, "empty", 0, 0);
        }
        CHECK(is_pattern(first, 0, 100));
    }
    FAILS(bugle_get(b, peer(0), "missing", &value, NULL), BUGLE_ENOTFOUND, "missing");
    CHECK_EQUAL(bugle_get(b, peer(size), "constant", &value, NULL), BUGLE_ENOTFOUND);
}

static void largest_key_and_value(void)
{
    char key[BUGLE_MAX_KEY_BYTES + 1] = "";
    memset(key, 'k', BUGLE_MAX_KEY_BYTES);
    put_pattern(key, rank, BUGLE_MAX_VALUE_BYTES);
    barrier();
    get_pattern(1 - rank, key, 1 - rank, BUGLE_MAX_VALUE_BYTES);
}

static void fence_resumes_after_timeout(void)
{
    const void *value;
    put_pattern("early", rank, 8);
    if (rank == 0) {
        FAILS(bugle_fence(b, BRIEFLY_MS), BUGLE_ETIMEDOUT, "not every rank");
        CHECK_EQUAL(bugle_fence(b, 0), BUGLE_ETIMEDOUT);
        CHECK_EQUAL(bugle_get(b, peer(1), "early", &value, NULL), BUGLE_ENOTFOUND);
        put_pattern("late", 9, 8);
        give_sign("timed-out");
        while (bugle_fence(b, 0) == BUGLE_ETIMEDOUT)
            nap();
    } else {
        await_sign("timed-out");
        barrier();
        CHECK_EQUAL(bugle_get(b, peer(0), "late", &value, NULL), BUGLE_ENOTFOUND);
    }
    get_pattern((rank + 1) % size, "early", (rank + 1) % size, 8);
    barrier();
    get_pattern(0, "late", 9, 8);
}

static void fence_survives_exit(void)
{
    barrier();
    if (rank == 1)
        return;
    FAILS(bugle_fence(b, FOREVER), BUGLE_EPEERLOST, "rank 1");
    put_pattern("survivor", rank, 8);
    barrier();
    get_pattern(0, "survivor", 0, 8);
    get_pattern(size - 1, "survivor", size - 1, 8);
}

/* Rank 1 ends, and rank 2 will not enter until rank 0 has seen the fence fail. */
static void doomed_fence_fails_at_once(void)
{
    if (rank == 1)
        return;
    if (rank == 2)
        CHECK_EQUAL(receive_number(from(0, 0)), 7);
    put_pattern("first", rank, 8);
    FAILS(bugle_fence(b, FOREVER), BUGLE_EPEERLOST, "rank 1");
    CHECK_EQUAL(bugle_rml_send(b, peer(1), 0, NULL, 0, FOREVER), BUGLE_EPEERLOST);
    get_pattern(rank, "first", rank, 8);
    put_pattern("second", rank + 10, 8);
    if (rank == 0) {
        CHECK_EQUAL(bugle_fence(b, BRIEFLY_MS), BUGLE_ETIMEDOUT);
        send_number(peer(2), 0, 7);
    }
    OK(bugle_fence(b, FOREVER));
    get_pattern(2 - rank, "first", 2 - rank, 8);
    get_pattern(2 - rank, "second", 12 - rank, 8);
}

static void fence_reports_held_sender(void)
{
    if (rank == 1) {
        send_pattern(peer(0), 0, 1, PLENTY_BYTES);
    } else {
        FAILS(bugle_fence(b, FOREVER), BUGLE_ESTUCK, "rank 1 cannot enter");
        receive_pattern(from(1, 0), 1, PLENTY_BYTES);
    }
    OK(bugle_fence(b, FOREVER));
}

static void ping(void)
{
    enum { DAEMONS = 7 };
    uint64_t nanoseconds = 0;
    if (rank == 1) {
        await_sign("pinged");
        return;
    }
    uint64_t began_ns = clock_ns();
    OK(bugle_ping(b, peer(1), FOREVER, &nanoseconds));
    CHECK(nanoseconds > 0 && nanoseconds <= clock_ns() - began_ns);
    OK(bugle_ping(b, peer(0), FOREVER, NULL));
    for (uint32_t daemon = 0; daemon < DAEMONS; daemon++)
        OK(bugle_ping(b, (bugle_name_t){0, daemon}, FOREVER, NULL));
    CHECK_EQUAL(bugle_ping(b, (bugle_name_t){0, DAEMONS}, FOREVER, NULL), BUGLE_ENOTFOUND);
    give_sign("pinged");
    CHECK_EQUAL(try_receive(from(1, 0), FOREVER), BUGLE_EPEERLOST);
    CHECK_EQUAL(bugle_ping(b, peer(1), FOREVER, NULL), BUGLE_EPEERLOST);
}

const struct scenario wireup_scenarios[] = {SCENARIO(values_follow_fences),
                                            SCENARIO(largest_key_and_value),
                                            SCENARIO(fence_resumes_after_timeout),
                                            SCENARIO(fence_survives_exit),
                                            SCENARIO(doomed_fence_fails_at_once),
                                            SCENARIO(fence_reports_held_sender),
                                            SCENARIO(ping),
                                            {0}};
