/* <bugle/jobs.h>, on an instance of at least three hosts. The jobs are shells, or this program. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "test/system/faults/scenario.h"

enum { MAX_RANKS = 8, LAST_WORDS = 300, NEVER_A_JOB = 1000000, JOBS_REMEMBERED = 1024 };

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SHELL(script) WORDS("sh", "-c", script)
#define ROLE(name) WORDS(arguments[0], name)

static uint32_t spawn(bugle_t *b, const char *const *words, uint32_t size, int flags)
{
    uint32_t job;
    OK(bugle_spawn(b, &(bugle_spawn_t){words, .size = size, .flags = flags | BUGLE_MAP_BY_NODE},
                   &job));
    return job;
}

static int status_of(bugle_t *b, uint32_t job)
{
    int wait_status;
    OK(bugle_wait(b, job, FOREVER, &wait_status));
    return wait_status;
}

static bugle_name_t parent_of(bugle_t *b)
{
    bugle_name_t parent;
    OK(bugle_parent(b, &parent));
    return parent;
}

/* ---- The roles of spawned ranks ---- */

/* Says that it runs, and exits with the tag of the parent's answer. */
static void obey(bugle_t *b)
{
    bugle_status_t status;
    OK(bugle_rml_send(b, parent_of(b), 0, NULL, 0, FOREVER));
    OK(bugle_rml_recv(b, (bugle_match_t){parent_of(b), 0, UINT64_MAX}, NULL, 0, 0, FOREVER,
                      &status));
    close_early(b);
    exit((int)status.tag);
}

static uint32_t spawn_obedient(bugle_t *b, uint32_t size, int flags)
{
    uint32_t job = spawn(b, ROLE("obey"), size, flags);
    for (uint32_t rank = 0; rank < size; rank++)
        OK(receive_any(b, (bugle_name_t){job, rank}));
    return job;
}

static void order_exit(bugle_t *b, uint32_t job, uint32_t rank, uint64_t exit_status)
{
    OK(bugle_rml_send(b, (bugle_name_t){job, rank}, exit_status, NULL, 0, FOREVER));
}

static void say_last_words(bugle_t *b)
{
    for (uint64_t number = 0; number < LAST_WORDS; number++)
        OK(send_numbered(b, parent_of(b), number, FOREVER));
    raise(SIGKILL);
}

static void die(int signal UNUSED)
{
    raise(SIGKILL);
}

/* It is killed while the library copies its second message into the ring. */
static void die_writing(bugle_t *b)
{
    size_t length = (size_t)8 * MIB;
    uint8_t *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    OK(mprotect(bytes + length / 2, length / 2, PROT_NONE));
    signal(SIGSEGV, die);
    OK(send_numbered(b, parent_of(b), 0, FOREVER));
    bugle_rml_send(b, parent_of(b), 1, &(struct iovec){bytes, length}, 1, FOREVER);
}

/* ---- Spawning ---- */

static void placement(bugle_t *b)
{
    bugle_spawn_t spec = {SHELL("echo $BUGLE_RANK/$BUGLE_SIZE $BUGLE_HOST $PWD $GIVEN$INHERITED"),
                          .hosts = "local2:2,local1:1"};
    uint32_t job, found;
    OK(bugle_spawn(b, &spec, &job));
    OK(status_of(b, job));
    spec.environment = WORDS("GIVEN=given", "PATH=/usr/bin:/bin");
    spec.directory = "/";
    spec.flags = BUGLE_MAP_BY_NODE;
    spec.size = 2;
    OK(bugle_spawn(b, &spec, &job));
    OK(status_of(b, job));

    spec = (bugle_spawn_t){WORDS("sleep", "1000"), .name = "sleeper", .size = 1};
    OK(bugle_spawn(b, &spec, &job));
    OK(bugle_job_find(b, "sleeper", 0, &found));
    EXPECT(found, job);
    REFUSED(bugle_spawn(b, &spec, &job), BUGLE_EEXISTS, "sleeper");
}

