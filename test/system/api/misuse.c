/* Arguments that are NULL, too large or name nobody. */
#include "test/system/api/scenario.h"

#define INVALID(call, words) FAILS(call, BUGLE_EINVAL, words)

static struct tally never;

static void never_called(const bugle_status_t *status, bugle_buffer_t *buffer UNUSED, void *arg)
{
    count_call(status, NULL, 0, arg);
}

/* The handle still works, and no refused call has left anything behind. */
static void check_unharmed(void)
{
    send_number(peer(rank), 0, 1);
    CHECK_EQUAL(receive_number((bugle_match_t){BUGLE_ANY, 0, UINT64_MAX}), 1);
    barrier();
    close_bugle();
    CHECK_EQUAL(never.calls, 0);
}

static void null_handle(void)
{
    bugle_match_t match = from_anyone(0);
    bugle_job_t *description;
    const void *value;
    void *data;
    char **keys;
    uint32_t *jobs, found;
    size_t count;
    INVALID(bugle_open(NULL, 0), "NULL");
    INVALID(bugle_close(NULL), "handle");
    INVALID(bugle_progress(NULL, 0), "handle");
    INVALID(bugle_fd(NULL), "handle");
    INVALID(bugle_rml_send(NULL, peer(0), 0, NULL, 0, 0), "handle");
    INVALID(bugle_rml_send_nb(NULL, peer(0), 0, NULL, 0, count_call, &never), "handle");
    INVALID(bugle_rml_flush(NULL, 0), "handle");
    INVALID(bugle_rml_recv(NULL, match, NULL, 0, 0, 0, NULL), "handle");
    INVALID(bugle_rml_recv_nb(NULL, match, NULL, 0, 0, count_call, &never), "handle");
    INVALID(bugle_rml_recv_alloc(NULL, match, &data, 0, 0, NULL), "handle");
    INVALID(bugle_rml_recv_buffer_nb(NULL, match, 0, never_called, &never), "handle");
    INVALID(bugle_rml_recv_cancel(NULL, match), "handle");
    INVALID(bugle_ping(NULL, peer(0), 0, NULL), "handle");
    INVALID(bugle_put(NULL, "key", NULL, 0), "handle");
    INVALID(bugle_fence(NULL, 0), "handle");
    INVALID(bugle_get(NULL, peer(0), "key", &value, NULL), "handle");
    INVALID(bugle_job_list(NULL, &jobs, &count), "handle");
    INVALID(bugle_job_find(NULL, "name", 0, &found), "handle");
    INVALID(bugle_job_describe(NULL, job, &description), "handle");
    INVALID(bugle_keys(NULL, peer(0), &keys, &count), "handle");
    INVALID(bugle_publish(NULL, "name", NULL, 0), "handle");
    INVALID(bugle_unpublish(NULL, "name"), "handle");
    INVALID(bugle_lookup(NULL, "name", 0, NULL, NULL, NULL), "handle");
    CHECK(bugle_size(NULL) == 0 && bugle_self(NULL).rank == BUGLE_ANY_RANK);
    CHECK(!bugle_job_size(NULL) && !bugle_job_host(NULL, 0) && !bugle_job_host_of(NULL, 0));
    bugle_job_free(NULL);
    check_unharmed();
}

