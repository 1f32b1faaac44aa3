/* Several threads on one handle, and the progress thread. */
#include <poll.h>

#include "test/system/api/scenario.h"

enum { THREADS = 4, ROUNDS = 300 };

struct worker {
    pthread_t thread;
    uint64_t number;
    void (*work)(uint64_t number);
};

static void *run_worker(void *arg)
{
    const struct worker *worker = arg;
    worker->work(worker->number);
    return NULL;
}

static void start_workers(struct worker *workers, size_t count, void (*work)(uint64_t number))
{
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){.number = i, .work = work};
        OK(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]));
    }
}

static void join_workers(struct worker *workers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        OK(pthread_join(workers[i].thread, NULL));
}

static void in_threads(void (*work)(uint64_t number))
{
    struct worker workers[THREADS];
    start_workers(workers, THREADS, work);
    join_workers(workers, THREADS);
}

/* With one message under way for each thread, a lost wake-up is a hang. */
static void converse(uint64_t tag)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        size_t length = round % 40 ? round : 600 * KIB;
        if (rank == 1)
            receive_pattern(from(0, tag), round + tag, length);
        send_pattern(peer(1 - rank), tag, round + tag, length);
        if (rank == 0)
            receive_pattern(from(1, tag), round + tag, length);
        if (round % 16 == tag) {
            OK(bugle_ping(b, (bugle_name_t){0, 0}, FOREVER, NULL));
            OK(bugle_rml_flush(b, FOREVER));
        }
    }
}

static void threads_converse(void)
{
    in_threads(converse);
    barrier();
}

static _Atomic unsigned times_seen[THREADS * ROUNDS], taken;

static void share_out(uint64_t number)
{
    for (uint64_t i = 0; i < ROUNDS; i++)
        send_number(peer(1 - rank), 0, number * ROUNDS + i);
    while (taken < COUNT_OF(times_seen)) {
        uint64_t got;
        int error = bugle_rml_recv(b, from_anyone(0), &(struct iovec){&got, sizeof got}, 1, 0,
                                   (int)(number % 2), NULL);
        if (error == BUGLE_ETIMEDOUT)
            continue;
        OK(error);
        CHECK_EQUAL(times_seen[got]++, 0);
        taken++;
    }
}

static void threads_share_messages(void)
{
    in_threads(share_out);
}

static struct tally completions;
static _Atomic unsigned running, successes;

static void run_alone(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    CHECK_EQUAL(running++, 0);
    sched_yield();
    successes += !status->error;
    count_call(status, iov, count, arg);
    running--;
}

static void post_and_cancel(uint64_t tag)
{
    for (int round = 0; round < ROUNDS; round++) {
        OK(bugle_rml_recv_nb(b, from_anyone(tag), NULL, 0, 0, run_alone, &completions));
        OK(bugle_rml_send(b, peer(1 - rank), tag, NULL, 0, FOREVER));
        CHECK(bugle_progress(b, round % 32 == 0) >= 0);
        OK(bugle_rml_recv_cancel(b, from_anyone((tag + (uint64_t)round) % THREADS)));
    }
}

static void cancel_races_with_arrival(void)
{
    in_threads(post_and_cancel);
    send_number(peer(1 - rank), THREADS, 0);
    receive_number(from(1 - rank, THREADS));
    unsigned left = 0;
    while (try_receive((bugle_match_t){BUGLE_ANY, 0, UINT64_MAX}, 0) == 0)
        left++;
    close_bugle();
    CHECK_EQUAL(completions.calls, THREADS * ROUNDS);
    CHECK_EQUAL(successes + left, THREADS * ROUNDS);
}

static pthread_t main_thread;

static void echo(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    if (!status->error) {
        CHECK(!pthread_equal(pthread_self(), main_thread));
        OK(bugle_rml_send(b, status->peer, status->tag - THREADS, iov, count, FOREVER));
    }
    count_call(status, iov, count, arg);
}

static void ask_for_echoes(uint64_t tag)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        size_t length = round % 40 ? round : 600 * KIB;
        send_pattern(peer(1 - rank), THREADS + tag, round, length);
        receive_pattern(from(1 - rank, tag), round, length);
    }
}