static void statuses(bugle_t *b)
{
    bugle_name_t parent;
    EXPECT(bugle_parent(b, &parent), BUGLE_ENOTFOUND);
    uint32_t job = spawn_obedient(b, 3, 0);
    EXPECT(bugle_wait(b, job, 0, NULL), BUGLE_ETIMEDOUT);
    REFUSED(bugle_wait(b, job, 20, NULL), BUGLE_ETIMEDOUT, "still running");
    order_exit(b, job, 2, 3);
    REFUSED(status_of(b, job), W_EXITCODE(3, 0), "local2: rank 2");
    OK(bugle_wait(b, job, FOREVER, NULL));
    EXPECT(status_of(b, job), W_EXITCODE(3, 0));
    EXPECT(status_of(b, spawn(b, WORDS("/no/such/program"), 2, 0)), W_EXITCODE(127, 0));
    EXPECT(status_of(b, spawn(b, WORDS("/dev/null"), 2, 0)), W_EXITCODE(126, 0));
    OK(status_of(b, spawn(b, SHELL("! read -r line"), 2, 0)));
}

static void signals(bugle_t *b)
{
    uint32_t job = spawn_obedient(b, 3, BUGLE_KEEP_GOING);
    OK(bugle_kill(b, (bugle_name_t){job, 1}, SIGUSR1));
    EXPECT(receive_any(b, (bugle_name_t){job, 1}), BUGLE_EPEERLOST);
    EXPECT(bugle_wait(b, job, 20, NULL), BUGLE_ETIMEDOUT);
    OK(bugle_kill(b, (bugle_name_t){job, BUGLE_ALL_RANKS}, SIGKILL));
    REFUSED(status_of(b, job), SIGUSR1, "rank 1");

    job = spawn(b, WORDS("sleep", "1000"), 3, 0); /* whose ranks may not run yet */
    OK(bugle_kill(b, (bugle_name_t){job, BUGLE_ALL_RANKS}, SIGTERM));
    EXPECT(status_of(b, job), SIGTERM);
}

static void output(bugle_t *b)
{
    OK(status_of(b, spawn(b, SHELL("echo lost; echo lost >&2"), 2, BUGLE_DISCARD_OUTPUT)));
    OK(status_of(b, spawn(b, SHELL("seq 200000; echo complaint >&2"), 3, 0)));
    puts("waited");
}

static void abandon(bugle_t *b)
{
    spawn_obedient(b, 2, 0);
    spawn(b, SHELL("echo $$ >>pids; exec sleep 1000"), 3, 0);
    pause();
}

static void mid_write(bugle_t *b)
{
    for (int i = 0; i < 3; i++) {
        uint32_t job = spawn(b, ROLE("die-writing"), 3, BUGLE_KEEP_GOING);
        for (uint32_t rank = 0; rank < 3; rank++) {
            receive_numbered(b, (bugle_name_t){job, rank}, 0);
            EXPECT(receive_any(b, (bugle_name_t){job, rank}), BUGLE_EPEERLOST);
        }
        EXPECT(status_of(b, job), SIGKILL);
    }
}

/* ---- Events ---- */

struct seen {
    unsigned exits, undelivered;
    bool exited[MAX_RANKS], ended;
    int wait_status[MAX_RANKS], error;
    uint64_t messages[MAX_RANKS], messages_at_exit[MAX_RANKS];
    bugle_name_t name;
};

static void on_event(const bugle_event_t *event, void *arg)
{
    struct seen *seen = arg;
    uint32_t rank = event->name.rank;
    CHECK(!seen->ended);
    if (event->kind == BUGLE_RANK_EXITED) {
        CHECK(rank < MAX_RANKS && !seen->exited[rank]);
        seen->exited[rank] = true;
        seen->exits++;
        seen->wait_status[rank] = event->wait_status;
        seen->messages_at_exit[rank] = seen->messages[rank];
    } else if (event->kind == BUGLE_UNDELIVERED) {
        seen->undelivered++;
        seen->name = event->name;
    } else {
        EXPECT(event->kind, BUGLE_WATCH_ENDED);
        seen->ended = true;
        seen->error = event->error;
    }
}

static void progress(bugle_t *b)
{
    CHECK(bugle_progress(b, FOREVER) > 0);
}