static void null_arguments(void)
{
    bugle_match_t match = from_anyone(0);
    const void *value;
    uint32_t found;
    size_t count;
    INVALID(bugle_rml_send(b, peer(0), 0, NULL, 1, 0), "NULL");
    INVALID(bugle_rml_send(b, peer(0), 0, &(struct iovec){NULL, 1}, 1, 0), "no address");
    INVALID(bugle_rml_send(b, peer(0), 0, &(struct iovec){"", 0}, -1, 0), "negative");
    INVALID(bugle_rml_send_buffer(b, peer(0), 0, NULL, 0), "buffer");
    INVALID(bugle_rml_send_buffer_nb(b, peer(0), 0, NULL, never_called, &never), "buffer");
    INVALID(bugle_rml_recv(b, match, NULL, 1, 0, 0, NULL), "NULL");
    INVALID(bugle_rml_recv_alloc(b, match, NULL, 0, 0, NULL), "NULL");
    INVALID(bugle_rml_recv_buffer(b, match, NULL, 0, 0, NULL), "buffer");
    INVALID(bugle_rml_recv_nb(b, match, NULL, 0, 0, NULL, NULL), "callback");
    INVALID(bugle_rml_recv_buffer_nb(b, match, 0, NULL, NULL), "callback");
    INVALID(bugle_put(b, NULL, "", 0), "key");
    INVALID(bugle_put(b, "", "", 0), "empty");
    INVALID(bugle_put(b, "key", NULL, 1), "value");
    INVALID(bugle_get(b, peer(0), NULL, &value, NULL), "key");
    INVALID(bugle_get(b, peer(0), "key", NULL, NULL), "NULL");
    INVALID(bugle_job_list(b, NULL, &count), "NULL");
    INVALID(bugle_job_find(b, NULL, 0, &found), "name");
    INVALID(bugle_job_find(b, "name", 0, NULL), "NULL");
    INVALID(bugle_job_describe(b, job, NULL), "NULL");
    INVALID(bugle_keys(b, peer(0), NULL, &count), "NULL");
    INVALID(bugle_publish(b, "name", NULL, 1), "value");
    INVALID(bugle_unpublish(b, NULL), "name");
    INVALID(bugle_lookup(b, NULL, 0, NULL, NULL, NULL), "name");
    check_unharmed();
}

static void bad_flags(void)
{
    bugle_match_t match = from_anyone(0);
    bugle_t *second;
    INVALID(bugle_open(&second, 1 << 20), "flags");
    INVALID(bugle_rml_recv(b, match, NULL, 0, BUGLE_PERSISTENT, 0, NULL), "flags");
    INVALID(bugle_rml_recv(b, match, NULL, 0, BUGLE_ALLOCATE, 0, NULL), "flags");
    INVALID(bugle_rml_recv_nb(b, match, NULL, 0, 1 << 20, count_call, &never), "flags");
    INVALID(bugle_rml_recv_nb(b, match, NULL, 0, BUGLE_PEEK | BUGLE_PERSISTENT, count_call, &never),
            "peek");
    INVALID(
        bugle_rml_recv_nb(b, match, &(struct iovec){"", 0}, 1, BUGLE_ALLOCATE, count_call, &never),
        "no iovecs");
    check_unharmed();
}

static void oversized_arguments(void)
{
    char key[BUGLE_MAX_KEY_BYTES + 2] = "";
    struct iovec over = {key, BUGLE_MAX_MESSAGE_BYTES + 1};
    struct iovec wrapping[] = {{key, SIZE_MAX}, {key, 2}};
    memset(key, 'k', sizeof key - 1);
    FAILS(bugle_rml_send(b, peer(0), 0, &over, 1, FOREVER), BUGLE_ETOOBIG, "1073741824");
    FAILS(bugle_rml_send(b, peer(0), 0, wrapping, 2, FOREVER), BUGLE_ETOOBIG, "at most");
    FAILS(bugle_rml_send_nb(b, peer(0), 0, &over, BUGLE_MAX_IOVECS + 1, count_call, &never),
          BUGLE_ETOOBIG, "iovecs");
    FAILS(bugle_put(b, key, "", 0), BUGLE_ETOOBIG, "511");
    FAILS(bugle_put(b, "key", key, BUGLE_MAX_VALUE_BYTES + 1), BUGLE_ETOOBIG, "16777216");
    FAILS(bugle_publish(b, key, "", 0), BUGLE_ETOOBIG, "511");
    FAILS(bugle_publish(b, "name", key, SIZE_MAX), BUGLE_ETOOBIG, "16777216");
    check_unharmed();
}