static void progress_thread(void)
{
    main_thread = pthread_self();
    open_bugle(BUGLE_PROGRESS_THREAD);
    OK(bugle_rml_recv_nb(b, (bugle_match_t){BUGLE_ANY, THREADS, THREADS - 1}, NULL, 0,
                         BUGLE_PERSISTENT | BUGLE_ALLOCATE, echo, &completions));
    /* Each rank is once served while its own threads make no call, and then both are busy. */
    if (rank == 1)
        await_sign("served");
    in_threads(ask_for_echoes);
    give_sign("served");
    barrier();
    in_threads(ask_for_echoes);
    barrier();
    close_bugle();
    CHECK_EQUAL(completions.calls, 2 * THREADS * ROUNDS + 1);
}

static void descriptor_beside_threads(void)
{
    struct worker workers[2];
    struct pollfd work = {bugle_fd(b), POLLIN, 0};
    start_workers(workers, COUNT_OF(workers), converse);
    for (unsigned round = 1; round <= 3 * ROUNDS; round++) {
        post_receive(from(1 - rank, THREADS), 0, &completions);
        send_number(peer(1 - rank), THREADS, round);
        while (completions.calls < round) {
            CHECK_EQUAL(poll(&work, 1, FOREVER), 1);
            CHECK(bugle_progress(b, 0) >= 0);
        }
        CHECK_EQUAL(completions.number, round);
    }
    join_workers(workers, COUNT_OF(workers));
    barrier();
}

static _Atomic pid_t blocked_threads[THREADS];

static void block(uint64_t number)
{
    uint32_t found;
    blocked_threads[number] = gettid();
    int error = number == 0   ? try_receive(from_anyone(0), FOREVER)
                : number == 1 ? bugle_progress(b, FOREVER)
                : number == 2 ? bugle_fence(b, FOREVER)
                              : bugle_job_find(b, "never", FOREVER, &found);
    CHECK_EQUAL(error, BUGLE_ECANCELED);
}

static bool is_asleep(pid_t thread)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "re");
    CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

/* Each thread starts alone, so that when it sleeps it is in its wait and not at the lock. */
static void close_cancels_blocked_threads(void)
{
    struct worker workers[THREADS];
    if (rank == 1) {
        await_sign("closed");
        return;
    }
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.number = i, .work = block};
        OK(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]));
        for (int looks = 0; looks < 10; nap())
            looks = blocked_threads[i] && is_asleep(blocked_threads[i]) ? looks + 1 : 0;
    }
    FAILS(bugle_fence(b, 0), BUGLE_EINVAL, "another thread");
    OK(bugle_close(b));
    join_workers(workers, THREADS);
    b = NULL;
    give_sign("closed");
}

static void dawdle(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    give_sign("in-callback");
    await_sign("other-closed");
    count_call(status, iov, count, arg);
}

static void close_ignores_other_handles_callback(void)
{
    bugle_t *other;
    open_bugle(BUGLE_PROGRESS_THREAD);
    OK(bugle_open(&other, 0));
    OK(bugle_rml_send_nb(b, peer(rank), 0, NULL, 0, dawdle, &completions));
    await_sign("in-callback");
    OK(bugle_close(other));
    give_sign("other-closed");
    close_bugle();
    CHECK_EQUAL(completions.calls, 1);
}

static void open_use_and_close(uint64_t tag)
{
    for (int round = 0; round < 50; round++) {
        bugle_t *own;
        struct tally tally = {0};
        OK(bugle_open(&own, round % 2 ? BUGLE_PROGRESS_THREAD : 0));
        OK(bugle_rml_recv_nb(own, from_anyone(THREADS), NULL, 0, 0, count_call, &tally));
        OK(bugle_rml_send_nb(own, bugle_self(own), tag, NULL, 0, count_call, &tally));
        OK(bugle_rml_recv(own, from_anyone(tag), NULL, 0, 0, FOREVER, NULL));
        OK(bugle_close(own));
        CHECK_EQUAL(tally.calls, 2);
    }
}

static void threads_open_and_close(void)
{
    in_threads(open_use_and_close);
}

const struct scenario thread_scenarios[] = {SCENARIO(threads_converse),
                                            SCENARIO(threads_share_messages),
                                            SCENARIO(cancel_races_with_arrival),
                                            UNOPENED_SCENARIO(progress_thread),
                                            SCENARIO(descriptor_beside_threads),
                                            SCENARIO(close_cancels_blocked_threads),
                                            UNOPENED_SCENARIO(close_ignores_other_handles_callback),
                                            UNOPENED_SCENARIO(threads_open_and_close),
                                            {0}};
