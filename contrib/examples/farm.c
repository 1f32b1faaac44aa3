/* A task farm that outlives its workers.
 *
 *     farm [TASKS [WORKERS [DEATH_PERCENT]]]
 *
 * The master counts the primes in TASKS stretches of numbers. It spawns copies of itself as
 * workers, watches them, and replaces each that dies, whose task goes back on the pile. To show
 * that, a worker kills itself over DEATH_PERCENT of its tasks. You can kill some too. */
#include <bugle/bugle.h>
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { TAG_TASK, TAG_RESULT };
enum { STRETCH = 10000, NO_TASK = -1 };

struct worker {
    struct farm *farm;
    uint32_t job;
    int64_t task;
};

struct farm {
    bugle_t *bugle;
    char **arguments;
    int64_t *pile, waiting, unfinished;
    uint64_t primes, replaced;
};

static void check(int error)
{
    if (error < 0)
        errx(EXIT_FAILURE, "%s", bugle_last_error());
}

/* ---- A worker ---- */

static uint64_t count_primes(int64_t task)
{
    uint64_t primes = 0;
    for (int64_t n = task * STRETCH; n < (task + 1) * STRETCH; n++) {
        int64_t divisor = 2;
        while (divisor * divisor <= n && n % divisor != 0)
            divisor++;
        primes += n > 1 && divisor * divisor > n;
    }
    return primes;
}

static void work(bugle_t *bugle, bugle_name_t master, uint32_t death_percent)
{
    bugle_match_t tasks = {master, TAG_TASK, 0};
    int64_t task;
    while (bugle_rml_recv(bugle, tasks, &(struct iovec){&task, sizeof task}, 1, 0, -1, NULL) == 0) {
        uint64_t primes = count_primes(task);
        if (arc4random_uniform(100) < death_percent)
            raise(SIGKILL);
        check(bugle_rml_send(bugle, master, TAG_RESULT, &(struct iovec){&primes, sizeof primes}, 1,
                             -1));
    }
}

/* ---- The master ---- */

/* If the worker is dead, the send fails or goes nowhere, and its exit returns the task. */
static void assign(struct worker *worker)
{
    struct farm *farm = worker->farm;
    worker->task = farm->waiting ? farm->pile[--farm->waiting] : NO_TASK;
    if (worker->task != NO_TASK)
        bugle_rml_send(farm->bugle, (bugle_name_t){worker->job, 0}, TAG_TASK,
                       &(struct iovec){&worker->task, sizeof worker->task}, 1, -1);
}

static void on_result(const bugle_status_t *status, const struct iovec *iov, int count, void *arg)
{
    struct worker *worker = arg;
    if (status->error || count != 1)
        return;
    worker->farm->primes += *(const uint64_t *)iov->iov_base;
    worker->farm->unfinished--;
    assign(worker);
}

static void hire(struct worker *worker);

/* An exit comes after the worker's last result, so no task is counted twice. */
static void on_event(const bugle_event_t *event, void *arg)
{
    struct worker *worker = arg;
    struct farm *farm = worker->farm;
    if (event->kind != BUGLE_RANK_EXITED || !farm->unfinished)
        return;
    if (event->wait_status != BUGLE_STATUS_UNKNOWN && WIFEXITED(event->wait_status))
        errx(EXIT_FAILURE, "a worker exited with status %d", WEXITSTATUS(event->wait_status));
    /* The instance remembers a job until its spawner has waited for it. */
    check(bugle_wait(farm->bugle, worker->job, -1, NULL));
    if (worker->task != NO_TASK)
        farm->pile[farm->waiting++] = worker->task;
    farm->replaced++;
    hire(worker);
}

/* Each worker is a job of its own, so that one's death is no concern of the others. */
static void hire(struct worker *worker)
{
    bugle_t *bugle = worker->farm->bugle;
    bugle_spawn_t spec = {.arguments = (const char *const *)worker->farm->arguments, .size = 1};
    check(bugle_spawn(bugle, &spec, &worker->job));
    check(bugle_rml_recv_nb(bugle, (bugle_match_t){{worker->job, 0}, TAG_RESULT, 0}, NULL, 0,
                            BUGLE_PERSISTENT | BUGLE_ALLOCATE, on_result, worker));
    check(bugle_watch_job(bugle, worker->job, on_event, worker));
    assign(worker);
}

/* Closes the handle, which ends the workers. */
static void manage(bugle_t *bugle, char **arguments, uint32_t tasks, uint32_t worker_count)
{
    struct farm farm = {bugle, arguments, calloc(tasks + 1, sizeof *farm.pile),
                        .unfinished = tasks};
    struct worker *workers = calloc(worker_count, sizeof *workers);
    if (!farm.pile || !workers || !worker_count)
        errx(EXIT_FAILURE, "cannot keep %" PRIu32 " workers", worker_count);
    for (; farm.waiting < tasks; farm.waiting++)
        farm.pile[farm.waiting] = farm.waiting;
    for (uint32_t i = 0; i < worker_count; i++) {
        workers[i].farm = &farm;
        hire(&workers[i]);
    }
    while (farm.unfinished)
        check(bugle_progress(bugle, -1));
    printf("%" PRIu64 " primes below %" PRIu64 "; %" PRIu64 " workers replaced\n", farm.primes,
           (uint64_t)tasks * STRETCH, farm.replaced);
    bugle_close(bugle);
    free(workers);
    free(farm.pile);
}

static uint32_t number(int argc, char **argv, int index, uint32_t otherwise)
{
    return index < argc ? (uint32_t)strtoul(argv[index], NULL, 10) : otherwise;
}

int main(int argc, char **argv)
{
    bugle_t *bugle;
    bugle_name_t master;
    check(bugle_open(&bugle, 0));
    if (bugle_parent(bugle, &master) == 0) {
        work(bugle, master, number(argc, argv, 3, 10));
        bugle_close(bugle);
    } else {
        manage(bugle, argv, number(argc, argv, 1, 100), number(argc, argv, 2, 4));
    }
    return EXIT_SUCCESS;
}
