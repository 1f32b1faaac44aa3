/* Opening, closing and forking. */
#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>

#include "test/system/api/scenario.h"

static void report(int flags)
{
    int error = bugle_open(&b, flags);
    uint32_t found;
    if (error) {
        CHECK(!b);
        printf("%s: %s\n", bugle_strerror(error), bugle_last_error());
        return;
    }
    CHECK(bugle_size(b) == 1 && bugle_self(b).rank == 0);
    send_number(bugle_self(b), 0, 1);
    CHECK_EQUAL(receive_number(from_anyone(0)), 1);
    barrier();
    CHECK_EQUAL(bugle_job_find(b, "nothing", 0, &found), BUGLE_ENOTFOUND);
    uint32_t daemons = 0;
    while (bugle_ping(b, (bugle_name_t){0, daemons}, FOREVER, NULL) == 0)
        daemons++;
    printf("daemons: %u\n", daemons);
}

/* These two print how many daemons the instance has, or why there is none. */
static void open_and_report(void)
{
    report(0);
}

static void attach_and_report(void)
{
    report(BUGLE_ATTACH);
}

static void exit_without_closing(void)
{
    _exit(EXIT_SUCCESS);
}

static void name_matches_environment(void)
{
    const char *names[] = {"BUGLE_JOB", "BUGLE_RANK", "BUGLE_SIZE"};
    const uint32_t values[] = {job, rank, size};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = getenv(names[i]);
        CHECK(text && strtoul(text, NULL, 10) == values[i]);
    }
}

static void two_handles(void)
{
    bugle_t *second;
    struct tally mine = {0}, cancelled = {0}, closed = {0};
    OK(bugle_open(&second, 0));
    CHECK(bugle_self(second).job == job && bugle_self(second).rank == rank);
    OK(bugle_rml_recv_nb(second, from_anyone(0), NULL, 0, 0, count_call, &cancelled));
    OK(bugle_rml_recv_nb(second, from_anyone(1), NULL, 0, 0, count_call, &closed));
    post_receive(from_anyone(0), 0, &mine);
    OK(bugle_rml_recv_cancel(second, from_anyone(0)));
    await_calls(&cancelled, 1);
    OK(bugle_rml_send(second, peer(rank), 2, NULL, 0, FOREVER));
    OK(bugle_close(second));
    CHECK(closed.calls == 1 && mine.calls == 0);
    OK(try_receive(from_anyone(2), FOREVER));
    send_number(peer(rank), 0, 4);
    await_calls(&mine, 1);
    CHECK_EQUAL(mine.number, 4);
}

static void reopen(void)
{
    char sign[32];
    for (uint64_t round = 0; round < 20; round++) {
        snprintf(sign, sizeof sign, "closed-%d", (int)round);
        if (rank == 0) {
            await_sign(sign);
            send_pattern(peer(1), 0, round, 300 * KIB);
            receive_pattern(from(1, 0), round, 300 * KIB);
        } else {
            close_bugle();
            give_sign(sign);
            open_bugle(0);
            CHECK_EQUAL(rank, 1);
            receive_pattern(from(0, 0), round, 300 * KIB);
            send_pattern(peer(0), 0, round, 300 * KIB);
        }
        barrier();
    }
}

/* The broadcast has been received, and is still unacknowledged when its sender opens again. */
static void reopened_rank_sees_its_job_end(void)
{
    if (rank == 1) {
        await_sign("reopened");
        return;
    }
    for (int i = 0; i < 2; i++) {
        send_number(peer(BUGLE_ALL_RANKS), 0, 5);
        CHECK_EQUAL(receive_number(from(0, 0)), 5);
    }
    close_bugle();
    open_bugle(0);
    give_sign("reopened");
    CHECK_EQUAL(try_receive(from(BUGLE_ANY_RANK, 0), FOREVER), BUGLE_EPEERLOST);
}

static size_t count_entries(const char *path)
{
    DIR *directory = opendir(path);
    size_t count = 0;
    CHECK(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void leaves_no_trace(void)
{
    size_t descriptors = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
    struct sigaction before[NSIG] = {0}, after = {0};
    for (int number = 1; number < SIGRTMIN; number++)
        sigaction(number, NULL, &before[number]);
    open_bugle(0);
    CHECK(bugle_fd(b) >= 0);
    barrier();
    CHECK_EQUAL(count_entries("/proc/self/task"), threads);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigaction(number, NULL, &after) == 0)
            CHECK(after.sa_handler == before[number].sa_handler);
    close_bugle();
    CHECK_EQUAL(count_entries("/proc/self/fd"), descriptors);
    CHECK_EQUAL(waitpid(-1, NULL, WNOHANG), -1);
}

static void use_in_child(void)
{
    bugle_t *second;
    uint32_t found;
    FAILS(bugle_rml_send(b, peer(0), 0, NULL, 0, FOREVER), BUGLE_EFORKED, "fork");
    CHECK_EQUAL(bugle_rml_send_nb(b, peer(0), 0, NULL, 0, NULL, NULL), BUGLE_EFORKED);
    CHECK_EQUAL(try_receive(from_anyone(0), FOREVER), BUGLE_EFORKED);
    CHECK_EQUAL(bugle_rml_recv_cancel(b, from_anyone(0)), BUGLE_EFORKED);
    CHECK_EQUAL(bugle_rml_flush(b, FOREVER), BUGLE_EFORKED);
    CHECK_EQUAL(bugle_progress(b, FOREVER), BUGLE_EFORKED);
    CHECK_EQUAL(bugle_fd(b), BUGLE_EFORKED);
    CHECK_EQUAL(bugle_put(b, "key", NULL, 0), BUGLE_EFORKED);
    CHECK_EQUAL(bugle_fence(b, FOREVER), BUGLE_EFORKED);
    CHECK_EQUAL(bugle_job_find(b, "any", FOREVER, &found), BUGLE_EFORKED);
    CHECK_EQUAL(bugle_close(b), BUGLE_EFORKED);
    FAILS(bugle_open(&second, 0), BUGLE_EREFUSED, "already open");
}

static void fork_is_refused(void)
{
    int status;
    send_number(peer(1 - rank), 0, 1);
    pid_t child = fork();
    if (child == 0) {
        use_in_child();
        _exit(EXIT_SUCCESS);
    }
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    OK(status);
    send_number(peer(1 - rank), 0, 2);
    CHECK_EQUAL(receive_number(from(1 - rank, 0)), 1);
    CHECK_EQUAL(receive_number(from(1 - rank, 0)), 2);
}

const struct scenario opening_scenarios[] = {UNOPENED_SCENARIO(open_and_report),
                                             UNOPENED_SCENARIO(attach_and_report),
                                             SCENARIO(exit_without_closing),
                                             SCENARIO(name_matches_environment),
                                             SCENARIO(two_handles),
                                             SCENARIO(reopen),
                                             SCENARIO(reopened_rank_sees_its_job_end),
                                             UNOPENED_SCENARIO(leaves_no_trace),
                                             SCENARIO(fork_is_refused),
                                             {0}};