static void await_end(bugle_t *b, const struct seen *seen, int error, unsigned exits)
{
    while (!seen->ended)
        progress(b);
    EXPECT(seen->error, error);
    EXPECT(seen->exits, exits);
}

/* Rank r of three has exited with status r + 1. */
static void check_statuses(bugle_t *b, const struct seen *seen)
{
    await_end(b, seen, 0, 3);
    for (int rank = 0; rank < 3; rank++)
        EXPECT(seen->wait_status[rank], W_EXITCODE(rank + 1, 0));
}

static void watches(bugle_t *b)
{
    struct seen early = {0}, midway = {0}, late = {0};
    uint32_t job = spawn_obedient(b, 3, BUGLE_KEEP_GOING);
    OK(bugle_watch_job(b, job, on_event, &early));
    order_exit(b, job, 1, 2);
    while (!early.exits)
        progress(b);
    OK(bugle_watch_job(b, job, on_event, &midway));
    order_exit(b, job, 0, 1);
    order_exit(b, job, 2, 3);
    EXPECT(status_of(b, job), W_EXITCODE(2, 0));
    OK(bugle_watch_job(b, job, on_event, &late));
    check_statuses(b, &early);
    check_statuses(b, &midway);
    check_statuses(b, &late);
    printf("%u\n", job);
}

static void watch_ended(bugle_t *b)
{
    struct seen seen = {0};
    OK(bugle_watch_job(b, number_argument(2), on_event, &seen));
    check_statuses(b, &seen);
}

static void watch_forgotten(bugle_t *b)
{
    uint32_t first = spawn(b, WORDS("true"), 1, 0);
    OK(status_of(b, first));
    for (int i = 0; i < JOBS_REMEMBERED + 64; i++)
        OK(status_of(b, spawn(b, WORDS("true"), 1, 0)));
    EXPECT(bugle_watch_job(b, first, on_event, NULL), BUGLE_EPEERLOST);
    OK(status_of(b, first + 128));
}

static void watch_own(bugle_t *b)
{
    struct seen seen = {0};
    if (bugle_self(b).rank != 0)
        return;
    OK(bugle_watch_job(b, bugle_self(b).job, on_event, &seen));
    await_end(b, &seen, 0, bugle_size(b) - 1);
    CHECK(!seen.exited[0]);
}

static void on_message(const bugle_status_t *status, const struct iovec *iov, int count UNUSED,
                       void *arg)
{
    struct seen *seen = arg;
    if (!status->error)
        check_numbered(status, iov->iov_base, seen->messages[status->peer.rank]++);
}

static void hear_last_words(bugle_t *b, struct seen *seen, bool as_backlog)
{
    uint32_t job = spawn(b, ROLE("say-last-words"), 3, BUGLE_KEEP_GOING);
    if (as_backlog)
        EXPECT(status_of(b, job), SIGKILL);
    OK(bugle_rml_recv_nb(b, (bugle_match_t){{job, BUGLE_ANY_RANK}, 0, UINT64_MAX}, NULL, 0,
                         BUGLE_PERSISTENT | BUGLE_ALLOCATE, on_message, seen));
    OK(bugle_watch_job(b, job, on_event, seen));
    await_end(b, seen, 0, 3);
    for (int rank = 0; rank < 3; rank++) {
        EXPECT(seen->messages_at_exit[rank], LAST_WORDS);
        EXPECT(seen->wait_status[rank], SIGKILL);
    }
}

static void last_words(bugle_t *b)
{
    static struct seen live, backlog;
    hear_last_words(b, &live, false);
    hear_last_words(b, &backlog, true);
}

static void undelivered(bugle_t *b)
{
    static struct seen seen;
    OK(bugle_watch_instance(b, on_event, &seen));
    uint32_t reader = spawn_obedient(b, 1, 0), sleeper = spawn(b, WORDS("sleep", "1000"), 2, 0);
    order_exit(b, reader, 0, 0);
    OK(status_of(b, reader));
    OK(bugle_rml_send(b, (bugle_name_t){sleeper, 1}, 0, NULL, 0, FOREVER));
    OK(bugle_rml_flush(b, FOREVER));
    OK(bugle_kill(b, (bugle_name_t){sleeper, BUGLE_ALL_RANKS}, SIGKILL));
    while (!seen.undelivered)
        progress(b);
    close_early(b);
    EXPECT(seen.undelivered, 1);
    CHECK(seen.name.job == sleeper && seen.name.rank == 1);
}

