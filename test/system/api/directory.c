/* Finding jobs and published names, and talking to another job. */
#include "test/system/api/scenario.h"

static void published_names(void)
{
    bugle_name_t publisher;
    void *value;
    size_t length;
    if (rank == 0) {
        FAILS(bugle_lookup(b, "service", 0, NULL, NULL, NULL), BUGLE_ENOTFOUND, "service");
        FAILS(bugle_lookup(b, "service", BRIEFLY_MS, NULL, NULL, NULL), BUGLE_ETIMEDOUT, "service");
        give_sign("looking");
        OK(bugle_lookup(b, "service", FOREVER, &publisher, &value, &length));
        CHECK(publisher.job == job && publisher.rank == 1 && length == 4);
        OK(strcmp(value, "here"));
        free(value);
        FAILS(bugle_publish(b, "service", NULL, 0), BUGLE_EEXISTS, "service");
        OK(bugle_unpublish(b, "service"));
        CHECK_EQUAL(bugle_unpublish(b, "service"), BUGLE_ENOTFOUND);
        struct iovec large = make_pattern(1, BUGLE_MAX_VALUE_BYTES);
        OK(bugle_publish(b, "service", large.iov_base, large.iov_len));
        free(large.iov_base);
    } else {
        await_sign("looking");
        OK(bugle_publish(b, "service", "here and no more", 4));
    }
    barrier();
    OK(bugle_lookup(b, "service", 0, NULL, &value, &length));
    CHECK(length == BUGLE_MAX_VALUE_BYTES && is_pattern(value, 1, length));
    free(value);
}

/* A job of three named "server", on local3 and local6. It starts at the sign "looking". */
static void server(void)
{
    bugle_status_t status;
    OK(bugle_put(b, "zebra", "z", 2));
    OK(bugle_put(b, "aardvark", &rank, sizeof rank));
    OK(bugle_put(b, "zebra", "Z", 2));
    barrier();
    if (rank == 0)
        OK(bugle_publish(b, "ready", NULL, 0));
    send_number(peer(rank), 0, 0);
    await_message(from(rank, 0));
    OK(bugle_rml_recv(b, from_anyone(1), NULL, 0, 0, FOREVER, &status));
    receive_pattern((bugle_match_t){{status.peer.job, BUGLE_ANY_RANK}, 0, 0}, rank, MIB);
    send_pattern(status.peer, 0, rank + 1, MIB);
}

static void check_description(uint32_t other)
{
    bugle_job_t *description;
    OK(bugle_job_describe(b, other, &description));
    OK(strcmp(bugle_job_name(description), "server"));
    CHECK(bugle_job_size(description) == 3 && bugle_job_host_count(description) == 2);
    OK(strcmp(bugle_job_host(description, 0), "local3"));
    OK(strcmp(bugle_job_host(description, 1), "local6"));
    OK(strcmp(bugle_job_host_of(description, 1), "local6"));
    OK(strcmp(bugle_job_host_of(description, 2), "local3"));
    CHECK(!bugle_job_host(description, 2) && !bugle_job_host_of(description, 3));
    bugle_job_free(description);
    OK(bugle_job_describe(b, job, &description));
    CHECK(!*bugle_job_name(description) && bugle_job_size(description) == 1);
    bugle_job_free(description);
}

static void check_keys(bugle_name_t owner)
{
    char **keys;
    const void *value;
    size_t count;
    OK(bugle_keys(b, owner, &keys, &count));
    CHECK(count == 2 && strcmp(keys[0], "zebra") == 0 && strcmp(keys[1], "aardvark") == 0);
    free(keys);
    OK(bugle_get(b, owner, "aardvark", &value, NULL));
    OK(memcmp(value, &owner.rank, sizeof owner.rank));
    OK(bugle_get(b, owner, "zebra", &value, NULL));
    OK(strcmp(value, "Z"));
}

static bool is_running(uint32_t wanted)
{
    uint32_t *jobs;
    size_t count;
    bool found = false;
    OK(bugle_job_list(b, &jobs, &count));
    for (size_t i = 0; i < count; i++) {
        CHECK(i == 0 || jobs[i - 1] < jobs[i]);
        found |= jobs[i] == wanted;
    }
    free(jobs);
    return found;
}

static void client(void)
{
    uint32_t other;
    bugle_job_t *description;
    FAILS(bugle_job_find(b, "server", 0, &other), BUGLE_ENOTFOUND, "server");
    FAILS(bugle_job_find(b, "server", BRIEFLY_MS, &other), BUGLE_ETIMEDOUT, "server");
    give_sign("looking");
    OK(bugle_job_find(b, "server", FOREVER, &other));
    CHECK(is_running(job) && is_running(other));
    check_description(other);
    OK(bugle_lookup(b, "ready", FOREVER, NULL, NULL, NULL));
    CHECK(bugle_unpublish(b, "ready") < 0);
    CHECK_EQUAL(bugle_rml_send(b, (bugle_name_t){other, 3}, 0, NULL, 0, FOREVER), BUGLE_ENOTFOUND);
    for (uint32_t i = 0; i < 3; i++)
        check_keys((bugle_name_t){other, i});
    for (uint32_t i = 0; i < 3; i++) {
        bugle_name_t name = {other, i};
        OK(bugle_rml_send(b, name, 1, NULL, 0, FOREVER));
        send_pattern(name, 0, i, MIB);
        receive_pattern((bugle_match_t){name, 0, 0}, i + 1, MIB);
    }
    CHECK_EQUAL(try_receive((bugle_match_t){{other, BUGLE_ANY_RANK}, 0, 0}, FOREVER),
                BUGLE_EPEERLOST);
    while (is_running(other))
        nap();
    CHECK_EQUAL(bugle_job_describe(b, other, &description), BUGLE_EPEERLOST);
    CHECK_EQUAL(bugle_job_describe(b, other + 100, &description), BUGLE_ENOTFOUND);
    CHECK_EQUAL(bugle_lookup(b, "ready", 0, NULL, NULL, NULL), BUGLE_ENOTFOUND);
    CHECK_EQUAL(bugle_job_find(b, "server", 0, &other), BUGLE_ENOTFOUND);
}

const struct scenario directory_scenarios[] = {
    SCENARIO(published_names), SCENARIO(server), SCENARIO(client), {0}};
