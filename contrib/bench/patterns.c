/* Times what one pair of ranks cannot show: collectives, crowds, deep queues and other ways to
 * wait.
 *
 *   bugle run --daemons 4 --radix 2 -n 8 --map-by node patterns [SCALE [PATTERN...]]
 *
 * SCALE multiplies every count, to show whether the cost of one operation grows with them. */
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <bugle/bugle.h>

#include "util/clock.h"

enum { FOREVER = -1, SMALL = 64, THREADS = 4, TAG_LAST = 1 << 30 };

struct job {
    bugle_t *bugle;
    uint32_t rank, size;
    long count;
    size_t bytes;
    char *payload;
    long arrived;
};

static void check(int result)
{
    if (result < 0)
        errx(1, "%s", bugle_last_error());
}

static bugle_name_t rank_name(const struct job *job, uint32_t rank)
{
    return (bugle_name_t){bugle_self(job->bugle).job, rank};
}

static void send_to(const struct job *job, uint32_t rank, uint64_t tag)
{
    check(bugle_rml_send(job->bugle, rank_name(job, rank), tag,
                         &(struct iovec){job->payload, job->bytes}, 1, FOREVER));
}

static void receive_from(const struct job *job, uint32_t rank, uint64_t tag)
{
    check(bugle_rml_recv(job->bugle, (bugle_match_t){rank_name(job, rank), tag, 0},
                         &(struct iovec){job->payload, job->bytes}, 1, 0, FOREVER, NULL));
}

static void on_arrival(const bugle_status_t *status, const struct iovec *iov UNUSED,
                       int count UNUSED, void *arg)
{
    struct job *job = arg;
    job->arrived += !status->error;
}

/* ---- Each returns how many operations the job has carried out ---- */

static long fence(struct job *job)
{
    for (long i = 0; i < job->count; i++)
        check(bugle_fence(job->bugle, FOREVER));
    return job->count;
}

static long put_fence_get(struct job *job)
{
    char key[32];
    const void *value;
    for (long i = 0; i < job->count; i++) {
        snprintf(key, sizeof key, "key%ld", i);
        check(bugle_put(job->bugle, key, job->payload, job->bytes));
    }
    check(bugle_fence(job->bugle, FOREVER));
    for (long i = 0; i < job->count * job->size; i++) {
        snprintf(key, sizeof key, "key%ld", i / job->size);
        check(bugle_get(job->bugle, rank_name(job, (uint32_t)(i % job->size)), key, &value, NULL));
    }
    return job->count * job->size * job->size;
}

static long ping(struct job *job)
{
    for (long i = 0; job->rank == 0 && i < job->count; i++)
        check(bugle_ping(job->bugle, rank_name(job, 1), FOREVER, NULL));
    return job->count;
}

static long broadcast(struct job *job)
{
    for (long i = 0; i < job->count; i++) {
        if (job->rank == 0)
            send_to(job, BUGLE_ALL_RANKS, 0);
        receive_from(job, 0, 0);
    }
    return job->count;
}

static long many_to_one(struct job *job)
{
    long total = job->count * (job->size - 1);
    for (long i = 0; i < (job->rank ? job->count : total); i++)
        if (job->rank)
            send_to(job, 0, 0);
        else
            receive_from(job, BUGLE_ANY_RANK, 0);
    return total;
}

static long all_to_all(struct job *job)
{
    for (long i = 0; i < job->count * job->size; i++)
        send_to(job, (uint32_t)(i % job->size), 0);
    for (long i = 0; i < job->count * job->size; i++)
        receive_from(job, BUGLE_ANY_RANK, 0);
    return job->count * job->size * job->size;
}

/* Every message waits, and they are taken last first. */
static long deep_waiting(struct job *job)
{
    for (long i = 0; job->rank == 1 && i < job->count; i++)
        send_to(job, 0, (uint64_t)i);
    for (long i = job->count; job->rank == 0 && i-- > 0;)
        receive_from(job, BUGLE_ANY_RANK, (uint64_t)i);
    return job->count;
}

/* Every receive is posted, and they are matched last first. */
static long deep_posted(struct job *job)
{
    for (long i = 0; job->rank == 0 && i < job->count; i++)
        check(bugle_rml_recv_nb(job->bugle, (bugle_match_t){rank_name(job, 1), (uint64_t)i, 0},
                                &(struct iovec){job->payload, job->bytes}, 1, 0, on_arrival, job));
    check(bugle_fence(job->bugle, FOREVER));
    for (long i = job->count; job->rank == 1 && i-- > 0;)
        send_to(job, 0, (uint64_t)i);
    while (job->rank == 0 && job->arrived < job->count)
        check(bugle_progress(job->bugle, FOREVER));
    return job->count;
}

static void *stream(void *arg)
{
    struct job own = *(const struct job *)arg;
    char payload[SMALL] = "";
    own.payload = payload;
    for (long i = 0; i < own.count; i++)
        if (own.rank == 0)
            send_to(&own, 1, 0);
        else
            receive_from(&own, 0, 0);
    return NULL;
}