static void unwatch(bugle_t *b)
{
    struct seen dropped = {0}, kept = {0}, of_other_handle = {0}, of_instance = {0};
    bugle_t *other;
    uint32_t job = spawn_obedient(b, 1, 0);
    OK(bugle_open(&other, BUGLE_ATTACH));
    OK(bugle_watch_job(b, job, on_event, &dropped));
    OK(bugle_watch_job(b, job, on_event, &kept));
    OK(bugle_watch_job(other, job, on_event, &of_other_handle));
    OK(bugle_watch_instance(b, on_event, &of_instance));
    OK(bugle_unwatch(other, on_event, &kept));
    OK(bugle_unwatch(b, on_event, &dropped));
    CHECK(!dropped.ended);
    await_end(b, &dropped, BUGLE_ECANCELED, 0);
    OK(bugle_close(other));
    CHECK(of_other_handle.ended && of_other_handle.error == BUGLE_ECANCELED);
    order_exit(b, job, 0, 0);
    await_end(b, &kept, 0, 1);
    CHECK(!of_instance.ended);
    close_early(b);
    CHECK(of_instance.ended && of_instance.error == BUGLE_ECANCELED);
}

static void print_event(const bugle_event_t *event, void *arg)
{
    static const char *const words[] = {
        [BUGLE_RANK_EXITED] = "exited",      [BUGLE_HOST_JOINED] = "joined",
        [BUGLE_HOST_LOST] = "lost",          [BUGLE_HOST_LEFT] = "left",
        [BUGLE_UNDELIVERED] = "undelivered", [BUGLE_WATCH_ENDED] = "ended"};
    if (event->host)
        printf("%s %s %u.%u\n", words[event->kind], event->host, event->name.job, event->name.rank);
    else if (event->kind == BUGLE_RANK_EXITED)
        printf("exited %u %d\n", event->name.rank, event->wait_status);
    else if (event->kind == BUGLE_WATCH_ENDED)
        *(int *)arg = event->error;
}

/* Until the instance stops. */
static void print_hosts(bugle_t *b)
{
    int error = 0;
    OK(bugle_watch_instance(b, print_event, &error));
    tally("ready");
    while (!error)
        bugle_progress(b, FOREVER);
    EXPECT(error, BUGLE_ENODAEMON);
    bugle_close(b);
    exit(EXIT_SUCCESS);
}

static void lose_host(bugle_t *b)
{
    struct seen early = {0}, late = {0};
    uint32_t job = spawn_obedient(b, 3, BUGLE_KEEP_GOING);
    OK(bugle_watch_job(b, job, on_event, &early));
    tally("ready");
    while (!early.exits)
        progress(b);
    order_exit(b, job, 0, 0);
    order_exit(b, job, 1, 5);
    REFUSED(status_of(b, job), W_EXITCODE(1, 0), "local2");
    OK(bugle_watch_job(b, job, on_event, &late));
    await_end(b, &early, 0, 3);
    await_end(b, &late, 0, 3);
    EXPECT(early.wait_status[1], W_EXITCODE(5, 0));
    EXPECT(early.wait_status[2], BUGLE_STATUS_UNKNOWN);
    OK(memcmp(early.wait_status, late.wait_status, sizeof late.wait_status));
}