static void unknown_names(void)
{
    const bugle_name_t nobodies[] = {peer(size), peer(UINT32_MAX - 9), {job + 1000, 0}};
    const void *value;
    char **keys;
    size_t count;
    for (size_t i = 0; i < 2 * COUNT_OF(nobodies); i++) {
        bugle_name_t nobody = nobodies[i / 2];
        struct tally sent = {0};
        FAILS(bugle_rml_send(b, nobody, 0, NULL, 0, FOREVER), BUGLE_ENOTFOUND, "there is no");
        FAILS(try_receive((bugle_match_t){nobody, 0, 0}, FOREVER), BUGLE_ENOTFOUND, "there is no");
        CHECK_EQUAL(bugle_ping(b, nobody, FOREVER, NULL), BUGLE_ENOTFOUND);
        CHECK_EQUAL(bugle_get(b, nobody, "key", &value, NULL), BUGLE_ENOTFOUND);
        CHECK_EQUAL(bugle_keys(b, nobody, &keys, &count), BUGLE_ENOTFOUND);
        OK(bugle_rml_send_nb(b, nobody, 0, NULL, 0, count_call, &sent));
        await_calls(&sent, 1);
        CHECK_EQUAL(sent.status.error, BUGLE_ENOTFOUND);
    }
    CHECK_EQUAL(bugle_rml_send(b, (bugle_name_t){job + 1000, BUGLE_ALL_RANKS}, 0, NULL, 0, FOREVER),
                BUGLE_ENOTFOUND);
    CHECK_EQUAL(try_receive((bugle_match_t){{job + 1000, BUGLE_ANY_RANK}, 0, 0}, FOREVER),
                BUGLE_ENOTFOUND);
    OK(bugle_rml_flush(b, FOREVER));
    check_unharmed();
}

static void wildcards_out_of_place(void)
{
    const bugle_name_t wildcards[] = {BUGLE_ANY, peer(BUGLE_ANY_RANK), peer(BUGLE_ALL_RANKS)};
    const void *value;
    char **keys;
    size_t count;
    INVALID(bugle_rml_send(b, BUGLE_ANY, 0, NULL, 0, FOREVER), "one rank");
    INVALID(bugle_rml_send(b, peer(BUGLE_ANY_RANK), 0, NULL, 0, FOREVER), "one rank");
    INVALID(bugle_rml_send(b, (bugle_name_t){0, 0}, 0, NULL, 0, FOREVER), "daemons");
    INVALID(try_receive(from(BUGLE_ALL_RANKS, 0), FOREVER), "match");
    INVALID(try_receive((bugle_match_t){{BUGLE_ANY.job, 0}, 0, 0}, FOREVER), "match");
    for (size_t i = 0; i < COUNT_OF(wildcards); i++) {
        CHECK(bugle_ping(b, wildcards[i], FOREVER, NULL) < 0);
        CHECK(bugle_get(b, wildcards[i], "key", &value, NULL) < 0);
        CHECK(bugle_keys(b, wildcards[i], &keys, &count) < 0);
    }
    check_unharmed();
}

static void error_texts(void)
{
    for (int error = BUGLE_ESYSTEM; error <= 0; error++)
        for (int other = BUGLE_ESYSTEM - 1; other < error; other++)
            CHECK(strcmp(bugle_strerror(error), bugle_strerror(other)) != 0);
    OK(strcmp(bugle_strerror(INT_MIN), bugle_strerror(INT_MAX)));
}

const struct scenario misuse_scenarios[] = {SCENARIO(null_handle),
                                            SCENARIO(null_arguments),
                                            SCENARIO(bad_flags),
                                            SCENARIO(oversized_arguments),
                                            SCENARIO(unknown_names),
                                            SCENARIO(wildcards_out_of_place),
                                            UNOPENED_SCENARIO(error_texts),
                                            {0}};