static long threads(struct job *job)
{
    pthread_t all[THREADS];
    for (int i = 0; job->rank < 2 && i < THREADS; i++)
        pthread_create(&all[i], NULL, stream, job);
    for (int i = 0; job->rank < 2 && i < THREADS; i++)
        pthread_join(all[i], NULL);
    return job->count * THREADS;
}

static void on_echo(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    on_arrival(status, iov, count, arg);
    if (!status->error)
        send_to(arg, 0, TAG_LAST);
}

/* Rank 1 echoes from a callback, and rank 0 waits for each echo. */
static void start_echoes(struct job *job, bugle_t *handle)
{
    if (job->rank == 1)
        check(bugle_rml_recv_nb(handle, (bugle_match_t){rank_name(job, 0), TAG_LAST, 0}, NULL, 0,
                                BUGLE_PERSISTENT | BUGLE_ALLOCATE, on_echo, job));
    for (long i = 0; job->rank == 0 && i < job->count; i++) {
        send_to(job, 1, TAG_LAST);
        receive_from(job, 1, TAG_LAST);
    }
}

static long progress_thread(struct job *job)
{
    bugle_t *handle;
    check(bugle_open(&handle, job->rank == 1 ? BUGLE_PROGRESS_THREAD : 0));
    start_echoes(job, handle);
    check(bugle_fence(job->bugle, FOREVER));
    check(bugle_close(handle));
    return job->count;
}

static long event_loop(struct job *job)
{
    start_echoes(job, job->bugle);
    while (job->rank == 1 && job->arrived < job->count) {
        poll(&(struct pollfd){bugle_fd(job->bugle), POLLIN, 0}, 1, FOREVER);
        check(bugle_progress(job->bugle, 0));
    }
    check(bugle_rml_recv_cancel(job->bugle, (bugle_match_t){rank_name(job, 0), TAG_LAST, 0}));
    return job->count;
}

static long spawn(struct job *job)
{
    bugle_spawn_t spec = {.arguments = (const char *[]){"true", NULL}, .size = 1};
    for (long i = 0; job->rank == 0 && i < job->count; i++) {
        uint32_t child;
        check(bugle_spawn(job->bugle, &spec, &child));
        check(bugle_wait(job->bugle, child, FOREVER, NULL));
    }
    return job->count;
}

/* bugle_fd comes last, because from then on every call keeps it up to date. */
static const struct pattern {
    const char *name, *operation;
    long (*run)(struct job *job);
    long count;
    size_t bytes;
} PATTERNS[] = {
    {"fence", "a fence", fence, 1000, 0},
    {"get", "a get, after put and fence", put_fence_get, 200, SMALL},
    {"ping", "a ping", ping, 3000, 0},
    {"broadcast", "a broadcast of 64 B, awaited by its sender", broadcast, 3000, SMALL},
    {"broadcast-large", "a broadcast of 1 MiB", broadcast, 50, MIB},
    {"many-to-one", "a message of 64 B", many_to_one, 200000, SMALL},
    {"many-to-one-large", "a message of 1 MiB", many_to_one, 30, MIB},
    {"all-to-all", "a message of 64 B", all_to_all, 5000, SMALL},
    {"deep-waiting", "a message, taken last first", deep_waiting, 50000, SMALL},
    {"deep-posted", "a receive, matched last first", deep_posted, 50000, SMALL},
    {"threads", "a message of 64 B, four threads a side", threads, 100000, SMALL},
    {"spawn", "spawning true and waiting for it", spawn, 50, 0},
    {"progress-thread", "a round trip", progress_thread, 3000, SMALL},
    {"event-loop", "a round trip, by poll on bugle_fd", event_loop, 3000, SMALL},
};

static bool is_chosen(const char *name, int argc, char **argv)
{
    for (int i = 2; i < argc; i++)
        if (strcmp(argv[i], name) == 0)
            return true;
    return argc <= 2;
}

int main(int argc, char **argv)
{
    static char payload[MIB];
    long scale = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    bugle_t *bugle;
    check(bugle_open(&bugle, 0));
    if (bugle_size(bugle) < 2 || scale < 1)
        errx(2, "usage: bugle run -n RANKS patterns [SCALE [PATTERN...]], with two ranks or more");
    for (const struct pattern *pattern = PATTERNS; pattern < PATTERNS + COUNT_OF(PATTERNS);
         pattern++) {
        if (!is_chosen(pattern->name, argc, argv))
            continue;
        static struct job job;
        job = (struct job){bugle,
                           bugle_self(bugle).rank,
                           bugle_size(bugle),
                           pattern->count * scale,
                           pattern->bytes,
                           payload,
                           0};
        check(bugle_fence(bugle, FOREVER));
        uint64_t began_ns = clock_ns();
        long operations = pattern->run(&job);
        check(bugle_fence(bugle, FOREVER));
        if (job.rank == 0)
            printf("%-18s %10.3f us  %s\n", pattern->name,
                   (double)(clock_ns() - began_ns) / NS_PER_US / (double)operations,
                   pattern->operation);
    }
    return bugle_close(bugle) < 0;
}