static void bad_arguments(bugle_t *b)
{
    const char *const *words = WORDS("true");
    bugle_name_t name;
    uint32_t job;
    EXPECT(bugle_spawn(NULL, &(bugle_spawn_t){words, .size = 1}, &job), BUGLE_EINVAL);
    EXPECT(bugle_spawn(b, NULL, &job), BUGLE_EINVAL);
    EXPECT(bugle_spawn(b, &(bugle_spawn_t){words, .size = 1}, NULL), BUGLE_EINVAL);
    EXPECT(bugle_spawn(b, &(bugle_spawn_t){0}, &job), BUGLE_EINVAL);
    EXPECT(bugle_spawn(b, &(bugle_spawn_t){words + 1, .size = 1}, &job), BUGLE_EINVAL);
    EXPECT(bugle_spawn(b, &(bugle_spawn_t){words, .flags = 64}, &job), BUGLE_EINVAL);
    EXPECT(bugle_spawn(b, &(bugle_spawn_t){words, .reserved[3] = 1}, &job), BUGLE_EINVAL);
    EXPECT(bugle_spawn(b, &(bugle_spawn_t){words, .hosts = "local1,-x"}, &job), BUGLE_EINVAL);
    REFUSED(bugle_spawn(b, &(bugle_spawn_t){words, .hosts = "nowhere"}, &job), BUGLE_ENOTFOUND,
            "nowhere");
    REFUSED(bugle_spawn(b, &(bugle_spawn_t){words, .size = UINT32_MAX}, &job), BUGLE_ETOOBIG,
            "at most");
    REFUSED(bugle_spawn(b, &(bugle_spawn_t){words, .hosts = "local1", .size = 16385}, &job),
            BUGLE_ETOOBIG, "16384 ranks on a host");
    EXPECT(bugle_parent(NULL, &name), BUGLE_EINVAL);
    EXPECT(bugle_parent(b, NULL), BUGLE_EINVAL);

    job = spawn_obedient(b, 1, 0);
    EXPECT(bugle_kill(NULL, (bugle_name_t){job, 0}, SIGTERM), BUGLE_EINVAL);
    EXPECT(bugle_kill(b, (bugle_name_t){job, 0}, -1), BUGLE_EINVAL);
    EXPECT(bugle_kill(b, (bugle_name_t){job, 0}, NSIG), BUGLE_EINVAL);
    EXPECT(bugle_kill(b, (bugle_name_t){job, 1}, SIGTERM), BUGLE_ENOTFOUND);
    EXPECT(bugle_wait(NULL, job, 0, NULL), BUGLE_EINVAL);
    EXPECT(bugle_watch_job(NULL, job, on_event, NULL), BUGLE_EINVAL);
    EXPECT(bugle_watch_job(b, job, NULL, NULL), BUGLE_EINVAL);
    EXPECT(bugle_watch_instance(b, NULL, NULL), BUGLE_EINVAL);
    EXPECT(bugle_unwatch(b, NULL, NULL), BUGLE_EINVAL);
    const uint32_t absent[] = {0, NEVER_A_JOB, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(absent); i++) {
        EXPECT(bugle_kill(b, (bugle_name_t){absent[i], 0}, SIGTERM), BUGLE_ENOTFOUND);
        EXPECT(bugle_wait(b, absent[i], FOREVER, NULL), BUGLE_ENOTFOUND);
        EXPECT(bugle_watch_job(b, absent[i], on_event, NULL), BUGLE_ENOTFOUND);
    }
    order_exit(b, job, 0, 0);
    OK(status_of(b, job));
    EXPECT(bugle_kill(b, (bugle_name_t){job, 0}, SIGTERM), BUGLE_EPEERLOST);
}

const struct scenario scenarios[] = {{"obey", obey, false},
                                     {"say-last-words", say_last_words, false},
                                     {"die-writing", die_writing, false},
                                     {"placement", placement, false},
                                     {"statuses", statuses, false},
                                     {"signals", signals, false},
                                     {"output", output, false},
                                     {"abandon", abandon, false},
                                     {"mid-write", mid_write, false},
                                     {"watches", watches, false},
                                     {"watch-ended", watch_ended, false},
                                     {"watch-forgotten", watch_forgotten, false},
                                     {"watch-own", watch_own, false},
                                     {"last-words", last_words, false},
                                     {"undelivered", undelivered, false},
                                     {"unwatch", unwatch, false},
                                     {"print-hosts", print_hosts, false},
                                     {"lose-host", lose_host, false},
                                     {"bad-arguments", bad_arguments, false},
                                     {0}};
